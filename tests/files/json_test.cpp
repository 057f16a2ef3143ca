#include <cmath>

#include "kindling/tensor_files.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

TensorDict read_text(const std::string& text) {
  const Scratch scratch;
  return read_tensors(scratch.write("x.json", text));
}

std::string with_fields(const std::string& fields) {
  return R"({"format": "kindling", "version": 1, "tensors": {"w": {)" + fields + "}}}";
}

std::string with_tensor(const std::string& dtype, const std::string& shape, const std::string& data) {
  return with_fields(R"("dtype": ")" + dtype + R"(", "shape": )" + shape + R"(, "data": )" + data);
}

void expect_refused(const std::string& text, std::string_view cause, Here here = {}) {
  expect_error([&] { read_text(text); }, {"read_tensors: cannot read ", "x.json: ", cause}, here);
}

TEST(Json, WritesStrictAndReadableText) {
  TensorDict dict;
  dict.metadata["note"] = "first try";
  dict.set("w", Tensor::from({0.1, NAN, -INFINITY, INFINITY, -0.0, 1e-45, 3, 1e30, 2.5}, {3, 3}));
  dict.set("mask", BoolTensor::from({true, false}));
  const Scratch scratch;
  write_tensors(scratch.path("x.json"), dict);
  EXPECT_EQ(contents_of(scratch.path("x.json")), R"({
  "format": "kindling",
  "version": 1,
  "metadata": {
    "note": "first try"
  },
  "tensors": {
    "w": {"dtype": "f32", "shape": [3, 3], "data": [
      0.1, "NaN", "-Infinity", "Infinity", -0.0, 1e-45, 3.0, 1e+30,
      2.5]},
    "mask": {"dtype": "bool", "shape": [2], "data": [true, false]}
  }
}
)");
}

TEST(Json, ReadsKeysInAnyOrderAndIgnoresOthers) {
  const TensorDict dict = read_text(
      "\xEF\xBB\xBF"
      R"({"comment": {"tensors": [1]}, "tensors": {
      "late": {"data": [1, 2], "dtype": "u8", "shape": [2]},
      "data": {"shape": [], "unit": {"data": [0]}, "dtype": "f64", "data": [0.5]},
      "between": {"dtype": "bool", "data": [true], "shape": [1]}}, "version": 1, "format": "kindling"})");
  EXPECT_EQ(dict.names(), (std::vector<std::string>{"late", "data", "between"}));
  expect_values(dict.get<IntTensor>("late"), {1, 2});
  expect_values(dict.get("data"), {0.5});
  expect_values(dict.get<BoolTensor>("between"), {true});
}

TEST(Json, ReadsNumbersHoweverTheyAreSpelled) {
  const Tensor floats = read_text(with_tensor("f32", "[5]", "[-0, -2, 25E-1, 1e-60, 36893488147419103232]")).get("w");
  expect_values(floats, {0, -2, 2.5, 0, 0x1p65}, exactly);
  EXPECT_TRUE(std::signbit(floats.to_vector()[0]));
  expect_values(read_text(with_tensor("i32", "[3]", "[-0, 3.0, 1e3]")).get<IntTensor>("w"), {0, 3, 1000});
}

TEST(Json, ReadsAVersionAndSizesWrittenAsFloats) {
  const TensorDict dict = read_text(
      R"({"format": "kindling", "version": 1.0, "tensors": {"w": {"dtype": "u8", "shape": [2.0], "data": [1, 2]}}})");
  expect_values(dict.get<IntTensor>("w"), {1, 2});
  expect_refused(with_tensor("u8", "[1.5]", "[1]"), "must be an array of whole numbers, and has 1.5");
}

TEST(Json, SaysHowToMendWhatLenientWritersLeave) {
  for (const char* data : {"[NaN]", "[Infinity]", "[-Infinity]"}) {
    expect_refused(with_tensor("f32", "[1]", data), R"(write "NaN" and "Infinity" in quotes)");
  }
  expect_refused("// tuned by hand\n" + with_tensor("f32", "[]", "[1]"), "JSON has no comments");
  expect_refused(std::string("\xFF\xFE{\0}\0", 6), "not in UTF-8");
}

TEST(Json, RefusesAnElementThatItsDtypeCannotHold) {
  const std::pair<std::string, std::string> cases[] = {
      {"u8", "256"},    {"u64", "-1"},      {"i32", "1.5"},  {"i64", "9223372036854775808"},
      {"i8", "true"},   {"i32", "\"NaN\""}, {"f32", "1e39"}, {"i64", "-9223372036854775809"},
      {"f16", "70000"}, {"f32", "null"},    {"bool", "1"},   {"f64", "\"1.5\""},
  };
  for (const auto& [dtype, element] : cases) {
    expect_refused(with_tensor(dtype, "[]", '[' + element + ']'),
                   std::string("element 0 of w is ").append(element).append(", which ").append(dtype));
  }
}

TEST(Json, RefusesAnInconsistentTensor) {
  expect_refused(with_tensor("f32", "[3]", "[1, 2]"), "w has 2 elements, and its shape [3] needs 3");
  expect_refused(with_tensor("f32", "[1]", "[1, 2]"), "w has 2 elements, and its shape [1] needs 1");
  expect_refused(with_fields(R"("data": [1], "dtype": "i8", "shape": [0])"), "w has 1 elements");
  expect_refused(with_tensor("f32", "[1, 1]", "[[1]]"), "one flat array");
  expect_refused(with_tensor("f32", "[1]", "[{}]"), "is an object");
  expect_refused(with_tensor("f32", "[]", "1"), "is 1, not an array");
  expect_refused(with_tensor("float", "[]", "[1]"), "w has the dtype \"float\"");
  expect_refused(with_tensor("f32", "[1000000000000]", "[1]"), "needs more elements than it holds");
  expect_refused(with_fields(R"("dtype": "f32", "shape": [])"), "w has no data");
  expect_refused(with_fields(R"("dtype": "f32", "data": [1])"), "w has no shape");
  expect_refused(with_fields(R"("shape": [], "data": [1])"), "w has no dtype");
  expect_refused(with_tensor("u8", "[]", R"([1], "dtype": "f64")"), "\"dtype\" appears twice");
}

TEST(Json, RefusesOtherDocuments) {
  expect_refused("[1]", "an array, not an object");
  expect_refused(R"({"layers": 3})", R"(no "format": "kindling")");
  expect_refused(R"({"format": "onnx"})", "its format is \"onnx\"");
  expect_refused(R"({"format": "kindling", "tensors": {}})", "no \"version\"");
  expect_refused(R"({"format": "kindling", "version": 1})", "no \"tensors\"");
  expect_refused(R"({"format": "kindling", "version": 2, "tensors": []})", "format version 2");
  expect_refused(with_tensor("f32", "[]", "\n[NaN]"), "line 2, column 2");
  expect_refused(with_tensor("f32", "[]", "[1]") + "{}", "not valid");
}

TEST(Json, RefusesEveryTruncation) {
  const std::string whole = with_tensor("f32", "[2]", "[1.5, \"NaN\"]");
  for (std::size_t length = 1; length < whole.size(); ++length) expect_refused(whole.substr(0, length), "not valid");
}

}  // namespace
}  // namespace kindling::test
