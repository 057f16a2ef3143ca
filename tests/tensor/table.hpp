#pragma once

// The table of ops. A row gives an op, an independent reference and the op's domain:
//
//     table.add("log1p", [](Tensor x) { return log1p(x); }, [](Real x) { return std::log1p(x); }, on(-0.9, 9));
//
// `trials` supplies the dtypes, shapes, layouts and special values, and table_test.cpp the backends and derivatives.

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "kindling/ops.hpp"
#include "tensor/function.hpp"
#include "tensor/reference.hpp"

namespace kindling::test {

/// What an op must give. It maps `Host`s to one or several, or it is elementwise: over `Real`s, `Wide`s or bools.
class Reference {
 public:
  template <class F>
  Reference(const F& f) : call_(erase(f, &F::operator())) {}

  Hosts operator()(const Hosts& inputs) const { return call_(inputs); }

 private:
  using Call = std::function<Hosts(const Hosts&)>;

  static Call elementwise(bool gives_bool, std::function<Real(const Real*, DType)> f);

  template <class F, class R, class... P>
  static Call erase(const F& f, R (F::* /*method*/)(P...) const) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) -> Call {
      if constexpr (std::is_class_v<R>) {
        return [f](const Hosts& inputs) { return Hosts{f(inputs.at(I)...)}; };
      } else {
        return elementwise(std::is_same_v<R, bool>, [f](const Real* x, [[maybe_unused]] DType dtype) -> Real {
          const R result = f(static_cast<P>(x[I])...);
          if constexpr (std::is_same_v<R, Wide>) return wrapped(result, dtype);
          return result;
        });
      }
    }(std::index_sequence_for<P...>());
  }

  Call call_;
};

/// The values that one input takes. Without bounds, floats lie within ±3 and ints range over their whole dtype.
struct Domain {
  std::optional<double> low = std::nullopt;
  std::optional<double> high = std::nullopt;
  /// Left out, this is the dtype under test if the input is of that kind, and else its kind's default.
  std::optional<DType> dtype = std::nullopt;
  /// The values are positions along this axis of the first input.
  std::optional<int> axis = std::nullopt;
  bool sorted = false;   ///< along the last axis
  bool divisor = false;  ///< an integer host number is never 0
};

/// How far a float result may lie from the true one, beyond the half ulp of rounding to its dtype.
struct Accuracy {
  /// In f64 for f64, and in f32 for the others, which are computed in f32.
  double ulps = 0;
  /// The ulps are those of this number if the result is smaller: the size of the terms that cancel in it.
  double scale = 0;
  /// The result is a sum, so the ulps are those of the sum of its terms' magnitudes.
  bool summed = false;
  /// Intermediates are rounded to the dtype, so the ulps are the dtype's own even for f16 and bf16.
  bool composite = false;
  bool signed_zeros = false;
};

/// Correctly rounded, the sign of a zero included.
inline constexpr Accuracy exact{.signed_zeros = true};
/// The loosest bound that CUDA documents for any of its math functions that Kindling has.
inline constexpr Accuracy math_library{.ulps = 4, .signed_zeros = true};
inline constexpr Accuracy summation{.ulps = 8, .summed = true};

struct Spec {
  /// The inputs' shapes, case by case: "[2,3] [3] | [] []". The last shape of a case repeats for any further inputs,
  /// and the first case is tried in every layout. Left out, the op is elementwise.
  std::string shapes = {};
  std::vector<Domain> domains = {};
  Accuracy accuracy = exact;
  bool special_values = true;
  bool differentiable = true;  ///< if it has float inputs and outputs at all
  bool compiles = true;
  bool runs_on_cuda = true;
};

struct Row {
  std::string name;
  Function op;
  Reference reference;
  Spec spec;

  bool is_elementwise() const { return spec.shapes.empty(); }
};

struct Table {
  void add(const std::string& name, const Function& op, const Reference& reference, const Spec& spec = {});

  std::vector<Row> rows;
};

void add_elementwise_rows(Table& table);
void add_reduction_rows(Table& table);
void add_shape_rows(Table& table);
void add_indexing_rows(Table& table);
void add_product_rows(Table& table);
void add_norm_rows(Table& table);
void add_window_rows(Table& table);
void add_sequence_rows(Table& table);

/// Every row.
const std::vector<Row>& op_table();

/// The seeded source of test inputs. It uses no standard distribution, since those differ between libraries.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t bits() { return engine_(); }
  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  bool one_in(int n) { return between(1, n) == 1; }
  double uniform(double low, double high) { return low + (high - low) * 0x1p-53 * static_cast<double>(bits() >> 11); }
  Host array(const Shape& shape, DType dtype, const Domain& domain = {});

 private:
  std::mt19937_64 engine_;
};

/// An array, and where its elements lie in the buffer of the tensor made from it.
struct Input {
  /// Row-major.
  explicit Input(Host values);
  /// Elements that share a place, along an axis of stride 0, all take the value of the last of them.
  Input(Host values, const detail::Strides& strides, std::int64_t margin);

  Value upload(Device device) const;

  Host host;
  Host buffer;
  detail::Strides strides;
  std::int64_t offset = 0;
  bool is_number = false;  ///< passed as a host number
};

/// One call of a row's op.
struct Trial {
  enum class Purpose : std::uint8_t { layout, shape, host_number, special_values, special_number };

  Purpose purpose;
  DType dtype;
  std::vector<Input> inputs = {};
  bool contiguous = true;

  Operands operands(Device device) const;
  Hosts hosts() const;
  /// The most elements in any input.
  std::int64_t size() const;
  std::string describe() const;
};

/// The trials of a row in one dtype, but for those with an input of more than `max_size` elements. The seed changes
/// nothing but the elements.
std::vector<Trial> trials(const Row& row, DType dtype, std::uint64_t seed, std::int64_t max_size);
std::vector<DType> dtypes_of(const Row& row);

/// Describes the first difference, or is empty. `scales` holds the sizes of the terms of a summed result.
std::string mismatch(const Host& actual, const Host& expected, const Accuracy& accuracy = exact,
                     const Lane& scales = {});

}  // namespace kindling::test
