// A thread moves one element, or 16 bytes where the target's rows consist of such packs and the source's either do too
// or repeat one element.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/visit_dtype.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {
namespace {

template <class T, int Size>
struct Copy {
  __device__ void operator()(std::int64_t i) const {
    if (is_suppressed(guard)) return;
    std::int64_t offsets[2];
    space.locate(i, offsets);
    if (Size > 1 && space.strides[1][0] != 0)
      return store_pack(to + offsets[0], load_pack<Size>(static_cast<const T*>(from.data) + offsets[1]));
    const T value = from.at<T>(offsets[1]);
    Pack<T, Size> repeated;
    for (T& element : repeated.at) element = value;
    store_pack(to + offsets[0], repeated);
  }

  IndexSpace<2> space;
  T* to;
  Source from;
  const int* guard;
};

}  // namespace

void copy(Queue& queue, const Value& from, const Value& to, bool writes_state) {
  const IndexSpace<2> space(to.shape, {to.strides, broadcast_strides(from, to.shape)});
  Source source(from);
  if (from.dtype != to.dtype)
    store("full", load(from.dtype, from.data()), to.dtype, &source.bits);  // a 16-bit float's scalar

  visit_width(to.dtype, [&]<class T> {
    const auto run = [&]<int Size> {
      for_each(queue, space.count / Size,
               Copy<T, Size>{by_packs(space, Size), to.data<T>(), source, queue.guard(writes_state)});
    };
    const auto is_in_packs = [&](int place, const void* data) {
      return moves_in_packs(space, place, pack_size<T>) && are_aligned(16, data);
    };
    const bool in_packs = is_in_packs(0, to.data()) && (space.strides[1][0] == 0 || is_in_packs(1, source.data));
    in_packs ? run.template operator()<pack_size<T>>() : run.template operator()<1>();
  });
}

}  // namespace kindling::detail::cuda
