#include "kindling/detail/interceptor.hpp"

#include <utility>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

constinit thread_local Interceptor* innermost = nullptr;

Draw draw_now(Stream& stream, std::uint64_t blocks) {
  const auto [seed, counter] = stream.reserve(blocks);
  return {make_scalar("random", seed, DType::u64), make_scalar("random", counter, DType::u64)};
}

}  // namespace

Interceptor::Interceptor(std::uint64_t recording)
    : outer_(innermost), recording_(recording != 0 ? recording : current_recording()) {
  innermost = this;
}

Interceptor::~Interceptor() { innermost = outer_; }

Interceptor* Interceptor::current() { return innermost; }

Array Interceptor::read(const CellRef& cell) { return outer_ ? outer_->read(cell) : cell->load(); }

void Interceptor::write(const CellRef& cell, const Array& value) {
  if (outer_) return outer_->write(cell, value);
  const std::lock_guard lock(cell->mutex);
  cell->value_to_change() = value;
}

Draw Interceptor::draw(const std::shared_ptr<Stream>& stream, std::uint64_t blocks) {
  return outer_ ? outer_->draw(stream, blocks) : draw_now(*stream, blocks);
}

void Interceptor::touch(const FlagRef& flag, int value, std::optional<int> next) {
  if (outer_) outer_->touch(flag, value, next);
}

void Interceptor::reach(const Node& node) { outer_->reach(node); }

void Interceptor::record(const Op& op, Inputs inputs, Values& outputs) { outer_->record(op, inputs, outputs); }

void Interceptor::fence() {
  if (outer_) outer_->fence();
}

Unintercepted::Unintercepted() : suspended_(std::exchange(innermost, nullptr)) {}
Unintercepted::~Unintercepted() { innermost = suspended_; }

std::uint64_t current_recording() { return innermost ? innermost->recording() : 0; }

void forbid_while_recording(std::string_view who, std::string_view what, std::string_view advice) {
  if (current_recording() != 0) fail(who, what, " inside compile(); ", advice);
}

void forbid_data_dependent_shape(std::string_view who) {
  forbid_while_recording(who, "a shape that depends on the data is not possible",
                         "keep the shape fixed with where() or masked_fill(), or do this outside");
}

Draw draw(const Generator& generator, std::uint64_t blocks) {
  return innermost ? innermost->draw(generator.stream(), blocks) : draw_now(*generator.stream(), blocks);
}

}  // namespace kindling::detail
