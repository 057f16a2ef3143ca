// A kernel is a list of calls into tile.cuh, with every size and stride a constant. Input `i` is `x<i>`, loaded from
// `in<i>`, and step `i` is `s<i>`. Each is an array of the elements, or the rows, that the thread holds.

#include "cuda/jit/source.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "capture/fusion.hpp"
#include "cuda/rough_ops.hpp"
#include "kindling/detail/adam_operands.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/op_table.hpp"
#include "src/adam_settings.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cuda {
namespace {

using Extent = Fusion::Extent;

constexpr int most_loaded_ahead = 96;

std::string type_of(DType dtype) {
  switch (dtype) {
    case DType::f32: return "float";
    case DType::f64: return "double";
    case DType::f16: return "Float16";
    case DType::bf16: return "BFloat16";
    case DType::boolean: return "bool";
    default:
      constexpr const char* by_size[] = {"char", "short", "int", "long long"};
      return concat(is_unsigned(dtype) ? "unsigned " : "signed ", by_size[std::countr_zero(size_of(dtype))]);
  }
}

std::string literal(const Value& scalar) {
  return concat("from_bits<", type_of(scalar.dtype), ">(",
                reinterpret_bits<std::uint64_t>(std::to_array(scalar.immediate)), "ULL)");
}

std::string literal(const AdamSettings& settings) {
  const auto words = std::bit_cast<std::array<std::uint32_t, sizeof settings / sizeof(float)>>(settings);
  return concat('{', listed(words, [](std::uint32_t bits) { return concat("from_bits<float>(", bits, "U)"); }), '}');
}

/// A function from the number of an element to its offset.
std::string offset_function(const Value& x) {
  const IndexSpace<1> walk(x.shape, {x.strides});
  std::string sum = "0";
  for (std::int64_t axis = 0, inner = 1; axis < walk.rank; inner *= walk.sizes[axis++]) {
    if (walk.strides[0][axis] == 0) continue;
    const std::string wrap = axis + 1 < walk.rank ? concat(" % Index{", walk.sizes[axis], '}') : "";
    sum += concat(" + i / Index{", inner, '}', wrap, " * ", walk.strides[0][axis], "LL");
  }
  return concat("[](Index i) -> long long { return ", sum, "; }");
}

const char* access_to(const Value& x, int width) {
  const IndexSpace<1> walk(x.shape, {x.strides});
  const auto is_aligned = [=](std::int64_t elements) { return elements % width == 0; };
  const std::int64_t* strides = walk.strides[0];
  if (walk.rank > 1 && !is_aligned(walk.sizes[0])) return "scattered";
  if (strides[0] == 0) return "repeated";
  const bool is_packed =
      strides[0] == 1 && is_aligned(x.offset) && std::all_of(strides + 1, strides + walk.rank, is_aligned);
  return is_packed ? "packed" : "scattered";
}

/// The `Operand` of product.cuh whose lines run along this axis.
std::string operand_type(const Value& x, int axis) {
  return concat("Operand<", x.shape[axis], ", ", x.shape[1 - axis], ", ", x.strides[axis], ", ", x.strides[1 - axis],
                x.offset % 4 == 0 ? ", true>" : ", false>");
}

class Writer {
 public:
  Writer(const Instruction& instruction, const Tiling& tiling, std::int64_t terms)
      : instruction_(instruction),
        fusion_(*instruction.fusion),
        tiling_(tiling),
        terms_(terms),
        is_loaded_(instruction.inputs.size()) {
    for (std::size_t i = 0; i < fusion_.steps.size(); ++i) add(fusion_.steps[i], concat('s', i));
  }

  std::string body() const {
    const auto& [count, length, width, chunks, depth, team, passes] = tiling_;
    std::string text = "{\n";
    text += concat("  using Index = ", count < (1 << 30) ? "unsigned" : "unsigned long long", ";\n");
    text += concat("  using T = Tile<Index, ", count, ", ", length, ", ", width, ", ", chunks, ", ", depth, ", ", team,
                   ", ", passes, ">;\n");
    text += concat("  __shared__ uint4 shared[", shared_bytes_ / 16, "];\n  T tile;\n", before_);
    text += "  await_earlier_kernels();\n#pragma unroll 1\n  for (int pass = 0; pass < T::passes; ++pass) {\n";
    return concat(text, "    tile.begin_pass(pass);\n", loads_, steps_, writes_, "  }\n", after_, "}");
  }

  std::string parameters() const {
    std::string list;
    for (std::size_t i = 0; i < instruction_.inputs.size(); ++i) {
      const Value& x = instruction_.inputs[i];
      if (!x.is_scalar) list += concat("const ", type_of(x.dtype), "* in", i, ", ");
    }
    for (std::size_t i = 0; i < instruction_.outputs.size(); ++i)
      list += concat(type_of(instruction_.outputs[i].dtype), "* out", i, ", ");
    if (instruction_.op.writes_state) list += "const int* guard, ";
    if (fusion_.ends_with_adam()) list += "unsigned* ticket, ";
    return list.substr(0, list.size() - 2);
  }

 private:
  static std::string declaration(DType dtype, const std::string& name, bool is_for_rows) {
    return concat("    ", type_of(dtype), ' ', name, is_for_rows ? "[T::depth];\n" : "[T::size];\n");
  }

  /// The compiler moves no load above a store, so they come first, for as long as registers can hold them.
  std::string array_of(const Fusion::Source& source, bool is_for_rows) {
    const std::string name = concat(source.is_step ? 's' : 'x', source.index);
    if (source.is_step || is_loaded_[source.index]) return name;
    is_loaded_[source.index] = true;
    const Value& x = instruction_.inputs[source.index];
    const std::string how = is_for_rows ? "_rows" : concat("<Access::", access_to(x, tiling_.width), '>');
    held_ += tiling_.depth * (is_for_rows ? 1 : tiling_.chunks * tiling_.width);
    (held_ <= most_loaded_ahead ? loads_ : steps_) +=
        concat(declaration(x.dtype, name, is_for_rows), "    tile.load", how, '(', name, ", in", source.index, ", ",
               offset_function(x), ");\n");
    return name;
  }

  /// Its element number `j`.
  std::string element_of(const Fusion::Source& source, bool is_for_rows) {
    if (!source.is_step && instruction_.inputs[source.index].is_scalar)
      return literal(instruction_.inputs[source.index]);
    const bool is_repeated = source.is_step && !is_for_rows && fusion_.steps[source.index].extent == Extent::rows;
    return array_of(source, is_for_rows) + (is_repeated ? "[j / T::per_row]" : "[j]");
  }

  std::string expression(const Fusion::Step& step, bool is_for_rows) {
    if (step.id == OpId::cast || step.id == OpId::copy) return element_of(step.sources[0], is_for_rows);
    std::vector<std::string> x;
    for (const Fusion::Source& source : step.sources)
      x.push_back(concat("widen(", element_of(source, is_for_rows), ')'));
    if (step.id == OpId::where) return concat(x[0], " ? ", x[1], " : ", x[2]);
    std::string call =
        concat("scalar::", name_of(step.id), is_rough(step.id, step.result) ? "<float, true>(" : "(", x[0]);
    for (std::size_t i = 1; i < x.size(); ++i) call += ", " + x[i];
    return call + ')';
  }

  void add(const Fusion::Step& step, const std::string& name) {
    if (step.extent == Extent::columns || step.extent == Extent::total) return add_sum_over_passes(step, name);
    if (step.id == OpId::adam) return add_adam(step);
    const bool is_for_rows = step.extent == Extent::rows;
    steps_ += declaration(step.result, name, is_for_rows);
    if (step.id == OpId::matmul) {
      add_product(step.sources[0].index, step.sources[1].index, name);
    } else if (step.is_sum()) {
      steps_ += concat("    tile.sum_rows<", step.id == OpId::mean ? fusion_.length : 1, ">(", name, ", ",
                       array_of(step.sources[0], false), ", shared);\n");
    } else {
      steps_ += concat("#pragma unroll\n    for (int j = 0; j < T::", is_for_rows ? "depth" : "size", "; ++j) ", name,
                       "[j] = convert<", type_of(step.result), ">(", expression(step, is_for_rows), ");\n");
    }
    if (step.writes_cell) return add_write(*step.output, name);
    if (step.output) steps_ += store(*step.output, name, is_for_rows);
  }

  /// Writes to cells come last, since any step may load what they replace. `guard` tells of a pending failure.
  void add_write(std::size_t output, const std::string& name) {
    if (writes_.empty()) loads_ += "    const bool may_write = *guard == 0;\n";
    writes_ += "    if (may_write)\n  " + store(output, name, false);
  }

  std::string store(std::size_t output, const std::string& name, bool is_for_rows) const {
    const Value& y = instruction_.outputs[output];
    return is_for_rows ? concat("    tile.store_rows(out", output, ", ", name, ");\n")
                       : concat("    tile.store<Access::", access_to(y, tiling_.width), ">(out", output, ", ", name,
                                ", ", offset_function(y), ");\n");
  }

  /// In a norm's gradient a thread holds so many column sums that in f64 one block would fill a multiprocessor's
  /// registers. If it adds only a few terms to each, they are kept in f32, as the eager kernel's are. The bands' sums
  /// still meet in f64.
  bool is_summed_in_f32(const Fusion::Step& step) const {
    const auto sums = std::ranges::count(fusion_.steps, Extent::columns, &Fusion::Step::extent);
    return step.extent == Extent::columns && compute_dtype(step.operand) == DType::f32 && fusion_.has(Extent::rows) &&
           sums * tiling_.chunks * tiling_.width > 16 && tiling_.passes * tiling_.depth <= rows_per_partial_sum;
  }

  void add_sum_over_passes(const Fusion::Step& step, const std::string& name) {
    if (!step.output) return;
    const bool is_total = step.extent == Extent::total;
    const std::int64_t terms = terms_ > 0 ? terms_ : fusion_.count / (is_total ? 1 : fusion_.length);
    const std::string type = is_summed_in_f32(step) ? "float" : concat("Sum<", type_of(step.operand), '>');
    before_ += concat("  ", type, ' ', name, is_total ? "[1]" : "[T::per_row]", " = {};\n");
    steps_ += concat("    tile.accumulate(", name, ", ", array_of(step.sources[0], false), ");\n");
    after_ += concat("  tile.store_", is_total ? "total<" : "column_sums<", step.id == OpId::mean ? terms : 1, ">(out",
                     *step.output, ", ", name, ", shared);\n");
    if (!is_total) need_shared(std::int64_t{8} * Tiling::threads * tiling_.width);
  }

  void add_product(std::size_t left, std::size_t right, const std::string& name) {
    const std::int64_t rows = tiling_.band_rows();
    const int columns = tiling_.slab_columns();
    steps_ += concat("    Product<", operand_type(instruction_.inputs[left], 0), ", ",
                     operand_type(instruction_.inputs[right], 1), ", ", rows, ", ", columns, ">::compute(", name,
                     ", tile, in", left, ", in", right, ", shared);\n");
    // Each warp leaves its results there, in padded rows.
    const int warp_columns = std::min(columns, 32);
    need_shared(Tiling::threads / 32 * std::min<std::int64_t>(rows, 32) * (warp_columns + 4) * 4);
  }

  void add_adam(const Fusion::Step& update) {
    using enum AdamOperands::Role;
    const auto array = [&](std::size_t role) { return array_of(update.sources[role], false); };
    loads_ += concat("    AdamUpdate adam(*in", update.sources[step].index, ", *in", update.sources.back().index,
                     ", guard);\n");
    std::string call = concat("    adam.apply(", literal(settings_of(instruction_.op.get<attr::Adam>())), ", ticket");
    for (const auto role : {parameter, mean, square, gradient}) call += ", " + array(role);
    steps_ += call + ");\n";
    for (const auto role : {parameter, mean, square}) steps_ += store(role, array(role), false);
    steps_ += concat("    adam.store_step(out", int{step}, ");\n");
  }

  void need_shared(std::int64_t bytes) { shared_bytes_ = std::max(shared_bytes_, bytes); }

  const Instruction& instruction_;
  const Fusion& fusion_;
  const Tiling& tiling_;
  std::int64_t terms_;
  std::vector<bool> is_loaded_;
  int held_ = 0;
  std::int64_t shared_bytes_ = std::int64_t{8} * (Tiling::threads / 32);
  std::string before_, loads_, steps_, writes_, after_;
};

}  // namespace

std::string kernel_source(const Instruction& instruction, const Tiling& tiling, std::int64_t terms) {
  const Writer writer(instruction, tiling, terms);
  return concat('(', writer.parameters(), ") ", writer.body(), '\n');
}

std::string optimizer_source(const Instruction& numbers, const Tiling& tiling, int capacity) {
  const Writer writer(numbers, tiling, 0);
  return concat("(const __grid_constant__ detail::cuda::OptimizerTask<", capacity, "> task, ", writer.parameters(),
                ") {\ntask.run([&] ", writer.body(), ");\n}\n");
}

}  // namespace kindling::detail::cuda
