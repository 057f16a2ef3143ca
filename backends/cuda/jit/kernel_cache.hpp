#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kindling::detail::cuda {

/// Compiled code in a directory, a file for each key. Any number of processes may share one. Nothing here fails: what
/// cannot be read, is damaged, or belongs to another user is not found, and what cannot be written is not kept.
class KernelCache {
 public:
  /// With an empty path, it keeps nothing. Past `most_entries`, the oldest are removed.
  explicit KernelCache(std::filesystem::path directory, std::size_t most_entries = 2000)
      : directory_(std::move(directory)), most_entries_(most_entries) {}

  /// In `$KINDLING_KERNEL_CACHE`, or else in `kindling/kernels` under `$XDG_CACHE_HOME` or `~/.cache`.
  static KernelCache from_environment();

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view code) const;

 private:
  std::string path_of(std::string_view key) const;
  void trim() const;

  std::filesystem::path directory_;
  std::size_t most_entries_;
};

}  // namespace kindling::detail::cuda
