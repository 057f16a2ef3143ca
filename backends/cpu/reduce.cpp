// Reductions combine pairwise, in a tree that depends on the shape alone, so any number of threads gives the same bits.
// If the kept axis is the one that is contiguous, a block of outputs is reduced side by side.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "src/index_space.hpp"
#include "src/reducers.hpp"

namespace kindling::detail::cpu {
namespace {

constexpr std::int64_t block_size = 128;
constexpr std::int64_t most_pieces = 32;

struct alignas(64) States {
  std::byte bytes[block_size * sizeof(Candidate)];
};

/// The loops of one reducer, with its types erased so that the tree around them is compiled once.
struct Loops {
  /// Reduces the positions [begin, end) of `reduced` for `count` outputs, the first of which starts at `in`.
  void (*leaf)(States&, const std::byte* in, std::int64_t count, const IndexSpace<1>& reduced, std::int64_t begin,
               std::int64_t end);
  void (*merge)(States& into, const States& other, std::int64_t count);
  void (*finish)(std::byte* out, const States&, std::int64_t count, double divisor);
};

template <class R>
typename R::State fold_run(const typename R::Input* in, std::int64_t stride, std::int64_t position,
                           std::int64_t length) {
  typename R::State state = R::identity();
  std::int64_t i = 0;
  if (constexpr int ways = 8; stride == 1 && length >= ways && sizeof state <= 8) {
    typename R::State partial[ways];
    for (auto& lane : partial) lane = state;
    for (; i + ways <= length; i += ways) {
      for (int lane = 0; lane < ways; ++lane)
        partial[lane] = R::combine(partial[lane], R::lift(in[i + lane], position + i + lane));
    }
    for (const auto& lane : partial) state = R::combine(state, lane);
  }
  for (; i < length; ++i) state = R::combine(state, R::lift(in[i * stride], position + i));
  return state;
}

template <class R>
constexpr Loops loops_of = {
    [](States& states, const std::byte* bytes, std::int64_t count, const IndexSpace<1>& reduced, std::int64_t begin,
       std::int64_t end) {
      auto* __restrict state = reinterpret_cast<typename R::State*>(states.bytes);
      const auto* in = reinterpret_cast<const typename R::Input*>(bytes);
      const std::int64_t stride = reduced.strides[0][0];
      std::fill_n(state, count, R::identity());
      reduced.for_each_run(begin, end, [&](std::int64_t position, const auto& offsets, std::int64_t length) {
        const auto* row = in + offsets[0];
        using T = typename R::Input;
        if constexpr (std::is_same_v<R, Accumulate<T, false>> && std::is_arithmetic_v<T>) {
          if (count > 1 || stride == 1)
            return kernels().add_columns[static_cast<int>(dtype_of<T>)](state, row, length, count, stride);
        }
        if (count == 1) *state = R::combine(*state, fold_run<R>(row, stride, position, length));
        for (std::int64_t i = 0; count > 1 && i < length; ++i, row += stride) {
#pragma omp simd
          for (std::int64_t j = 0; j < count; ++j) state[j] = R::combine(state[j], R::lift(row[j], position + i));
        }
      });
    },
    [](States& into, const States& other, std::int64_t count) {
      auto* state = reinterpret_cast<typename R::State*>(into.bytes);
      for (std::int64_t j = 0; j < count; ++j)
        state[j] = R::combine(state[j], reinterpret_cast<const typename R::State*>(other.bytes)[j]);
    },
    [](std::byte* out, const States& states, std::int64_t count, double divisor) {
      const auto* state = reinterpret_cast<const typename R::State*>(states.bytes);
      for (std::int64_t j = 0; j < count; ++j)
        reinterpret_cast<typename R::Output*>(out)[j] = R::finish(state[j], divisor);
    }};

class Tree {
 public:
  Tree(const Loops& loops, const IndexSpace<1>& reduced, const std::byte* in, std::int64_t count)
      : loops_(loops), reduced_(reduced), in_(in), count_(count) {}

  void fold(States& states, std::int64_t begin, std::int64_t end) const {
    if (end - begin <= (count_ == 1 ? 1024 : 128)) return loops_.leaf(states, in_, count_, reduced_, begin, end);
    const std::int64_t middle = begin + (end - begin) / 2;
    States second;
    fold(states, begin, middle);
    fold(second, middle, end);
    loops_.merge(states, second, count_);
  }

  /// Folds everything, in pieces that other threads can take if they are free.
  void fold_all(States& states) const {
    const std::int64_t pieces = std::min(reduced_.count * count_ / (2 * elements_per_task), most_pieces);
    if (pieces < 2) return fold(states, 0, reduced_.count);
    States partial[most_pieces];
    const std::int64_t length = ceil_div(reduced_.count, pieces);
    run_tasks(static_cast<int>(pieces),
              [&](int i) { fold(partial[i], i * length, std::min((i + 1) * length, reduced_.count)); });
    states = partial[0];
    for (std::int64_t i = 1; i < pieces; ++i) loops_.merge(states, partial[i], count_);
  }

 private:
  const Loops& loops_;
  const IndexSpace<1>& reduced_;
  const std::byte* in_;
  std::int64_t count_;
};

}  // namespace

void reduce(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const Value& out = outputs[0];
  const unsigned axes = op.get<attr::Reduction>().axes;
  const IndexSpace<1> kept = space_of_axes(x, ~axes);
  const IndexSpace<1> reduced = space_of_axes(x, axes);
  const Loops* loops = nullptr;
  visit_reducer(op.id, x.dtype, [&]<class R> { loops = &loops_of<R>; });
  const double divisor = op.id == OpId::mean ? static_cast<double>(reduced.count) : 1;

  const std::int64_t block = kept.strides[0][0] == 1 ? block_size : 1;
  const auto element = static_cast<std::int64_t>(size_of(x.dtype));
  parallel_for(
      kept.count, block * ceil_div(elements_per_task / block, reduced.count),
      [&](std::int64_t begin, std::int64_t end) {
        kept.for_each_run(begin, end, [&](std::int64_t position, const auto& offsets, std::int64_t length) {
          for (std::int64_t i = 0; i < length; i += block) {
            const std::int64_t count = std::min(block, length - i);
            States states;
            Tree(*loops, reduced, x.data() + (offsets[0] + i * kept.strides[0][0]) * element, count).fold_all(states);
            loops->finish(out.data() + (position + i) * size_of(out.dtype), states, count, divisor);
          }
        });
      });
}

void scan(const Op& op, Inputs inputs, Inputs outputs) {
  const Lines lines(inputs[0], outputs[0], op.get<attr::Along>().axis);
  visit_accumulator(op.id, inputs[0].dtype, [&]<class R> {
    parallel_for(lines.starts.count, elements_per_task / lines.length, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t line = begin; line < end; ++line) {
        std::int64_t offsets[2];
        lines.starts.locate(line, offsets);
        const auto* in = inputs[0].data<typename R::Input>() + offsets[0];
        auto* out = outputs[0].data<typename R::Output>() + offsets[1];
        typename R::State state = R::identity();
        for (std::int64_t i = 0; i < lines.length; ++i) {
          state = R::combine(state, R::lift(in[i * lines.in_stride], i));
          out[i * lines.out_stride] = R::finish(state, 1);
        }
      }
    });
  });
}

}  // namespace kindling::detail::cpu
