#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {

/// A number or a record, as it lies in memory.
template <class T>
  requires std::has_unique_object_representations_v<T>
std::string bytes_of(const T& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

/// A temporary file that takes the place of `path` on `commit`, and is removed otherwise.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void append(std::string_view bytes);
  void append(std::span<const std::byte> bytes) {
    append(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  /// Replaces bytes that have been appended.
  void overwrite(std::uint64_t position, std::string_view bytes) const;
  std::uint64_t size() const { return size_; }
  /// Makes the contents durable, then the name.
  void commit();

 private:
  int create_temporary();

  std::string destination_;
  std::string directory_;
  std::string temporary_;  ///< empty once committed
  Descriptor descriptor_;
  std::uint64_t size_ = 0;
  std::uint64_t queued_ = 0;  ///< how much of the file the disk has been asked to take
};

}  // namespace kindling::detail
