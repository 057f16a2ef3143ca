#pragma once

#include <stdexcept>

namespace kindling {

/// The base of every exception that Kindling throws. The message names the op, what it got and what it needs.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A device could not supply the memory asked for. The op that asked has changed nothing, and the device is still
/// usable.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace kindling
