#include "kindling/detail/file_input.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <memory>
#include <new>
#include <system_error>

#include "kindling/backend.hpp"

namespace kindling::detail {
namespace {

/// Small enough that a page which the system has just zeroed is still in cache when it is filled.
constexpr std::size_t largest_read = 256 << 10;

/// Faulting fresh memory in a page at a time takes longer than filling it from the page cache. Huge pages are no cure:
/// on a virtual machine that hands free memory back to its host, they are slower still.
void fault_in([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  if (bytes < largest_read / 2 || std::align(page, page, memory, bytes) == nullptr) return;
  ::madvise(memory, bytes - bytes % page, MADV_POPULATE_WRITE);  // only a hint, which older kernels refuse
#endif
}

int open_for_reading(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) reject_with_errno();
  return descriptor;
}

gzFile open_stream(const InputFile& file) {
  const int descriptor = ::fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);  // zlib closes the one that it is given
  if (descriptor < 0) reject_with_errno();
  gzFile stream = gzdopen(descriptor, "rb");
  if (stream == nullptr) {
    ::close(descriptor);
    throw std::bad_alloc();
  }
  gzbuffer(stream, 1 << 17);
  return stream;
}

}  // namespace

void reject_with_errno() { reject(std::generic_category().message(errno)); }

Layout checked_layout(std::string_view what, std::span<const std::uint64_t> sizes, DType dtype) {
  if (sizes.size() > max_rank) reject(what, " has more than ", max_rank, " axes");
  // An empty axis counts as 1, since the strides of the others must not overflow either.
  std::uint64_t room = std::numeric_limits<std::int64_t>::max() / size_of(dtype);
  for (const std::uint64_t size : sizes) {
    if (size > room) reject("the shape of ", what, " is too large for any memory");
    room /= std::max<std::uint64_t>(size, 1);
  }
  return Layout::dense(sizes, dtype);
}

Value allocate_on_host(const Layout& layout) {
  Value value;
  static_cast<Layout&>(value) = layout;
  value.backend = &Device::cpu().backend();
  value.storage = value.backend->allocate(layout.bytes());
  return value;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

InputFile::InputFile(const std::string& path) : descriptor_(open_for_reading(path)) {
  struct stat status = {};
  if (::fstat(descriptor(), &status) != 0) reject_with_errno();
  if (!S_ISREG(status.st_mode)) reject(S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read(std::uint64_t position, void* to, std::size_t count) const {
  for (std::size_t done = 0; done < count;) {
    const std::span piece(static_cast<char*>(to) + done, std::min(count - done, largest_read));
    fault_in(piece.data(), piece.size());
    const ssize_t got = ::pread(descriptor(), piece.data(), piece.size(), static_cast<off_t>(position + done));
    if (got == 0) reject("it is truncated: it ends at byte ", position + done);
    if (got < 0 && errno != EINTR) reject_with_errno();
    if (got > 0) done += static_cast<std::size_t>(got);
  }
}

InflatingReader::InflatingReader(const InputFile& file) : stream_(open_stream(file), gzclose) {}

std::size_t InflatingReader::read(void* to, std::size_t count) {
  std::size_t done = 0;
  while (done < count) {
    const auto wanted = static_cast<unsigned>(std::min(count - done, largest_read));
    const int got = gzread(stream_.get(), static_cast<char*>(to) + done, wanted);
    int status = Z_OK;
    gzerror(stream_.get(), &status);
    if (status == Z_ERRNO) reject_with_errno();
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) reject("it is truncated: its gzip stream ends early");
    if (status != Z_OK) reject("its gzip stream is damaged");
    if (got <= 0) break;
    done += static_cast<std::size_t>(got);
  }
  return done;
}

}  // namespace kindling::detail
