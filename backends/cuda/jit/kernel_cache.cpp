// An entry is a line with the key's length, the key, the code, and a digest of all that. It is written under another
// name and then renamed, so a reader sees the whole of it or nothing.

#include "cuda/jit/kernel_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "kindling-kernels-";
constexpr std::size_t digest_length = 16;
constexpr std::uint64_t most_bytes = std::uint64_t{256} << 20;

/// The 64 bits of FNV-1a, in hexadecimal.
std::string digest_of(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325U;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3U;
  std::string digits;
  for (; digits.size() < digest_length; hash >>= 4) digits += "0123456789abcdef"[hash % 16];
  return digits;
}

std::string heading_of(std::string_view key) { return concat(key.size(), '\n', key); }

/// Empty if it cannot be read. It holds code that will run, so only the user's own files and root's count.
std::string trusted_contents(const std::string& path) try {
  const InputFile file(path);
  struct stat status = {};
  if (fstat(file.descriptor(), &status) != 0 || (status.st_uid != geteuid() && status.st_uid != 0)) return {};
  std::string contents(std::min(file.size(), most_bytes), '\0');
  file.read(0, contents.data(), contents.size());
  return contents;
} catch (const FileFault&) {
  return {};
}

}  // namespace

KernelCache KernelCache::from_environment() {
  if (const char* chosen = std::getenv("KINDLING_KERNEL_CACHE")) return KernelCache(chosen);
  for (const auto& [name, below] :
       {std::pair("XDG_CACHE_HOME", "kindling/kernels"), {"HOME", ".cache/kindling/kernels"}}) {
    if (const char* base = std::getenv(name); base && *base != '\0') return KernelCache(fs::path(base) / below);
  }
  return KernelCache({});
}

std::string KernelCache::path_of(std::string_view key) const { return directory_ / concat(prefix, digest_of(key)); }

std::optional<std::string> KernelCache::find(std::string_view key) const {
  if (directory_.empty()) return std::nullopt;
  const std::string contents = trusted_contents(path_of(key));
  const std::string heading = heading_of(key);
  if (contents.size() < heading.size() + digest_length || !contents.starts_with(heading)) return std::nullopt;
  const std::string_view entry = std::string_view(contents).substr(0, contents.size() - digest_length);
  if (!contents.ends_with(digest_of(entry))) return std::nullopt;
  return std::string(entry.substr(heading.size()));
}

void KernelCache::store(std::string_view key, std::string_view code) const {
  if (directory_.empty()) return;
  std::error_code ignored;
  fs::create_directories(directory_, ignored);
  std::string entry = concat(heading_of(key), code);
  entry += digest_of(entry);

  const std::string path = path_of(key);
  std::string temporary = path + ".XXXXXX";
  const Descriptor file(mkstemp(temporary.data()));
  if (file.get() < 0) return;
  fchmod(file.get(), 0644);  // The directory decides who may read it.
  const bool is_whole = write(file.get(), entry.data(), entry.size()) == std::ssize(entry);
  if (!is_whole || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
  trim();
}

void KernelCache::trim() const {
  std::error_code error;
  std::vector<fs::path> entries;
  for (fs::directory_iterator next(directory_, error), end; !error && next != end; next.increment(error)) {
    if (next->path().filename().string().starts_with(prefix)) entries.push_back(next->path());
  }
  if (entries.size() <= most_entries_) return;

  std::vector<std::pair<fs::file_time_type, fs::path>> by_age;
  by_age.reserve(entries.size());
  for (const fs::path& entry : entries) by_age.emplace_back(fs::last_write_time(entry, error), entry);
  std::ranges::sort(by_age);
  by_age.resize(entries.size() - most_entries_ * 3 / 4);  // more than it must, so that this is seldom done
  for (const auto& [time, entry] : by_age) fs::remove(entry, error);
}

}  // namespace kindling::detail::cuda
