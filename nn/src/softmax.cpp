#include "kindling/nn/softmax.hpp"

#include "kindling/detail/building_blocks.hpp"

namespace kindling {
namespace {

Tensor along_axis(const char* who, const Tensor& x, std::int64_t axis, bool log) {
  detail::check_usable(who, x.raw());
  const int along = detail::resolve_axis(who, axis, x.shape());
  const bool is_last = along >= x.dim() - 1;
  const Tensor moved = (is_last ? x : x.transpose(along, -1)).cast(detail::sensitive_dtype(x.dtype())).contiguous();
  const Value rows = detail::as_rows(moved.raw(), std::min(x.dim(), 1));
  const Tensor y = Tensor(detail::run_op({OpId::softmax, detail::attr::Softmax{log}}, rows)).reshape(moved.shape());
  return is_last ? y : y.transpose(along, -1);
}

}  // namespace

Tensor softmax(const Tensor& x, Dim axis) { return along_axis("softmax", x, axis, false); }
Tensor log_softmax(const Tensor& x, Dim axis) { return along_axis("log_softmax", x, axis, true); }

}  // namespace kindling
