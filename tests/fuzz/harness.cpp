#include "harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "kindling/tensor_files.hpp"

namespace kindling::fuzz {
namespace {

/// One file in the working folder for all the inputs. It stays open, since closing a rewritten file waits for the disk.
class InputSlot {
 public:
  explicit InputSlot(std::string_view extension)
      : path("input-" + std::to_string(::getpid()).append(extension)),
        file_(std::fopen(path.c_str(), "wb"), std::fclose) {
    require(file_ != nullptr, "the working folder can be written");
  }
  ~InputSlot() { ::unlink(path.c_str()); }

  void fill(Bytes bytes) const {
    const int descriptor = ::fileno(file_.get());
    const auto size = static_cast<off_t>(bytes.size());
    require(::pwrite(descriptor, bytes.data(), bytes.size(), 0) == size && ::ftruncate(descriptor, size) == 0,
            "the input can be written");
  }

  const std::string path;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

bool is_control(unsigned char c) { return (c < 0x20 && c != '\n') || c == 0x7F; }

}  // namespace

void require(bool holds, std::string_view promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", escape_for_display(promise).c_str());
  std::abort();
}

void try_reading(Bytes bytes, std::string_view extension, const std::function<void(const std::string&)>& read) {
  static const InputSlot slot(extension);
  slot.fill(bytes);
  try {
    read(slot.path);
  } catch (const Error& error) {
    const std::string message = error.what();
    require(message.find(slot.path) != std::string::npos, "this names the file: " + message);
    require(std::none_of(message.begin(), message.end(), is_control), "this is safe to print: " + message);
  }
}

void check_tensor(const Value& tensor) {
  require(tensor.offset == 0 && tensor.bytes() == tensor.storage->bytes, "a tensor is as large as its storage");
  if (tensor.numel() == 0) return;
  std::int64_t last = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis) last += (tensor.shape[axis] - 1) * tensor.strides[axis];
  require(last == tensor.numel() - 1, "a tensor's strides end at its last element");
  if (tensor.dtype != DType::boolean) return;
  const Bytes bools(tensor.data<std::uint8_t>(), tensor.bytes());
  require(*std::max_element(bools.begin(), bools.end()) <= 1, "a bool is 0 or 1");
}

void try_reading_tensors(Bytes bytes, std::string_view extension) {
  try_reading(bytes, extension, [](const std::string& path) {
    for (const auto& [name, tensor] : read_tensors(path, {.verify_checksum = false})) check_tensor(tensor);
    read_tensors(path);
  });
}

}  // namespace kindling::fuzz
