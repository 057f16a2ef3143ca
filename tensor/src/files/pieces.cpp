#include "src/files/pieces.hpp"

#include <algorithm>
#include <vector>

#include "kindling/detail/value_ops.hpp"

namespace kindling::detail {
namespace {

void visit_in_place(const Value& tensor, const std::function<void(std::span<const std::byte>)>& visit) {
  constexpr std::size_t piece = 512 << 10;  // small enough to stay in cache between two passes over it
  const std::span<const std::byte> bytes(tensor.data(), tensor.bytes());
  for (std::size_t done = 0; done < bytes.size(); done += piece) {
    visit(bytes.subspan(done, std::min(piece, bytes.size() - done)));
  }
}

void visit_copies(const Value& tensor, std::vector<std::byte>& buffer,
                  const std::function<void(std::span<const std::byte>)>& visit) {
  if (tensor.bytes() <= buffer.size()) {
    copy_to_host("write_tensors", tensor, buffer.data(), static_cast<std::size_t>(tensor.numel()), tensor.dtype);
    visit(std::span(buffer).first(tensor.bytes()));
    return;
  }
  int axis = 0;
  while (tensor.shape[axis] == 1) ++axis;
  const std::int64_t size = tensor.shape[axis];
  visit_copies(narrow(tensor, axis, 0, size / 2), buffer, visit);
  visit_copies(narrow(tensor, axis, size / 2, size - size / 2), buffer, visit);
}

}  // namespace

void for_each_piece(const Value& tensor, const std::function<void(std::span<const std::byte>)>& visit) {
  if (tensor.numel() == 0) return;
  if (tensor.device().is_cpu() && tensor.is_contiguous()) {
    visit_in_place(tensor, visit);
  } else {
    std::vector<std::byte> buffer(std::min<std::size_t>(tensor.bytes(), 4 << 20));
    visit_copies(tensor, buffer, visit);
  }
}

}  // namespace kindling::detail
