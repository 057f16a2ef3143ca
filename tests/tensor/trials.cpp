// The inputs with which a row of the table is tried.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

#include "tensor/table.hpp"

namespace kindling::test {
namespace {

using Shapes = std::vector<Shape>;
using Purpose = Trial::Purpose;

/// `shifted` is contiguous, but starts at an address that no vector load is aligned to.
enum class Arrangement : std::uint8_t { contiguous, transposed, sliced, flipped, expanded, shifted };
constexpr int arrangement_count = 6;

/// Cases of more elements than this are there to be split between threads, which works alike for every dtype.
constexpr std::int64_t large = 20'000;

/// The longest is more than a tile of 1,024 elements, and no multiple of any vector's width.
constexpr const char* unary_shapes = "[3,5] | [] | [0,3] | [2,1,3,2] | [1061]";
constexpr const char* broadcast_shapes =
    "[3,5] | [] | [0,1] [1,3] | [2,1,3] [4,1] [3] | [] [3] | [2,3] [] | [1061] | [35,33] [33] [35,1] | [35,1] [35,33]";

std::vector<Shapes> parse_cases(const std::string& text) {
  std::vector<Shapes> cases(1);
  std::istringstream in(text);
  for (char next = 0; in >> next;) {
    if (next == '|') cases.emplace_back();
    if (next == '[') cases.back().emplace_back();
    if (std::int64_t size = 0; next >= '0' && next <= '9' && in.unget() >> size) cases.back().back().push_back(size);
  }
  return cases;
}

detail::Strides row_major(const Shape& shape, std::int64_t step = 1, std::int64_t gap = 0) {
  detail::Strides strides = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = step;
    step = step * std::max<std::int64_t>(shape[axis], 1) + gap;
  }
  return strides;
}

Input arrange(Host host, Arrangement arrangement) {
  Shape reversed = host.shape;
  std::ranges::reverse(reversed);
  detail::Strides strides = row_major(host.shape);
  switch (arrangement) {
    case Arrangement::contiguous: return Input(std::move(host));
    case Arrangement::transposed:
      strides = row_major(reversed);
      std::ranges::reverse(strides);
      break;
    case Arrangement::sliced: strides = row_major(host.shape, 2, 1); break;
    case Arrangement::flipped:
      for (std::int64_t& stride : strides) stride = -stride;
      break;
    case Arrangement::expanded:
      if (!strides.empty()) strides[0] = 0;
      break;
    case Arrangement::shifted: break;
  }
  return {std::move(host), strides, arrangement == Arrangement::sliced || arrangement == Arrangement::shifted ? 3 : 0};
}

/// The first five floats are those that any op must cope with: they cannot overflow a sum or a product.
Lane special_values(DType dtype) {
  Lane values = {0, 1};
  const Real top = highest(dtype);
  if (kind_of(dtype) == Kind::floating) {
    const Real tiny = ulp(0, dtype);
    const Real smallest_normal = tiny / ulp(1, dtype);
    values = {not_a_number, inf, -inf, 0, -0.0, 1, -1, top, tiny, 0.5, -top, -tiny, smallest_normal};
    values.insert(values.end(), {-0.5, 1.5, 2, -2, 2.5, 3, 1e-4, -20, 20, 88.5, -100, 1e4});
  } else if (kind_of(dtype) == Kind::integer) {
    const int width = width_of(dtype);
    values = {0, 1, top, lowest(dtype), wrapped(-1, dtype), top - 1, lowest(dtype) + 1, 2, wrapped(-2, dtype), 3};
    for (const int count : {width - 1, width, width + 1, 32, 64, -7}) values.push_back(wrapped(count, dtype));
  }
  for (Real& value : values) value = rounded(value, dtype);
  return values;
}

class TrialMaker {
 public:
  TrialMaker(const Row& row, DType dtype, std::uint64_t seed)
      : row_(row), slots_(row.op.overload(kind_of(dtype)).slots), dtype_(dtype), dice_(seed) {}

  std::vector<Trial> make(std::int64_t max_size) {
    const char* elementwise_shapes = slots_.size() == 1 ? unary_shapes : broadcast_shapes;
    const std::vector<Shapes> cases = parse_cases(row_.is_elementwise() ? elementwise_shapes : row_.spec.shapes);
    const bool is_main = dtype_ == dtypes_of(row_)[0];
    for (int i = 0; i < arrangement_count; ++i) add(Purpose::layout, cases[0], i, 0);
    for (int i = 1; i < std::ssize(cases); ++i) {
      const std::int64_t size = std::ranges::max(cases[i], {}, &Shape::numel).numel();
      if (size > max_size || (size > large && !is_main)) continue;
      add(Purpose::shape, cases[i], 0, 0);
      if (size > 1) add(Purpose::shape, cases[i], 1 + (i + static_cast<int>(dtype_)) % (arrangement_count - 1), 1);
    }
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (slots_[i].takes_number) add_host_number(cases[0], i);
    }
    if (row_.spec.special_values && row_.is_elementwise()) add_combinations();
    if (row_.spec.special_values && !row_.is_elementwise() && kind_of(dtype_) == Kind::floating) {
      add(Purpose::special_values, cases[0], 0, 0);
      add(Purpose::special_values, cases[0], 1, 0);
    }
    return std::move(trials_);
  }

 private:
  Domain domain(std::size_t i) const { return i < row_.spec.domains.size() ? row_.spec.domains[i] : Domain{}; }

  DType dtype(std::size_t i) const {
    if (domain(i).axis) return trials_.size() % 2 == 0 ? i64 : i32;
    return domain(i).dtype.value_or(slots_[i].kind == kind_of(dtype_) ? dtype_ : default_dtype(slots_[i].kind));
  }

  Host draw(std::size_t i, const Shapes& shapes, bool with_special_values) {
    Domain bounds = domain(i);
    if (bounds.axis) {
      bounds.low = 0;
      bounds.high = static_cast<double>(shapes[0][*bounds.axis] - 1);
    }
    const Shape& shape = shapes[std::min(i, shapes.size() - 1)];
    // No type is wider than f64, so the error of a long f64 sum depends on its order. With f32's digits it has none.
    const bool is_long_sum = row_.spec.accuracy.summed && dtype(i) == f64 && shape.numel() > 256;
    Host host = dice_.array(shape, is_long_sum ? f32 : dtype(i), bounds);
    host.dtype = dtype(i);
    if (with_special_values && slots_[i].kind == Kind::floating) {
      const Lane specials = special_values(host.dtype);
      for (Real& value : host.values) {
        if (dice_.one_in(4)) value = specials[dice_.between(0, row_.spec.accuracy.ulps == 0 ? 12 : 4)];
      }
    }
    if (!bounds.sorted) return host;
    return map_lanes(host, -1, host.shape[-1], host.dtype, [](Lane lane) {
      std::sort(lane.begin(), lane.end(), precedes);
      return lane;
    });
  }

  /// Input `i` is in arrangement `first + i * step`.
  void add(Purpose purpose, const Shapes& shapes, int first, int step) {
    Trial trial{.purpose = purpose, .dtype = dtype_, .contiguous = first == 0};
    for (int i = 0; i < std::ssize(slots_); ++i) {
      const auto arrangement = static_cast<Arrangement>((first + i * step) % arrangement_count);
      trial.inputs.push_back(arrange(draw(i, shapes, purpose == Purpose::special_values), arrangement));
    }
    trials_.push_back(std::move(trial));
  }

  Input number(std::size_t i, Real value) const {
    const bool is_refused = value == 0 && domain(i).divisor;
    Input input(Host{{}, dtype(i), {is_refused ? 1 : value}});
    input.is_number = true;
    return input;
  }

  void add_host_number(const Shapes& shapes, std::size_t i) {
    add(Purpose::host_number, shapes, 0, 0);
    const Real value = Dice(i).array({}, dtype(i), domain(i)).values[0];  // A plan freezes it, so no seed changes it.
    trials_.back().inputs[i] = number(i, value);
  }

  /// Every special value against every other, and then floats of all magnitudes.
  void add_combinations() {
    std::vector<Lane> specials;
    Shape grid;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      specials.push_back(special_values(dtype(i)));
      if (slots_.size() > 2 && specials[i].size() > 9) specials[i].resize(9);
      grid.push_back(std::ssize(specials[i]));
    }
    Trial trial{Purpose::special_values, dtype_};
    for (int i = 0; i < grid.size(); ++i) {
      Lane values = generate(grid, dtype(i), [&](const Shape& at) { return specials[i][at[i]]; }).values;
      for (int n = 0; n < 200; ++n) {
        values.push_back(rounded(dice_.uniform(-1, 1) * std::exp2(dice_.uniform(-14, 14)), dtype(i)));
      }
      trial.inputs.emplace_back(Host{{values.size()}, dtype(i), values});
    }
    trials_.push_back(trial);

    // A host number may choose a shortcut, such as a square root for the power 0.5.
    const bool is_binary = slots_.size() == 2 && slots_[1].takes_number;
    if (!is_binary || (size_of(dtype_) < 8 && dtype_ != f32 && dtype_ != i8)) return;
    const Input all(Host{{specials[0].size()}, dtype_, specials[0]});
    for (const Real value : specials[1]) trials_.push_back({Purpose::special_number, dtype_, {all, number(1, value)}});
  }

  const Row& row_;
  const std::vector<Function::Slot>& slots_;
  DType dtype_;
  Dice dice_;
  std::vector<Trial> trials_;
};

Scalar scalar_of(const Host& host) {
  const Real value = host.values[0];
  if (kind_of(host.dtype) == Kind::floating) return static_cast<double>(value);
  if (host.dtype == DType::boolean) return value != 0;
  return value < 0x1p63L ? Scalar(static_cast<std::int64_t>(value)) : Scalar(static_cast<std::uint64_t>(value));
}

}  // namespace

Host Dice::array(const Shape& shape, DType dtype, const Domain& domain) {
  Host out{shape, dtype, Lane(shape.numel())};
  const Lane specials = special_values(dtype);
  const auto low = static_cast<std::int64_t>(std::max<Real>(domain.low.value_or(0), lowest(dtype)));
  for (Real& value : out.values) {
    if (kind_of(dtype) == Kind::floating) {
      value = rounded(uniform(domain.low.value_or(-3), domain.high.value_or(3)), dtype);
    } else if (domain.high) {
      value = between(low, static_cast<std::int64_t>(std::min<Real>(*domain.high, highest(dtype))));
    } else if (one_in(8)) {
      value = specials[between(0, std::ssize(specials) - 1)];
    } else {
      value = wrapped(one_in(2) ? Wide{bits()} : Wide{between(-9, 9)}, dtype);
    }
  }
  return out;
}

Input::Input(Host values) : host(std::move(values)), buffer(host), strides(row_major(host.shape)) {}

Input::Input(Host values, const detail::Strides& strides, std::int64_t margin)
    : host(std::move(values)), strides(strides), offset(margin) {
  std::int64_t size = 2 * margin + 1;
  for (int axis = 0; axis < strides.size() && !host.values.empty(); ++axis) {
    const std::int64_t reach = (host.shape[axis] - 1) * strides[axis];
    size += std::abs(reach);
    offset += std::max<std::int64_t>(-reach, 0);
  }
  // What lies between the elements spoils any result that it gets into.
  buffer = {{size}, host.dtype, Lane(size, kind_of(host.dtype) == Kind::floating ? not_a_number : highest(host.dtype))};
  const auto place = [&](const Shape& at) -> Real& {
    return buffer.values[std::inner_product(at.begin(), at.end(), strides.begin(), offset)];
  };
  for_each_position(host.shape, [&](const Shape& at) { place(at) = host[at]; });
  if (std::ranges::count(strides, 0) > 0) host = generate(host.shape, host.dtype, place);
}

Value Input::upload(Device device) const {
  Value view = test::upload(buffer, device);
  view.shape = host.shape;
  view.strides = strides;
  view.offset += offset;
  return view;
}

Operands Trial::operands(Device device) const {
  Operands all;
  for (const Input& input : inputs) {
    all.push_back(input.is_number ? detail::Operand(scalar_of(input.host)) : detail::Operand(input.upload(device)));
  }
  return all;
}

Hosts Trial::hosts() const {
  Hosts all;
  for (const Input& input : inputs) all.push_back(input.host);
  return all;
}

std::int64_t Trial::size() const {
  std::int64_t most = 0;
  for (const Input& input : inputs) most = std::max(most, input.host.shape.numel());
  return most;
}

std::string Trial::describe() const {
  std::ostringstream text;
  text << (purpose == Purpose::special_values ? "special values in " : "");
  for (const Input& input : inputs) {
    text << (&input == inputs.data() ? "" : " and ") << input.host.dtype;
    if (input.is_number) {
      text << " number " << input.host.values[0];
    } else {
      text << input.host.shape << (contiguous ? "" : " with strides " + to_string(input.strides));
    }
  }
  return text.str();
}

std::vector<Trial> trials(const Row& row, DType dtype, std::uint64_t seed, std::int64_t max_size) {
  return TrialMaker(row, dtype, seed).make(max_size);
}

}  // namespace kindling::test
