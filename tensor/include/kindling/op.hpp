#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "kindling/detail/op_list.hpp"
#include "kindling/device.hpp"
#include "kindling/dtype.hpp"
#include "kindling/options.hpp"
#include "kindling/shape.hpp"

namespace kindling {

struct CustomOpDefinition;

/// Every op that can reach a backend. Each comment gives the attributes, then the inputs.
enum class OpId : std::uint8_t {
#define KINDLING_OP_ID(name, ...) name,
  KINDLING_ELEMENTWISE_OPS(KINDLING_OP_ID)  // no attributes; the inputs broadcast, and any may be a scalar
#undef KINDLING_OP_ID
  where,  ///< (condition, a, b), elementwise too
  cast,   ///< ToDType (x), elementwise too
  copy,   ///< (x): a contiguous copy, elementwise too

  reshape,    ///< ToShape (x): a view where the strides allow
  expand,     ///< ToShape (x): a view
  permute,    ///< Permutation (x): a view
  slice,      ///< Region (x): a view
  unfold,     ///< Windows (x): a view
  bitcast,    ///< ToDType (x): a view
  to_device,  ///< ToDevice (x): a view if the hardware stays the same

  full,    ///< Creation (scalar)
  arange,  ///< Creation (): 0, 1, 2 … as i64
  random,  ///< Random (seed, counter)

  sum,     ///< Reduction (x)
  mean,    ///< Reduction (x)
  prod,    ///< Reduction (x)
  amax,    ///< Reduction (x)
  amin,    ///< Reduction (x)
  argmax,  ///< Reduction (x), over one axis
  argmin,  ///< Reduction (x), over one axis

  cumsum,        ///< Along (x)
  cumprod,       ///< Along (x)
  argsort,       ///< Order (x): stable, with NaN as the largest value
  searchsorted,  ///< Search (sorted, values), along the last axis

  check,        ///< Check (condition): fails unless every element is true; no output
  check_index,  ///< IndexRange (index): fails on one out of range; gives i64 that `gather` and `scatter` can trust
  gather,       ///< Along (x, index)
  scatter,      ///< Along (x, index, source): of repeated indices the last wins
  scatter_add,  ///< Along (x, index, source): repeated indices add up in order
  slice_put,    ///< Region (x, source)
  cat,          ///< Along (parts…)

  pack_bits,         ///< ToDType (bools)
  unpack_bits,       ///< ToShape (words)
  hamming_distance,  ///< (a [m, w], b [n, w])
  matmul,            ///< (a […, m, k], b […, k, n]), with equal leading axes

  linear,              ///< (x [m, k], weight [n, k], optional bias [n])
  softmax,             ///< Softmax (x [rows, n])
  softmax_gradient,    ///< Softmax (gradient, result)
  normalize,           ///< Normalize (x [rows, n], optional weight [n], optional bias [n])
  normalize_gradient,  ///< Normalize (gradient, x, optional weight): that of x, and partial sums of the others'
  cross_entropy,       ///< CrossEntropy (logits [n, c], targets [n], optional weight [c]): the loss and its gradient
  sum_of_squares,      ///< (tensors…): of all their elements together
  /// Adam (parameters…, first moments…, second moments…, step counts…, gradients…, rate, optional gradients' factor)
  adam,

  normalize_columns,           ///< Normalize (x [rows, n], weight [n], bias [n]): the result, and [mean, variance]
  normalize_columns_gradient,  ///< Normalize (gradient, x, weight): that of x, and [the weight's, the bias's]

  // Images are [n, height, width, channels]. `x` is the one that the window slides over, and `y` the other.
  convolution,                  ///< Sliding (x, weight [y's channels, window…, x's channels / groups], optional bias)
  transposed_convolution,       ///< Sliding (y, weight, optional bias)
  convolution_weight_gradient,  ///< Sliding (y, x)
  max_pool,                     ///< Sliding (x): y, and which cell of its window each element came from
  max_pool_gradient,            ///< Sliding (y, which)
  sum_pool,                     ///< Sliding (x)
  sum_pool_gradient,            ///< Sliding (y)

  // Queries, keys, values and the result are [n, tokens, heads, features]; masks are [n, heads, queries, keys].
  attention,           ///< Attention (q, k, v, masks…): the result, and each softmax's largest score and 1 / sum
  attention_gradient,  ///< Attention (gradient, the two outputs, q, k, v, masks…): those of q, k and v

  /// Recurrence (the inputs' share of the gates [steps, n, gates], weight [hidden, gates], bias [gates], h [n, hidden],
  /// an LSTM's c): h after each step, an LSTM's last c, and a trace [steps, n, slots, hidden] that starts with the old
  /// h
  recurrence,
  /// Recurrence (gradient, weight [gates, hidden], trace, that of an LSTM's last c): those of the inputs' share, of a
  /// GRU's hidden share, of the first h and of an LSTM's first c. What a cell does not have is empty.
  recurrence_gradient,

  assign,  ///< (old, new): the next value of a `State`
  custom,  ///< Custom (inputs…)
};

namespace detail {

inline constexpr int op_count = static_cast<int>(OpId::custom) + 1;

/// The attributes of ops. Axes in them are never negative.
namespace attr {

struct ToDType {
  DType dtype;
  bool operator==(const ToDType&) const = default;
};

struct ToShape {
  Shape shape;
  bool operator==(const ToShape&) const = default;
};

struct ToDevice {
  Device device;
  bool operator==(const ToDevice&) const = default;
};

struct Permutation {
  Shape axes;
  bool operator==(const Permutation&) const = default;
};

/// On each axis, `shape[i]` elements from `start[i]` on, `step[i]` apart. A step may be negative.
struct Region {
  Shape start, shape, step;
  bool operator==(const Region&) const = default;
};

struct Windows {
  int axis;
  std::int64_t size, step;
  bool operator==(const Windows&) const = default;
};

struct Creation {
  Shape shape;
  DType dtype;
  bool operator==(const Creation&) const = default;
};

enum class Distribution : std::uint8_t { uniform, normal, integers };

struct Random {
  Shape shape;
  DType dtype;
  Distribution distribution;
  std::uint64_t skip;   ///< added to the counter
  std::uint64_t low;    ///< integers start here, in two's complement
  std::uint64_t range;  ///< and take this many values; 0 stands for 2^64
  bool operator==(const Random&) const = default;
};

struct Reduction {
  unsigned axes;  ///< bit `i` stands for axis `i`
  bool keepdim;
  bool has(int axis) const { return ((axes >> axis) & 1U) != 0; }
  bool operator==(const Reduction&) const = default;
};

struct Along {
  int axis;
  bool operator==(const Along&) const = default;
};

struct Order {
  int axis;
  bool descending;
  bool operator==(const Order&) const = default;
};

struct Search {
  bool right;
  bool operator==(const Search&) const = default;
};

struct Check {
  const char* message;  ///< lives as long as the process, since a GPU reports a failure later
  bool operator==(const Check&) const = default;
};

struct IndexRange {
  const char* caller;  ///< the function to blame; lives as long as the process
  std::int64_t size;
  bool wrap;  ///< negative indices count from the end
  bool operator==(const IndexRange&) const = default;
};

struct Softmax {
  bool log;
  bool operator==(const Softmax&) const = default;
};

struct Normalize {
  double eps;
  bool centred;  ///< layer norm, which subtracts the mean, rather than RMS norm
  bool operator==(const Normalize&) const = default;
};

struct CrossEntropy {
  std::int64_t ignore_index;
  double label_smoothing;
  kindling::Reduction reduction;
  bool operator==(const CrossEntropy&) const = default;
};

struct Adam {
  double lr_scale, beta1, beta2, eps, weight_decay;
  bool decoupled;  ///< AdamW's decay of the weights, rather than Adam's term in the gradient
  bool operator==(const Adam&) const = default;
};

/// How a window moves along one axis of `size` cells, to `count` places. All that lies outside the axis is padding.
struct Slide {
  std::int64_t size, count, window, step, dilation;
  std::int64_t padding;  ///< how far before the axis the first window starts

  /// How many cells of the axis one window spans.
  std::int64_t reach() const { return (window - 1) * dilation + 1; }
  bool operator==(const Slide&) const = default;
};

struct Sliding {
  Slide down, across;
  std::int64_t groups;  ///< of a convolution's channels
  bool operator==(const Sliding&) const = default;
};

struct Attention {
  double scale;
  bool causal;
  bool masked;  ///< the first mask tells what may be attended to
  double gain;  ///< any further mask tells which weights survive dropout, and they are multiplied by this
  bool operator==(const Attention&) const = default;
};

enum class RecurrentCell : std::uint8_t { tanh, relu, gru, lstm };

struct Recurrence {
  RecurrentCell cell;
  bool operator==(const Recurrence&) const = default;
};

struct Custom {
  std::shared_ptr<const CustomOpDefinition> definition;
  bool operator==(const Custom&) const = default;
};

}  // namespace attr

using Attributes =
    std::variant<std::monostate, attr::ToDType, attr::ToShape, attr::ToDevice, attr::Permutation, attr::Region,
                 attr::Windows, attr::Creation, attr::Random, attr::Reduction, attr::Along, attr::Order, attr::Search,
                 attr::Check, attr::IndexRange, attr::Softmax, attr::Normalize, attr::CrossEntropy, attr::Adam,
                 attr::Sliding, attr::Attention, attr::Recurrence, attr::Custom>;

}  // namespace detail

/// An op is a value: an id and its attributes.
struct Op {
  Op(OpId id);
  template <class A>
  Op(OpId id, A attributes) : id(id), attributes(std::move(attributes)) {}
  // These are compiled once, since the variant's are slow to compile.
  Op(const Op& other);
  Op(Op&& other) noexcept;
  Op& operator=(const Op& other);
  Op& operator=(Op&& other) noexcept;
  ~Op();

  /// "add", "matmul", or the name of a `CustomOp`.
  std::string_view name() const;

  template <class A>
  const A& get() const {
    return std::get<A>(attributes);
  }

  OpId id;
  /// Output `i` becomes the next value of the `State` that input `i` came from. It may take over that input's buffer,
  /// and it keeps the old elements while an earlier op's failure is waiting to be thrown.
  bool writes_state = false;
  detail::Attributes attributes;
};

bool operator==(const Op& a, const Op& b);

/// "add", "matmul" and so on.
std::string_view name_of(OpId id);

}  // namespace kindling
