#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "kindling/tensor.hpp"

namespace kindling::data {

struct LoaderOptions {
  Dim batch_size = 1;
  bool shuffle = false;                         ///< into a new order in each epoch
  bool drop_last = false;                       ///< whether to leave out a last batch that is short
  std::optional<Device> device = std::nullopt;  ///< where the data is moved to, once; by default it stays where it is
  std::optional<std::uint64_t> seed = std::nullopt;  ///< of the shuffling; by default drawn from `default_generator()`
};

/// A `Loader` of any tensors.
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
  std::int64_t sample_count() const { return tensors_.front().shape[0]; }

  const Position& position() const { return position_; }
  /// The next batch will be the one that followed `position`. Throws if that is outside the data.
  void set_position(const Position& position);

 protected:
  /// The state of one loop over the data.
  struct Pass {
    Position position;
    Value order;  ///< of the samples, if they are shuffled
  };

  LoaderBase(std::vector<Value> tensors, const LoaderOptions& options);

  Pass start_pass();
  /// One slice of each tensor, or nothing at the end of the epoch.
  Values next_batch(Pass& pass);

 private:
  std::vector<Value> tensors_;
  LoaderOptions options_;
  Position position_;
  bool resuming_ = false;
};

/// Cuts tensors with one first axis into batches: `for (auto [x, y] : loader)`. Each loop is a new epoch, but for the
/// first after `load` or `set_position`, which finishes the epoch that was under way.
template <AnyTensor... Tensors>
class Loader : public LoaderBase {
  static_assert(sizeof...(Tensors) > 0, "a Loader needs a tensor");

 public:
  using Batch = std::tuple<Tensors...>;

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
      if (!done_) batch_ = wrap(slices, std::index_sequence_for<Tensors...>{});
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return done_; }

   private:
    template <std::size_t... I>
    static Batch wrap(Values& slices, std::index_sequence<I...> /*positions*/) {
      return {Tensors(std::move(slices[I]))...};
    }

    Loader* loader_;
    Pass pass_;
    Batch batch_;
    bool done_ = false;
  };

  /// Throws if the tensors' first axes differ, or the batch size is not positive.
  explicit Loader(const std::tuple<Tensors...>& tensors, const LoaderOptions& options = {})
      : LoaderBase(std::apply([](const Tensors&... each) { return std::vector<Value>{each.raw()...}; }, tensors),
                   options) {}

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }
};

}  // namespace kindling::data
