#include "src/kernel_log.hpp"

#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

constexpr std::size_t most_calls = 1'000'000;
constexpr int most_shapes = 3;

/// An expanded axis is read once.
std::size_t distinct_bytes(Value x) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.strides[axis] == 0) x.shape[axis] = std::min<std::int64_t>(x.shape[axis], 1);
  }
  return x.is_scalar ? 0 : x.bytes();
}

std::string shapes_of(Inputs inputs) {
  std::string text;
  int count = 0;
  for (const Value& x : inputs) {
    if (x.is_scalar) continue;
    if (++count > most_shapes) return text + " ...";
    text += concat(count > 1 ? " " : "", x.dtype, x.shape);
  }
  return text;
}

}  // namespace

KernelLog::~KernelLog() {
  KernelLog** link = &current;
  while (*link && *link != this) link = &(*link)->outer_;
  if (*link) *link = outer_;
}

void KernelLog::add(std::string_view name, Inputs inputs, Inputs outputs, Clock::time_point start,
                    Clock::duration length) {
  const auto [place, is_new] = row_numbers_.try_emplace({std::string(name), shapes_of(inputs)}, rows.size());
  if (is_new) rows.push_back({place->first.first, place->first.second});
  ProfileRow& row = rows[place->second];
  ++row.calls;
  row.seconds += std::chrono::duration<double>(length).count();
  for (const Inputs values : {inputs, outputs}) {
    for (const Value& x : values) row.bytes += distinct_bytes(x);
  }
  if (calls.size() < most_calls) calls.push_back({place->second, start - began_, length});
}

}  // namespace kindling::detail
