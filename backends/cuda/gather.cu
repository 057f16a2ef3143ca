#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "kindling/detail/visit_dtype.hpp"
#include "src/index_range.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {
namespace {

using Cause = FailureReport::Cause;

struct CheckAll {
  __device__ void operator()(std::int64_t i) const {
    if (!holds[space.offset(i)]) failure.fail(Cause::message, message);
  }

  IndexSpace<1> space;
  const bool* holds;
  const char* message;
  FailureSink failure;
};

/// A bad index becomes 0, so that the kernels already queued behind this one stay in bounds.
template <class T>
struct CheckIndex {
  __device__ void operator()(std::int64_t i) const {
    const T index = in[space.offset(i)];
    const std::int64_t position = position_for(index, range.size, range.wrap);
    out[i] = max(position, std::int64_t{0});
    if (position >= 0) return;
    failure.fail(scalar::is_signed<T> ? Cause::signed_index : Cause::unsigned_index, range.caller,
                 static_cast<std::int64_t>(index), range.size);
  }

  IndexSpace<1> space;
  const T* in;
  std::int64_t* out;
  attr::IndexRange range;
  FailureSink failure;
};

/// `Size` neighbouring elements share their index.
template <class T, int Size>
struct Gather {
  __device__ void operator()(std::int64_t i) const {
    std::int64_t offsets[2];
    space.locate(i, offsets);
    store_pack(out + i * Size, load_pack<Size>(in + offsets[1] + index[offsets[0]] * jump));
  }

  IndexSpace<2> space;
  const std::int64_t* index;
  const T* in;
  T* out;
  std::int64_t jump;
};

}  // namespace

void check_all(Queue& queue, const Op& op, Inputs inputs, Inputs /*outputs*/) {
  const Value& x = inputs[0];
  for_each(queue, x.numel(),
           CheckAll{{x.shape, {x.strides}}, x.data<bool>(), op.get<attr::Check>().message, queue.failure});
}

void check_index(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  visit_dtype(x.dtype, [&]<class T> {
    if constexpr (Integer<T>) {
      for_each(queue, x.numel(),
               CheckIndex<T>{{x.shape, {x.strides}},
                             x.data<T>(),
                             outputs[0].data<std::int64_t>(),
                             op.get<attr::IndexRange>(),
                             queue.failure});
    }
  });
}

void gather(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const Value& index = inputs[1];
  const int axis = op.get<attr::Along>().axis;
  const IndexSpace<2> space(index.shape, {index.strides, with_size(x.strides, axis, 0)});
  visit_width(x.dtype, [&]<class T> {
    const auto run = [&]<int Size> {
      for_each(queue, space.count / Size,
               Gather<T, Size>{by_packs(space, Size), index.data<std::int64_t>(), x.data<T>(), outputs[0].data<T>(),
                               x.strides[axis]});
    };
    const bool in_packs = space.strides[0][0] == 0 && moves_in_packs(space, 1, pack_size<T>) &&
                          x.strides[axis] % pack_size<T> == 0 && are_aligned(16, x.data(), outputs[0].data());
    in_packs ? run.template operator()<pack_size<T>>() : run.template operator()<1>();
  });
}

}  // namespace kindling::detail::cuda
