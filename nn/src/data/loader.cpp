#include "kindling/data/loader.hpp"

#include <algorithm>
#include <numeric>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/fail.hpp"
#include "src/data/dataset_epoch.hpp"
#include "src/data/prefetcher.hpp"
#include "src/settings.hpp"

namespace kindling::data {
namespace {

using detail::fail;

/// A Fisher-Yates shuffle. It depends on the seed and the epoch alone, so a checkpoint need not hold it.
std::vector<std::int64_t> shuffled_order(std::int64_t count, const LoaderBase::Position& position) {
  Generator generator;
  // An epoch draws fewer than `count` blocks, so no two epochs share any.
  generator.set_position(
      {position.seed, static_cast<std::uint64_t>(position.epoch) * static_cast<std::uint64_t>(count)});
  const auto draws = IntTensor::rand({count}, {.dtype = DType::u64}, generator).to_vector<std::uint64_t>();
  std::vector<std::int64_t> order(draws.size());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = 1; i < order.size(); ++i) std::swap(order[i], order[draws[i] % (i + 1)]);
  return order;
}

/// A process with no batch would leave the others waiting for its gradients.
void require_a_slice_for_each_shard(std::int64_t samples, std::string_view noun, const LoaderOptions& options) {
  const std::int64_t rest = samples % options.batch_size;
  if (rest <= 0 || rest >= options.shard.count || options.drop_last) return;
  fail("Loader", "the last batch has only ", rest, " of the ", samples, ' ', noun, ", too few for ",
       options.shard.count,
       " shards; change batch_size, or set drop_last to leave those out. A validation loader may go without a shard");
}

const LoaderOptions& checked(const LoaderOptions& options, std::int64_t samples) {
  at_least(1, "Loader", "batch_size", options.batch_size);
  at_least(0, "Loader", "num_workers", options.num_workers);
  at_least(1, "Loader", "prefetch_factor", options.prefetch_factor);
  const auto [index, shards] = options.shard;
  if (index < 0 || index >= shards) fail("Loader", "there is no shard ", index, " of ", shards, "; count from 0");
  at_least(shards, "Loader", "batch_size", options.batch_size);
  require_a_slice_for_each_shard(samples, "samples", options);
  return options;
}

std::uint64_t draw_seed() { return IntTensor::rand({}, {.dtype = DType::u64}).item<std::uint64_t>(); }

std::int64_t batch_count(std::int64_t samples, const LoaderOptions& options) {
  const bool has_short_batch = !options.drop_last && samples % options.batch_size != 0;
  return samples / options.batch_size + (has_short_batch ? 1 : 0);
}

/// Starting a gather can take longer than gathering a small batch, so one serves many. On the CPU they should stay in
/// cache until their turn.
std::int64_t batches_per_gather(const std::vector<Value>& tensors, const LoaderOptions& options) {
  const std::int64_t most_bytes = tensors[0].device().is_cpu() ? 2 << 20 : 16 << 20;
  if (options.shard.count > 1) return 1;
  std::int64_t sample_bytes = 1;
  for (const Value& tensor : tensors) sample_bytes += static_cast<std::int64_t>(tensor.bytes()) / tensor.shape[0];
  return std::max<std::int64_t>(most_bytes / sample_bytes / options.batch_size, 1);
}

}  // namespace

LoaderBase::LoaderBase(std::vector<Value> tensors, const LoaderOptions& options)
    : tensors_(std::move(tensors)),
      sample_count_(detail::common_sample_count("Loader", tensors_)),
      options_(checked(options, sample_count_)) {
  for (Value& tensor : tensors_) {
    if (!options.device && tensor.device().hardware() != tensors_[0].device().hardware()) {
      fail("Loader", "the tensors are on ", tensors_[0].device(), " and ", tensor.device(), "; choose with {.device}");
    }
    tensor.edge = {};
    tensor = detail::contiguous(options.device ? detail::to_device(tensor, *options.device) : tensor);
  }
  if (options.seed || options.shuffle) position_.seed = options.seed ? *options.seed : draw_seed();
}

LoaderBase::LoaderBase(std::int64_t sample_count, detail::SampleFunction sample_at, const LoaderOptions& options)
    : sample_at_(std::move(sample_at)), sample_count_(sample_count), options_(checked(options, sample_count_)) {
  if (sample_count < 0) fail("Loader", "the dataset's size() is ", sample_count, ", and must not be negative");
  position_.seed = options.seed ? *options.seed : draw_seed();  // even unshuffled samples may draw random numbers
}

std::int64_t LoaderBase::size() const { return batch_count(sample_count_, options_); }

LoaderBase::Position LoaderBase::position() const {
  const bool was_abandoned = !resuming_ && position_.sample > 0 && loop_.expired();
  return was_abandoned ? Position{position_.seed, position_.epoch + 1, 0} : position_;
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
  loop_.reset();  // a loop that is still under way keeps its epoch to itself
  position_ = position();
  return {position_};
}

Values LoaderBase::next_batch(Pass& pass) {
  if (resuming_)
    require_a_slice_for_each_shard(sample_count_ - position_.sample, "samples left in this epoch", options_);
  if (std::exchange(resuming_, false)) pass = {position_};
  loop_ = pass.lifetime;
  const std::int64_t count = std::min<std::int64_t>(options_.batch_size, sample_count_ - pass.position.sample);
  // The epoch ends only when a loop asks for more, so a run that was saved on its last batch resumes with none left.
  if (count == 0 || (options_.drop_last && count < options_.batch_size)) {
    position_ = {pass.position.seed, pass.position.epoch + 1, 0};
    pass.prefetcher = nullptr;
    // A GPU still has steps queued now. By the next epoch's start it would be waiting for the shuffle.
    if (pass.order.defined() && pass.order.device().is_cuda()) order_for(position_);
    return {};
  }

  Values batch = sample_at_ ? fetch_samples(pass) : slice_tensors(pass, count);
  pass.position.sample += count;
  position_ = pass.position;
  return batch;
}

void LoaderBase::for_each(const std::function<bool(const Values&)>& visit) {
  for (Pass pass = start_pass();;) {
    const Values batch = next_batch(pass);
    if (batch.empty() || !visit(batch)) return;
  }
}

Values LoaderBase::slice_tensors(Pass& pass, std::int64_t count) {
  const detail::SampleRun own = detail::SampleRun{pass.position.sample, count}.slice(options_.shard);
  Values batch;
  if (!options_.shuffle) {
    for (const Value& tensor : tensors_) batch.emplace_back(detail::narrow(tensor, 0, own.first, own.count));
    return batch;
  }
  if (pass.gathered.empty() || own.first + own.count > pass.first_gathered + pass.gathered[0].shape[0]) {
    gather(pass, own.first, std::min(own.count * batches_per_gather(tensors_, options_), sample_count_ - own.first));
  }
  for (const Value& run : pass.gathered) {
    batch.emplace_back(detail::narrow(run, 0, own.first - pass.first_gathered, own.count));
  }
  return batch;
}

Value LoaderBase::order_for(const Position& position) {
  const Position start{position.seed, position.epoch, 0};
  if (!latest_order_.defined() || ordered_ != start) {
    latest_order_ =
        IntTensor::from(shuffled_order(sample_count_, start)).to_device(tensors_[0].device().hardware()).raw();
    ordered_ = start;
  }
  return latest_order_;
}

void LoaderBase::gather(Pass& pass, std::int64_t first, std::int64_t count) {
  if (!pass.order.defined()) pass.order = order_for(pass.position);
  const Value samples = detail::narrow(pass.order, 0, first, count);
  pass.gathered = {};  // so that the next run can reuse the memory
  Values gathered;
  for (const Value& tensor : tensors_) gathered.emplace_back(detail::select_along(tensor, 0, samples));
  pass.gathered = std::move(gathered);
  pass.first_gathered = first;
}

Values LoaderBase::fetch_samples(Pass& pass) const {
  if (!pass.prefetcher) {
    detail::DatasetEpoch epoch{sample_at_, sample_count_, options_.batch_size, options_.shard, pass.position};
    if (options_.shuffle) epoch.order = shuffled_order(sample_count_, pass.position);
    const std::int64_t batches = batch_count(sample_count_ - pass.position.sample, options_);
    pass.prefetcher =
        std::make_shared<detail::Prefetcher>(std::move(epoch), batches, options_.num_workers, options_.prefetch_factor);
  }
  Values batch = pass.prefetcher->next();
  // Here and not in a worker, so that a GPU's work is queued, and its errors are thrown, on the loop's thread alone.
  for (Value& tensor : batch) {
    if (options_.device) tensor = detail::to_device(tensor, *options_.device);
  }
  return batch;
}

}  // namespace kindling::data
