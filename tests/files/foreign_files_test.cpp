// Every tensor file under format-files/, which other programs wrote, against what NumPy and safetensors read in it.

#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "files/bits.hpp"
#include "kindling/data/idx.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using Json = nlohmann::json;

/// What expected.json would say of the files in generated/, which SOURCES.md describes instead.
Json generated_files() {
  const auto matrix = [](const std::string& dtype) {
    return Json{{"dtype", dtype}, {"shape", {2, 3}}, {"values", {0, 1, 2, 3, 4, 5}}};
  };
  const auto scalar = [](const std::string& dtype, int value) {
    return Json{{"dtype", dtype}, {"shape", Json::array()}, {"values", Json::array({value})}};
  };
  const Json empty = {{"dtype", "F32"}, {"shape", {0, 3}}, {"values", Json::array()}};
  const Json archive = {{"arrays", {{"a", matrix("F32")}, {"b", scalar("I64", 7)}}}};

  Json all = {{"é\"x", matrix("F32")}, {"scalar", scalar("F32", 42)}, {"empty", empty}, {"bool", matrix("BOOL")}};
  all["bool"]["values"] = {0, 1, 1, 1, 1, 1};
  for (const char* dtype : {"f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8", "u8"}) all[dtype] = matrix(dtype);
  return {
      {"generated/v2_f32_2x3.npy", matrix("F32")},
      {"generated/v3_f32_2x3.npy", matrix("F32")},
      {"generated/f16_2x3.npy", matrix("F16")},
      {"generated/empty_f32_0x3.npy", empty},
      {"generated/zip64_stored.npz", archive},
      {"generated/zip64_deflate.npz", archive},
      {"generated/zip64_streamed.npz", archive},
      {"generated/all_dtypes.safetensors",
       {{"tensors", all}, {"metadata", {{"format", "pt"}, {"note", "two\nlines"}}}}},
  };
}

/// "f32" for NumPy's "<f4", and for safetensors' "F32".
std::string dtype_named(std::string name) {
  if (name == "|b1") return "bool";
  if (name.find_first_of("<>|") == 0) return name[1] + std::to_string(8 * std::stoi(name.substr(2)));
  for (char& c : name) c = static_cast<char>(std::tolower(c));
  return name;
}

std::vector<double> numbers_in(const Json& values) {
  std::vector<double> numbers;
  for (const Json& value : values) {
    if (value.is_string()) {
      numbers.push_back(std::stod(value.get<std::string>()));
    } else {
      numbers.push_back(value.is_boolean() ? static_cast<double>(value.get<bool>()) : value.get<double>());
    }
  }
  return numbers;
}

void expect_described(const Value& tensor, const Json& description) {
  EXPECT_EQ(to_string(tensor.dtype), dtype_named(description.at("dtype")));
  EXPECT_EQ(tensor.shape, Shape(description.at("shape").get<std::vector<int>>()));
  const Tensor elements = Tensor(detail::cast(tensor, DType::f64)).reshape({tensor.numel()});
  if (description.contains("values")) return expect_values(elements, numbers_in(description["values"]), exactly);
  expect_values(elements.narrow(0, 0, 8), numbers_in(description.at("first8")), exactly);
  expect_values(elements.sum(), {description.at("sum_f64").get<double>()}, {1e-12, 0});
}

void expect_file_described(const std::string& path, const Json& description) {
  if (path.ends_with("-ubyte.gz")) return expect_described(data::read_idx(path).raw(), description);

  const Json tensors = description.value("arrays", description.value("tensors", Json{{"arr_0", description}}));
  for (const Json& tensor : tensors) {
    if (!tensor.contains("unsupported_dtype")) continue;
    const bool is_structured = tensor["unsupported_dtype"].get<std::string>().starts_with('[');
    const std::string dtype = is_structured ? "structured dtype" : tensor["dtype"].get<std::string>();
    return expect_error([&] { read_tensors(path); }, {path, dtype, "does not support"});
  }
  const TensorDict dict = read_tensors(path);
  EXPECT_EQ(dict.size(), tensors.size());
  EXPECT_EQ(dict.metadata.empty() ? Json() : Json(dict.metadata), description.value("metadata", Json()));
  for (const auto& tensor : tensors.items()) {
    SCOPED_TRACE(tensor.key());
    expect_described(dict.at(tensor.key()), tensor.value());
  }
}

TEST(ForeignFiles, AllReadAsTheirMakersDo) {
  if (foreign_file("expected.json").empty()) GTEST_SKIP() << no_foreign_files;
  Json expected = Json::parse(contents_of(foreign_file("expected.json")));
  expected.update(generated_files());

  const std::string root = foreign_file("");
  const std::set<std::string> extensions = {".npy", ".npz", ".safetensors", ".gz"};
  std::size_t count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (!extensions.contains(entry.path().extension())) continue;
    const std::string path = entry.path();
    SCOPED_TRACE(path);
    expect_file_described(path, expected.at(path.substr(root.size())));
    ++count;
  }
  EXPECT_EQ(count, expected.size());
}

}  // namespace
}  // namespace kindling::test
