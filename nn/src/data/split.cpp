#include "kindling/data/split.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kindling/detail/fail.hpp"

namespace kindling::detail {
namespace {

std::vector<std::int64_t> part_sizes(std::string_view who, std::int64_t count, std::span<const double> lengths) {
  for (const double length : lengths) {
    if (!(length >= 0)) fail(who, "a length is ", length, ", and must not be negative");
  }
  const auto whole = static_cast<double>(count);
  const double total = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  const bool are_counts = std::all_of(lengths.begin(), lengths.end(), [](double x) { return x == std::floor(x); });
  if (are_counts && total == whole) return {lengths.begin(), lengths.end()};
  if (std::abs(total - 1) > 1e-6) {
    fail(who, "the lengths add up to ", total, ", and must be fractions of 1 or counts of the ", count, " samples");
  }

  // As in PyTorch, each share is rounded down and what is left is dealt out from the first part on.
  std::vector<std::int64_t> sizes;
  std::int64_t left = count;
  for (const double length : lengths) {
    sizes.push_back(std::min(left, static_cast<std::int64_t>(length * whole)));
    left -= sizes.back();
  }
  for (std::size_t part = 0; left > 0; part = (part + 1) % sizes.size()) {
    if (lengths[part] == 0) continue;
    ++sizes[part];
    --left;
  }
  return sizes;
}

}  // namespace

std::vector<IntTensor> split_positions(std::string_view who, std::int64_t count, std::span<const double> lengths,
                                       const Generator* generator) {
  const std::vector<std::int64_t> sizes = part_sizes(who, count, lengths);
  const IntTensor order = generator ? IntTensor::randperm(count, {}, *generator) : IntTensor::arange(count);
  std::vector<IntTensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(order.narrow(0, start, size));
    start += size;
  }
  return parts;
}

}  // namespace kindling::detail
