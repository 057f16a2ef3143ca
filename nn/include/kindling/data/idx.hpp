#pragma once

#include <string>

#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

Value read_idx(const std::string& path, Kind kind);

}  // namespace detail

namespace data {

/// Reads an IDX file, such as MNIST's, plain or gzipped, onto the CPU with the file's shape and dtype. A file of floats
/// needs `read_idx<Tensor>`. Throws, naming the file and the cause, if it cannot.
template <AnyTensor T = IntTensor>
  requires(T::kind != Kind::boolean)
T read_idx(const std::string& path) {
  return T(detail::read_idx(path, T::kind));
}

}  // namespace data
}  // namespace kindling
