#pragma once

#include <functional>
#include <string>
#include <vector>

namespace kindling {

struct LoadOptions {
  /// Whether a missing or extra name is an error. A tensor of the wrong shape or kind always is.
  bool strict = true;
  /// Turns each saved name into the one to load it under. An empty result leaves that tensor out.
  std::function<std::string(const std::string&)> rename = nullptr;
  /// Whether to refuse a file whose contents do not match the checksum that it carries.
  bool verify_checksum = true;
};

/// What a load that is not strict passed over.
struct LoadResult {
  std::vector<std::string> missing_keys;     ///< wanted but not saved, and so left as they were
  std::vector<std::string> unexpected_keys;  ///< saved but not wanted
};

}  // namespace kindling
