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

/// Whether the loop can read an operand where it lies.
inline bool is_direct(const Value& x, const TileOp& tile_op, std::int64_t total) {
  return x.dtype == tile_op.dtype_for(x) && x.numel() == total && x.is_contiguous();
}

[[gnu::noinline]] void run_in_tiles(const TileOp& tile_op, Inputs inputs, const Value& out, std::int64_t begin,
                                    std::int64_t end) {
  LazyReader readers[3];
  bool direct[3];
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    direct[i] = is_direct(inputs[i], tile_op, out.numel());
    if (!direct[i]) new (&readers[i].reader) TileReader(inputs[i], out.shape, tile_op.dtype_for(inputs[i]));
  }
  for (std::int64_t count = 0; begin < end; begin += count) {
    count = std::min(tile_size, end - begin);
    const void* tiles[3];
    for (std::size_t i = 0; i < inputs.size(); ++i)
      tiles[i] = direct[i] ? inputs[i].data() + begin * size_of(inputs[i].dtype) : readers[i].reader.read(begin, count);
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
}

}  // namespace

void elementwise(const Op& op, Inputs inputs, Inputs outputs) {
  const Value& out = outputs[0];
  const TileOp tile_op(op, inputs, out.dtype);
  const std::int64_t total = out.numel();
  bool all_direct = tile_op.result == out.dtype;
  for (const Value& x : inputs) all_direct = all_direct && is_direct(x, tile_op, total);

  parallel_for(total, elements_per_task, [&](std::int64_t begin, std::int64_t end) {
    if (!all_direct) return run_in_tiles(tile_op, inputs, out, begin, end);
    const void* operands[3];
    for (std::size_t i = 0; i < inputs.size(); ++i) operands[i] = inputs[i].data() + begin * size_of(inputs[i].dtype);
    tile_op.loop(out.data() + begin * size_of(out.dtype), operands, end - begin);
  });
}

}  // namespace kindling::detail::cpu
