// Every elementwise op is one loop over contiguous tiles. Views, scalars and the 16-bit floats pass through buffers.

#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "cpu/tiles.hpp"

namespace kindling::detail::cpu {
namespace {

/// The loop of an op, and the dtypes in which it reads and writes.
struct TileOp {
  TileOp(const Op& op, Inputs inputs, DType out) : operand(operand_dtype(op, inputs)), result(out) {
    if (op.id != OpId::cast && op.id != OpId::where) {
      operand = compute_dtype(operand);
      result = compute_dtype(out);
    }
    loop = loop_of(op.id, operand, result);
  }

  DType dtype_for(const Value& input) const { return input.dtype == DType::boolean ? DType::boolean : operand; }

  DType operand;
  DType result;
  TileLoop loop;
};

/// Room for a reader, which only some operands need.
union LazyReader {
  LazyReader() {}  // NOLINT(modernize-use-equals-default)
  TileReader reader;
};

}  // namespace

void elementwise(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& out = outputs[0];
  const TileOp tile_op(op, inputs, out.dtype);
  const std::int64_t total = out.numel();
  bool is_direct[3];
  bool all_direct = tile_op.result == out.dtype;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    is_direct[i] =
        inputs[i].dtype == tile_op.dtype_for(inputs[i]) && inputs[i].numel() == total && inputs[i].is_contiguous();
    all_direct &= is_direct[i];
  }

  parallel_for(total, elements_per_task, [&](std::int64_t begin, std::int64_t end) {
    LazyReader readers[3];
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!is_direct[i]) new (&readers[i].reader) TileReader(inputs[i], out.shape, tile_op.dtype_for(inputs[i]));
    }
    for (std::int64_t count = 0; begin < end; begin += count) {
      count = all_direct ? end - begin : std::min(tile_size, end - begin);
      const void* tiles[3];
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        tiles[i] =
            is_direct[i] ? inputs[i].data() + begin * size_of(inputs[i].dtype) : readers[i].reader.read(begin, count);
      }
      std::byte* place = out.data() + begin * size_of(out.dtype);
      if (tile_op.result == out.dtype) {
        tile_op.loop(place, tiles, count);
      } else {
        TileBuffer wide;
        tile_op.loop(wide.bytes, tiles, count);
        tiles[0] = wide.bytes;
        kernels().converter(tile_op.result, out.dtype)(place, tiles, count);
      }
    }
  });
}

}  // namespace kindling::detail::cpu
