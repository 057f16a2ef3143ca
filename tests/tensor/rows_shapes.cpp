// Rows for the ops that rearrange elements, and for those that make new tensors.

#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/table.hpp"

namespace kindling::test {
namespace {

Host reshaped(const Host& x, const Shape& shape) { return {shape, x.dtype, x.values}; }

/// An array of the given shape, each of whose elements is that of `x` at the position that `source` gives.
Host moved(const Host& x, const Shape& shape, const std::function<Shape(Shape)>& source) {
  return generate(shape, x.dtype, [&](const Shape& at) { return x[source(at)]; });
}

/// The same, where positions differ only along one axis.
Host along(const Host& x, int axis, std::int64_t length, const std::function<std::int64_t(std::int64_t)>& source) {
  Shape shape = x.shape;
  shape[axis] = length;
  return moved(x, shape, [&](Shape at) {
    at[axis] = source(at[axis]);
    return at;
  });
}

Host flipped(const Host& x, int axis) {
  return along(x, axis, x.shape[axis], [&](std::int64_t i) { return x.shape[axis] - 1 - i; });
}

std::int64_t modulo(std::int64_t i, std::int64_t size) { return (i % size + size) % size; }

Host rolled(const Host& x, int axis, std::int64_t shift) {
  return along(x, axis, x.shape[axis], [&](std::int64_t i) { return modulo(i - shift, x.shape[axis]); });
}

Host tiled(const Host& x, int axis, std::int64_t times) {
  return along(x, axis, x.shape[axis] * times, [&](std::int64_t i) { return i % x.shape[axis]; });
}

Host flat(const Host& x) { return reshaped(x, {x.values.size()}); }

Hosts pieces(const Host& x, int axis, std::int64_t size) {
  Hosts parts;
  for (std::int64_t start = 0; start < x.shape[axis]; start += size) {
    parts.push_back(along(x, axis, std::min(size, x.shape[axis] - start), [&](std::int64_t i) { return start + i; }));
  }
  return parts;
}

Host joined(const Hosts& parts, int axis) {
  Shape shape = parts[0].shape;
  shape[axis] = 0;
  for (const Host& part : parts) shape[axis] += part.shape[axis];
  return generate(shape, parts[0].dtype, [&](Shape at) {
    const Host* part = parts.data();
    for (; at[axis] >= part->shape[axis]; ++part) at[axis] -= part->shape[axis];
    return (*part)[at];
  });
}

Host with_last_axis(Host x) {
  x.shape.push_back(1);
  return x;
}

Host padded(const Host& x, int axis, std::int64_t before, std::int64_t after, PadMode mode) {
  const std::int64_t size = x.shape[axis];
  return map_lanes(x, axis, before + size + after, x.dtype, [&](const Lane& lane) {
    Lane out;
    for (std::int64_t i = -before; i < size + after; ++i) {
      switch (mode) {
        case PadMode::constant: out.push_back(i >= 0 && i < size ? lane[i] : 1); break;
        case PadMode::reflect: out.push_back(lane[i < size ? std::abs(i) : 2 * (size - 1) - i]); break;
        case PadMode::replicate: out.push_back(lane[std::clamp<std::int64_t>(i, 0, size - 1)]); break;
        case PadMode::circular: out.push_back(lane[modulo(i, size)]); break;
      }
    }
    return out;
  });
}

Reference filled(Real value) {
  return [value](const Host& x) { return Host{x.shape, x.dtype, Lane(x.values.size(), value)}; };
}

/// The dtype and device of `x`, which is all that a factory's row takes from its input besides the shape.
TensorOptions like(const AnyTensor auto& x) { return {.dtype = x.dtype(), .device = x.device()}; }

DType unsigned_twin(DType dtype) { return static_cast<DType>(static_cast<int>(u8) + std::countr_zero(size_of(dtype))); }

Real bits_of(Real value, DType dtype) {
  switch (dtype) {
    case f64: return std::bit_cast<std::uint64_t>(static_cast<double>(value));
    case f32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case bf16: return std::bit_cast<std::uint32_t>(static_cast<float>(value)) >> 16;
    case f16: return Float16(static_cast<float>(value)).bits;
    default: return wrapped(static_cast<Wide>(value), unsigned_twin(dtype));
  }
}

// clang-format off
void add_views(Table& t) {
  const Spec any_rank{.shapes = "[3,4] | [] | [0,3] | [2,1,3,2]"};
  const Spec rank3{.shapes = "[2,3,4] | [1,3,1] | [0,3,2] | [5,33,9]"};
  const Reference same = [](const Host& x) { return x; };
  t.add("clone", [](AnyTensor auto x) { return clone(x); }, same,
        {.shapes = any_rank.shapes + " | [37,41] | [37,41] | [301,701] | [301,701]"});
  t.add("contiguous", [](AnyTensor auto x) { return contiguous(x); }, same, any_rank);
  t.add("to_device", [](AnyTensor auto x) { return to_device(to_device(x, x.device().hardware()), x.device()); }, same,
        {.shapes = any_rank.shapes, .differentiable = false});
  t.add("reshape", [](AnyTensor auto x) { return reshape(x, {3, -1, 2}); },
        [](const Host& x) { return reshaped(x, {3, x.values.size() / 6, 2}); },
        {.shapes = "[3,4] | [6] | [0] | [2,3,4] | [4,1,3]"});
  t.add("flatten", [](AnyTensor auto x) { return flatten(x); }, [](const Host& x) { return flat(x); }, any_rank);
  t.add("flatten from an axis", [](AnyTensor auto x) { return flatten(x, 1); },
        [](const Host& x) { return reshaped(x, {x.shape[0], x.shape[1] * x.shape[2]}); }, rank3);
  t.add("squeeze", [](AnyTensor auto x) { return squeeze(x); },
        [](const Host& x) {
          std::vector<std::int64_t> sizes(x.shape.begin(), x.shape.end());
          std::erase(sizes, 1);
          return reshaped(x, sizes);
        },
        {.shapes = "[3,1,4,1] | [] | [1] | [0,1]"});
  t.add("squeeze some axes", [](AnyTensor auto x) { return squeeze(x, {0, -1}); },
        [](const Host& x) { return reshaped(x, {3, 1, 4}); }, {.shapes = "[3,1,4,1]"});
  t.add("unsqueeze", [](AnyTensor auto x) { return unsqueeze(x, -1); },
        [](const Host& x) { return with_last_axis(x); }, any_rank);
  t.add("transpose", [](AnyTensor auto x) { return transpose(x); },
        [](const Host& x) {
          return moved(x, {x.shape[0], x.shape[2], x.shape[1]}, [](Shape at) { return Shape{at[0], at[2], at[1]}; });
        },
        rank3);
  t.add("permute", [](AnyTensor auto x) { return permute(x, {-1, 0, 1}); },
        [](const Host& x) {
          return moved(x, {x.shape[2], x.shape[0], x.shape[1]}, [](Shape at) { return Shape{at[1], at[2], at[0]}; });
        },
        rank3);
  t.add("expand", [](AnyTensor auto x) { return expand(x, {2, -1, 4}); },
        [](const Host& x) { return moved(x, {2, x.shape[0], 4}, [](Shape at) { return at; }); },
        {.shapes = "[3,1] | [3,4] | [0,1]"});
  t.add("narrow", [](AnyTensor auto x) { return narrow(x, 1, -2, 2); },
        [](const Host& x) { return along(x, 1, 2, [&](std::int64_t i) { return x.shape[1] - 2 + i; }); }, rank3);
  t.add("flip", [](AnyTensor auto x) { return flip(x, {0, -1}); },
        [](const Host& x) { return flipped(flipped(x, 0), 2); }, rank3);
  t.add("unfold", [](AnyTensor auto x) { return unfold(x, 0, 3, 2); },
        [](const Host& x) {
          return moved(x, {(x.shape[0] - 1) / 2, x.shape[1], 3},
                       [](Shape at) { return Shape{2 * at[0] + at[2], at[1]}; });
        },
        {.shapes = "[8,2] | [3,1] | [5,0]"});
  t.add("split", [](AnyTensor auto x) { return split(x, 2, 1); }, [](const Host& x) { return pieces(x, 1, 2); },
        {.shapes = "[2,5] | [0,4] | [2,1]"});
  t.add("split by sizes", [](AnyTensor auto x) { return split(x, {3, 2}); },
        [](const Host& x) { return pieces(x, 0, 3); }, {.shapes = "[5,2] | [5,0]"});
  t.add("chunk", [](AnyTensor auto x) { return chunk(x, 4, -1); },
        [](const Host& x) { return pieces(x, -1, (x.shape[-1] + 3) / 4); }, {.shapes = "[2,7] | [6] | [2] | [0,4]"});
  t.add("meshgrid", [](AnyTensor auto a, decltype(a) b) { return meshgrid({a, b}); },
        [](const Host& a, const Host& b) {
          const Shape grid{a.shape[0], b.shape[0]};
          return Hosts{moved(a, grid, [](Shape at) { return Shape{at[0]}; }),
                       moved(b, grid, [](Shape at) { return at; })};
        },
        {.shapes = "[3] [4] | [0] [2]"});
  t.add("bitcast", [](AnyTensor auto x) { return bitcast<IntTensor>(x, unsigned_twin(x.dtype())); },
        [](const Host& x) {
          return generate(x.shape, unsigned_twin(x.dtype), [&](const Shape& at) { return bits_of(x[at], x.dtype); });
        },
        {.shapes = any_rank.shapes, .special_values = false});
  t.add("bitcast back",
        [](Tensor x) { return bitcast<Tensor>(bitcast<IntTensor>(x, unsigned_twin(x.dtype())), x.dtype()); },
        same, {.shapes = any_rank.shapes, .differentiable = false});
}

void add_copies(Table& t) {
  const Spec matrices{.shapes = "[3,4] | [1,1] | [0,3] | [3,0] | [37,33]"};
  t.add("repeat", [](AnyTensor auto x) { return repeat(x, {2, 1, 3}); },
        [](const Host& x) { return tiled(tiled(reshaped(x, {1, x.shape[0], x.shape[1]}), 0, 2), 2, 3); }, matrices);
  t.add("repeat_interleave", [](AnyTensor auto x) { return repeat_interleave(x, 2); },
        [](const Host& x) { return along(flat(x), 0, 2 * x.shape.numel(), [](std::int64_t i) { return i / 2; }); },
        {.shapes = "[3,4] | [] | [0,3]"});
  t.add("repeat_interleave along an axis", [](AnyTensor auto x) { return repeat_interleave(x, 3, 0); },
        [](const Host& x) { return along(x, 0, 3 * x.shape[0], [](std::int64_t i) { return i / 3; }); }, matrices);
  t.add("repeat_interleave by counts", [](AnyTensor auto x, IntTensor n) { return repeat_interleave(x, n, 1); },
        [](const Host& x, const Host& counts) {
          std::vector<std::int64_t> sources;
          for (std::int64_t i = 0; i < x.shape[1]; ++i) {
            sources.insert(sources.end(), static_cast<std::size_t>(counts[{i}]), i);
          }
          return along(x, 1, std::ssize(sources), [&](std::int64_t i) { return sources[i]; });
        },
        {.shapes = "[2,5] [5] | [2,3] [1] | [2,0] [0]", .domains = {{}, {0, 3}}, .compiles = false});
  t.add("roll", [](AnyTensor auto x) { return roll(x, {5}); },
        [](const Host& x) { return reshaped(rolled(flat(x), 0, 5), x.shape); }, {.shapes = "[3,4] | [] | [0,3]"});
  t.add("roll along axes", [](AnyTensor auto x) { return roll(x, {-1, 6}, {0, -1}); },
        [](const Host& x) { return rolled(rolled(x, 0, -1), 1, 6); }, matrices);
  for (const PadMode mode : {PadMode::constant, PadMode::reflect, PadMode::replicate, PadMode::circular}) {
    const Scalar value = mode == PadMode::constant ? 1 : 0;
    t.add("pad in mode " + std::to_string(static_cast<int>(mode)),
          [=](AnyTensor auto x) { return pad(x, {2, 1, 0, 2}, {mode, value}); },
          [=](const Host& x) { return padded(padded(x, -1, 2, 1, mode), -2, 0, 2, mode); },
          {.shapes = "[3,4] | [2,3,3] | [0,3,3]"});
  }
  t.add("pad that crops", [](AnyTensor auto x) { return pad(x, {-1, 2}, {.value = 1}); },
        [](const Host& x) { return padded(x, -1, -1, 2, PadMode::constant); }, {.shapes = "[3,4] | [1]"});
  const Spec batches{.shapes = matrices.shapes + " | [2,4,3]"};
  t.add("tril", [](AnyTensor auto x) { return tril(x); },
        [](const Host& x) { return generate(x.shape, x.dtype, [&](Shape at) { return at[-1] > at[-2] ? 0 : x[at]; }); },
        batches);
  t.add("triu", [](AnyTensor auto x) { return triu(x, 1); },
        [](const Host& x) { return generate(x.shape, x.dtype, [&](Shape at) { return at[-1] > at[-2] ? x[at] : 0; }); },
        batches);
  t.add("diag of a matrix", [](AnyTensor auto x) { return diag(x, 1); },
        [](const Host& x) {
          const std::int64_t length = std::max<std::int64_t>(std::min(x.shape[0], x.shape[1] - 1), 0);
          return moved(x, {length}, [](Shape at) { return Shape{at[0], at[0] + 1}; });
        },
        matrices);
  t.add("diag of a vector", [](AnyTensor auto x) { return diag(x, -1); },
        [](const Host& x) {
          const std::int64_t size = x.shape[0] + 1;
          return generate({size, size}, x.dtype, [&](Shape at) { return at[0] == at[1] + 1 ? x[{at[1]}] : 0; });
        },
        {.shapes = "[4] | [0]"});
  for (const int axis : {0, -1}) {
    t.add("cat along " + std::to_string(axis), [=](AnyTensor auto a, decltype(a) b) { return cat({a, b, a}, axis); },
          [=](const Host& a, const Host& b) { return joined({a, b, a}, axis); },
          {.shapes = axis == 0 ? "[2,3] [1,3] | [0,3] [2,3] | [2,0] | [1061] [3]"
                               : "[2,3] [2,1] | [2,0] [2,2] | [0,2] | [9,70] [9,33] | [301,201] [301,7]"});
  }
  t.add("stack", [](AnyTensor auto a, decltype(a) b) { return stack({a, b}, -1); },
        [](const Host& a, const Host& b) { return joined({with_last_axis(a), with_last_axis(b)}, -1); },
        {.shapes = "[2,3] | [] | [0]"});
}

void add_factories(Table& t) {
  const Spec spec{.shapes = "[3,4] | [] | [0,3] | [1061]", .special_values = false, .differentiable = false};
  const Spec matrices{.shapes = "[3,4] | [4,2] | [0,3] | [37,33]", .special_values = false, .differentiable = false};
  const Spec vectors{.shapes = "[7] | [1] | [0] | [40]", .special_values = false, .differentiable = false};
  t.add("zeros_like", [](AnyTensor auto x) { return zeros_like(x); }, filled(0), spec);
  t.add("ones_like", [](AnyTensor auto x) { return ones_like(x); }, filled(1), spec);
  t.add("full_like", [](Numeric auto x) { return full_like(x, 93); }, filled(93), spec);
  t.add("empty_like", [](AnyTensor auto x) { return zeros_like(empty_like(x)); }, filled(0), spec);
  t.add("eye", [](AnyTensor auto x) { return decltype(x)::eye(x.size(0), x.size(1), like(x)); },
        [](const Host& x) { return generate(x.shape, x.dtype, [](Shape at) { return at[0] == at[1]; }); }, matrices);
  t.add("arange", [](Numeric auto x) { return decltype(x)::arange(2, 2 + 3 * x.numel(), 3, like(x)); },
        [](const Host& x) { return generate(x.shape, x.dtype, [](Shape at) { return 2 + 3 * at[0]; }); }, vectors);
  t.add("arange downwards", [](Tensor x) { return Tensor::arange(1, 1 - x.numel() / 4.0, -0.25, like(x)); },
        [](const Host& x) { return generate(x.shape, x.dtype, [](Shape at) { return 1 - at[0] / 4.0L; }); }, vectors);
  Spec spaced = vectors;
  spaced.accuracy = {.ulps = 2, .scale = 2};
  t.add("linspace", [](Tensor x) { return Tensor::linspace(-1, 2, x.numel(), like(x)); },
        [](const Host& x) {
          const Real intervals = std::max<std::int64_t>(x.shape[0] - 1, 1);
          return generate(x.shape, x.dtype, [&](Shape at) { return -1 + 3 * at[0] / intervals; });
        },
        spaced);
  // The stream moves on from one draw of a plan to the next, so `compile` is left to the tests of random numbers.
  t.add("rand", [](Tensor x) { return rand_like(x); },
        [](const Host& x) {
          return generate(x.shape, x.dtype, [&](const Shape& at) {
            const auto i = static_cast<std::uint32_t>(x.offset(at));
            return (philox({i / 4, 0, 0, 0}, {0, 0})[i % 4] >> 8) * 0x1p-24L;
          });
        },
        {.shapes = spec.shapes + " | [100003]", .domains = {{.dtype = f32}}, .differentiable = false,
         .compiles = false});
  t.add("bernoulli of certainties", [](Tensor x) { return bernoulli((x > 0).to_float(x.dtype())); },
        [](Real x) { return x > 0; }, spec);
  t.add("multinomial of certainties", [](Tensor x) { return multinomial(flip(Tensor::eye(x.size(0), like(x)), 0), 1); },
        [](const Host& x) { return generate({x.shape[0], 1}, i64, [&](Shape at) { return x.shape[0] - 1 - at[0]; }); },
        {.shapes = "[7] | [1] | [40]", .special_values = false});
  t.add("randperm, sorted", [](IntTensor x) { return sort(randperm(x.numel(), like(x))).values; },
        [](const Host& x) { return generate(x.shape, x.dtype, [](Shape at) { return at[0]; }); }, vectors);
}
// clang-format on

}  // namespace

void add_shape_rows(Table& table) {
  add_views(table);
  add_copies(table);
  add_factories(table);
}

}  // namespace kindling::test
