#pragma once

// JSON as text, for both the formats that use it.

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kindling/detail/file_input.hpp"

namespace kindling::detail {

/// One value, or one bracket.
struct JsonToken {
  enum class Type : std::uint8_t { null, boolean, number, string, open_object, close_object, open_array, close_array };

  Type type;
  Scalar value = {};           ///< of a bool or a number; a u64 for digits alone that fit one
  std::string_view text = {};  ///< of a string, or of a number that is no 64-bit integer

  bool is_size() const { return type == Type::number && value.dtype() == DType::u64; }
  bool is_object() const { return type == Type::open_object || type == Type::close_object; }
  bool is_array() const { return type == Type::open_array || type == Type::close_array; }
};

/// The token as an error message shows it.
std::string to_string(const JsonToken& token);

/// The keys that lead to a token from the root, with an empty one for each array on the way.
using JsonPath = std::span<const std::string>;

class JsonHandler {
 public:
  JsonHandler() = default;
  JsonHandler(const JsonHandler&) = delete;
  JsonHandler& operator=(const JsonHandler&) = delete;
  virtual ~JsonHandler() = default;

  virtual void take(JsonPath path, const JsonToken& token) = 0;
};

/// Streams `count` bytes of a file through `handler`. Rejects bad syntax, a repeated key, and deep nesting.
void parse_json(const InputFile& file, std::uint64_t position, std::uint64_t count, JsonHandler& handler);

/// The same for a document with a format version at `version_path`. A newer version explains whatever else is wrong,
/// wherever it stands, so it is what the error names.
void parse_versioned_json(const InputFile& file, std::uint64_t position, std::uint64_t count, JsonHandler& handler,
                          const std::vector<std::string>& version_path);

using Metadata = std::map<std::string, std::string>;

/// Takes a token of a metadata object, which lies at the first key of `path`: an object of strings, or null.
void take_metadata(JsonPath path, const JsonToken& token, Metadata& metadata);
/// Takes the value of one of its keys.
void take_note(const std::string& key, const JsonToken& token, Metadata& metadata);

using SizeList = std::optional<std::vector<std::uint64_t>>;

/// Takes a token of an array of sizes, whose `path` starts with a tensor's name and the array's. It keeps one size more
/// than `max_rank` at most.
void take_sizes(JsonPath path, const JsonToken& token, SizeList& sizes);

}  // namespace kindling::detail
