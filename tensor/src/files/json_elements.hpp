#pragma once

// One element of a tensor, to and from JSON, with no loss and whatever the locale.

#include <cstddef>
#include <string>

#include "kindling/dtype.hpp"
#include "src/files/json_syntax.hpp"

namespace kindling::detail {

struct ElementCodec {
  /// Appends the element at `from`.
  void (*print)(const std::byte* from, std::string& text);
  /// Stores the token at `to`. Returns false if the dtype has no such element.
  bool (*parse)(const JsonToken& token, std::byte* to);
};

ElementCodec codec_for(DType dtype);

}  // namespace kindling::detail
