// One kernel for each compute type serves every elementwise op: the op and the stored dtypes are run-time values that a
// whole grid shares, so branching on them costs little. A thread takes four elements, as one access where they are
// contiguous and aligned.

#include "cuda/launch.cuh"
#include "cuda/rough_ops.hpp"
#include "kindling/detail/visit_dtype.hpp"
#include "src/elementwise_ops.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int group_size = 4;

template <class T>
struct alignas(group_size * sizeof(T) < 16 ? group_size * sizeof(T) : 16) Group {
  T at[group_size];
};

struct Task {
  IndexSpace<3> space;
  OpId id;
  Source sources[3];
  DType dtypes[3];
  bool is_packed[3];  ///< contiguous and aligned
  bool all_packed;    ///< or scalars, so that no offsets are needed
  void* out;
  DType out_dtype;
  bool is_rough;
};

/// A group that is short of elements repeats its last.
__device__ void locate(const IndexSpace<3>& space, std::int64_t first, int count,
                       std::int64_t (&offsets)[3][group_size]) {
  const bool stays_in_a_row = space.sizes[0] % group_size == 0;
  std::int64_t located[3];
#pragma unroll
  for (int j = 0; j < group_size; ++j) {
    if (j > 0 && stays_in_a_row) {
      for (int i = 0; i < 3; ++i) located[i] += space.strides[i][0];
    } else {
      space.locate(first + min(j, count - 1), located);
    }
    for (int i = 0; i < 3; ++i) offsets[i][j] = located[i];
  }
}

template <class C, class Stored>
__device__ Group<C> load_as(const void* data, bool whole, std::int64_t first,
                            const std::int64_t (&offsets)[group_size]) {
  const auto* in = static_cast<const Stored*>(data);
  Group<Stored> stored;
  if (whole) {
    stored = *reinterpret_cast<const Group<Stored>*>(in + first);
  } else {
#pragma unroll
    for (int j = 0; j < group_size; ++j) stored.at[j] = in[offsets[j]];
  }
  Group<C> group;
#pragma unroll
  for (int j = 0; j < group_size; ++j) group.at[j] = static_cast<C>(stored.at[j]);
  return group;
}

template <class C, int I>
__device__ Group<C> load(const Task& task, bool full, std::int64_t first, const std::int64_t (&offsets)[group_size]) {
  const Source& source = task.sources[I];
  const bool is_condition = I == 0 && task.dtypes[I] == DType::boolean;
  if (!source.data) {
    const C x = is_condition ? static_cast<C>(source.scalar<bool>()) : source.scalar<C>();
    return {{x, x, x, x}};
  }
  const bool whole = full && task.is_packed[I];
  if (is_condition) return load_as<C, bool>(source.data, whole, first, offsets);
  if constexpr (scalar::is_same<C, float>) {
    if (task.dtypes[I] == DType::f16) return load_as<C, Float16>(source.data, whole, first, offsets);
    if (task.dtypes[I] == DType::bf16) return load_as<C, BFloat16>(source.data, whole, first, offsets);
  }
  return load_as<C, C>(source.data, whole, first, offsets);
}

template <OpId Id>
constexpr bool may_be_rough = is_rough(Id, DType::bf16);

/// Bools and bit counts are results that any compute type can hold.
template <OpId Id, class C>
__device__ void apply(const Task& task, Group<C>& a, const Group<C>& b, const Group<C>& c) {
  if constexpr (may_be_rough<Id> && scalar::is_same<C, float>) {
    if (task.is_rough) {
#pragma unroll
      for (int j = 0; j < group_size; ++j) a.at[j] = apply_roughly(Id, a.at[j], b.at[j]);
      return;
    }
  }
  if constexpr (Elementwise<Id>::template takes<C>) {
#pragma unroll
    for (int j = 0; j < group_size; ++j) a.at[j] = static_cast<C>(Elementwise<Id>::apply(a.at[j], b.at[j], c.at[j]));
  }
}

template <class Stored, class C>
__device__ void store_as(void* data, std::int64_t first, int count, const Group<C>& group) {
  Stored* out = static_cast<Stored*>(data) + first;
  Group<Stored> stored;
#pragma unroll
  for (int j = 0; j < group_size; ++j) stored.at[j] = scalar::cast<Stored>(group.at[j]);
  if (count == group_size) {
    *reinterpret_cast<Group<Stored>*>(out) = stored;
    return;
  }
#pragma unroll
  for (int j = 0; j < group_size - 1; ++j) {
    if (j < count) out[j] = stored.at[j];
  }
}

template <class C>
__device__ void store(const Task& task, std::int64_t first, int count, const Group<C>& group) {
  switch (task.out_dtype) {
    case DType::f32: return store_as<float>(task.out, first, count, group);
    case DType::boolean: return store_as<bool>(task.out, first, count, group);
    case DType::i8: return store_as<std::int8_t>(task.out, first, count, group);
    case DType::i16: return store_as<std::int16_t>(task.out, first, count, group);
    case DType::i32: return store_as<std::int32_t>(task.out, first, count, group);
    case DType::i64: return store_as<std::int64_t>(task.out, first, count, group);
    case DType::u8: return store_as<std::uint8_t>(task.out, first, count, group);
    case DType::u16: return store_as<std::uint16_t>(task.out, first, count, group);
    case DType::u32: return store_as<std::uint32_t>(task.out, first, count, group);
    case DType::u64: return store_as<std::uint64_t>(task.out, first, count, group);
    case DType::f16: return store_as<Float16>(task.out, first, count, group);
    case DType::bf16: return store_as<BFloat16>(task.out, first, count, group);
    case DType::f64: return store_as<double>(task.out, first, count, group);
  }
}

template <class C>
__global__ void __launch_bounds__(block_size) elementwise_kernel(const __grid_constant__ Task task) {
  const std::int64_t total = task.space.count;
  await_earlier_kernels();
  for (std::int64_t first = group_size * thread_number(); first < total; first += group_size * thread_count()) {
    const int count = static_cast<int>(min(total - first, std::int64_t{group_size}));
    const bool full = count == group_size;
    std::int64_t offsets[3][group_size];
    if (!full || !task.all_packed) locate(task.space, first, count, offsets);
    Group<C> a = load<C, 0>(task, full, first, offsets[0]);
    const Group<C> b = load<C, 1>(task, full, first, offsets[1]);
    const Group<C> c = load<C, 2>(task, full, first, offsets[2]);
    switch (task.id) {
#define KINDLING_CASE(name, ...) \
  case OpId::name: apply<OpId::name>(task, a, b, c); break;
      KINDLING_ELEMENTWISE_OPS(KINDLING_CASE)
#undef KINDLING_CASE
      case OpId::where:
#pragma unroll
        for (int j = 0; j < group_size; ++j) a.at[j] = a.at[j] != C{0} ? b.at[j] : c.at[j];
        break;
      default: break;  // A cast is done by storing.
    }
    store(task, first, count, a);
  }
}

}  // namespace

void elementwise(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& out = outputs[0];
  if (map_if_dense(queue, op, inputs, out)) return;
  std::array<Strides, 3> strides;
  for (std::size_t i = 0; i < inputs.size(); ++i) strides[i] = broadcast_strides(inputs[i], out.shape);
  Task task{{out.shape, strides}, op.id, {}, {}, {}, true, out.data(), out.dtype, is_rough(op.id, out.dtype)};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Value& x = inputs[i];
    const std::size_t alignment = std::min<std::size_t>(group_size * size_of(x.dtype), 16);
    task.sources[i] = Source(x);
    task.dtypes[i] = x.dtype;
    task.is_packed[i] = x.numel() == task.space.count && x.is_contiguous() &&
                        reinterpret_cast<std::uintptr_t>(x.data()) % alignment == 0;
    task.all_packed &= x.is_scalar || task.is_packed[i];
  }
  visit_dtype(operand_dtype(op, inputs), [&]<class T> {
    launch_awaiting(queue, elementwise_kernel<scalar::Computed<T>>,
                    blocks_for(queue, ceil_div(task.space.count, group_size)), block_size, task);
  });
}

}  // namespace kindling::detail::cuda
