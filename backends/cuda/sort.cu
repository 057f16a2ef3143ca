// A merge sort in which every element finds its own place: among a short run by counting, and then in each merge by a
// binary search of the neighbouring run. Positions break ties, so no two elements are equal and the sort is stable.

#include "cuda/sort.cuh"

#include "cuda/launch.cuh"

namespace kindling::detail::cuda {
namespace {

constexpr std::int64_t first_run = 64;

__device__ bool precedes(const Candidate& a, const Candidate& b) {
  return a.merit < b.merit || (a.merit == b.merit && a.position < b.position);
}

template <class T>
struct MakeKeys {
  __device__ void operator()(std::int64_t i) const {
    const std::int64_t position = i % lines.length;
    const std::uint64_t key = sort_key(in[lines.starts.offset(i / lines.length) + position * lines.in_stride]);
    out[i] = {descending ? ~key : key, position};
  }

  Lines lines;
  const T* in;
  Candidate* out;
  bool descending;
};

/// Makes sorted runs of `run` elements: out of anything if that is the first size, else out of two of half the size.
struct MakeRuns {
  __device__ void operator()(std::int64_t i) const {
    const std::int64_t position = i % length;
    const std::int64_t start = position - position % run;
    const std::int64_t count = min(run, length - start);
    const Candidate* members = in + (i - position + start);
    const Candidate mine = in[i];
    std::int64_t place = 0;
    if (run == first_run) {
      for (std::int64_t j = 0; j < count; ++j) place += precedes(members[j], mine) ? 1 : 0;
    } else {
      const std::int64_t half = min(run / 2, count);
      const bool is_second = position - start >= half;
      std::int64_t low = is_second ? 0 : half;
      for (std::int64_t high = is_second ? half : count; low < high;) {
        const std::int64_t middle = (low + high) / 2;
        if (precedes(members[middle], mine)) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      place = position - start + low - half;
    }
    out[i - position + start + place] = mine;
  }

  const Candidate* in;
  Candidate* out;
  std::int64_t length, run;
};

struct WritePositions {
  __device__ void operator()(std::int64_t i) const {
    std::int64_t offsets[2];
    lines.starts.locate(i / lines.length, offsets);
    out[offsets[1] + i % lines.length * lines.out_stride] = sorted[i].position;
  }

  Lines lines;
  const Candidate* sorted;
  std::int64_t* out;
};

template <class T>
struct Search {
  __device__ void operator()(std::int64_t i) const {
    out[i] = rank_among(sorted + i / per_row * length, length, values[i], right);
  }

  const T* sorted;
  const T* values;
  std::int64_t* out;
  std::int64_t length, per_row;
  bool right;
};

}  // namespace

const Candidate* sort_lines(Queue& queue, const Value& x, const Lines& lines, bool descending) {
  const std::int64_t count = x.numel();
  auto* current = queue.scratch<Candidate>(count);
  auto* other = queue.scratch<Candidate>(count);
  visit_dtype(x.dtype, [&]<class T> { for_each(queue, count, MakeKeys<T>{lines, x.data<T>(), current, descending}); });
  for (std::int64_t run = first_run; run == first_run || run / 2 < lines.length; run *= 2) {
    for_each(queue, count, MakeRuns{current, other, lines.length, run});
    std::swap(current, other);
  }
  return current;
}

void argsort(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const attr::Order order = op.get<attr::Order>();
  const Lines lines(inputs[0], outputs[0], order.axis);
  const Candidate* sorted = sort_lines(queue, inputs[0], lines, order.descending);
  for_each(queue, outputs[0].numel(), WritePositions{lines, sorted, outputs[0].data<std::int64_t>()});
}

void searchsorted(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_dtype(inputs[0].dtype, [&]<class T> {
    for_each(queue, outputs[0].numel(),
             Search<T>{inputs[0].data<T>(), inputs[1].data<T>(), outputs[0].data<std::int64_t>(), inputs[0].shape[-1],
                       inputs[1].shape[-1], op.get<attr::Search>().right});
  });
}

}  // namespace kindling::detail::cuda
