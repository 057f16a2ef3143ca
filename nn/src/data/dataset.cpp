#include "kindling/data/dataset.hpp"

#include "kindling/detail/fail.hpp"

namespace kindling::detail {

std::int64_t common_sample_count(std::string_view who, std::span<const Value> tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Value& tensor = tensors[i];
    if (!tensor.defined()) fail(who, "tensor ", i, " is undefined");
    if (tensor.rank() == 0) fail(who, "tensor ", i, " has rank 0, and needs a first axis that counts the samples");
    if (tensor.shape[0] != tensors[0].shape[0]) {
      fail(who, "tensor 0 is ", tensors[0].shape, " and tensor ", i, " is ", tensor.shape,
           ": their first axes count the samples, and must be equal");
    }
  }
  return tensors.empty() ? 0 : tensors[0].shape[0];
}

}  // namespace kindling::detail
