#include "kindling/nn/flatten.hpp"

#include <algorithm>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::nn {

// The sizes are held against the axis alone, since an empty tensor would fit any.
Tensor Unflatten::operator()(const Tensor& x) const {
  const Shape shape = detail::at_least_1d(x.raw()).shape;
  const int axis = detail::resolve_axis("Unflatten", dim_, shape);
  Shape sizes = sizes_;
  if (auto* const open = std::ranges::find(sizes, -1); open != sizes.end()) {
    *open = 1;
    *open = sizes.numel() > 0 ? shape[axis] / sizes.numel() : -1;
  }
  if (sizes.numel() != shape[axis] || std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }))
    detail::fail("Unflatten", "cannot split axis ", dim_, " of ", x.shape(), " into ", sizes_);
  return x.reshape(shape.replace(axis, axis + 1, sizes));
}

}  // namespace kindling::nn
