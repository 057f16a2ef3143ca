#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kindling::test {

/// A new directory, removed with all that it holds at the end of the scope.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path(std::string_view name) const { return directory_ + std::string(name); }
  /// Makes a file, and returns its path.
  std::string write(std::string_view name, std::string_view contents) const;
  /// The names of the files here, sorted.
  std::vector<std::string> names() const;

 private:
  std::string directory_;
};

std::string contents_of(const std::string& path);

/// The path of a file that another program wrote, under `$KINDLING_SHARED/format-files`; empty if it is absent.
std::string foreign_file(std::string_view name);

inline constexpr const char* no_foreign_files = "set KINDLING_SHARED to the folder that holds format-files/";

}  // namespace kindling::test
