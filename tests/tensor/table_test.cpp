// The tests that walk the table of ops.

#include "tensor/table.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <set>
#include <sstream>
#include <stdexcept>

#include "kindling/autodiff.hpp"
#include "kindling/backend.hpp"
#include "kindling/gradcheck.hpp"
#include "kindling/threads.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

using Purpose = Trial::Purpose;

constexpr std::int64_t any_size = std::numeric_limits<std::int64_t>::max();
/// Few enough elements for a whole Jacobian.
constexpr std::int64_t small = 64;

/// With KINDLING_TABLE_SHARD=2/8, a GPU takes every eighth row from row 2 on.
bool is_in_shard(int row) {
  const char* shard = std::getenv("KINDLING_TABLE_SHARD");
  if (shard == nullptr) return true;
  int index = -1;
  int count = 0;
  (std::istringstream(shard) >> index).ignore() >> count;
  if (index < 0 || index >= count) throw std::runtime_error("KINDLING_TABLE_SHARD must be like 0/8");
  return row % count == index;
}

/// Runs `check` on each row that the device can run. An exception fails the row, and the walk goes on.
void for_each_row(Device device, const std::function<void(const Row&)>& check) {
  for (int number = 0; const Row& row : op_table()) {
    if (device.is_cuda() && (!row.spec.runs_on_cuda || !is_in_shard(number++))) continue;
    try {
      check(row);
    } catch (const std::exception& error) {
      ADD_FAILURE() << row.name << ": " << error.what();
    }
  }
}

/// Runs one step of a check, which gives what is wrong, if anything. The exception names the trial.
void require(const Trial& trial, const std::function<std::string()>& step) {
  std::string problem;
  try {
    problem = step();
  } catch (const Error& error) {
    problem = error.what();
  }
  if (!problem.empty()) throw std::runtime_error("on " + trial.describe() + ": " + problem);
}

bool is_float(const Value& value) { return value.defined() && kind_of(value.dtype) == Kind::floating; }

Hosts download_all(const Results& results) {
  Hosts hosts;
  for (const Value& result : results) hosts.push_back(download(result));
  return hosts;
}

Results run_row(const Row& row, const Operands& operands) {
  manual_seed(0);
  return row.op(operands);
}

/// What a trial must give.
class Oracle {
 public:
  Oracle(const Row& row, const Trial& trial) : accuracy_(row.spec.accuracy), expected_(row.reference(trial.hosts())) {
    if (!accuracy_.summed || kind_of(expected_[0].dtype) != Kind::floating) return;
    Hosts magnitudes = trial.hosts();
    for (Host& input : magnitudes) {
      if (kind_of(input.dtype) != Kind::floating) continue;
      for (Real& value : input.values) value = std::abs(value);
    }
    scales_ = row.reference(magnitudes)[0].values;
  }

  std::string judge(const Hosts& actual) const { return compare(actual, expected_, accuracy_, "the reference"); }

  /// Two ways of computing a result agree exactly if the op is exact, and else within the errors of both.
  std::string judge(const Hosts& actual, const Hosts& peer, const char* peer_name) const {
    Accuracy both = accuracy_;
    both.ulps *= 2;
    both.composite = true;
    const std::string problem = judge(actual);
    return problem.empty() ? compare(actual, peer, both, peer_name) : problem;
  }

 private:
  std::string compare(const Hosts& actual, const Hosts& expected, const Accuracy& accuracy, const char* name) const {
    if (actual.size() != expected.size()) return "there are " + std::to_string(actual.size()) + " results";
    for (std::size_t i = 0; i < actual.size(); ++i) {
      const std::string problem = mismatch(actual[i], expected[i], accuracy, i == 0 ? scales_ : Lane());
      if (!problem.empty()) return "in result " + std::to_string(i) + ", against " + name + ", " + problem;
    }
    return {};
  }

  Accuracy accuracy_;
  Hosts expected_;
  Lane scales_;
};

std::string check_eagerly(const Row& row, const Trial& trial, Device device) {
  const Operands operands = trial.operands(device);
  const Results results = run_row(row, operands);
  for (const Value& result : results) {
    if (result.device() != device) return "a result is on " + result.device().name();
  }
  const Oracle oracle(row, trial);
  if (device.is_cpu()) return oracle.judge(download_all(results));
  return oracle.judge(download_all(results), download_all(run_row(row, trial.operands(Device::cpu()))), "the CPU");
}

/// One plan holds all the trials of a row, since a plan is costly on a GPU. Every dtype is there once, and the first
/// also in each layout and shape.
std::vector<Trial> trials_to_compile(const Row& row, std::uint64_t seed, bool all_dtypes) {
  std::vector<Trial> chosen;
  for (const DType dtype : dtypes_of(row)) {
    std::vector<Trial> all = trials(row, dtype, seed, small);
    const auto special = std::ranges::find(all, Purpose::special_values, &Trial::purpose);
    const bool is_first = chosen.empty();
    chosen.push_back(special == all.end() ? all[0] : *special);
    if (!all_dtypes) break;
    if (!is_first) continue;
    for (const Trial& trial : all) {
      const bool is_sliced = &trial == &all[2];
      if (is_sliced || trial.size() <= 1 || trial.purpose == Purpose::host_number) chosen.push_back(trial);
    }
  }
  return chosen;
}

/// Passes each result through one more op, so that a planner has something to fuse an elementwise op with.
Results with_a_neighbour(Results results, const Value& always) {
  for (Value& result : results) result = detail::where(always, result, false);
  return results;
}

void check_compiled(const Row& row, Device device) {
  std::vector<Trial> batch;
  std::vector<Operands> operands;
  std::vector<std::size_t> counts;
  const auto compiled = compile_erased([&](const Results& arguments) {
    Results all;
    counts.clear();
    auto next = arguments.begin() + 1;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      Operands placeholders = operands[i];
      for (detail::Operand& operand : placeholders) {
        if (!operand.number) operand.tensor = *next++;
      }
      Results results = row.op(placeholders);
      if (row.is_elementwise() && batch[i].purpose == Purpose::special_values) {
        results = with_a_neighbour(results, arguments[0]);
      }
      all.insert(all.end(), results.begin(), results.end());
      counts.push_back(results.size());
    }
    return all;
  });

  for (const std::uint64_t seed : {1, 2}) {  // The second call replays the plan on other elements.
    batch = trials_to_compile(row, seed, !device.is_autodiff());
    operands.clear();
    Results arguments = {BoolTensor::ones({}, {.device = device}).raw()};
    for (const Trial& trial : batch) {
      for (const detail::Operand& operand : operands.emplace_back(trial.operands(device))) {
        if (!operand.number) arguments.push_back(operand.tensor);
      }
    }
    const Hosts results = download_all(compiled(arguments));
    auto next = results.begin();
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Hosts own(next, next + static_cast<std::ptrdiff_t>(counts[i]));
      next += std::ssize(own);
      require(batch[i], [&] { return Oracle(row, batch[i]).judge(own, download_all(row.op(operands[i])), "eager"); });
    }
  }
}

/// A trial as a function from its float tensors to one vector of all its float results.
struct Differentiable {
  Differentiable(const Row& row, const Trial& trial, Device device) : row(row), operands(trial.operands(device)) {
    for (const detail::Operand& operand : operands) {
      if (is_float(operand.tensor)) inputs.emplace_back(operand.tensor);
    }
  }

  Tensor operator()(const std::vector<Tensor>& arguments) const {
    Operands given = operands;
    auto next = arguments.begin();
    for (detail::Operand& operand : given) {
      if (is_float(operand.tensor)) operand.tensor = (next++)->raw();
    }
    std::vector<Tensor> outputs;
    for (const Value& result : row.op(given)) {
      if (is_float(result)) outputs.push_back(Tensor(result).flatten());
    }
    return outputs.size() == 1 ? outputs[0] : cat(outputs);
  }

  const Row& row;
  Operands operands;
  std::vector<Tensor> inputs;
};

/// The small trials with ordinary values; none if the row has no derivative in this dtype.
std::vector<Trial> trials_to_differentiate(const Row& row, DType dtype) {
  const std::vector<DType> dtypes = dtypes_of(row);
  if (!row.spec.differentiable || std::ranges::count(dtypes, dtype) == 0) return {};
  std::vector<Trial> all = trials(row, dtype, 3, small);
  if (kind_of(row.reference(all[0].hosts())[0].dtype) != Kind::floating) return {};
  std::erase_if(all, [](const Trial& trial) { return trial.purpose >= Purpose::special_values; });
  return all;
}

/// Non-uniform, and exact in every dtype.
Tensor weights_like(const Tensor& x) {
  return ((IntTensor::arange(x.numel(), {.device = x.device()}) * 7 % 11 - 4).to_float(x.dtype()) / 4 + 0.125)
      .reshape(x.shape());
}

/// The gradients of a weighted sum of `f`, and for `order` 2 also those of a weighted sum of these.
Results derivatives(const Differentiable& f, std::vector<Tensor> inputs, int order) {
  for (Tensor& input : inputs) input = input.require_grad();
  const Tensor y = f(inputs);
  const std::vector<Tensor> first = grad(y, inputs, {.grad_output = weights_like(y), .create_graph = order == 2});
  Results all = detail::unwrap_all(first);
  if (order == 1) return all;
  Tensor total = inputs[0].sum();
  for (const Tensor& gradient : first) total += (gradient * weights_like(gradient)).sum();
  for (const Tensor& gradient : grad(total, inputs, {.allow_unused = true})) all.push_back(gradient.raw());
  return all;
}

/// Compares with the derivatives on the CPU in f64, which finite differences vouch for. A rule is a few ops, each
/// rounded to the dtype, and its terms may cancel: so it is held to a few ulps of the largest element.
std::string judge_derivatives(const Row& row, const Trial& trial, const Results& actual, int order) {
  const Differentiable f(row, trial, autodiff(Device::cpu()));
  std::vector<Tensor> inputs;
  for (const Tensor& input : f.inputs) inputs.push_back(input.cast(f64).contiguous());
  const Hosts expected = download_all(derivatives(f, inputs, order));
  for (std::size_t i = 0; i < expected.size(); ++i) {
    Host wanted = expected[i];
    wanted.dtype = f.inputs[i % inputs.size()].dtype();
    Accuracy accuracy{.ulps = i < inputs.size() ? 8.0 : 64.0, .scale = 1, .composite = true};
    for (const Real value : wanted.values) {
      if (std::isfinite(value)) accuracy.scale = std::max(accuracy.scale, static_cast<double>(std::abs(value)));
    }
    const std::string problem = mismatch(download(actual.at(i)), wanted, accuracy);
    if (!problem.empty()) return "in derivative " + std::to_string(i) + ", " + problem;
  }
  return {};
}

/// Notes the ops that pass, and those that made a node for no float result.
struct Witness : Decorator {
  using Decorator::Decorator;

  Values run(const Op& op, std::span<const Value> inputs) override {
    const std::uint64_t before = graph_stats().created;
    Values outputs = inner().run(op, inputs);
    seen.insert(op.id);
    if (std::ranges::none_of(outputs, is_float) && graph_stats().created != before) offenders.emplace(op.name());
    for (const Value& output : outputs) {
      if (!is_float(output) && output.edge) offenders.emplace(op.name());
    }
    return outputs;
  }

  std::set<OpId> seen;
  std::set<std::string> offenders;
};

Operands tracked(Operands operands) {
  for (detail::Operand& operand : operands) {
    if (is_float(operand.tensor)) operand.tensor = Tensor(operand.tensor).require_grad().raw();
  }
  return operands;
}

}  // namespace

TEST(Table, HasARowForEveryOp) {
  const auto witness = std::make_shared<Witness>(Device::cpu());
  const Device device(witness);
  for_each_row(device, [&](const Row& row) {
    row.op(trials(row, dtypes_of(row)[0], 0, 0)[0].operands(device));
    // Some ops only serve a gradient. The tests below check these derivatives.
    if (const std::vector<Trial> all = trials_to_differentiate(row, f32); !all.empty()) {
      const Differentiable f(row, all[0], autodiff(device));
      derivatives(f, f.inputs, 1);
    }
  });
  for (int id = 0; id < detail::op_count; ++id) {
    EXPECT_TRUE(witness->seen.contains(static_cast<OpId>(id))) << "no row reaches " << name_of(static_cast<OpId>(id));
  }
}

TEST(Table, ComparisonCatchesSmallErrors) {
  const auto differs = [](DType dtype, Real actual, Real expected, const Accuracy& accuracy) {
    return !mismatch({{}, dtype, {actual}}, {{}, dtype, {expected}}, accuracy).empty();
  };
  EXPECT_TRUE(differs(f32, 1 - 0x1p-24, 1, exact));
  EXPECT_TRUE(differs(f32, 1 + 5 * 0x1p-23, 1, math_library));
  EXPECT_FALSE(differs(f32, 1 + 4 * 0x1p-23, 1, math_library));
  EXPECT_TRUE(differs(bf16, 1 + 0x1p-7, 1, math_library));
  EXPECT_TRUE(differs(f64, -0.0, 0, exact));
  EXPECT_TRUE(differs(f16, 65504, inf, math_library));
  EXPECT_FALSE(differs(f16, inf, 70000, exact));
  EXPECT_TRUE(differs(f32, not_a_number, 1, summation));
  EXPECT_TRUE(differs(u64, 0x1p63L + 1, 0x1p63L, summation));
}

BACKEND_TEST(Table, ValuesMatchTheReference) {
  const int threads = get_num_threads();
  set_num_threads(3);
  for_each_row(device, [&](const Row& row) {
    for (const DType dtype : dtypes_of(row)) {
      std::vector<Trial> all = trials(row, dtype, 0, device.is_autodiff() ? 0 : any_size);
      if (device.is_autodiff()) all = {all[2]};  // It runs the same kernels, so one layout will do.
      for (const Trial& trial : all) require(trial, [&] { return check_eagerly(row, trial, device); });
    }
  });
  set_num_threads(threads);
}

BACKEND_TEST(Table, CompiledMatchesEager) {
  for_each_row(device, [&](const Row& row) {
    if (row.spec.compiles) check_compiled(row, device);
  });
}

TEST(Table, DerivativesMatchFiniteDifferences) {
  const Device device = autodiff(Device::cpu());
  for_each_row(device, [&](const Row& row) {
    for (const Trial& trial : trials_to_differentiate(row, f64)) {
      if (!trial.contiguous) continue;
      require(trial, [&]() -> std::string {
        const Differentiable f(row, trial, device);
        const GradcheckOptions tight{.atol = 1e-6, .rtol = 1e-6};
        if (const GradcheckResult first = gradcheck(f, f.inputs, tight); !first) return first.message;
        if (const GradcheckResult second = gradgradcheck(f, f.inputs, tight); !second) return "2nd: " + second.message;
        return {};
      });
    }
  });
}

AUTODIFF_TEST(Table, DerivativesHoldInEveryDTypeAndLayout) {
  for_each_row(device, [&](const Row& row) {
    for (const DType dtype : dtypes_of(Kind::floating)) {
      std::vector<Trial> all = trials_to_differentiate(row, dtype);
      if (dtype != f32 && !all.empty()) all = {all[1]};
      const int order = dtype == f64 ? 2 : 1;
      for (const Trial& trial : all) {
        require(trial, [&] {
          const Differentiable f(row, trial, device);
          return judge_derivatives(row, trial, derivatives(f, f.inputs, order), order);
        });
      }
    }
  });
}

AUTODIFF_TEST(Table, DerivativesHoldWhenCompiled) {
  for_each_row(device, [&](const Row& row) {
    const std::vector<Trial> all = trials_to_differentiate(row, f32);
    if (!row.spec.compiles || all.empty()) return;
    require(all[0], [&] {
      const Differentiable f(row, all[0], device);
      const auto compiled =
          compile_erased([&](const Results& inputs) { return derivatives(f, detail::wrap_all<Tensor>(inputs), 1); });
      return judge_derivatives(row, all[0], compiled(detail::unwrap_all(f.inputs)), 1);
    });
  });
}

AUTODIFF_TEST(Table, NoIntOrBoolResultCreatesANode) {
  const auto witness = std::make_shared<Witness>(device);
  const Device watched(witness);
  int side_path_calls = 0;
  const std::uint64_t at_start = graph_stats().created;
  for_each_row(device, [&](const Row& row) {
    for (const DType dtype : dtypes_of(row)) {
      const Trial trial = trials(row, dtype, 0, 0)[0];
      require(trial, [&]() -> std::string {
        const Operands operands = tracked(trial.operands(watched));
        const std::uint64_t before = graph_stats().created;
        if (std::ranges::any_of(row.op(operands), is_float)) return {};
        ++side_path_calls;
        return graph_stats().created == before ? "" : "a node was created";
      });
    }
  });
  EXPECT_EQ(witness->offenders, std::set<std::string>());
  EXPECT_GT(side_path_calls, 0);
  EXPECT_GT(graph_stats().created, at_start) << "the float ops of the walk were not tracked";
}

}  // namespace kindling::test
