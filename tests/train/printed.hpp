#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>

#include "support/files.hpp"

namespace kindling::test {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// What `print` writes to a stream that is no terminal.
inline std::string printed(const std::function<void(std::FILE*)>& print) {
  const Scratch scratch;
  print(File(std::fopen(scratch.path("output").c_str(), "w"), std::fclose).get());
  return contents_of(scratch.path("output"));
}

}  // namespace kindling::test
