// Elements on their way from the host into tensors, and back.

#include "kindling/backend.hpp"
#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/interceptor.hpp"

namespace kindling::detail {
namespace {

/// Host memory that no allocator supplied.
class ForeignStorage final : public Storage {
 public:
  explicit ForeignStorage(const HostElements& elements) : owner_(elements.owner) {
    data = static_cast<std::byte*>(const_cast<void*>(elements.data));
    bytes = elements.count * size_of(elements.dtype);
    borrowed = !owner_;
  }

 private:
  std::shared_ptr<void> owner_;
};

bool holds_only_zeros_and_ones(const HostElements& elements) {
  unsigned char all = 0;
  for (std::size_t i = 0; i < elements.count; ++i) all |= static_cast<const unsigned char*>(elements.data)[i];
  return all <= 1;
}

/// A CPU tensor over the elements where they lie. Bools that need normalising come as u8.
Value view_of(std::string_view who, const HostElements& elements, const Shape& shape) {
  const bool as_bytes = elements.dtype == DType::boolean && !holds_only_zeros_and_ones(elements);
  Value x;
  static_cast<Layout&>(x) = Layout::dense(shape, as_bytes ? DType::u8 : elements.dtype, who);
  if (static_cast<std::size_t>(x.numel()) != elements.count) {
    fail(who, "got ", elements.count, " elements, and the shape ", shape, " needs ", x.numel());
  }
  x.storage = StorageRef(new ForeignStorage(elements));
  x.backend = &Device::cpu().backend();
  return x;
}

void check_fits(const Value& x, DType dtype) {
  if (kind_of(dtype) != Kind::integer || x.dtype == dtype || x.numel() == 0) return;
  for (const OpId id : {OpId::amin, OpId::amax}) {
    const Value extreme = reduce(id, x, {}, false);
    make_scalar("from", load(extreme.dtype, extreme.data()), dtype);
  }
}

}  // namespace

HostElements encode(std::span<const Scalar> numbers, Kind kind, const TensorOptions& options) {
  const DType dtype = dtype_for("from", kind, options);
  const auto bytes = std::make_shared<std::vector<std::byte>>(numbers.size() * size_of(dtype));
  for (std::size_t i = 0; i < numbers.size(); ++i) store("from", numbers[i], dtype, &(*bytes)[i * size_of(dtype)]);
  return {bytes->data(), numbers.size(), dtype, bytes};
}

Value from_host(const HostElements& elements, const std::optional<Shape>& shape, Kind kind,
                const TensorOptions& options) {
  const bool keeps_dtype = !options.dtype && kind_of(elements.dtype) == kind;
  const DType dtype = keeps_dtype ? elements.dtype : dtype_for("from", kind, options);
  const Device device = options.device.value_or(Device::cpu());

  const Unintercepted now;  // To a recording, the result is a constant.
  Value x = view_of("from", elements, shape.value_or(Shape{elements.count}));
  check_fits(x, dtype);
  x = cast(x, dtype);
  x.backend = &device.backend();
  if (x.storage->borrowed || !device.is_cpu()) {
    const StorageRef source = std::exchange(x.storage, x.backend->allocate(x.bytes()));
    x.backend->copy(x.data(), source->data, x.bytes(), Transfer::to_device);
  }
  return x;
}

Value borrow(const HostElements& elements, const Shape& shape) {
  Value x = view_of("borrow", elements, shape);
  if (x.dtype != elements.dtype) fail("borrow", "these bools hold bytes other than 0 and 1; copy them with from()");
  return x;
}

void check_readable(const char* caller, const Value& x) {
  check_usable(caller, x);
  forbid_while_recording(caller, "cannot read a tensor on the host",
                         "return it and read it after the call, or choose between values with where()");
}

void resize_for_reading(const Value& x, void* vector, void (*resize)(void*, std::size_t)) {
  check_readable("to_vector", x);
  try {
    resize(vector, static_cast<std::size_t>(x.numel()));
  } catch (const std::exception&) {  // bad_alloc or length_error
    throw OutOfMemory(concat("out of memory: to_vector cannot get a vector of ", x.numel(), " elements"));
  }
}

void copy_to_host(const char* caller, const Value& x, void* to, std::size_t count, DType dtype) {
  check_readable(caller, x);
  if (static_cast<std::size_t>(x.numel()) != count) {
    fail(caller, "the tensor has shape ", x.shape, " with ", x.numel(), " elements, and this needs ", count);
  }
  const Value source = contiguous(cast(detached(x), dtype));
  source.backend->copy(to, source.data(), source.bytes(), Transfer::to_host);
}

const void* host_address(const char* caller, const Value& x, DType dtype) {
  check_readable(caller, x);
  if (!x.device().is_cpu()) fail(caller, "the tensor is on ", x.device(), "; move it to the cpu with to_device()");
  if (x.dtype != dtype) fail(caller, "the tensor holds ", x.dtype, ", not ", dtype, "; cast it");
  return x.data();
}

}  // namespace kindling::detail
