// Rows for matrix products, and for the ops that training is made of.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kindling/custom_op.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/state.hpp"
#include "tensor/table.hpp"

namespace kindling::test {
namespace {

/// Einstein's sum, as one loop over every letter. An operand with fewer axes than letters lacks the first ones.
Host contracted(const std::vector<std::string>& terms, const std::string& result, const Hosts& operands) {
  std::string letters;
  Shape sizes;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    for (int back = 1; back <= std::ssize(terms[i]); ++back) {
      const char letter = terms[i].end()[-back];
      if (letters.find(letter) == std::string::npos) {
        letters += letter;
        sizes.push_back(1);
      }
      const bool has_axis = back <= operands[i].shape.size();
      if (has_axis && operands[i].shape[-back] != 1) sizes.begin()[letters.find(letter)] = operands[i].shape[-back];
    }
  }
  const auto pick = [&](const std::string& term, const Shape& all) {
    Shape some;
    for (const char letter : term) some.push_back(all.begin()[letters.find(letter)]);
    return some;
  };
  Host out = generate(pick(result, sizes), operands[0].dtype, [](const Shape&) { return 0; });
  for_each_position(sizes, [&](const Shape& at) {
    Real product = 1;
    for (std::size_t i = 0; i < terms.size(); ++i) product = times(product, operands[i][pick(terms[i], at)], out.dtype);
    Real& sum = out[pick(result, at)];
    sum = plus(sum, product, out.dtype);
  });
  return out;
}

Reference contraction(const std::string& left, const std::string& right, const std::string& result) {
  return [=](const Host& a, const Host& b) { return contracted({left, right}, result, {a, b}); };
}

Host affine(const Host& x, const Host& weight, const Host& bias) {
  Shape shape = x.shape;
  shape[-1] = weight.shape[0];
  return generate(shape, x.dtype, [&](Shape at) {
    const std::int64_t row = at[-1];
    Real sum = bias[at];
    for (at[-1] = 0; at[-1] < x.shape[-1]; ++at[-1]) sum += x[at] * weight[{row, at[-1]}];
    return sum;
  });
}

Host cross_entropy_of(const Host& logits, const Host& targets, const Host& weights,
                      const nn::CrossEntropyOptions& options) {
  const std::int64_t classes = logits.shape[1];
  Real total_weight = 0;
  Host losses = generate(targets.shape, logits.dtype, [&](const Shape& at) -> Real {
    const auto target = static_cast<std::int64_t>(targets[at]);
    if (target == options.ignore_index) return 0;
    total_weight += weights[{target}];
    Real partition = 0;
    for (std::int64_t c = 0; c < classes; ++c) partition += std::exp(logits[{at[0], c}]);
    Real loss = 0;
    for (std::int64_t c = 0; c < classes; ++c) {
      const Real share = (c == target ? 1.0L - options.label_smoothing : 0) + Real{options.label_smoothing} / classes;
      loss += share * weights[{c}] * (std::log(partition) - logits[{at[0], c}]);
    }
    return loss;
  });
  if (options.reduction == Reduction::none) return losses;
  const Real sum = std::accumulate(losses.values.begin(), losses.values.end(), 0.0L);
  return {{}, logits.dtype, {options.reduction == Reduction::sum || total_weight == 0 ? sum : sum / total_weight}};
}

// clang-format off
void add_matmul(Table& t) {
  const auto product = [](Numeric auto a, decltype(a) b) { return matmul(a, b); };
  const auto sums = [](const char* shapes) { return Spec{.shapes = shapes, .accuracy = summation}; };
  t.add("matmul", product, contraction("ik", "kj", "ij"),
        sums("[3,4] [4,2] | [1,1] | [2,0] [0,3] | [0,2] [2,3] | [1,70] [70,33] | [33,70] [70,1] | [19,35] [35,37] | "
             "[71,301] [301,53]"));
  t.add("matmul of batches", product, contraction("abik", "abkj", "abij"),
        sums("[2,1,2,3] [3,3,2] | [2,2,2,3] [3,2] | [2,3] [1,2,3,2] | [0,1,2,3] [2,3,2] | [3,2,9,17] [3,2,17,11]"));
  t.add("matmul of a vector and matrices", product, contraction("k", "akj", "aj"), sums("[4] [2,4,3] | [0] [2,0,3]"));
  t.add("matmul of a matrix and a vector", product, contraction("ik", "k", "i"), sums("[3,4] [4] | [37,70] [70]"));
  t.add("matmul of vectors", product, contraction("k", "k", ""), sums("[5] | [0]"));
  t.add("dot", [](Numeric auto a, decltype(a) b) { return dot(a, b); }, contraction("k", "k", ""),
        sums("[5] | [0] | [1061]"));
  t.add("outer", [](Numeric auto a, decltype(a) b) { return outer(a, b); }, contraction("i", "j", "ij"),
        {.shapes = "[3] [4] | [0] [2] | [37] [33]", .accuracy = {}});
}

void add_einsum(Table& t) {
  // One contraction after another rounds what lies between them. A sum that is factored meets infinities differently.
  const auto spec = [](const char* shapes) {
    return Spec{.shapes = shapes, .accuracy = {.ulps = 4, .summed = true, .composite = true}, .special_values = false};
  };
  const auto unary = [&](const char* equation, const char* term, const char* result, const char* shapes) {
    t.add(std::string("einsum ") + equation, [=](Numeric auto x) { return einsum(equation, x); },
          [=](const Host& x) { return contracted({term}, result, {x}); }, spec(shapes));
  };
  const auto binary = [&](const char* equation, const Reference& reference, const char* shapes) {
    t.add(std::string("einsum ") + equation, [=](Numeric auto a, decltype(a) b) { return einsum(equation, a, b); },
          reference, spec(shapes));
  };
  unary("ii", "ii", "", "[4,4] | [0,0]");
  unary("iji->ji", "iji", "ji", "[3,2,3]");
  unary("ba", "ba", "ab", "[2,3]");
  binary("bij,bjk->bik", contraction("bij", "bjk", "bik"), "[2,2,3] [2,3,2] | [2,2,0] [2,0,3] | [1,2,3] [2,3,2]");
  binary("...qd, ...kd -> ...kq", contraction("abqd", "abkd", "abkq"), "[2,1,2,3] [2,3,3]");
  binary("ij,kl->li", contraction("ij", "kl", "li"), "[2,3] [3,4]");
  binary(",i", contraction("", "i", "i"), "[] [3]");
  t.add("einsum of three",
        [](Numeric auto a, decltype(a) b, decltype(a) c) { return einsum("bi,oij,bj->bo", {a, b, c}); },
        [](const Host& a, const Host& b, const Host& c) { return contracted({"bi", "oij", "bj"}, "bo", {a, b, c}); },
        spec("[2,3] [2,3,2] [2,2]"));
}

void add_layers(Table& t) {
  t.add("linear", [](Tensor x, Tensor weight, Tensor bias) { return nn::linear(x, weight, bias); },
        [](const Host& x, const Host& weight, const Host& bias) { return affine(x, weight, bias); },
        {.shapes = "[3,4] [2,4] [2] | [4] [2,4] [2] | [2,2,3] [2,3] [2] | [0,3] [2,3] [2] | [2,0] [3,0] [3] | "
                   "[19,35] [37,35] [37] | [71,301] [53,301] [53]",
         .accuracy = summation});
  t.add("linear without a bias", [](Tensor x, Tensor weight) { return nn::linear(x, weight); },
        contraction("ik", "jk", "ij"), {.shapes = "[3,4] [2,4] | [19,35] [37,35]", .accuracy = summation});

  // Each loss is a difference of a logit and a log-partition, which are of about this size.
  const Spec loss{.shapes = "[4,3] [4] | [1,1] [1] | [0,3] [0] | [37,10] [37] | [3,1061] [3]",
                  .domains = {{}, {.axis = 1}}, .accuracy = {.ulps = 8, .scale = 4}, .special_values = false};
  for (const Reduction reduction : {Reduction::mean, Reduction::sum, Reduction::none}) {
    const nn::CrossEntropyOptions options{.ignore_index = reduction == Reduction::sum ? -100 : 1,
                                          .reduction = reduction};
    t.add("cross_entropy with reduction " + std::to_string(static_cast<int>(reduction)),
          [=](Tensor logits, IntTensor targets) { return nn::cross_entropy(logits, targets, options); },
          [=](const Host& logits, const Host& targets) {
            return cross_entropy_of(logits, targets, {.values = {1}}, options);
          },
          loss);
  }
  t.add("cross_entropy with weights and smoothing",
        [](Tensor logits, IntTensor targets) {
          const Tensor weight = Tensor::arange(logits.size(1), {logits.dtype(), logits.device()});
          return nn::cross_entropy(logits, targets, {.weight = fmod(weight, 2) + 0.5, .label_smoothing = 0.25});
        },
        [](const Host& logits, const Host& targets) {
          const Host weights = generate({logits.shape[1]}, logits.dtype, [](Shape at) { return at[0] % 2 + 0.5; });
          return cross_entropy_of(logits, targets, weights, {.label_smoothing = 0.25});
        },
        {"[4,3] [4] | [37,10] [37]", loss.domains, loss.accuracy, /*special_values=*/false});
}
// clang-format on

void add_sum_of_squares(Table& t) {
  const auto op = [](Tensor a, Tensor b) {
    const Value inputs[] = {a.contiguous().raw(), b.contiguous().raw()};
    return Tensor(detail::dispatch(OpId::sum_of_squares, inputs)[0]);
  };
  const auto reference = [](const Host& a, const Host& b) {
    const auto squares = [](const Lane& x) { return std::inner_product(x.begin(), x.end(), x.begin(), Real{0}); };
    return Host{{}, a.dtype, {squares(a.values) + squares(b.values)}};
  };
  t.add("sum_of_squares", op, reference,
        {"[3,4] [5] | [] [2] | [0] [3] | [4096] [70001]",
         {{-0.5, 0.5}, {-0.5, 0.5}},
         {.ulps = 2},
         /*special_values=*/false});
}

/// The third step, on one parameter. Plain Adam also gets a factor for its gradient.
void add_adam(Table& t, bool decoupled) {
  const detail::attr::Adam settings{
      .lr_scale = 0.5, .beta1 = 0.75, .beta2 = 0.875, .eps = 0.125, .weight_decay = 0.25, .decoupled = decoupled};
  const auto op = [=](Tensor w, Tensor m, Tensor v, Tensor g) {
    for (Tensor* x : {&w, &m, &v, &g}) *x = x->contiguous();
    const TensorOptions here{.device = w.device()};
    std::vector<Value> inputs = {w.raw(), m.raw(),
                                 v.raw(), IntTensor::full({}, 2, here).raw(),
                                 g.raw(), Tensor::full({}, 0.25, {f64, w.device()}).raw()};
    if (!decoupled) inputs.push_back(Tensor::full({}, 0.5, {w.dtype(), w.device()}).raw());
    const Values next = detail::dispatch({OpId::adam, settings}, inputs);
    return std::tuple{Tensor(next[0]), Tensor(next[1]), Tensor(next[2]), IntTensor(next[3])};
  };
  const auto reference = [=](Host w, Host m, Host v, const Host& gradient) {
    const Real rate = 0.25 * settings.lr_scale;
    for (std::size_t i = 0; i < w.values.size(); ++i) {
      const Real decay = settings.weight_decay * w.values[i];
      const Real g = decoupled ? gradient.values[i] : 0.5 * gradient.values[i] + decay;
      m.values[i] = settings.beta1 * m.values[i] + (1 - settings.beta1) * g;
      v.values[i] = settings.beta2 * v.values[i] + (1 - settings.beta2) * g * g;
      const Real mean = m.values[i] / (1 - std::pow(settings.beta1, 3));
      const Real deviation = std::sqrt(v.values[i] / (1 - std::pow(settings.beta2, 3)));
      w.values[i] -= rate * (mean / (deviation + settings.eps) + (decoupled ? decay : 0));
    }
    return Hosts{w, m, v, {{}, i64, {3}}};
  };
  t.add(decoupled ? "adamw" : "adam", op, reference,
        {.shapes = "[3,4] | [] | [0] | [1061] | [70001]",
         .domains = {{}, {}, {0.5, 3}},
         .accuracy = {.ulps = 4, .scale = 2},
         .special_values = false,
         .differentiable = false});
}

void add_assign(Table& t) {
  const auto op = [](AnyTensor auto first, decltype(first) second) {
    const State<decltype(first)> cell(first);
    const auto before = cell.value();
    cell.assign(second);
    return std::vector{before, cell.value()};
  };
  t.add("assign", op, [](const Host& first, const Host& second) { return Hosts{first, second}; },
        {.shapes = "[3,4] | [] | [0] | [1061]", .differentiable = false, .compiles = false});
}

/// A kernel for a GPU needs nvcc, so `backends/cuda/custom_op_test.cpp` has that half.
void add_custom(Table& t) {
  const CustomOp running_difference({
      .name = "running_difference",
      .outputs = [](const std::vector<TensorSpec>& inputs) { return inputs; },
      .cpu =
          [](const KernelArgs& k) {
            std::adjacent_difference(k.input<float>(0).begin(), k.input<float>(0).end(), k.output<float>(0).begin());
          },
  });
  const auto reference = [](Host x) {
    std::adjacent_difference(x.values.begin(), x.values.end(), x.values.begin());
    return x;
  };
  t.add("custom", [=](Tensor x) { return running_difference(x.detach()); }, reference,
        {.shapes = "[3,4] | [] | [0]", .domains = {{.dtype = f32}}, .differentiable = false, .runs_on_cuda = false});
}

}  // namespace

void add_product_rows(Table& table) {
  add_matmul(table);
  add_einsum(table);
  add_layers(table);
  add_sum_of_squares(table);
  add_adam(table, false);
  add_adam(table, true);
  add_assign(table);
  add_custom(table);
}

}  // namespace kindling::test
