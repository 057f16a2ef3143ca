#pragma once

#include "kindling/error.hpp"

namespace kindling::detail {

/// What a failed `check` throws. A GPU reports it far from the call, so the message's address tells whose it is.
class CheckFailed : public Error {
 public:
  explicit CheckFailed(const char* message) : Error(message), message_(message) {}

  bool is(const char* message) const { return message == message_; }

 private:
  const char* message_;
};

}  // namespace kindling::detail
