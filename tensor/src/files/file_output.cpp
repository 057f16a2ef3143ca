#include "src/files/file_output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>

#include "kindling/detail/text_file.hpp"

namespace kindling::detail {
namespace {

/// With its final slash; empty for the working directory.
std::string directory_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

/// Renaming onto a symbolic link would replace the link, and leave the file that it names as it was.
std::string follow_links(std::string path) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links; ++links) {
    std::string target(PATH_MAX, '\0');
    const ssize_t length = ::readlink(path.c_str(), target.data(), target.size());
    if (length < 0) return path;
    target.resize(static_cast<std::size_t>(length));
    path = (target.starts_with('/') ? "" : directory_of(path)).append(target);
  }
  reject("its symbolic links form a loop");
}

}  // namespace

OutputFile::OutputFile(const std::string& path)
    : destination_(follow_links(path)), directory_(directory_of(destination_)), descriptor_(create_temporary()) {}

int OutputFile::create_temporary() {
  struct stat old = {};
  const bool replaces = ::stat(destination_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) reject("it exists, and is not a regular file");

  static std::atomic<unsigned> serial{0};
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  int descriptor = -1;
  while (descriptor < 0) {
    temporary_ = concat(directory_, ".kindling-", ::getpid(), '-', serial++, ".tmp");
    descriptor = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (descriptor < 0 && errno == ENOENT) reject("its directory does not exist");
    if (descriptor < 0 && errno != EEXIST) reject_with_errno();
  }
  if (replaces) ::fchmod(descriptor, mode);  // undoes the umask, on file systems that have modes
  return descriptor;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::append(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
#ifdef __linux__
  // The disk starts while the rest is written, which leaves `commit` little to wait for.
  if (size_ - queued_ >= 8 << 20) {
    ::sync_file_range(descriptor_.get(), static_cast<off_t>(queued_), static_cast<off_t>(size_ - queued_),
                      SYNC_FILE_RANGE_WRITE);
    queued_ = size_;
  }
#endif
}

void OutputFile::overwrite(std::uint64_t position, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t wrote =
        ::pwrite(descriptor_.get(), bytes.data() + done, bytes.size() - done, static_cast<off_t>(position + done));
    if (wrote < 0 && errno != EINTR) reject_with_errno();
    if (wrote > 0) done += static_cast<std::size_t>(wrote);
  }
}

void OutputFile::commit() {
  const std::string folder = directory_ + ".";  // now, since nothing may throw after the rename
  if (::fsync(descriptor_.get()) != 0) reject_with_errno();
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) reject_with_errno();
  temporary_.clear();
  // Not every file system can sync a directory, and by now the new file is whole and in place.
  const Descriptor directory(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory.get() >= 0) ::fsync(directory.get());
}

void write_text(std::string_view caller, const std::string& path, std::string_view text) {
  try {
    OutputFile file(path);
    file.append(text);
    file.commit();
  } catch (const FileFault& fault) {
    fail(caller, "cannot write ", printable(path), ": ", fault.what());
  }
}

void create_folders(std::string_view caller, const std::string& path) {
  try {
    for (std::size_t end = 0; end != std::string::npos;) {
      end = path.find('/', end + 1);
      if (::mkdir(path.substr(0, end).c_str(), 0777) != 0 && errno != EEXIST) reject_with_errno();
    }
    if (::access((path + "/.").c_str(), W_OK) != 0) reject_with_errno();
  } catch (const FileFault& fault) {
    fail(caller, "cannot write in the folder ", printable(path), ": ", fault.what());
  }
}

}  // namespace kindling::detail
