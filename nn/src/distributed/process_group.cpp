#include "kindling/distributed/process_group.hpp"

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/file_input.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "src/gradient_list.hpp"
#include "src/settings.hpp"
#include "src/slots.hpp"

namespace kindling::distributed {
namespace {

using detail::concat;

void forbid_recording(std::string_view who) {
  detail::forbid_while_recording(who, "cannot reach other processes", "call it between two compiled functions");
}

std::string describe(const Value& x) { return concat(x.dtype, ' ', x.shape); }

std::string_view line_around(std::string_view text, std::size_t position) {
  const std::size_t start = position == 0 ? 0 : text.rfind('\n', position - 1) + 1;
  return start == text.size() ? "nothing" : text.substr(start, text.find('\n', start) - start);
}

}  // namespace

std::string ProcessGroup::text_of_root(std::string text) {
  std::uint64_t length = text.size();
  broadcast_bytes(std::as_writable_bytes(std::span(&length, 1)));
  text.resize(length);
  broadcast_bytes(std::as_writable_bytes(std::span(text)));
  return text;
}

// Buffers of different sizes would make an engine hang, or mix up their numbers.
void ProcessGroup::require_same(std::string_view who, const std::string& description) {
  const std::string expected = text_of_root(description);
  if (description == expected) return;
  const std::size_t position = std::ranges::mismatch(description, expected).in1 - description.begin();
  detail::fail(who, "rank ", rank_, " has ", line_around(description, position), " where rank 0 has ",
               line_around(expected, position));
}

void ProcessGroup::broadcast(nn::Module& model) { broadcast({{"model", model}}); }

void ProcessGroup::broadcast(const Checkpoint& parts) {
  forbid_recording("broadcast");
  const detail::Slots slots = detail::slots_of(parts, "broadcast");

  std::string description;
  for (const detail::TensorSlot& slot : slots.tensors)
    description += concat(detail::printable(slot.name), ' ', describe(slot.value), '\n');
  for (const detail::TextSlot& slot : slots.texts) description += concat(detail::printable(slot.name), '\n');
  require_same("broadcast", description);

  TensorDict received;
  for (const detail::TensorSlot& slot : slots.tensors) {
    const Value& own = slot.value;
    const Value copy = detail::allocate_on_host(detail::Layout::dense(own.shape, own.dtype));
    if (rank_ == 0)
      detail::copy_to_host("broadcast", own, copy.data(), static_cast<std::size_t>(own.numel()), own.dtype);
    broadcast_bytes({copy.data(), copy.bytes()});
    if (rank_ != 0) received.set(slot.name, copy);
  }
  for (const detail::TextSlot& slot : slots.texts) received.metadata[slot.name] = text_of_root(slot.value);
  if (rank_ != 0) restore(slots, received, true, {"broadcast", "what rank 0 has", "message", "process"});
}

Tensor ProcessGroup::sum(const Tensor& x) {
  forbid_recording("sum");
  detail::check_usable("sum", x.raw());
  require_same("sum", describe(x.raw()) + '\n');
  if (x.numel() == 0) return x.detach();
  return add_up(x.detach().cast(detail::compute_dtype(x.dtype())).contiguous()).cast(x.dtype());
}

std::vector<Tensor> ProcessGroup::average(const std::vector<Tensor>& tensors, double weight) {
  forbid_recording("average");
  not_negative("average", "weight", weight);
  const NoGrad untracked;
  std::string description;
  std::vector<Tensor> pieces;
  for (const Tensor& x : tensors) {
    detail::check_usable("average", x.raw());
    description += concat(describe(x.raw()), " as tensor ", pieces.size(), '\n');
    pieces.push_back(x.reshape({x.numel()}));
  }
  require_same("average", description);
  if (tensors.empty()) return {};

  // The buffer ends with a 1, which comes back as the sum of the weights. It also widens the 16-bit floats.
  pieces.push_back(Tensor::ones({1}, {DType::f32, tensors[0].device()}));
  const Tensor sums = add_up(cat(pieces) * weight);
  const Tensor means = sums / sums[-1];
  std::vector<Tensor> averaged;
  std::int64_t offset = 0;
  for (const Tensor& x : tensors) {
    averaged.push_back(means.narrow(0, offset, x.numel()).reshape(x.shape()).cast(x.dtype()));
    offset += x.numel();
  }
  return averaged;
}

Gradients ProcessGroup::average(const Gradients& gradients, double weight) {
  return detail::with_tensors(gradients, average(detail::tensors_of(gradients), weight));
}

}  // namespace kindling::distributed
