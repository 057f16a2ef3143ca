#include "src/data/dataset_epoch.hpp"

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"

namespace kindling::detail {
namespace {

/// SplitMix64's finaliser, which takes numbers that are close to ones that are unrelated.
std::uint64_t scrambled(std::uint64_t x) {
  x += 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

/// While it lives, this thread's draws from the default generator come from a stream of the sample's own. Otherwise a
/// worker would race with the loop's dropout for the next numbers, and no run could be repeated.
class SampleRandomness : public Interceptor {
 public:
  SampleRandomness(const data::LoaderBase::Position& position, std::int64_t sample)
      : own_(scrambled(scrambled(scrambled(position.seed) + static_cast<std::uint64_t>(position.epoch)) +
                       static_cast<std::uint64_t>(sample))) {}

  Draw draw(const std::shared_ptr<Stream>& stream, std::uint64_t blocks) override {
    return Interceptor::draw(stream == default_generator().stream() ? own_.stream() : stream, blocks);
  }

 private:
  Generator own_;
};

/// Gathers samples, and stacks each of their tensors along a new first axis.
class Collator {
 public:
  void add(std::int64_t sample, std::vector<Value> tensors) {
    if (parts_.empty()) first_sample_ = sample;
    parts_.resize(tensors.size());
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const Value& tensor = tensors[i];
      if (!tensor.defined()) fail("Loader", "tensor ", i, " of sample ", sample, " is undefined");
      const Value& model = parts_[i].empty() ? tensor : parts_[i].front();
      if (tensor.shape != model.shape || tensor.dtype != model.dtype) {
        fail("Loader", "tensor ", i, " is ", model.dtype, ' ', model.shape, " in sample ", first_sample_, " and ",
             tensor.dtype, ' ', tensor.shape, " in sample ", sample,
             "; pad or crop the samples of a batch to be alike");
      }
      parts_[i].push_back(std::move(tensors[i]));
    }
  }

  Values stacked() && {
    Values batch;
    for (std::vector<Value>& parts : parts_) {
      for (Value& part : parts) part.edge = {};
      batch.push_back(stack(std::move(parts), 0));
    }
    return batch;
  }

 private:
  std::vector<std::vector<Value>> parts_;
  std::int64_t first_sample_ = 0;
};

}  // namespace

Values DatasetEpoch::operator()(std::int64_t batch, const std::atomic<bool>& unwanted) const {
  const NoGrad no_grad;
  const Autocast as_on_any_worker(DType::f32);
  const std::int64_t first = start.sample + batch * batch_size;
  const SampleRun own = SampleRun{first, std::min(batch_size, sample_count - first)}.slice(shard);
  Collator collator;
  for (std::int64_t i = own.first; i < own.first + own.count && !unwanted; ++i) {
    const std::int64_t sample = order.empty() ? i : order[static_cast<std::size_t>(i)];
    const SampleRandomness randomness(start, sample);
    collator.add(sample, sample_at(sample));
  }
  return std::move(collator).stacked();
}

}  // namespace kindling::detail
