// Rows for reading and writing by position, and for packed bits.

#include <algorithm>
#include <bit>

#include "tensor/table.hpp"

namespace kindling::test {
namespace {

std::int64_t position(Real value) { return static_cast<std::int64_t>(value); }

/// Positions along an axis of the first input.
Domain positions(int axis) { return {.axis = axis}; }

Host scattered(Host x, int axis, const Host& index, const Host& source, bool adds) {
  for_each_position(index.shape, [&](const Shape& at) {
    Shape target = at;
    target[axis] = position(index[at]);
    x[target] = adds ? plus(x[target], source[at], x.dtype) : source[at];
  });
  return x;
}

Host selected(const Host& x, const Host& mask) {
  Lane kept;
  for_each_position(broadcast(x.shape, mask.shape), [&](const Shape& at) {
    if (mask[at] != 0) kept.push_back(x[at]);
  });
  return {{kept.size()}, x.dtype, kept};
}

Host binned(const Host& labels, const Host& weights, std::int64_t bins) {
  for (const Real label : labels.values) bins = std::max(bins, position(label) + 1);
  return scattered({{bins}, weights.dtype, Lane(bins)}, 0, labels, weights, true);
}

Host packed(const Host& bits, DType dtype) {
  const int width = width_of(dtype);
  return map_lanes(bits, -1, (bits.shape[-1] + width - 1) / width, dtype, [&](const Lane& lane) {
    Lane words((lane.size() + width - 1) / width);
    for (std::size_t i = 0; i < lane.size(); ++i) {
      words[i / width] =
          wrapped(static_cast<Wide>(words[i / width]) | (static_cast<Wide>(lane[i]) << (i % width)), dtype);
    }
    return words;
  });
}

Host unpacked(const Host& words, std::int64_t count) {
  const int width = width_of(words.dtype);
  return map_lanes(words, -1, count, DType::boolean, [&](const Lane& lane) {
    Lane bits(count);
    for (std::int64_t i = 0; i < count; ++i) bits[i] = (static_cast<Wide>(lane[i / width]) >> (i % width)) & 1;
    return bits;
  });
}

/// All the bits of a row of words but the last three.
std::int64_t nearly_all_bits(const Shape& shape, DType dtype) {
  return std::max<std::int64_t>(shape[-1] * width_of(dtype) - 3, 0);
}

// clang-format off
void add_gathers(Table& t) {
  for (const int axis : {0, -1}) {
    const std::string along = " along " + std::to_string(axis);
    const std::string shapes = axis == 0
        ? "[4,3] [5,3] | [4,3] [2,2] | [3] [7] | [4,3] [0,3] | [3,2,2] [2,2,2] | [37,33] [41,33] | [501,67] [601,67]"
        : "[3,4] [3,5] | [3,4] [2,2] | [0,4] [0,2] | [2,2,3] [2,2,2] | [33,37] [33,41] | [30011] [40009]";
    const std::vector<Domain> domains = {{}, positions(axis)};
    t.add("gather" + along, [=](AnyTensor auto x, IntTensor i) { return gather(x, axis, i); },
          [=](const Host& x, const Host& i) {
            return generate(i.shape, x.dtype, [&](Shape at) {
              at[axis] = position(i[at]);
              return x[at];
            });
          },
          {shapes, domains});
    t.add("scatter" + along,
          [=](AnyTensor auto x, IntTensor i, ArgLike<decltype(x)> y) { return scatter(x, axis, i, y); },
          [=](const Host& x, const Host& i, const Host& y) { return scattered(x, axis, i, y, false); },
          {shapes, domains});
    t.add("scatter_add" + along,
          [=](AnyTensor auto x, IntTensor i, ArgLike<decltype(x)> y) { return scatter_add(x, axis, i, y); },
          [=](const Host& x, const Host& i, const Host& y) { return scattered(x, axis, i, y, true); },
          {shapes, domains, summation});
    t.add("index_select" + along, [=](AnyTensor auto x, IntTensor i) { return index_select(x, axis, i); },
          [=](const Host& x, const Host& i) {
            return map_lanes(x, axis, i.shape[0], x.dtype, [&](const Lane& lane) {
              Lane picked;
              for (const Real at : i.values) picked.push_back(lane[position(at)]);
              return picked;
            });
          },
          {"[3,4] [5] | [3] [2] | [3,4] [0] | [2,3,2] [3] | [37,33] [41]", domains});
  }
}

void add_subscripts(Table& t) {
  t.add("index by slices", [](AnyTensor auto x) { return index(x, {-1, NewAxis, Ellipsis, Slice{{}, {}, -2}}); },
        [](const Host& x) {
          return generate({1, x.shape[1], (x.shape[2] + 1) / 2}, x.dtype,
                          [&](Shape at) { return x[{x.shape[0] - 1, at[1], x.shape[2] - 1 - 2 * at[2]}]; });
        },
        {.shapes = "[2,3,5] | [1,0,4] | [1,2,0]"});
  t.add("index by positions", [](AnyTensor auto x, IntTensor i, IntTensor j) { return index(x, {i, Slice{}, j}); },
        [](const Host& x, const Host& i, const Host& j) {
          return generate({i.shape[0], j.shape[0], x.shape[1]}, x.dtype, [&](Shape at) {
            return x[{position(i[{at[0], 0}]), at[2], position(j[{at[1]}])}];
          });
        },
        {"[3,2,4] [2,1] [3] | [3,2,4] [0,1] [3] | [9,33,7] [5,1] [8]", {{}, positions(0), positions(2)}});
  t.add("index by a mask", [](AnyTensor auto x, BoolTensor mask) { return x[mask]; },
        [](const Host& x, const Host& mask) { return selected(x, mask); },
        {.shapes = "[3,4] | [0,3] | [1061]", .compiles = false});
  t.add("index_put by slices",
        [](AnyTensor auto x, ArgLike<decltype(x)> y) { return index_put(x, {Slice{1}, Slice{{}, {}, 2}}, y); },
        [](const Host& x, const Host& y) {
          return generate(x.shape, x.dtype,
                          [&](Shape at) { return at[0] >= 1 && at[1] % 2 == 0 ? y[{at[0] - 1, at[1] / 2}] : x[at]; });
        },
        {.shapes = "[3,5] [2,3] | [3,5] [3] | [1,4] [0,2] | [3,0] [] | [37,65] [36,33]"});
  for (const bool adds : {false, true}) {
    t.add(adds ? "index_put that accumulates" : "index_put by positions",
          [=](AnyTensor auto x, IntTensor i, ArgLike<decltype(x)> y) { return index_put(x, {i}, y, adds); },
          [=](const Host& x, const Host& i, const Host& y) {
            const Host index = generate({i.shape[0], x.shape[1]}, i.dtype, [&](Shape at) { return i[{at[0]}]; });
            return scattered(x, 0, index, y, adds);
          },
          {"[4,2] [5] [5,2] | [4,2] [3] [2] | [4,2] [0] [0,2] | [37,33] [20] [20,33]", {{}, positions(0)},
           adds ? summation : exact});
  }
  t.add("index_put by a mask",
        [](AnyTensor auto x, BoolTensor mask, ArgLike<decltype(x)> y) { return index_put(x, {mask}, y); },
        [](Real x, bool mask, Real y) { return mask ? y : x; },
        {.shapes = "[3,4] [3,4] [] | [0] [0] []", .compiles = false});
}

void add_counting(Table& t) {
  t.add("masked_select", [](AnyTensor auto x, BoolTensor mask) { return masked_select(x, mask); },
        [](const Host& x, const Host& mask) { return selected(x, mask); },
        {.shapes = "[3,4] | [] | [0,3] | [3,1] [4] | [1061] | [301,201]", .compiles = false});
  t.add("nonzero", [](AnyTensor auto x) { return nonzero(x); },
        [](const Host& x) {
          Host out{{0, x.shape.size()}, i64};
          for_each_position(x.shape, [&](const Shape& at) {
            if (x[at] == 0) return;
            ++out.shape[0];
            out.values.insert(out.values.end(), at.begin(), at.end());
          });
          return out;
        },
        {.shapes = "[3,4] | [] | [0,3] | [2,3,2] | [1061]", .domains = {{-1, 1}}, .compiles = false});
  t.add("one_hot", [](IntTensor labels) { return one_hot(labels, 7); },
        [](const Host& labels) {
          Host out{labels.shape, i64, Lane(7 * labels.values.size())};
          out.shape.push_back(7);
          for (std::size_t i = 0; i < labels.values.size(); ++i) out.values[7 * i + position(labels.values[i])] = 1;
          return out;
        },
        {.shapes = "[3,4] | [] | [0] | [300]", .domains = {{0, 6}}});
  t.add("bincount", [](IntTensor labels) { return bincount(labels, 5); },
        [](const Host& labels) { return binned(labels, {{}, i64, {1}}, 5); },
        {.shapes = "[9] | [1] | [0] | [1061] | [100003]", .domains = {{0, 8}}, .compiles = false});
  t.add("bincount with weights", [](Tensor weights, IntTensor labels) { return bincount(labels, weights); },
        [](const Host& weights, const Host& labels) { return binned(labels, weights, 0); },
        {.shapes = "[9] | [0] | [60]", .domains = {{}, {0, 8}}, .accuracy = summation, .compiles = false});
}

void add_packed_bits(Table& t) {
  for (const DType dtype : dtypes_of(Kind::integer)) {
    t.add("pack_bits into " + to_string(dtype), [=](BoolTensor bits) { return pack_bits(bits, {dtype}); },
          [=](const Host& bits) { return packed(bits, dtype); },
          {.shapes = "[3,70] | [1] | [64] | [2,0] | [0,9] | [2,3,33] | [9,256] | [2,1061]"});
  }
  t.add("long pack_bits", [](BoolTensor bits) { return pack_bits(bits); },
        [](const Host& bits) { return packed(bits, u64); }, {.shapes = "[5] | [301,701] | [200003]"});
  t.add("unpack_bits",
        [](IntTensor words) { return unpack_bits(words, nearly_all_bits(words.shape(), words.dtype())); },
        [](const Host& words) { return unpacked(words, nearly_all_bits(words.shape, words.dtype)); },
        {.shapes = "[3,2] | [1] | [0,2] | [2,0] | [2,2,3] | [5,37]"});
  t.add("hamming_distance", [](IntTensor a, IntTensor b) { return hamming_distance(a, b); },
        [](const Host& a, const Host& b) {
          const std::uint64_t word = ~std::uint64_t{0} >> (64 - width_of(a.dtype));
          return generate({a.shape[0], b.shape[0]}, i32, [&](Shape at) {
            int distance = 0;
            for (std::int64_t k = 0; k < a.shape[1]; ++k) {
              const Wide different = static_cast<Wide>(a[{at[0], k}]) ^ static_cast<Wide>(b[{at[1], k}]);
              distance += std::popcount(static_cast<std::uint64_t>(different) & word);
            }
            return distance;
          });
        },
        {.shapes = "[3,2] [4,2] | [1,1] | [0,2] [3,2] | [2,0] [3,0] | [5,37] [9,37] | [67,4] [35,4] | [7,9] [2300,9]"});
}
// clang-format on

}  // namespace

void add_indexing_rows(Table& table) {
  add_gathers(table);
  add_subscripts(table);
  add_counting(table);
  add_packed_bits(table);
}

}  // namespace kindling::test
