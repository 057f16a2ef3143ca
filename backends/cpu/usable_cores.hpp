#pragma once

#include <optional>
#include <string>

namespace kindling::detail::cpu {

/// The cores that the process's affinity and its control groups' quotas leave it.
int usable_cores();

/// The tightest quota, in cores rounded up, of the groups that the file `membership` names and of those above them.
/// `mount` is where their folders are.
std::optional<long> quota_in_cores(const std::string& membership, const std::string& mount);

}  // namespace kindling::detail::cpu
