#pragma once

#include <span>

namespace kindling::detail::cuda {

struct Header {
  const char* name;
  const char* text;
};

/// The files that generated kernels include, which the build puts into the library.
std::span<const Header> embedded_headers();

}  // namespace kindling::detail::cuda
