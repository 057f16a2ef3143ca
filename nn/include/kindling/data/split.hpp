#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/data/dataset.hpp"
#include "kindling/data/table.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling {
namespace data {

/// Some of a dataset's samples.
template <Dataset D>
class Subset {
 public:
  Subset(std::shared_ptr<const D> whole, std::vector<std::int64_t> positions)
      : whole_(std::move(whole)), positions_(std::move(positions)) {}

  std::int64_t size() const { return std::ssize(positions_); }
  detail::SampleOf<D> operator[](std::int64_t i) const {
    if (i < 0 || i >= size()) detail::fail("Subset", "there is no sample ", i, " among ", size());
    return (*whole_)[positions_[static_cast<std::size_t>(i)]];
  }
  /// Where its samples are in the whole.
  const std::vector<std::int64_t>& positions() const { return positions_; }

 private:
  std::shared_ptr<const D> whole_;
  std::vector<std::int64_t> positions_;
};

}  // namespace data

namespace detail {

/// The positions in each part, which without a generator are in order.
std::vector<IntTensor> split_positions(std::string_view who, std::int64_t count, std::span<const double> lengths,
                                       const Generator* generator);

/// What can be split gives its number of samples, and a function from positions to a part.
inline auto splittable(std::string_view /*who*/, const data::Table& table) {
  return std::pair(table.row_count(), [table](const IntTensor& rows) { return table.take(rows); });
}

template <AnyTensor... Tensors>
auto splittable(std::string_view who, const std::tuple<Tensors...>& tensors) {
  return std::pair(common_sample_count(who, values_of(tensors)), [tensors](const IntTensor& rows) {
    const auto take = [&](const auto& tensor) { return tensor.index_select(0, rows.to_device(tensor.device())); };
    return std::apply([&](const auto&... each) { return std::tuple<Tensors...>(take(each)...); }, tensors);
  });
}

template <data::Dataset D>
auto splittable(std::string_view /*who*/, D dataset) {
  const auto whole = std::make_shared<const D>(std::move(dataset));
  return std::pair(static_cast<std::int64_t>(whole->size()),
                   [whole](const IntTensor& rows) { return data::Subset<D>(whole, rows.to_vector()); });
}

template <class Source, class Length, std::size_t... I>
auto split_samples(std::string_view who, Source source, const Length* lengths, const Generator* generator,
                   std::index_sequence<I...> /*parts*/) {
  const auto [count, take] = splittable(who, std::move(source));
  const auto positions = split_positions(who, count, std::array{static_cast<double>(lengths[I])...}, generator);
  return std::array{take(positions[I])...};
}

}  // namespace detail

namespace data {

/// Deals the samples of a tuple of tensors, a `Table` or a `Dataset` into an array of parts:
/// `auto [train, test] = random_split(table, {0.75, 0.25})`. The lengths are fractions that add up to 1, or counts that
/// add up to the whole; anything else throws. The parts of a dataset are `Subset`s.
template <class Source, class Length, std::size_t N>
auto random_split(Source source, const Length (&lengths)[N], const Generator& generator = default_generator()) {
  return detail::split_samples("random_split", std::move(source), lengths, &generator, std::make_index_sequence<N>{});
}

/// The same without shuffling, for a series that is to be tested on its future.
template <class Source, class Length, std::size_t N>
auto ordered_split(Source source, const Length (&lengths)[N]) {
  return detail::split_samples("ordered_split", std::move(source), lengths, nullptr, std::make_index_sequence<N>{});
}

}  // namespace data
}  // namespace kindling
