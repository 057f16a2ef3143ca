// The only file that includes nlohmann_json, which is slow to compile.

#include <algorithm>
#include <clocale>
#include <iterator>
#include <new>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "src/files/formats.hpp"
#include "src/files/json_syntax.hpp"

namespace kindling::detail {
namespace {

using Type = JsonToken::Type;

constexpr std::size_t max_depth = 64;

/// nlohmann_json converts numbers by the C library's locale. This gives the thread the classic one for a scope.
class ClassicLocale {
 public:
  ClassicLocale() : classic_(newlocale(LC_ALL_MASK, "C", nullptr)) {
    if (classic_ == nullptr) throw std::bad_alloc();
    previous_ = uselocale(classic_);
  }
  ClassicLocale(const ClassicLocale&) = delete;
  ClassicLocale& operator=(const ClassicLocale&) = delete;
  ~ClassicLocale() {
    uselocale(previous_);
    freelocale(classic_);
  }

 private:
  locale_t classic_;
  locale_t previous_;
};

/// A range of a file's bytes, read a block at a time.
class Characters {
 public:
  struct Iterator {
    // NOLINTBEGIN(readability-identifier-naming): the standard's spellings
    using iterator_category = std::input_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = char;
    // NOLINTEND(readability-identifier-naming)

    char operator*() const { return *next; }
    Iterator& operator++() {
      if (++next == block_end) *this = source->next_block();
      return *this;
    }
    bool operator==(const Iterator& other) const { return next == other.next; }

    Characters* source = nullptr;
    const char* next = nullptr;  ///< null at the end
    const char* block_end = nullptr;
  };

  Characters(const InputFile& file, std::uint64_t position, std::uint64_t count)
      : file_(file), position_(position), end_(position + count) {}

  [[gnu::noinline]] Iterator next_block() {
    if (position_ == end_) return {};
    block_.resize(std::min<std::uint64_t>(end_ - position_, 1 << 16));
    file_.read(position_, block_.data(), block_.size());
    // nlohmann_json would take a zero for the end, and ignore what follows.
    if (const std::size_t zero = block_.find('\0'); zero != std::string::npos) {
      reject("byte ", position_ + zero, " is zero: it is damaged, or its JSON is not in UTF-8");
    }
    position_ += block_.size();
    return {this, block_.data(), block_.data() + block_.size()};
  }

 private:
  const InputFile& file_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::string block_;
};

/// For what lenient writers leave, Python's `json.dump` among them, by the character at which the parser stopped.
std::string_view advice_after(std::string_view last_read) {
  if (last_read.ends_with('N') || last_read.ends_with('I')) return R"(; write "NaN" and "Infinity" in quotes)";
  return last_read.ends_with('/') || last_read.ends_with('#') ? "; JSON has no comments" : "";
}

/// Turns nlohmann_json's SAX events into tokens with paths.
class Events {
 public:
  explicit Events(JsonHandler& handler) : handler_(handler) {}

  bool null() { return emit({Type::null}); }
  bool boolean(bool value) { return emit({Type::boolean, value}); }
  bool number_unsigned(std::uint64_t value) { return emit({Type::number, value}); }
  /// Only an integer with a minus sign comes here, so a zero was written "-0".
  bool number_integer(std::int64_t value) {
    return value == 0 ? number_float(-0.0, "-0") : emit({Type::number, value});
  }
  bool number_float(double value, const std::string& text) { return emit({Type::number, value, text}); }
  bool string(const std::string& text) { return emit({Type::string, {}, text}); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(std::size_t /*size*/) { return open(Type::open_object); }
  bool end_object() { return close(Type::close_object); }
  bool start_array(std::size_t /*size*/) { return open(Type::open_array); }
  bool end_array() { return close(Type::close_array); }
  bool key(const std::string& text) {
    if (!keys_.back().insert(text).second) reject("the key \"", printable(text), "\" appears twice");
    path_.back() = text;
    return true;
  }

  static bool parse_error(std::size_t /*position*/, const std::string& last_read, const std::exception& error) {
    std::string_view message = error.what();
    message.remove_prefix(message.find(' ') + 1);  // the error's number
    reject("its JSON is not valid: ", printable(message), advice_after(last_read));
  }

 private:
  bool emit(const JsonToken& token) {
    handler_.take(path_, token);
    return true;
  }
  bool open(Type bracket) {
    if (path_.size() == max_depth) reject("its JSON is nested more than ", max_depth, " deep");
    emit({bracket});
    path_.emplace_back();
    keys_.emplace_back();
    return true;
  }
  bool close(Type bracket) {
    path_.pop_back();
    keys_.pop_back();
    return emit({bracket});
  }

  JsonHandler& handler_;
  std::vector<std::string> path_;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

void parse_json(const InputFile& file, std::uint64_t position, std::uint64_t count, JsonHandler& handler) {
  const ClassicLocale locale;
  Characters characters(file, position, count);
  Events events(handler);
  nlohmann::json::sax_parse(characters.next_block(), Characters::Iterator{}, &events);
}

void parse_versioned_json(const InputFile& file, std::uint64_t position, std::uint64_t count, JsonHandler& handler,
                          const std::vector<std::string>& version_path) {
  struct Finder : JsonHandler {
    void take(JsonPath path, const JsonToken& token) override {
      if (std::ranges::equal(path, wanted))
        version = token.type == JsonToken::Type::string ? token.text : to_string(token);
    }
    JsonPath wanted;
    std::string version;
  } finder;
  finder.wanted = version_path;
  try {
    parse_json(file, position, count, handler);
  } catch (const FileFault& fault) {
    try {
      parse_json(file, position, count, finder);
    } catch (const FileFault&) {
      throw fault;
    }
    if (finder.version.find_first_not_of("0123456789") == std::string::npos && !finder.version.empty())
      check_format_version(finder.version);
    throw;
  }
}

void take_metadata(JsonPath path, const JsonToken& token, Metadata& metadata) {
  if (path.size() == 1) {
    if (!token.is_object() && token.type != Type::null) reject("its metadata is ", token, ", not an object");
  } else {
    take_note(path[1], token, metadata);
  }
}

void take_note(const std::string& key, const JsonToken& token, Metadata& metadata) {
  if (token.type != Type::string) reject("the metadata for ", printable(key), " is ", token, ", not a string");
  metadata.emplace(key, token.text);
}

void take_sizes(JsonPath path, const JsonToken& token, SizeList& sizes) {
  if (path.size() == 2 ? !token.is_array() : !token.is_size()) {
    reject("the ", path[1], " of ", printable(path[0]), " must be an array of whole numbers, and has ", token);
  }
  if (!sizes) sizes.emplace();
  if (token.is_size() && sizes->size() <= max_rank) sizes->push_back(token.value.as<std::uint64_t>());
}

std::string to_string(const JsonToken& token) {
  if (token.is_object()) return "an object";
  if (token.is_array()) return "an array";
  if (token.type == Type::null) return "null";
  if (token.type == Type::boolean) return token.value.as<bool>() ? "true" : "false";
  if (token.type == Type::string) return concat('"', printable(token.text), '"');
  return token.text.empty() ? to_string(token.value) : printable(token.text);
}

}  // namespace kindling::detail
