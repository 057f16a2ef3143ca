// Random programs of ops, views, cell writes and draws must do the same compiled as eagerly, call after call.
//
// Every value is a small whole number, so the two must agree exactly, however kernels are fused or sums ordered.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/derivatives.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "kindling/recompute.hpp"
#include "kindling/state.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/tf32.hpp"

namespace kindling::test {
namespace {

using Tensors = std::vector<Tensor>;

/// What an instruction works on. Every tensor is a square matrix of one size, so that any two can meet.
struct Operands {
  Tensor a;
  Tensor b;
  const State<Tensor>& cell;
  const State<Tensor>& other_cell;
  const State<IntTensor>& counter;
  const Generator& generator;
  std::int64_t row;
};

/// Brings whole numbers back into a small range.
Tensor wrap(const Tensor& x) { return remainder(x, 13) - 6; }

IntTensor as_indices(const Tensor& x) { return remainder(x.to_int(), x.size(0)); }

Tensor write(const State<Tensor>& cell, const Tensor& value) {
  Tensor old = cell.value();
  cell.assign(value);
  return old;
}

/// Leaves the old value unread, so that the write may happen in place.
Tensor update(const Operands& o, const Tensor& value) {
  o.cell.assign(value);
  return o.b;
}

Tensor gradient_of(const Operands& o, bool recompute) {
  const auto f = [b = o.b, &cell = o.cell](const Tensor& x) { return nn::dropout(matmul(x, b)) * x * cell.value(); };
  return wrap(vjp([&](const Tensor& x) { return recompute ? checkpoint(f, {x}) : f(x); }, {o.a}, o.b).gradients[0]);
}

struct Operation {
  const char* name;
  Tensor (*run)(const Operands& o);
};

constexpr std::array operations = std::to_array<Operation>({
    {"neg", [](const Operands& o) { return -o.a; }},
    {"add", [](const Operands& o) { return wrap(o.a + o.b); }},
    {"mul", [](const Operands& o) { return wrap(o.a * o.b + o.row); }},
    {"maximum", [](const Operands& o) { return maximum(o.a, o.b); }},
    {"where", [](const Operands& o) { return where((o.a > 0) ^ (o.b < o.a), o.a, o.b); }},
    {"xor", [](const Operands& o) { return wrap((o.a.to_int(DType::i8) ^ o.b.to_int()).to_float()); }},
    {"cast", [](const Operands& o) { return o.a.cast(DType::bf16).cast(DType::f32); }},
    {"clone", [](const Operands& o) { return o.a.clone(); }},
    {"matmul", [](const Operands& o) { return wrap(matmul(o.a, o.b)); }},
    {"linear", [](const Operands& o) { return wrap(relu(nn::linear(o.a, o.b, o.a[o.row]))); }},
    {"sum", [](const Operands& o) { return wrap(o.a.sum(o.row % 2, true) + o.b); }},
    {"amax", [](const Operands& o) { return o.a.amax(0).expand(o.a.shape()); }},
    {"cumsum", [](const Operands& o) { return wrap(o.a.cumsum(o.row % 2)); }},
    {"sort", [](const Operands& o) { return o.a.sort(o.row % 2).values; }},
    {"gather", [](const Operands& o) { return o.a.gather(o.row % 2, as_indices(o.b)); }},
    {"scatter_add", [](const Operands& o) { return wrap(scatter_add(o.a, 0, as_indices(o.b), o.b)); }},
    {"index_put", [](const Operands& o) { return index_put(o.a, {Slice{}, o.row}, o.b[0]); }},
    {"cat", [](const Operands& o) { return cat({o.a, o.b}).narrow(0, o.row, o.a.size(0)); }},
    {"full", [](const Operands& o) { return full_like(o.a, o.row); }},
    {"gradient", [](const Operands& o) { return gradient_of(o, false); }},
    {"checkpoint", [](const Operands& o) { return gradient_of(o, true); }},

    {"transpose", [](const Operands& o) { return o.a.transpose(); }},
    {"flip", [](const Operands& o) { return o.a.flip(o.row % 2); }},
    {"expand_row", [](const Operands& o) { return o.a[o.row].expand(o.a.shape()); }},
    {"reshape", [](const Operands& o) { return o.a.flatten().flip(0).reshape(o.a.shape()); }},
    {"windows", [](const Operands& o) { return o.a.flatten().unfold(0, o.a.size(0), 1).narrow(0, 0, o.a.size(0)); }},

    {"randint", [](const Operands& o) { return randint_like(o.a, -6, 7); }},
    {"own_rand", [](const Operands& o) { return floor(rand_like(o.a, {}, o.generator) * 4); }},
    {"dropout", [](const Operands& o) { return wrap(nn::dropout(o.a)); }},

    {"read", [](const Operands& o) { return o.cell.value(); }},
    {"read_view", [](const Operands& o) { return o.cell.value().transpose(); }},
    {"assign", [](const Operands& o) { return update(o, o.a); }},
    {"exchange", [](const Operands& o) { return write(o.cell, o.a); }},
    {"swap", [](const Operands& o) { return update(o, write(o.other_cell, o.cell.value())); }},
    {"copy_cell", [](const Operands& o) { return update(o, o.other_cell.value()); }},
    {"assign_twice", [](const Operands& o) { return write(o.cell, -write(o.cell, o.a)); }},
    {"update", [](const Operands& o) { return update(o, minimum(-o.cell.value(), o.a)); }},
    {"put_row", [](const Operands& o) { return update(o, index_put(o.cell.value(), {o.row}, o.a[0])); }},
    {"put_rows", [](const Operands& o) { return update(o, index_put(o.cell.value(), {as_indices(o.b[0])}, o.a)); }},
    {"count",
     [](const Operands& o) {
       o.counter.assign(o.counter.value() + 1);
       return wrap(o.a + o.counter.value().to_float());
     }},
});

constexpr std::size_t first_cell_operation = 29;
static_assert(std::string_view(operations[first_cell_operation].name) == "read");

/// Picks from a seed. The engine's output is the same everywhere, which that of the standard distributions is not.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}
  std::size_t below(std::size_t count) { return engine_() % count; }

 private:
  std::mt19937 engine_;
};

constexpr std::size_t cell_count = 3;
constexpr std::size_t given_count = 3;  ///< registers that start filled: two arguments and a captured tensor

/// Each instruction adds a register.
struct Program {
  struct Instruction {
    const Operation* operation;
    std::size_t a, b, cell, other_cell, row;
  };

  explicit Program(unsigned seed) {
    Dice dice(seed);
    size = std::array<std::int64_t, 5>{1, 2, 3, 8, 19}[dice.below(5)];
    const std::size_t registers = given_count + 1 + dice.below(24);
    for (std::size_t filled = given_count; filled < registers; ++filled) {
      const std::size_t first = dice.below(4) == 0 ? first_cell_operation : 0;
      const Operation* operation = &operations[first + dice.below(operations.size() - first)];
      const std::size_t recent = filled - 1 - dice.below(given_count);
      instructions.push_back(
          {operation, recent, dice.below(filled), dice.below(cell_count), dice.below(cell_count), dice.below(size)});
      if (dice.below(8) == 0 && ++filled < registers) instructions.push_back(instructions.back());
    }
    for (std::size_t left = dice.below(4); left > 0; --left) results.push_back(dice.below(registers));
    if (dice.below(4) != 0) results.push_back(registers - 1);
  }

  std::string listing() const {
    std::string text = detail::concat("size ", size, '\n');
    std::size_t target = given_count;
    for (const Instruction& i : instructions) {
      text += detail::concat('r', target++, " = ", i.operation->name, "(r", i.a, ", r", i.b, ", cells ", i.cell, ' ',
                             i.other_cell, ", row ", i.row, ")\n");
    }
    for (const std::size_t result : results) text += detail::concat("return r", result, '\n');
    return text;
  }

  std::int64_t size = 0;
  std::vector<Instruction> instructions;
  std::vector<std::size_t> results;
};

/// Calls the program several times, meddling with its cells in between, and gives every tensor that was to be seen.
/// None is looked at before the end, so one that a later call overwrites shows up.
Tensors observe(const Program& program, unsigned seed, Device device, bool compiled) {
  manual_seed(seed);
  const Generator generator(seed + 1);
  const auto fresh = [&] { return Tensor::randint(-6, 7, {program.size, program.size}, {.device = device}); };
  const Tensor captured = fresh();
  std::vector<State<Tensor>> cells;
  while (cells.size() < cell_count) cells.emplace_back(fresh());
  const State<IntTensor> counter = IntTensor::zeros({}, {.device = device});

  std::function f = [&](const Tensor& x, const Tensor& y) {
    Tensors registers{x, y, captured};
    for (const Program::Instruction& i : program.instructions) {
      registers.push_back(i.operation->run({registers[i.a], registers[i.b], cells[i.cell], cells[i.other_cell], counter,
                                            generator, static_cast<std::int64_t>(i.row)}));
    }
    Tensors results;
    for (const std::size_t result : program.results) results.push_back(registers[result]);
    return results;
  };
  if (compiled) f = compile(f);

  Dice dice(seed);
  Tensors seen{captured};
  const auto argument = [&] {
    switch (dice.below(5)) {
      case 0: return cells[dice.below(cell_count)].value();
      case 1: return seen[dice.below(seen.size())];
      case 2: return seen.emplace_back(fresh()).transpose();
      default: return fresh();
    }
  };
  for (int call = 0; call < 7; ++call) {
    const Tensor x = argument();
    const bool keep = dice.below(2) == 0;  // A kept tensor pins its buffer, and a copy leaves it free to be reused.
    for (const Tensor& result : f(x, argument())) seen.push_back(keep ? result : result.clone());
    for (const State<Tensor>& cell : cells) seen.push_back(dice.below(4) == 0 ? cell.value() : cell.value().clone());
    if (dice.below(4) == 0) cells[call % cell_count].assign(argument());
  }
  seen.push_back(counter.value().to_float().expand(captured.shape()));
  seen.push_back(fresh() + rand_like(captured, {}, generator));
  return seen;
}

}  // namespace

BACKEND_TEST(RandomPrograms, DoTheSameCompiledAsEagerly) {
  const unsigned count = device.is_cpu() ? 1500 : 40;  // A GPU takes far longer to prepare a plan.
  const unsigned first = device.is_autodiff() ? count : 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    const Tf32 fused_products(seed % 2 == 1);
    const Program program(seed);
    SCOPED_TRACE(detail::concat("seed ", seed, ", ", program.listing()));
    const Tensor expected = stack(observe(program, seed, device, false));
    EXPECT_NO_THROW(expect_same(stack(observe(program, seed, device, true)), expected, exactly));
    if (testing::Test::HasFailure()) return;
  }
}

}  // namespace kindling::test
