#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/data/dataset.hpp"
#include "kindling/tensor.hpp"

namespace kindling {
namespace detail {

class Prefetcher;

/// A dataset's `operator[]`, with its types erased.
using SampleFunction = std::function<std::vector<Value>(std::int64_t position)>;

/// The tuple that a `Loader` of these yields.
template <class... Sources>
struct BatchOf {
  static_assert(is_tensor_tuple<std::tuple<Sources...>>, "a Loader needs tensors, or one data::Dataset");
  using type = std::tuple<Sources...>;
};
template <data::Dataset D>
struct BatchOf<D> {
  using type = SampleOf<D>;
};

}  // namespace detail

namespace data {

/// Which slice of every batch is for this process, when several train together.
struct Shard {
  int index = 0;
  int count = 1;

  bool operator==(const Shard&) const = default;
};

struct LoaderOptions {
  Dim batch_size = 1;
  bool shuffle = false;    ///< into a new order in each epoch
  int num_workers = 1;     ///< threads that make a dataset's batches; with 0 the loop makes each as it needs it
  bool drop_last = false;  ///< whether to leave out a last batch that is short
  std::optional<Device> device = std::nullopt;       ///< of the batches; by default that of the data
  std::optional<std::uint64_t> seed = std::nullopt;  ///< of the shuffling; by default drawn from `default_generator()`
  int prefetch_factor = 2;                           ///< how many batches each worker may be ahead of the loop
  Shard shard = {};                                  ///< `batch_size` counts the samples of all shards together
};

/// A `Loader` of any tensors, or of any dataset.
class LoaderBase {
 public:
  /// All that a checkpoint needs in order to continue.
  struct Position {
    std::uint64_t seed = 0;
    std::int64_t epoch = 0;   ///< counted from 0
    std::int64_t sample = 0;  ///< how many of this epoch's samples have been handed out

    bool operator==(const Position&) const = default;
  };

  /// The number of batches in an epoch.
  std::int64_t size() const;
  std::int64_t sample_count() const { return sample_count_; }
  const LoaderOptions& options() const { return options_; }

  /// Where the next batch comes from. Once a loop has ended, in any way, that is the start of the next epoch.
  Position position() const;
  /// The next batch will be the one that followed `position`. Throws if that is outside the data.
  void set_position(const Position& position);
  /// After a `break` or an exception, makes the next loop, or a run that is saved now, finish that loop's epoch.
  void continue_epoch() { resuming_ = true; }

  /// A loop over the batches with their kinds erased. It breaks when `visit` returns false.
  void for_each(const std::function<bool(const Values& batch)>& visit);

 protected:
  /// The state of one loop over the data.
  struct Pass {
    Position position;
    Value order = {};                                          ///< of the samples of tensors, if they are shuffled
    Values gathered = {};                                      ///< a run of those samples
    std::int64_t first_gathered = 0;                           ///< where in `order` it starts
    std::shared_ptr<detail::Prefetcher> prefetcher = nullptr;  ///< of a dataset's batches
    std::shared_ptr<void> lifetime = std::make_shared<char>();
  };

  LoaderBase(std::vector<Value> tensors, const LoaderOptions& options);
  LoaderBase(std::int64_t sample_count, detail::SampleFunction sample_at, const LoaderOptions& options);

  Pass start_pass();
  /// One slice of each tensor, or nothing at the end of the epoch.
  Values next_batch(Pass& pass);

 private:
  Values slice_tensors(Pass& pass, std::int64_t count);
  void gather(Pass& pass, std::int64_t first, std::int64_t count);
  Value order_for(const Position& position);
  Values fetch_samples(Pass& pass) const;

  std::vector<Value> tensors_;
  detail::SampleFunction sample_at_;  ///< in the place of `tensors_`
  std::int64_t sample_count_;
  LoaderOptions options_;
  Position position_;
  std::weak_ptr<void> loop_;  ///< the lifetime of the loop that `position_` belongs to
  bool resuming_ = false;
  Value latest_order_;
  Position ordered_;  ///< the start of the epoch that `latest_order_` is for
};

/// Cuts tensors with one first axis, or a `Dataset`, into batches: `for (auto [x, y] : loader)`. Each loop is a new
/// epoch, but for the first after `load`, `set_position` or `continue_epoch`, which finishes the epoch under way.
template <class... Sources>
class Loader : public LoaderBase {
 public:
  using Batch = typename detail::BatchOf<Sources...>::type;

  struct End {};

  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Loader& loader) : loader_(&loader), pass_(loader.start_pass()) { ++*this; }

    /// The result is const so that a loop may also bind it with `auto&`.
    const Batch operator*() const { return batch_; }
    Iterator& operator++() {
      batch_ = {};  // so that the next batch can reuse the memory
      Values slices = loader_->next_batch(pass_);
      done_ = slices.empty();
      if (!done_) batch_ = wrap(slices, std::make_index_sequence<std::tuple_size_v<Batch>>{});
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(End /*end*/) const { return done_; }

   private:
    template <std::size_t... I>
    static Batch wrap(Values& slices, std::index_sequence<I...> /*positions*/) {
      return {std::tuple_element_t<I, Batch>(std::move(slices[I]))...};
    }

    Loader* loader_;
    Pass pass_;
    Batch batch_;
    bool done_ = false;
  };

  /// Moves the tensors to the device, once. Throws if their first axes differ, or the batch size is not positive.
  explicit Loader(const std::tuple<Sources...>& tensors, const LoaderOptions& options = {})
    requires(AnyTensor<Sources> && ...)
      : LoaderBase(detail::values_of(tensors), options) {}

  /// Keeps the dataset, and stacks its samples in the background while a loop runs. What `operator[]` throws, the loop
  /// throws when it comes to that batch. What it draws from `default_generator()` depends only on the loader's seed,
  /// the epoch and the sample.
  template <Dataset D>
    requires std::same_as<Loader<D>, Loader>
  explicit Loader(D dataset, const LoaderOptions& options = {})
      : Loader(options, std::make_shared<const D>(std::move(dataset))) {}

  Iterator begin() { return Iterator(*this); }
  End end() const { return {}; }

 private:
  template <class D>
  Loader(const LoaderOptions& options, const std::shared_ptr<const D>& dataset)
      : LoaderBase(
            static_cast<std::int64_t>(dataset->size()),
            [dataset](std::int64_t position) { return detail::values_of((*dataset)[position]); }, options) {}
};

template <AnyTensor... Tensors>
Loader(std::tuple<Tensors...>, LoaderOptions = {}) -> Loader<Tensors...>;
template <AnyTensor T>
Loader(T, LoaderOptions = {}) -> Loader<T>;
template <Dataset D>
Loader(D, LoaderOptions = {}) -> Loader<D>;

}  // namespace data
}  // namespace kindling
