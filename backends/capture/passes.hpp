#pragma once

// The planner's passes, in the order in which they run.

#include <cstddef>
#include <vector>

#include "capture/graph.hpp"

namespace kindling::detail {

/// Turns tensors that hold one number everywhere into scalars, computes with those now, and drops products with 1.
Graph fold_scalars(Graph graph);

/// Lets one instruction serve for all that are equal to it.
Graph merge_repeated_work(Graph graph);

/// Drops the instructions that no result, cell or error depends on, and those with nothing to write.
Graph remove_dead_work(Graph graph);

/// Moves a `relu` behind the `max_pool` that follows it, and its gradient likewise, where there are fewer elements.
Graph pool_before_relu(Graph graph);

/// Lets `adam` apply a factor that all its gradients share, as clipped ones do.
Graph scale_in_adam(Graph graph);

/// Drops a `cat` of attention's gradients, which are written into its result instead.
Graph write_parts_in_place(Graph graph);

/// Lets `adam` and `sum_of_squares` read a bf16 gradient instead of its f32 copy, which only a GPU's kernels can.
Graph widen_in_adam(Graph graph);

/// Moves to the graph's `refreshes` the casts to bf16 of parameters that only `adam` writes, for `narrow_in_adam`.
Graph set_weight_casts_aside(Graph graph);

/// Spells out norms and their gradients in ops that can be fused with their neighbours.
Graph open_norms(Graph graph);

/// Computes a large tensor again where it is needed later, if it is just another one shifted or scaled by rows.
Graph repeat_cheap_work(Graph graph);

/// Joins elementwise ops, and sums over rows or columns, into `Fusion`s. For generated kernels the 16-bit floats take
/// part too, and an op that joins no other becomes a fusion of its own.
Graph fuse(Graph graph, bool is_for_generated_kernels = false);

/// Makes each small f32 product the first step of a `Fusion`: if it can, of the one that reads it first.
Graph fuse_products(Graph graph);

/// Lets a fused product that is a weight's gradient go on to Adam's update, if its operands, arguments aside, take no
/// more memory than it does. The product is left for `remove_dead_work`.
Graph fuse_updates(Graph graph);

/// Turns a `cat` of a few equal parts into one `Fusion` of copies, whose outputs are views of its result.
Graph fuse_cats(Graph graph);

/// Makes each write to a cell happen in the cell's own memory, after copying an old value that is still needed.
/// Afterwards a cell's placeholder is written more than once, so order matters, and no result lies in a cell.
Graph write_cells_in_place(Graph graph);

/// Drops an `assign` whose value a `Fusion` can store in the cell itself, which only a generated kernel can.
Graph assign_in_fusions(Graph graph);

/// Lets `adam` write what the graph's `refreshes` do, which only a GPU's kernel can. Those that it cannot take on go
/// back among the instructions.
Graph narrow_in_adam(Graph graph);

/// Makes `stages` of a `sum_of_squares` if there is one, the `Fusion` of single numbers that reads it or gives Adam its
/// rate, and the `adam`s that use those numbers. Only a generated kernel can run them.
Graph fuse_optimizer(Graph graph);

/// Where the intermediates lie in one buffer.
struct Arena {
  struct Place {
    StorageRef placeholder;
    std::size_t offset;
  };

  std::vector<Place> places;
  std::size_t bytes = 0;
};

/// Places every computed placeholder that is not a result. Two share memory only if they are never needed at once.
/// Where kernels can overlap, a small buffer also shares only if that makes none of them wait for another, and
/// a medium one only if it makes none wait for a near neighbour, unless the graph has a `checkpoint`.
Arena lay_out_arena(const Graph& graph, bool kernels_overlap = false);

}  // namespace kindling::detail
