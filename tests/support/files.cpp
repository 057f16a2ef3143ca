#include "support/files.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace kindling::test {

namespace fs = std::filesystem;

Scratch::Scratch() : directory_(fs::temp_directory_path() / "kindling-test-XXXXXX") {
  if (mkdtemp(directory_.data()) == nullptr) throw std::runtime_error("cannot make " + directory_);
  directory_ += '/';
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view contents) const {
  fs::remove(path(name));  // ext4 waits for the disk when a file is truncated and rewritten
  if (!(std::ofstream(path(name), std::ios::binary) << contents))
    throw std::runtime_error("cannot write " + path(name));
  return path(name);
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(directory_)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

std::string contents_of(const std::string& path) {
  std::string contents(fs::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(contents.data(), static_cast<std::streamsize>(contents.size()));
  return contents;
}

std::string foreign_file(std::string_view name) {
  const char* shared = std::getenv("KINDLING_SHARED");
  const fs::path path = fs::path(shared == nullptr ? "../shared" : shared) / "format-files" / name;
  return fs::exists(path) ? path.string() : "";
}

}  // namespace kindling::test
