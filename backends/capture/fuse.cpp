// Each instruction joins the latest group that it fits, and runs when that group does. It may move up past small
// kernels, but past no large one, since its result would then be held for longer. A sum may move any distance.
// So may a single number on a GPU. But it passes nothing that can fail, which would keep its group from writing cells,
// and joins no group that a larger kernel waits for.

#include <algorithm>
#include <optional>

#include "capture/fusion.hpp"
#include "capture/passes.hpp"
#include "kindling/detail/geometry.hpp"
#include "src/index_space.hpp"

namespace kindling::detail {
namespace {

using Extent = Fusion::Extent;

constexpr std::size_t most_steps = 128;

bool is_sum(const Instruction& instruction) { return detail::is_sum(instruction.op.id); }

/// The shape whose elements an instruction visits.
const Shape& domain_of(const Instruction& instruction) {
  return (is_sum(instruction) ? instruction.inputs : instruction.outputs)[0].shape;
}

/// Whether reading `x` over `domain` walks its placeholder as a matrix [rows, length] with these strides would.
bool walks_as(const Value& x, const Shape& domain, const Shape& matrix, const Strides& strides) {
  return x.offset == 0 && IndexSpace<1>(domain, {broadcast_strides(x, domain)}) == IndexSpace<1>(matrix, {strides});
}

/// What an instruction computes for, and the length of row that it needs; 1 if any will do.
struct Role {
  Extent extent;
  std::int64_t length = 1;
};

std::optional<Role> role_of_sum(const Instruction& sum) {
  const Layout dense = Layout::dense(sum.inputs[0].shape, sum.inputs[0].dtype);
  const unsigned axes = sum.op.get<attr::Reduction>().axes;
  const IndexSpace<1> kept = space_of_axes(dense, ~axes);
  const IndexSpace<1> summed = space_of_axes(dense, axes);
  if (summed.count == 1 || kept.rank > 1 || summed.rank > 1) return std::nullopt;
  if (kept.count == 1) return Role{Extent::total};
  const Role role = summed.strides[0][0] == 1 ? Role{Extent::rows, summed.count} : Role{Extent::columns, kept.count};
  return role.length <= longest_fused_row ? std::optional(role) : std::nullopt;
}

/// The role of an instruction that can start a group.
std::optional<Role> own_role(const Instruction& instruction, bool takes_narrow_floats) {
  if (!is_sum(instruction) && info(instruction.op.id).family != Family::elementwise) return std::nullopt;
  const bool has_narrow = std::ranges::any_of(instruction.inputs, is_narrow) || is_narrow(instruction.outputs[0]);
  if (has_narrow && !takes_narrow_floats) return std::nullopt;
  if (domain_of(instruction).numel() == 0) return std::nullopt;
  return is_sum(instruction) ? role_of_sum(instruction) : Role{Extent::elements};
}

/// One kernel of the new graph: an instruction, or a group of them.
struct Unit {
  std::vector<Instruction> members;
  std::optional<Fusion> fusion = std::nullopt;  ///< if others may join; its steps have no sources yet
  bool is_awaited = false;  ///< by a kernel that gives more than a single number, and writes no cell
};

class Grouping {
 public:
  Grouping(const Graph& graph, bool is_generated) : is_generated_(is_generated), origins_(graph.placeholder_count) {}

  void add(Instruction instruction) {
    std::optional<Role> role = own_role(instruction, is_generated_);
    const std::size_t home = role ? home_for(instruction, *role) : units_.size();
    if (home == units_.size()) {
      units_.emplace_back();
      if (role) units_.back().fusion = Fusion{domain_of(instruction).numel()};
    }
    Unit& unit = units_[home];
    if (role && unit.fusion) {
      unit.fusion->length = std::max(unit.fusion->length, role->length);
      unit.fusion->steps.push_back({instruction.op.id, role->extent, operand_dtype(instruction.op, instruction.inputs),
                                    instruction.outputs[0].dtype});
    }
    const bool awaits = !instruction.op.writes_state &&
                        std::ranges::any_of(instruction.outputs, [](const Value& y) { return y.numel() > 1; });
    for (const Value& input : instruction.inputs) {
      Origin* origin = origin_of(input);
      if (!origin || origin->unit == home) continue;
      origin->escapes = true;
      units_[origin->unit].is_awaited |= awaits;
    }
    for (const Value& output : instruction.outputs)
      origins_[Placeholder::of(output).id] = Origin{home, unit.members.size()};
    unit.members.push_back(std::move(instruction));
  }

  void keep(const Array& x) {
    if (Origin* origin = origin_of(x)) origin->escapes = true;
  }

  std::vector<Instruction> finish() {
    std::vector<Instruction> instructions;
    for (std::size_t i = 0; i < units_.size(); ++i) {
      Unit& unit = units_[i];
      const bool is_fused = unit.fusion && (is_generated_ || unit.members.size() > 1);
      instructions.push_back(is_fused ? fused(i, std::move(*unit.fusion)) : std::move(unit.members[0]));
    }
    return instructions;
  }

 private:
  struct Origin {
    std::size_t unit, step;
    bool escapes = false;
  };

  Origin* origin_of(const Array& x) {
    if (!x.storage) return nullptr;
    std::optional<Origin>& origin = origins_[Placeholder::of(x).id];
    return origin ? &*origin : nullptr;
  }

  /// The unit for an instruction to join, in which it has `role`; or the number of a new one.
  std::size_t home_for(const Instruction& instruction, Role& role) {
    std::size_t earliest = 0;
    for (const Value& input : instruction.inputs) {
      if (const Origin* origin = origin_of(input)) earliest = std::max(earliest, origin->unit);
    }
    if (is_sum(instruction) && origin_of(instruction.inputs[0]) && fits(earliest, instruction, role)) return earliest;
    const std::int64_t count = domain_of(instruction).numel();
    const bool roams = is_generated_ && count == 1;
    const auto blocks = [&](const Instruction& other) {
      if (roams) return can_throw(other.op.id);
      return std::ranges::any_of(other.outputs, [&](const Value& y) { return 8 * y.numel() > count; });
    };
    for (std::size_t unit = units_.size(); unit-- > earliest;) {
      if (!(roams && units_[unit].is_awaited) && fits(unit, instruction, role)) return unit;
      if (std::ranges::any_of(units_[unit].members, blocks)) break;
    }
    return units_.size();
  }

  /// If it does, `role` becomes the one that the instruction has there.
  bool fits(std::size_t number, const Instruction& instruction, Role& role) {
    const Unit& unit = units_[number];
    if (!unit.fusion || unit.members.size() == most_steps) return false;
    const auto& [count, length, steps] = *unit.fusion;
    const Shape& domain = domain_of(instruction);
    const bool is_for_rows = domain.numel() != count;
    if (unit.members[0].fences_before != instruction.fences_before) return false;
    if (is_for_rows && (is_sum(instruction) || domain.numel() * length != count)) return false;
    if (length > 1 && role.length > 1 && role.length != length) return false;

    for (const Value& input : instruction.inputs) {
      const Origin* origin = origin_of(input);
      if (!origin || origin->unit != number) continue;
      const Extent given = steps[origin->step].extent;
      const bool is_aligned =
          given == (is_for_rows ? Extent::rows : Extent::elements) && walks_as(input, domain, {domain.numel()}, {1});
      const bool is_repeated =
          given == Extent::rows && !is_for_rows && walks_as(input, domain, {count / length, length}, {1, 0});
      if (!is_aligned && !is_repeated) return false;
    }
    if (is_for_rows) role.extent = Extent::rows;
    return true;
  }

  Instruction fused(std::size_t number, Fusion fusion) {
    const std::vector<Instruction>& members = units_[number].members;
    Instruction whole{OpId::copy, {}, {}, members[0].fences_before};
    const auto source_of = [&](Value x, const Shape& domain) -> Fusion::Source {
      if (const Origin* origin = origin_of(x); origin && origin->unit == number) return {true, origin->step};
      static_cast<Layout&>(x) = {domain, broadcast_strides(x, domain), x.dtype, x.offset};
      const auto known = std::ranges::find_if(whole.inputs, [&](const Value& other) { return same_value(x, other); });
      const auto index = static_cast<std::size_t>(known - whole.inputs.begin());
      if (known == whole.inputs.end()) whole.inputs.push_back(std::move(x));
      return {false, index};
    };
    for (std::size_t i = 0; i < members.size(); ++i) {
      Fusion::Step& step = fusion.steps[i];
      for (const Value& input : members[i].inputs) step.sources.push_back(source_of(input, domain_of(members[i])));
      if (!origin_of(members[i].outputs[0])->escapes) continue;
      step.output = whole.outputs.size();
      whole.outputs.push_back(members[i].outputs[0]);
    }
    whole.fusion = std::make_shared<Fusion>(std::move(fusion));
    return whole;
  }

  bool is_generated_;
  std::vector<Unit> units_;
  std::vector<std::optional<Origin>> origins_;  ///< by placeholder
};

}  // namespace

Graph fuse(Graph graph, bool is_for_generated_kernels) {
  Grouping grouping(graph, is_for_generated_kernels);
  for (Instruction& instruction : graph.instructions) grouping.add(std::move(instruction));
  for (const Value& result : graph.results.values) grouping.keep(result);
  for (const Graph::CellUse& use : graph.cells) grouping.keep(use.latest);
  graph.instructions = grouping.finish();
  return graph;
}

}  // namespace kindling::detail
