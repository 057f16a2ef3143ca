// Seeded tests over random shapes, strides, broadcasts and subscripts. A failure names its seed.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "kindling/autodiff.hpp"
#include "support/backends.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

/// One random problem.
class Problem : public Dice {
 public:
  Problem(std::uint64_t seed, Device device) : Dice(seed), seed_(seed), device_(device) {}

  DType any_dtype() { return static_cast<DType>(between(0, detail::dtype_count - 1)); }
  DType number_dtype() { return static_cast<DType>(between(1, detail::dtype_count - 1)); }

  /// Sizes of 0 and 1 are the special ones, and one long axis at most reaches past a vector's width.
  Shape any_shape(int low_rank, int high_rank) {
    Shape shape;
    for (std::int64_t left = between(low_rank, high_rank); left > 0; --left)
      shape.push_back(one_in(25) ? 0 : between(1, 4));
    if (!shape.empty() && one_in(3)) shape[between(0, shape.size() - 1)] = between(5, 40);
    return shape;
  }

  Shape broadcastable_to(const Shape& shape) {
    Shape part = shape.between(one_in(2) ? 0 : static_cast<int>(between(0, shape.size())), shape.size());
    for (std::int64_t& size : part) size = one_in(4) ? 1 : size;
    return part;
  }

  Shape permutation(int rank) {
    Shape order;
    for (int i = 0; i < rank; ++i) {
      order.push_back(i);
      std::swap(order[i], order[between(0, i)]);
    }
    return order;
  }

  /// Gives the problem an input with random strides, and returns its elements.
  Host add(const Host& values) {
    detail::Strides strides = values.shape;
    std::int64_t extent = 1;
    for (const std::int64_t axis : permutation(strides.size())) {
      extent *= one_in(4) ? 2 : 1;
      strides[axis] = one_in(10) ? 0 : (one_in(4) ? -extent : extent);
      extent = extent * std::max<std::int64_t>(values.shape[axis], 1) + (one_in(4) ? 1 : 0);
    }
    const Input input = one_in(4) ? Input(values) : Input(values, strides, between(0, 3));
    inputs_.push_back(input.upload(device_));
    description_ +=
        " " + to_string(values.dtype) + to_string(values.shape) + " with strides " + to_string(input.strides);
    return input.host;
  }

  /// Small whole numbers, so that sums and products are exact in any order.
  Host add(const Shape& shape, DType dtype) {
    Host values = array(shape, dtype, {-3, 3});
    for (Real& value : values.values) value = static_cast<int>(value);
    return add(values);
  }

  /// Every eighth problem is compiled too, if it can be.
  void expect(const Erased& f, const Hosts& expected, bool compiles) {
    for (const bool compiled : {false, true}) {
      if (compiled && (!compiles || seed_ % 8 != 0)) break;
      SCOPED_TRACE("seed " + std::to_string(seed_) + (compiled ? ", compiled:" : ":") + description_);
      Results results;
      ASSERT_NO_THROW(results = (compiled ? compile_erased(f) : f)(inputs_));
      ASSERT_EQ(results.size(), expected.size());
      for (std::size_t i = 0; i < results.size(); ++i) {
        ASSERT_EQ(mismatch(download(results[i]), expected[i], {}), "") << "in result " << i;
      }
    }
  }

  void expect(const Function& f, const Hosts& expected) {
    expect([&](const Results& inputs) { return f(Operands(inputs.begin(), inputs.end())); }, expected, true);
  }

 private:
  std::uint64_t seed_;
  Device device_;
  Results inputs_;
  std::string description_;
};

/// An autodiff device runs the same kernels as its hardware, so it gets fewer problems, and other ones.
void for_each_problem(Device device, int count, const std::function<void(Problem&)>& pose) {
  const int first = device.is_autodiff() ? count : 0;
  const int last = first + (device.is_autodiff() ? count / 8 : count);
  for (int seed = first; seed < last && !testing::Test::HasFailure(); ++seed) {
    Problem problem(seed, device);
    pose(problem);
  }
}

/// One entry of a subscript, on the host.
struct Entry {
  enum class Type : std::uint8_t { integer, slice, new_axis, ellipsis, positions, mask };

  Type type;
  int axes = 1;  ///< how many of the tensor's it takes
  Slice slice = {};
  Host array = {};  ///< an integer is an array of rank 0
};

using Subscript = std::vector<Entry>;
using Type = Entry::Type;

/// Python's `range(*slice.indices(size))`.
Lane positions_of(const Slice& slice, std::int64_t size) {
  const std::int64_t step = slice.step;
  const std::int64_t low = step > 0 ? 0 : -1;
  const std::int64_t high = size + low;
  const auto bound = [&](std::int64_t i) { return std::clamp(i < 0 ? i + size : i, low, high); };
  const std::int64_t stop = slice.stop ? bound(*slice.stop) : (step > 0 ? high : low);
  Lane positions;
  for (std::int64_t i = slice.start ? bound(*slice.start) : (step > 0 ? low : high); (stop - i) * step > 0; i += step) {
    positions.push_back(i);
  }
  return positions;
}

/// One vector for each axis of a mask, with the coordinates of its true elements.
Hosts coordinates_of(const Host& mask) {
  Hosts coordinates(mask.shape.size(), Host{{0}});
  for_each_position(mask.shape, [&](const Shape& at) {
    for (int axis = 0; axis < at.size() && mask[at] != 0; ++axis) {
      coordinates[axis].values.push_back(at[axis]);
      ++coordinates[axis].shape[0];
    }
  });
  return coordinates;
}

/// PyTorch's rules: for each element of `x[subscript]`, its row-major position in `x`. Arrays broadcast together. Their
/// axes stand where they did if no other axis of the result parts them, and else first. Rank 0 counts as an integer.
Host sources_of(const Shape& shape, const Subscript& subscript) {
  struct Source {
    Host positions;
    int sliced_axis;  // among the result's axes that come from no array; -1 for an array
  };
  std::vector<Source> sources;
  Shape sliced;
  Shape together;
  std::vector<int> array_places;
  const auto add_slice = [&](const Slice& slice) {
    const Lane positions = positions_of(slice, shape[std::ssize(sources)]);
    sources.push_back({{.shape = {positions.size()}, .values = positions}, sliced.size()});
    sliced.push_back(std::ssize(positions));
  };
  for (const Entry& entry : subscript) {
    if (entry.type == Type::new_axis) {
      sliced.push_back(1);
    } else if (entry.type == Type::slice || entry.type == Type::ellipsis) {
      for (int n = 0; n < entry.axes; ++n) add_slice(entry.slice);
    } else {
      if (!entry.array.shape.empty()) array_places.push_back(sliced.size());
      for (const Host& array : entry.type == Type::mask ? coordinates_of(entry.array) : Hosts{entry.array}) {
        sources.push_back({array, -1});
        together = broadcast(together, array.shape);
      }
    }
  }
  while (std::ssize(sources) < shape.size()) add_slice({});
  const int place = !array_places.empty() && array_places.front() == array_places.back() ? array_places.front() : 0;

  return generate(sliced.replace(place, place, together), i64, [&](const Shape& at) {
    const Shape in_arrays = at.between(place, place + together.size());
    const Shape in_slices = at.replace(place, place + together.size(), {});
    Real flat = 0;
    for (int axis = 0; axis < shape.size(); ++axis) {
      const Source& source = sources[axis];
      const Real i = source.positions[source.sliced_axis < 0 ? in_arrays : Shape{in_slices[source.sliced_axis]}];
      flat = flat * shape[axis] + (i < 0 ? i + shape[axis] : i);
    }
    return flat;
  });
}

/// A valid subscript, whose arrays become inputs of the problem. With a mask, other arrays have one element.
Subscript any_subscript(Problem& p, const Shape& shape, bool with_mask) {
  const Shape together = with_mask ? Shape{1} : p.any_shape(0, 2);
  Subscript subscript;
  const auto has = [&](Type type) { return std::ranges::count(subscript, type, &Entry::type) > 0; };
  for (int axis = 0; axis < shape.size() && (has(Type::ellipsis) || !p.one_in(8)); axis += subscript.back().axes) {
    const std::int64_t size = shape[axis];
    const int left = shape.size() - axis;
    const auto bound = [&] { return p.one_in(2) ? std::optional<Dim>() : Dim(p.between(-size - 2, size + 2)); };
    const Domain in_range{static_cast<double>(-size), static_cast<double>(size - 1)};
    if (p.one_in(8) && !has(Type::new_axis)) {
      subscript.push_back({Type::new_axis, 0});
    } else if (p.one_in(6) && !has(Type::ellipsis)) {
      subscript.push_back({Type::ellipsis, static_cast<int>(p.between(0, left))});
    } else if (with_mask && p.one_in(2) && !has(Type::mask)) {
      const int axes = static_cast<int>(p.between(1, std::min(left, 2)));
      subscript.push_back({Type::mask, axes, {}, p.add(p.array(shape.between(axis, axis + axes), DType::boolean))});
    } else if (size > 0 && p.one_in(3)) {
      subscript.push_back({Type::positions, 1, {}, p.add(p.array(p.broadcastable_to(together), i64, in_range))});
    } else if (size > 0 && p.one_in(3)) {
      subscript.push_back({Type::integer, 1, {}, p.array({}, i64, in_range)});
    } else {
      subscript.push_back({Type::slice, 1, {bound(), bound(), p.between(1, 3) * (p.one_in(3) ? -1 : 1)}});
    }
  }
  return subscript;
}

/// The subscript's arrays are the inputs from the second on.
Indices indices_of(const Subscript& subscript, const Results& inputs) {
  Indices indices;
  auto next = inputs.begin() + 1;
  for (const Entry& entry : subscript) {
    switch (entry.type) {
      case Type::integer: indices.emplace_back(static_cast<std::int64_t>(entry.array.values[0])); break;
      case Type::slice: indices.emplace_back(entry.slice); break;
      case Type::new_axis: indices.emplace_back(NewAxis); break;
      case Type::ellipsis: indices.emplace_back(Ellipsis); break;
      case Type::positions: indices.emplace_back(IntTensor(*next++)); break;
      case Type::mask: indices.emplace_back(BoolTensor(*next++)); break;
    }
  }
  return indices;
}

Host put(Host x, const Host& sources, const Host& values, bool adds) {
  for_each_position(sources.shape, [&](const Shape& at) {
    Real& element = x.values[static_cast<std::size_t>(sources[at])];
    element = adds ? plus(element, values[at], x.dtype) : values[at];
  });
  return x;
}

}  // namespace

BACKEND_TEST(Properties, ElementwiseOpsBroadcastOverAnyStrides) {
  for_each_problem(device, 400, [](Problem& p) {
    const Shape shape = p.any_shape(0, 5);
    const DType dtype = p.number_dtype();
    const Host a = p.add(p.broadcastable_to(shape), dtype);
    const Host b = p.add(p.broadcastable_to(shape), dtype);
    const Host mask = p.add(p.broadcastable_to(shape), DType::boolean);
    const Shape pair = broadcast(a.shape, b.shape);
    p.expect(
        [](Numeric auto a, decltype(a) b, BoolTensor mask) { return std::tuple{where(mask, a * b + a, b), a < b}; },
        {generate(broadcast(pair, mask.shape), dtype,
                  [&](const Shape& at) { return mask[at] != 0 ? a[at] * b[at] + a[at] : b[at]; }),
         generate(pair, DType::boolean, [&](const Shape& at) { return a[at] < b[at]; })});
  });
}

BACKEND_TEST(Properties, ReductionsTakeAnyAxesOverAnyStrides) {
  for_each_problem(device, 400, [](Problem& p) {
    const Host x = p.add(p.any_shape(1, 5), p.one_in(2) ? f32 : i64);
    const Axes axes = p.permutation(x.shape.size()).between(0, static_cast<int>(p.between(0, x.shape.size())));
    const bool keep = p.one_in(2);
    const int axis = static_cast<int>(p.between(-x.shape.size(), -1));
    const auto total = [](const Lane& lane) { return std::accumulate(lane.begin(), lane.end(), 0.0L); };
    const auto running = [](Lane lane) {
      std::partial_sum(lane.begin(), lane.end(), lane.begin());
      return lane;
    };
    p.expect([&](Numeric auto x) { return std::vector{x.sum(axes, keep), x.cumsum(axis)}; },
             {fold(x, axes, keep, x.dtype, total), map_lanes(x, axis, x.shape[axis], x.dtype, running)});
    if (x.values.empty()) return;
    const auto first_least = [](const Lane& lane) { return std::ranges::min_element(lane) - lane.begin(); };
    p.expect([&](Numeric auto x) { return std::tuple{x.amax(axes, keep), x.argmin(axis, keep)}; },
             {fold(x, axes, keep, x.dtype, [](const Lane& lane) { return std::ranges::max(lane); }),
              fold(x, axis, keep, i64, first_least)});
  });
}

BACKEND_TEST(Properties, ReshapeKeepsTheOrderOfAnyView) {
  for_each_problem(device, 400, [](Problem& p) {
    const Host x = p.add(p.any_shape(0, 5), p.any_dtype());
    Shape regrouped{1};
    for (std::int64_t size : x.shape) {
      for (const int factor : {2, 3}) {
        if (size % factor != 0 || regrouped.size() == max_rank || !p.one_in(2)) continue;
        regrouped[-1] *= factor;
        size /= factor;
        regrouped.push_back(1);
      }
      regrouped[-1] *= size;
      if (regrouped.size() < max_rank && p.one_in(2)) regrouped.push_back(1);
    }
    p.expect([&](AnyTensor auto x) { return x.reshape(regrouped); }, {{regrouped, x.dtype, x.values}});
  });
}

BACKEND_TEST(Properties, MatmulBroadcastsOverAnyStrides) {
  for_each_problem(device, 300, [](Problem& p) {
    const DType dtype = p.one_in(2) ? f32 : p.number_dtype();
    const Shape batch = p.any_shape(0, 2);
    const std::int64_t m = p.between(0, 9);
    const std::int64_t k = p.between(0, 20);
    const std::int64_t n = p.between(1, 18);
    const Shape left = p.broadcastable_to(batch);
    const Shape right = p.broadcastable_to(batch);
    const auto matrices = [](const Shape& leading, const Shape& matrix) { return matrix.replace(0, 0, leading); };
    const Host a = p.add(matrices(left, {m, k}), dtype);
    const Host b = p.add(matrices(right, {k, n}), dtype);
    const Host product = generate(matrices(broadcast(left, right), {m, n}), dtype, [&](const Shape& at) {
      Real sum = 0;
      for (Shape row = at, column = at; const std::int64_t i : std::views::iota(std::int64_t{0}, k)) {
        row[-1] = column[-2] = i;
        sum = plus(sum, a[row] * b[column], dtype);
      }
      return sum;
    });
    p.expect([](Numeric auto a, decltype(a) b) { return matmul(a, b); }, {product});
  });
}

BACKEND_TEST(Properties, SubscriptsFollowPyTorch) {
  for_each_problem(device, 2400, [](Problem& p) {
    const bool adds = p.one_in(3);
    const bool with_mask = p.one_in(3);
    const Host x = p.add(p.any_shape(0, 4), adds ? f32 : p.any_dtype());
    const Subscript subscript = any_subscript(p, x.shape, with_mask);
    const Host sources = sources_of(x.shape, subscript);
    const Host values = p.add(p.broadcastable_to(sources.shape), x.dtype);
    const auto read_and_write = [&](const Results& inputs) {
      const Indices indices = indices_of(subscript, inputs);
      const Function both = [&](AnyTensor auto x, decltype(x) values) {
        return std::vector{index(x, indices), index_put(x, indices, values, adds)};
      };
      return both({inputs.front(), inputs.back()});
    };
    const auto element = [&](const Shape& at) { return x.values[static_cast<std::size_t>(sources[at])]; };
    p.expect(read_and_write, {generate(sources.shape, x.dtype, element), put(x, sources, values, adds)}, !with_mask);
  });
}

AUTODIFF_TEST(Properties, TheGradientOfASubscriptAddsUpWhereItRead) {
  for_each_problem(device, 1600, [](Problem& p) {
    const bool with_mask = p.one_in(3);
    const Host x = p.add(p.any_shape(0, 4), f32);
    const Subscript subscript = any_subscript(p, x.shape, with_mask);
    const Host sources = sources_of(x.shape, subscript);
    const Host weights = p.add(sources.shape, x.dtype);
    const auto gradient = [&](const Results& inputs) {
      const Tensor x = Tensor(inputs.front()).require_grad();
      return detail::unwrap_all(grad(x.index(indices_of(subscript, inputs)), {x}, {Tensor(inputs.back())}));
    };
    p.expect(gradient, {put({x.shape, x.dtype, Lane(x.values.size())}, sources, weights, true)}, !with_mask);
  });
}

}  // namespace kindling::test
