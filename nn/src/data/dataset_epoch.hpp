#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "kindling/data/loader.hpp"

namespace kindling::detail {

/// What is left of an epoch over a dataset. Each batch is a function of these fields alone, so it is the same whichever
/// thread makes it, and in a run that was resumed.
struct DatasetEpoch {
  SampleFunction sample_at;
  std::int64_t sample_count = 0;
  std::int64_t batch_size = 1;
  data::LoaderBase::Position start;
  std::vector<std::int64_t> order = {};  ///< of the whole epoch; empty if it is not shuffled

  /// The batch that is so many after `start`. Gives up between two samples once it is not wanted any more.
  Values operator()(std::int64_t batch, const std::atomic<bool>& unwanted) const;
};

}  // namespace kindling::detail
