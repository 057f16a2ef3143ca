#include "src/images.hpp"

#include "kindling/detail/building_blocks.hpp"

namespace kindling::nn {

Extents Spatial::extents(std::string_view name, const PerAxis<Dim>& option, std::int64_t least) const {
  const auto count = std::ssize(option.values);
  if (count != 1 && count != axes) {
    detail::fail(who, name, " has ", count, " values, and must have one", axes == 1 ? "" : ", or one for each axis");
  }
  for (const std::int64_t value : option.values) {
    if (value < least || value > longest_axis) {
      detail::fail(who, name, " is ", value, ", and must be from ", least, " to ", longest_axis);
    }
  }
  return {axes == 1 ? least : std::int64_t{option.values.front()}, option.values.back()};
}

void Spatial::check_input(const Tensor& x) const {
  detail::check_usable(who, x.raw());
  if (x.dim() != axes + 1 && x.dim() != axes + 2) {
    detail::fail(who, "the input has shape ", x.shape(), ", and must be [n, channels, ",
                 axes == 1 ? "length" : "height, width", "], or that without n");
  }
  if (x.size(-1) == 0 || x.size(-axes) == 0) detail::fail(who, "the input ", x.shape(), " has an empty spatial axis");
}

Tensor Spatial::to_image(const Tensor& x) const {
  check_input(x);
  const Tensor batch = x.dim() == axes + 1 ? x.unsqueeze(0) : x;
  return (axes == 1 ? batch.unsqueeze(2) : batch).permute({0, 2, 3, 1});
}

Tensor Spatial::from_image(const Tensor& image, const Tensor& input) const {
  const Tensor planes = image.permute({0, 3, 1, 2});
  const Tensor batch = axes == 1 ? planes.squeeze(2) : planes;
  return input.dim() == axes + 1 ? batch.squeeze(0) : batch;
}

std::int64_t Spatial::windows_along(const detail::attr::Slide& slide, std::int64_t padding, const Tensor& input) const {
  if (slide.size > longest_axis - padding) {
    detail::fail(who, "with its padding, an axis of the input ", input.shape(), " is longer than ", longest_axis);
  }
  const std::int64_t room = slide.size + padding - slide.reach();
  if (room < 0) {
    detail::fail(who, "a window of ", slide.reach(), " cells does not fit in the input ", input.shape(),
                 "; pad it, or use a smaller kernel");
  }
  return room / slide.step + 1;
}

}  // namespace kindling::nn
