#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kindling/data/loader.hpp"

namespace kindling::detail {

/// Some consecutive samples of an epoch.
struct SampleRun {
  /// One shard's slice. Slices differ by one sample at most, and none is longer than the first.
  SampleRun slice(data::Shard shard) const {
    const auto start = [&](int index) { return (count * index + shard.count - 1) / shard.count; };
    return {first + start(shard.index), start(shard.index + 1) - start(shard.index)};
  }

  std::int64_t first;
  std::int64_t count;
};

/// What is left of an epoch over a dataset. Each batch is a function of these fields alone, so it is the same whichever
/// thread makes it, and in a run that was resumed.
struct DatasetEpoch {
  SampleFunction sample_at;
  std::int64_t sample_count = 0;
  std::int64_t batch_size = 1;
  data::Shard shard;
  data::LoaderBase::Position start;
  std::vector<std::int64_t> order = {};  ///< of the whole epoch; empty if it is not shuffled

  /// The batch that is so many after `start`. Gives up between two samples once it is not wanted any more.
  Values operator()(std::int64_t batch, const std::atomic<bool>& unwanted) const;
};

}  // namespace kindling::detail
