#include <algorithm>
#include <numeric>

#include "files/bits.hpp"
#include "kindling/ops.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

std::string file_of(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets + '}';
}

TensorDict read_contents(const std::string& contents, const ReadOptions& options = {}) {
  const Scratch scratch;
  return read_tensors(scratch.write("x.safetensors", contents), options);
}

void expect_refused(const std::string& contents, std::string_view cause, Here here = {}) {
  expect_error([&] { read_contents(contents); }, {"read_tensors: cannot read ", "x.safetensors: ", cause}, here);
}

void expect_entries_refused(const std::string& entries, std::size_t data_bytes, std::string_view cause,
                            Here here = {}) {
  expect_refused(file_of('{' + entries + '}', std::string(data_bytes, '\0')), cause, here);
}

std::string written(const TensorDict& dict) {
  const Scratch scratch;
  write_tensors(scratch.path("x.safetensors"), dict);
  return contents_of(scratch.path("x.safetensors"));
}

TensorDict small_dict() {
  TensorDict dict;
  dict.set("bytes", IntTensor::arange(111, {.dtype = DType::u8}));
  dict.set("w", Tensor::from({1, 2}));
  return dict;
}

TEST(Safetensors, WritesAnAlignedFileWithItsVersionAndChecksum) {
  // The checksum is what the reference xxHash library gives.
  std::string header = R"({"__metadata__":{"kindling.version":"1","kindling.checksum":"xxh64:aefd631f4a7d5e5e"},)" +
                       entry("bytes", "U8", "[111]", "[8,119]") + ',' + entry("w", "F32", "[2]", "[0,8]") + '}';
  header.append(-header.size() % 8, ' ');
  std::string bytes(111, '\0');
  std::iota(bytes.begin(), bytes.end(), 0);
  EXPECT_EQ(written(small_dict()), file_of(header, std::string("\0\0\x80\x3F\0\0\0\x40", 8) + bytes));
}

TEST(Safetensors, HashesALongTensorInNumberedBlocks) {
  TensorDict dict;
  dict.set("long", IntTensor::arange(10'000'000, {.dtype = DType::i32}));
  std::string contents = written(dict);
  EXPECT_NE(contents.find("xxh64:5d93d98d8a93a257"), std::string::npos);  // by the reference library, too
  for (const bool mapped : {false, true}) {
    const auto read = read_contents(contents, {.mapped = mapped}).get<IntTensor>("long");
    EXPECT_TRUE((read == dict.get<IntTensor>("long")).all().item());
  }

  constexpr int block = 64 << 10;
  const auto data = contents.end() - 40'000'000;
  std::swap_ranges(data, data + block, data + block);
  expect_refused(contents, "it is damaged");
}

TEST(Safetensors, TheChecksumDoesNotDependOnHowTheBytesArrive) {
  for (const Shape& shape : {Shape{128, 128}, {1024, 1024}, {1031, 1033}}) {
    TensorDict view;
    TensorDict copy;
    view.set("x", IntTensor::rand(shape, {.dtype = DType::i32}).transpose());
    copy.set("x", view.get<IntTensor>("x").contiguous());
    const std::string contents = written(view);
    EXPECT_TRUE(contents == written(copy));
    EXPECT_EQ(read_contents(contents).size(), 1);
  }
}

TEST(Safetensors, ReadsWhatOtherWritersMay) {
  const std::string header = " \n{" + entry("", "I16", "[1]", "[3,5]") + R"(,"__metadata__":null,)" +
                             R"("mask":{"more":{"shape":[9]},"data_offsets":[0,3],"shape":[3],"dtype":"BOOL"}})";
  const TensorDict dict = read_contents(file_of(header, std::string("\xFF\0\2\xFE\xFF", 5)));
  expect_values(dict.get<IntTensor>(""), {-2});
  expect_values(dict.get<BoolTensor>("mask").to_int(), {1, 0, 1});
  EXPECT_TRUE(read_contents(file_of("{}")).empty());
}

TEST(Safetensors, RefusesInconsistentEntries) {
  const std::string first = entry("a", "U8", "[2]", "[0,2]") + ',';
  expect_entries_refused(entry("a", "F32", "[3]", "[0,8]"), 8, "a is f32 [3], which takes 12 bytes");
  expect_entries_refused(entry("a", "U8", "[2]", "[2,0]"), 2, "data_offsets are [2, 0]");
  expect_entries_refused(entry("a", "U8", "[2]", "[0,2,2]"), 2, "needs two data_offsets");
  expect_entries_refused(entry("a", "U8", "[2]", "[0,2]"), 3, "after its last tensor");
  expect_entries_refused(first + entry("b", "U8", "[2]", "[1,3]"), 3, "b overlaps");
  expect_entries_refused(first + entry("b", "U8", "[0]", "[1,1]"), 2, "b overlaps");
  expect_entries_refused(first + entry("b", "U8", "[2]", "[3,5]"), 5, "a gap before the data of b");
  expect_entries_refused(first + entry("a", "U8", "[2]", "[2,4]"), 4, "\"a\" appears twice");
  expect_entries_refused(entry("a", "F8_E4M3", "[1]", "[0,1]"), 1, "a has the dtype \"F8_E4M3\"");
  for (const char* shape : {"[1.0]", "[-1]", "[[1]]", "1", "[\"1\"]"}) {
    expect_entries_refused(entry("a", "U8", shape, "[0,1]"), 1, "shape of a must be an array of whole numbers");
  }
  expect_entries_refused(R"("a":{"shape":[],"data_offsets":[0,1]})", 1, "a has no dtype");
  expect_entries_refused(R"("a":{"dtype":"U8","data_offsets":[0,1]})", 1, "a has no shape");
  expect_entries_refused(R"("a":5)", 0, "a is 5, not an object");
  expect_entries_refused(R"("__metadata__":{"epoch":5})", 0, "epoch is 5, not a string");
  expect_refused(file_of("[]"), "an array, not an object");
  expect_refused(file_of(std::string("{}\0\0", 4)), "byte 10 is zero");
}

TEST(Safetensors, RefusesSizesBeforeAllocating) {
  const auto allocations = Device::cpu().memory_stats().allocations;
  expect_entries_refused(entry("a", "U8", "[1000000000000]", "[0,1000000000000]"), 1, "truncated");
  expect_entries_refused(entry("a", "F32", "[4294967296,4294967296]", "[0,0]"), 0, "too large");
  expect_entries_refused(entry("a", "F32", "[0,18446744073709551615]", "[0,0]"), 0, "too large");
  expect_entries_refused(entry("a", "U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1, "more than 8 axes");
  expect_entries_refused(R"("a":{"more":)" + std::string(100'000, '['), 0, "nested more than 64 deep");
  expect_refused(std::string(16, '\xFF'), "the limit is 100000000");
  EXPECT_EQ(Device::cpu().memory_stats().allocations, allocations);
}

TEST(Safetensors, RefusesEveryTruncation) {
  const std::string whole = written(small_dict());
  for (std::size_t length = 1; length < whole.size(); ++length) expect_refused(whole.substr(0, length), "truncated");
}

TEST(Safetensors, NoticesAFlippedBitInAnyByteThatDescribesOrHoldsATensor) {
  const std::string whole = written(small_dict());
  for (std::size_t at = whole.find("\"bytes\""); at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 1);
    expect_refused(damaged, at >= whole.size() - 119 ? "do not match its checksum" : "");
  }
}

TEST(Safetensors, ReadsPastAStaleChecksumIfAsked) {
  std::string edited = written(small_dict());
  edited.back() = 7;
  EXPECT_EQ(read_contents(edited, {.verify_checksum = false}).get<IntTensor>("bytes").to_vector().back(), 7);
}

TEST(Safetensors, RefusesANewerVersionByName) {
  expect_entries_refused(R"("__metadata__":{"kindling.version":"2"})", 0, "format version 2");
  expect_entries_refused(R"("__metadata__":{"kindling.version":"1x"})", 0, "1x, which is not a version");
}

TEST(Safetensors, EscapesNamesInErrors) {
  expect_entries_refused(entry("\\u001b[2J\\n", "C64", "[]", "[0,8]"), 8, "\\u001b[2J\\n has the dtype");
}

TEST(Safetensors, RefusesToWriteWhatItCouldNotReadBack) {
  for (const char* name : {"\xFF", "\xC0\x80", "\xED\xA0\x80", "\xE2\x82", "\xF4\x90\x80\x80", "__metadata__"}) {
    TensorDict dict;
    dict.set(name, Tensor::zeros({}));
    expect_error([&] { written(dict); },
                 {"cannot write", name[0] == '_' ? "reserves the name" : "must be UTF-8, and \\x"});
  }
  TensorDict dict;
  dict.metadata["kindling.checksum"] = "mine";
  expect_error([&] { written(dict); }, {"kindling.checksum is reserved"});
}

}  // namespace
}  // namespace kindling::test
