#pragma once

#include <locale>

#include "support/files.hpp"

namespace kindling::test {

/// For a scope, makes both C and C++ write 1234.5 as 1.234,5. Few machines have such a locale installed, so this builds
/// one with the C library's `localedef`, and throws if it cannot.
class DecimalCommaLocale {
 public:
  DecimalCommaLocale();
  DecimalCommaLocale(const DecimalCommaLocale&) = delete;
  DecimalCommaLocale& operator=(const DecimalCommaLocale&) = delete;
  ~DecimalCommaLocale();

 private:
  Scratch folder_;
  std::locale before_;
};

}  // namespace kindling::test
