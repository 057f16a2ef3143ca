#include "kindling/data/loader.hpp"

#include <algorithm>
#include <numeric>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/fail.hpp"

namespace kindling::data {
namespace {

using detail::fail;

/// A Fisher-Yates shuffle. It depends on the seed and the epoch alone, so a checkpoint need not hold it.
IntTensor shuffled_order(std::int64_t count, const LoaderBase::Position& position) {
  Generator generator;
  // An epoch draws fewer than `count` blocks, so no two epochs share any.
  generator.set_position(
      {position.seed, static_cast<std::uint64_t>(position.epoch) * static_cast<std::uint64_t>(count)});
  const auto draws = IntTensor::rand({count}, {.dtype = DType::u64}, generator).to_vector<std::uint64_t>();
  std::vector<std::int64_t> order(draws.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[draws[i] % (i + 1)]);
  return IntTensor::from(std::move(order));
}

}  // namespace

LoaderBase::LoaderBase(std::vector<Value> tensors, const LoaderOptions& options)
    : tensors_(std::move(tensors)), options_(options) {
  if (options.batch_size < 1)
    fail("Loader", "batch_size is ", std::int64_t{options.batch_size}, ", and must be at least 1");
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const Value& tensor = tensors_[i];
    if (!tensor.defined()) fail("Loader", "tensor ", i, " is undefined");
    if (tensor.rank() == 0) fail("Loader", "tensor ", i, " has rank 0, and needs a first axis that counts the samples");
    if (tensor.shape[0] != sample_count()) {
      fail("Loader", "tensor 0 is ", tensors_[0].shape, " and tensor ", i, " is ", tensor.shape,
           ": their first axes count the samples, and must be equal");
    }
    if (!options.device && tensor.device().hardware() != tensors_[0].device().hardware()) {
      fail("Loader", "the tensors are on ", tensors_[0].device(), " and ", tensor.device(), "; choose with {.device}");
    }
  }
  for (Value& tensor : tensors_) {
    tensor.edge = {};
    tensor = detail::contiguous(options.device ? detail::to_device(tensor, *options.device) : tensor);
  }
  if (options.seed) {
    position_.seed = *options.seed;
  } else if (options.shuffle) {
    position_.seed = IntTensor::rand({}, {.dtype = DType::u64}).item<std::uint64_t>();
  }
}

std::int64_t LoaderBase::size() const {
  const bool has_short_batch = !options_.drop_last && sample_count() % options_.batch_size != 0;
  return sample_count() / options_.batch_size + (has_short_batch ? 1 : 0);
}

void LoaderBase::set_position(const Position& position) {
  if (position.epoch < 0 || position.sample < 0 || position.sample > sample_count()) {
    fail("Loader::set_position", "there is no sample ", position.sample, " of epoch ", position.epoch, " among ",
         sample_count(), " samples");
  }
  position_ = position;
  resuming_ = true;
}

LoaderBase::Pass LoaderBase::start_pass() {
  const bool was_abandoned = !resuming_ && position_.sample > 0;
  if (was_abandoned) position_ = {position_.seed, position_.epoch + 1, 0};
  return {position_, {}};
}

Values LoaderBase::next_batch(Pass& pass) {
  if (std::exchange(resuming_, false)) pass = {position_, {}};
  const std::int64_t first = pass.position.sample;
  const std::int64_t count = std::min<std::int64_t>(options_.batch_size, sample_count() - first);
  // The epoch ends only when a loop asks for more, so a run that was saved on its last batch resumes with none left.
  if (count == 0 || (options_.drop_last && count < options_.batch_size)) {
    position_ = {pass.position.seed, pass.position.epoch + 1, 0};
    return {};
  }

  Values batch;
  if (options_.shuffle) {
    if (!pass.order.defined()) {
      pass.order = shuffled_order(sample_count(), pass.position).to_device(tensors_[0].device().hardware()).raw();
    }
    const Value samples = detail::narrow(pass.order, 0, first, count);
    for (const Value& tensor : tensors_) batch.emplace_back(detail::select_along(tensor, 0, samples));
  } else {
    for (const Value& tensor : tensors_) batch.emplace_back(detail::narrow(tensor, 0, first, count));
  }
  pass.position.sample += count;
  position_ = pass.position;
  return batch;
}

}  // namespace kindling::data
