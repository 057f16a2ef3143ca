// Kindling's JSON format, as docs/formats.md gives it. Elements stream between the file and the tensors.

#include <optional>
#include <set>
#include <utility>

#include "src/files/formats.hpp"
#include "src/files/json_elements.hpp"
#include "src/files/pieces.hpp"

namespace kindling::detail {
namespace {

using Type = JsonToken::Type;

DType parse_dtype(std::string_view tensor, const JsonToken& token) {
  for (int i = 0; i < dtype_count && token.type == Type::string; ++i) {
    if (token.text == to_string(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  reject(printable(tensor), " has the dtype ", token, ", which Kindling does not support");
}

/// Writers that keep every number as a double may spell a size as 3.0.
JsonToken as_size(const JsonToken& token) {
  const bool is_whole = token.type == Type::number && token.value.fits(DType::u32);
  return is_whole ? JsonToken{Type::number, token.value.as<std::uint64_t>()} : token;
}

/// Fills a tensor from the tokens inside its "data" array.
class Filler {
 public:
  Filler(std::string_view name, const Value& tensor)
      : name_(printable(name)), tensor_(tensor), codec_(codec_for(tensor.dtype)), needed_(tensor.numel()) {}

  void add(const JsonToken& token) {
    if (token.is_array()) reject("the data of ", name_, " must be one flat array");
    if (count_ < needed_ && !codec_.parse(token, tensor_.data() + count_ * size_of(tensor_.dtype))) {
      reject("element ", count_, " of ", name_, " is ", token, ", which ", tensor_.dtype, " cannot hold");
    }
    ++count_;
  }

  void finish() const {
    if (count_ != needed_)
      reject(name_, " has ", count_, " elements, and its shape ", tensor_.shape, " needs ", needed_);
  }

 private:
  std::string name_;
  Value tensor_;
  ElementCodec codec_;
  std::uint64_t needed_;
  std::uint64_t count_ = 0;
};

/// Keys may come in any order. Data that precedes its dtype or shape is skipped, and read in a second pass.
class DocumentReader : public JsonHandler {
 public:
  explicit DocumentReader(const InputFile& file) : file_(file), room_(file.size() / 2) {}

  TensorDict read() && {
    parse_versioned_json(file_, 0, file_.size(), *this, {"version"});
    if (!has_format_) reject(R"(it is JSON, but has no "format": "kindling")");
    if (!has_version_) reject("it has no \"version\"");
    if (!has_tensors_) reject("it has no \"tensors\"");
    if (!skipped_.empty()) {
      second_pass_ = true;
      parse_json(file_, 0, file_.size(), *this);
      if (!skipped_.empty()) reject("it changed while it was being read");
    }
    return std::move(dict_);
  }

  void take(JsonPath path, const JsonToken& token) override {
    if (filler_) {
      fill(path, token, *filler_);
    } else if (second_pass_) {
      const bool at_data = path.size() == 3 && path[0] == "tensors" && path[2] == "data";
      if (at_data && skipped_.erase(path[1]) != 0) filler_.emplace(path[1], dict_.at(path[1]));
    } else if (path.empty()) {
      if (!token.is_object()) reject("it holds ", token, ", not an object");
    } else if (path[0] == "tensors") {
      take_tensors(path, token);
    } else if (path[0] == "metadata") {
      take_metadata(path, token, dict_.metadata);
    } else if (path[0] == "format") {
      if (token.text != "kindling") reject("its format is ", token, ", not \"kindling\"");
      has_format_ = true;
    } else if (path[0] == "version") {
      check_format_version(to_string(as_size(token)));
      has_version_ = true;
    }
  }

 private:
  /// What has been seen of the tensor being read.
  struct Fields {
    std::optional<DType> dtype;
    SizeList shape;
    bool has_data = false;
  };

  void fill(JsonPath path, const JsonToken& token, Filler& filler) {
    if (path.size() > 3) {
      filler.add(token);
    } else {
      filler.finish();
      filler_.reset();
    }
  }

  void take_tensors(JsonPath path, const JsonToken& token) {
    has_tensors_ = true;
    if (path.size() <= 2) {
      if (!token.is_object()) reject("the entry for ", printable(path.back()), " is ", token, ", not an object");
      if (path.size() == 2 && token.type == Type::close_object) finish_tensor(path[1]);
    } else if (path[2] == "dtype") {
      fields_.dtype = parse_dtype(path[1], token);
    } else if (path[2] == "shape") {
      take_sizes(path.subspan(1), as_size(token), fields_.shape);
    } else if (path[2] == "data" && path.size() == 3) {
      if (!token.is_array()) reject("the data of ", printable(path[1]), " is ", token, ", not an array");
      fields_.has_data = true;
      if (fields_.dtype && fields_.shape) filler_.emplace(path[1], allocate(path[1]));
    }
  }

  void finish_tensor(const std::string& name) {
    if (!fields_.has_data) reject(printable(name), " has no data");
    if (!dict_.contains(name)) {
      allocate(name);
      skipped_.insert(name);
    }
    fields_ = {};
  }

  const Value& allocate(const std::string& name) {
    const std::string shown = printable(name);
    if (!fields_.dtype) reject(shown, " has no dtype");
    if (!fields_.shape) reject(shown, " has no shape");
    const Layout layout = checked_layout(shown, *fields_.shape, *fields_.dtype);
    const auto count = static_cast<std::uint64_t>(layout.numel());
    if (count > room_) {
      reject("it is truncated, or the shape of ", shown, " is wrong: ", layout.shape,
             " needs more elements than it holds");
    }
    room_ -= count;
    dict_.set(name, allocate_on_host(layout));
    return dict_.at(name);
  }

  const InputFile& file_;
  std::uint64_t room_;  ///< for how many more elements the file is long enough, at a digit and a comma each
  TensorDict dict_;
  Fields fields_;
  std::optional<Filler> filler_;
  std::set<std::string> skipped_;
  bool second_pass_ = false;
  bool has_format_ = false;
  bool has_version_ = false;
  bool has_tensors_ = false;
};

/// Appends to `text`, and empties that into the file whenever it has grown large.
void write_elements(const Value& tensor, std::string& text, OutputFile& file) {
  constexpr std::size_t per_line = 8;
  const auto print = codec_for(tensor.dtype).print;
  const std::size_t width = size_of(tensor.dtype);
  const bool wraps = static_cast<std::size_t>(tensor.numel()) > per_line;
  std::size_t count = 0;
  for_each_piece(tensor, [&](std::span<const std::byte> piece) {
    for (std::size_t at = 0; at < piece.size(); at += width, ++count) {
      if (count > 0) text += ',';
      if (wraps && count % per_line == 0) {
        text += "\n      ";
      } else if (count > 0) {
        text += ' ';
      }
      print(&piece[at], text);
      if (text.size() >= 256 << 10) {
        file.append(text);
        text.clear();
      }
    }
  });
}

}  // namespace

TensorDict read_json(const InputFile& file, const ReadOptions& /*options*/) { return DocumentReader(file).read(); }

void write_json(OutputFile& file, const TensorDict& dict) {
  std::string text = concat("{\n  \"format\": \"kindling\",\n  \"version\": ", format_version, ",\n  \"metadata\": {");
  const char* separator = "";
  for (const auto& [key, note] : dict.metadata) {
    text += concat(std::exchange(separator, ","), "\n    ", json_string(key), ": ", json_string(note));
  }
  text += dict.metadata.empty() ? "}" : "\n  }";
  text += ",\n  \"tensors\": {";
  separator = "";
  for (const auto& [name, tensor] : dict) {
    text += concat(std::exchange(separator, ","), "\n    ", json_string(name), R"(: {"dtype": ")", tensor.dtype,
                   R"(", "shape": )", tensor.shape, R"(, "data": [)");
    write_elements(tensor, text, file);
    text += "]}";
  }
  file.append(text + "\n  }\n}\n");
}

}  // namespace kindling::detail
