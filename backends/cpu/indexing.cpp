#include <cstring>

#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/check_failed.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/detail/visit_dtype.hpp"
#include "kindling/error.hpp"
#include "src/index_range.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cpu {
namespace {

/// Calls `f(position, element)` for each element of `x`, in row-major order.
template <class T, class F>
void for_each_element(const Value& x, F f) {
  const IndexSpace<1> space(x.shape, {x.strides});
  space.for_each_run(0, space.count, [&](std::int64_t position, const auto& offsets, std::int64_t length) {
    for (std::int64_t i = 0; i < length; ++i) f(position + i, x.data<T>()[offsets[0] + i * space.strides[0][0]]);
  });
}

/// Applies `update(target, source)` in row-major order, which settles what repeated indices do.
template <class T, class Update>
void scatter_with(int axis, const Value& index, const Value& source, const Value& out, Update update) {
  const IndexSpace<3> space(index.shape, {index.strides, source.strides, with_size(out.strides, axis, 0)});
  const std::int64_t jump = out.strides[axis];
  space.for_each_run(0, space.count, [&](std::int64_t /*position*/, const auto& offsets, std::int64_t length) {
    const std::int64_t* place = index.data<std::int64_t>() + offsets[0];
    const T* from = source.data<T>() + offsets[1];
    T* to = out.data<T>() + offsets[2];
    if (space.strides[0][0] == 0 && space.strides[1][0] == 1 && space.strides[2][0] == 1) {
      to += *place * jump;
#pragma omp simd
      for (std::int64_t i = 0; i < length; ++i) update(to[i], from[i]);
      return;
    }
    for (std::int64_t i = 0; i < length; ++i) {
      update(to[place[i * space.strides[0][0]] * jump + i * space.strides[2][0]], from[i * space.strides[1][0]]);
    }
  });
}

}  // namespace

void check(const Op& op, Inputs inputs, Inputs /*outputs*/) {
  for_each_element<bool>(inputs[0], [&](std::int64_t /*position*/, bool holds) {
    if (!holds) throw CheckFailed(op.get<attr::Check>().message);
  });
}

void check_index(const Op& op, Inputs inputs, Inputs outputs) {
  const attr::IndexRange range = op.get<attr::IndexRange>();
  auto* out = outputs[0].data<std::int64_t>();
  visit_dtype(inputs[0].dtype, [&]<class T> {
    if constexpr (Integer<T>) {
      for_each_element<T>(inputs[0], [&](std::int64_t i, T index) {
        out[i] = position_for(index, range.size, range.wrap);
        if (out[i] < 0) throw_bad_index(range.caller, index, range.size);
      });
    }
  });
}

void gather(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& x = inputs[0];
  const Value& index = inputs[1];
  const int axis = op.get<attr::Along>().axis;
  const IndexSpace<2> space(index.shape, {index.strides, with_size(x.strides, axis, 0)});
  const std::int64_t jump = x.strides[axis];
  visit_width(x.dtype, [&]<class T> {
    parallel_for(space.count, 2 * elements_per_task, [&](std::int64_t begin, std::int64_t end) {
      space.for_each_run(begin, end, [&](std::int64_t position, const auto& offsets, std::int64_t length) {
        const std::int64_t* place = index.data<std::int64_t>() + offsets[0];
        const T* from = x.data<T>() + offsets[1];
        T* to = outputs[0].data<T>() + position;
        if (space.strides[0][0] == 0 && space.strides[1][0] == 1) {
          std::memcpy(to, from + *place * jump, length * sizeof(T));
          return;
        }
        for (std::int64_t i = 0; i < length; ++i)
          to[i] = from[place[i * space.strides[0][0]] * jump + i * space.strides[1][0]];
      });
    });
  });
}

void scatter(const Op& op, Inputs inputs, Inputs outputs) {
  visit_dtype(outputs[0].dtype, [&]<class T> {
    const int axis = op.get<attr::Along>().axis;
    if (op.id == OpId::scatter)
      return scatter_with<T>(axis, inputs[1], inputs[2], outputs[0], [](T& to, T from) { to = from; });
    if constexpr (!scalar::is_half<T>) {
      scatter_with<T>(axis, inputs[1], inputs[2], outputs[0], [](T& to, T from) { to = scalar::add(to, from); });
    }
  });
}

}  // namespace kindling::detail::cpu
