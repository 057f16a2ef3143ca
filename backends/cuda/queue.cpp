#include "cuda/queue.hpp"

#include "cuda/gpu.hpp"
#include "kindling/custom_op.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/modes.hpp"
#include "src/copies.hpp"

namespace kindling::detail::cuda {
namespace {

void custom(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const CustomOpDefinition& definition = *op.get<attr::Custom>().definition;
  if (!definition.cuda) fail(op.name(), "this CustomOp has no cuda kernel; give it one, or move its inputs to the cpu");
  definition.cuda({op, inputs, outputs, queue.stream});
  check(cudaGetLastError(), definition.name.c_str());
}

Kernel* kernel_for(OpId id, Inputs inputs) {
  switch (id) {
    case OpId::arange: return arange;
    case OpId::random: return random;
    case OpId::sum:
    case OpId::mean:
    case OpId::prod:
    case OpId::amax:
    case OpId::amin:
    case OpId::argmax:
    case OpId::argmin: return reduce;
    case OpId::cumsum:
    case OpId::cumprod: return scan;
    case OpId::argsort: return argsort;
    case OpId::searchsorted: return searchsorted;
    case OpId::check: return check_all;
    case OpId::check_index: return check_index;
    case OpId::gather: return gather;
    case OpId::scatter:
    case OpId::scatter_add: return scatter;
    case OpId::pack_bits: return pack_bits;
    case OpId::unpack_bits: return unpack_bits;
    case OpId::hamming_distance: return hamming_distance;
    case OpId::matmul:
    case OpId::linear: return kind_of(inputs[0].dtype) == Kind::floating ? multiply_floats : multiply_integers;
    case OpId::softmax:
    case OpId::softmax_gradient: return softmax;
    case OpId::normalize:
    case OpId::normalize_gradient: return normalize;
    case OpId::cross_entropy: return cross_entropy;
    case OpId::sum_of_squares: return sum_of_squares;
    case OpId::adam: return adam;
    case OpId::normalize_columns:
    case OpId::normalize_columns_gradient: return normalize_columns;
    case OpId::convolution:
    case OpId::transposed_convolution:
    case OpId::convolution_weight_gradient: return convolution;
    case OpId::max_pool:
    case OpId::max_pool_gradient:
    case OpId::sum_pool:
    case OpId::sum_pool_gradient: return pool;
    case OpId::attention:
    case OpId::attention_gradient: return attention;
    case OpId::recurrence:
    case OpId::recurrence_gradient: return recurrence;
    case OpId::custom: return custom;
    default:
      if (info(id).family != Family::elementwise) fail(info(id).name, "this op has no CUDA kernel");
      return elementwise;
  }
}

}  // namespace

Queue::Queue(Gpu& gpu)
    : gpu(gpu), stream(gpu.stream()), failure(gpu.failure()), multiprocessors(gpu.multiprocessors()) {}

void Queue::run(const Op& op, Inputs inputs, Inputs outputs) {
  const auto strided_copy = [this](const Value& from, const Value& to, bool is_write) {
    copy(*this, from, to, is_write);
  };
  if (!run_copies(op, inputs, outputs, true, strided_copy)) kernel_for(op.id, inputs)(*this, op, inputs, outputs);
}

void Queue::launch_awaiting(const void* kernel, dim3 blocks, int threads, void** arguments) {
  launch(kernel, blocks, threads, arguments, true);
}

void Queue::launch(const void* kernel, dim3 blocks, int threads, void** arguments, bool starts_early) const {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const unsigned attributes = starts_early && gpu.code_version() >= 90 ? 1 : 0;
  const cudaLaunchConfig_t config{blocks, dim3(threads), 0, stream, &early, attributes};
  check(cudaLaunchKernelExC(&config, kernel, arguments), "launch");
}

StorageRef Queue::scratch_storage(std::size_t bytes) { return held_.emplace_back(gpu.allocate(bytes)); }

Value Queue::scratch(const Shape& shape, DType dtype) {
  Value dense;
  static_cast<Layout&>(dense) = Layout::dense(shape, dtype);
  dense.storage = scratch_storage(dense.bytes());
  return dense;
}

Value Queue::dense_copy(const Value& x) {
  Value dense = scratch(x.shape, x.dtype);
  copy(*this, x, dense);
  return dense;
}

bool Queue::uses_tf32(DType dtype) const { return dtype == DType::f32 && tf32_allowed() && gpu.code_version() >= 80; }

// Kernels on one stream touch memory one after another, so they can share a counter.
unsigned* Queue::ticket() { return gpu.eager_ticket(); }

unsigned long long* Queue::mailbox() { return gpu.eager_mailbox(); }

}  // namespace kindling::detail::cuda
