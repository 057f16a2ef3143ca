#include "cuda/launch.cuh"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/visit_dtype.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {
namespace {

template <class T>
struct Copy {
  __device__ void operator()(std::int64_t i) const {
    if (is_suppressed(guard)) return;
    std::int64_t offsets[2];
    space.locate(i, offsets);
    to[offsets[0]] = from.at<T>(offsets[1]);
  }

  IndexSpace<2> space;
  T* to;
  Source from;
  const int* guard;
};

/// Contiguous bytes, 16 at a time.
struct WideCopy {
  __device__ void operator()(std::int64_t i) const {
    if (!is_suppressed(guard)) to[i] = from[i];
  }

  uint4* to;
  const uint4* from;
  const int* guard;
};

}  // namespace

void copy(Queue& queue, const Value& from, const Value& to, bool writes_state) {
  const IndexSpace<2> space(to.shape, {to.strides, broadcast_strides(from, to.shape)});
  Source source(from);
  if (from.dtype != to.dtype)
    store("full", load(from.dtype, from.data()), to.dtype, &source.bits);  // a 16-bit float's scalar
  const int* guard = queue.guard(writes_state);

  const auto misalignment =
      (reinterpret_cast<std::uintptr_t>(to.data()) | reinterpret_cast<std::uintptr_t>(source.data) | to.bytes()) % 16;
  if (space.rank == 1 && space.strides[0][0] == 1 && space.strides[1][0] == 1 && misalignment == 0) {
    return for_each(queue, static_cast<std::int64_t>(to.bytes() / 16),
                    WideCopy{to.data<uint4>(), from.data<uint4>(), guard});
  }
  visit_width(to.dtype, [&]<class T> { for_each(queue, space.count, Copy<T>{space, to.data<T>(), source, guard}); });
}

}  // namespace kindling::detail::cuda
