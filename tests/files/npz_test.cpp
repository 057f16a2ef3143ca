#include <zlib.h>

#include "files/bits.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using namespace std::string_literals;

/// A member of an archive that a test builds, with every claim open to change.
struct Member {
  std::string name;
  std::string stored;
  std::uint64_t bytes = 0;
  std::uint64_t crc = 0;
  int method = 0;
  int flags = 0;
};

Member stored(const std::string& name, const std::string& contents) {
  return {name, contents, contents.size(),
          crc32_z(0, reinterpret_cast<const Bytef*>(contents.data()), contents.size())};
}

Member deflated(const std::string& name, const std::string& contents) {
  uLongf length = compressBound(contents.size());
  std::string zlib(length, '\0');
  compress(reinterpret_cast<Bytef*>(zlib.data()), &length, reinterpret_cast<const Bytef*>(contents.data()),
           contents.size());
  Member member = stored(name, contents);
  member.stored = zlib.substr(2, length - 6);  // without zlib's header and checksum
  member.method = 8;
  return member;
}

/// An archive whose directory has an unknown extra field, then the inflated size in a zip64 one.
std::string archive_of(const std::vector<Member>& members, const std::string& comment = "") {
  std::string contents;
  std::string directory;
  for (const Member& member : members) {
    const std::string shared = little_endian(45, 2) + little_endian(member.flags, 2) + little_endian(member.method, 2) +
                               little_endian(0, 4) + little_endian(member.crc, 4) +
                               little_endian(member.stored.size(), 4) + little_endian(0xFFFFFFFF, 4) +
                               little_endian(member.name.size(), 2);
    const std::string extra = "UT\1\0\3\1\0\x08\0"s + little_endian(member.bytes, 8);
    directory += "PK\1\2\0\0"s + shared + little_endian(extra.size(), 2) + std::string(10, '\0');
    directory += little_endian(contents.size(), 4) + member.name + extra;
    contents += "PK\3\4" + shared + little_endian(0, 2) + member.name + member.stored;
  }
  const std::string count = little_endian(members.size(), 2);
  return contents + directory + "PK\5\6\0\0\0\0"s + count + count + little_endian(directory.size(), 4) +
         little_endian(contents.size(), 4) + little_endian(comment.size(), 2) + comment;
}

std::string file_holding(const TensorDict& dict, const char* name = "x.npz") {
  const Scratch scratch;
  write_tensors(scratch.path(name), dict);
  return contents_of(scratch.path(name));
}

std::string array_of(const IntTensor& tensor = IntTensor::from({1, 2, 3})) {
  TensorDict dict;
  dict.set("", tensor);
  return file_holding(dict, "x.npy");
}

TensorDict read_npz(const std::string& contents, const ReadOptions& options = {}) {
  const Scratch scratch;
  return read_tensors(scratch.write("x.npz", contents), options);
}

void expect_npz_refused(const std::string& contents, std::string_view cause, Here here = {}) {
  expect_error([&] { read_npz(contents); }, {"read_tensors: cannot read ", "x.npz: ", cause}, here);
}

TensorDict noted_dict() {
  TensorDict dict;
  dict.set("w", Tensor::from({1, 2}));
  dict.set("mask", BoolTensor::from({true, false}));
  dict.metadata["note"] = "first try";
  return dict;
}

TEST(Npz, ReadsWhatOtherWritersMay) {
  const TensorDict dict = read_npz(archive_of(
      {stored("layer/", ""), deflated("layer/w.npy", array_of()), stored("bare", array_of())}, "PK\5\6 made by hand"));
  EXPECT_EQ(dict.names(), (std::vector<std::string>{"layer/w", "bare"}));
  expect_values(dict.get<IntTensor>("layer/w"), {1, 2, 3});
  EXPECT_TRUE(dict.metadata.empty());
  EXPECT_TRUE(read_npz(archive_of({})).empty());
}

TEST(Npz, InflatesMembersOfManyPieces) {
  const IntTensor zeros = IntTensor::zeros({500'000});
  const IntTensor noise = IntTensor::rand({100'000});
  const TensorDict dict =
      read_npz(archive_of({deflated("zeros.npy", array_of(zeros)), deflated("noise.npy", array_of(noise))}));
  expect_same(dict.get<IntTensor>("zeros"), zeros);
  expect_same(dict.get<IntTensor>("noise"), noise);
}

TEST(Npz, HoldsMoreMembersThanSixteenBitsCount) {
  TensorDict dict;
  const Tensor one = Tensor::ones({});
  for (int i = 0; i < 66'000; ++i) dict.set(std::to_string(i), one);
  EXPECT_TRUE(read_npz(file_holding(dict)).names() == dict.names());
}

TEST(Npz, KeepsANameFromBecomingAPath) {
  const Scratch scratch;
  const std::string outside = scratch.path("outside");
  const TensorDict dict = read_tensors(scratch.write("x.npz", archive_of({stored(outside + ".npy", array_of())})));
  EXPECT_EQ(dict.names(), std::vector{outside});
  EXPECT_EQ(scratch.names(), std::vector{"x.npz"s});
}

TEST(Npz, RefusesMembersThatItCannotRead) {
  const auto changed = [](const auto& change) {
    Member member = deflated("w.npy", array_of());
    change(member);
    return archive_of({member});
  };
  expect_npz_refused(changed([](Member& m) { m.flags = 1; }), "w.npy is encrypted");
  expect_npz_refused(changed([](Member& m) { m.method = 12; }), "w.npy is compressed by zip's method 12");
  expect_npz_refused(changed([](Member& m) { m.method = 0; }), "directory is inconsistent");
  expect_npz_refused(changed([](Member& m) { m.crc ^= 1; }), "in w.npy: it is damaged");
  expect_npz_refused(changed([](Member& m) { m.bytes += 1; }), "ends early");
  expect_npz_refused(changed([](Member& m) { m.stored.resize(20); }), "ends early");
  expect_npz_refused(changed([](Member& m) { m.stored.clear(); }), "ends early");
  expect_npz_refused(changed([](Member& m) { m.stored[0] = 7; }), "deflate stream is not valid");
  expect_npz_refused(changed([](Member& m) { m.name = "\xFF.npy"; }), "must be UTF-8, and \\xff is not");
  expect_npz_refused(archive_of({stored("\x1B.txt", "some notes")}), "in \\u001b.txt: it is not a NumPy array");
  expect_npz_refused(archive_of({stored("w.npy", array_of()), stored("w", array_of())}), "two arrays named w");
  expect_npz_refused("no archive at all, but text", "not a .npz file");
}

TEST(Npz, RefusesMembersThatShareBytes) {
  std::string archive = archive_of({stored("w.npy", array_of()), stored("w.npy", array_of())});
  archive.replace(archive.rfind("w.npy") - 4, 4, little_endian(0, 4));  // the second one's position
  expect_npz_refused(archive, "w.npy overlaps");
}

TEST(Npz, AllocatesNoMoreThanTheDataBearsOut) {
  std::string array = array_of();
  array.replace(array.find("(3,), }"), 16, "(4000000000,), }");
  Member member = deflated("w.npy", array);
  member.bytes = 32'000'000'128;

  Device::cpu().reset_peak_memory();
  const std::size_t before = Device::cpu().memory_stats().peak_bytes;
  expect_npz_refused(archive_of({member}), "ends early");
  expect_npz_refused(archive_of({member, member, member}), "more than the limit of 64 GiB");
  std::string archive = archive_of({});
  expect_npz_refused(archive.replace(12, 4, "\xFF\xFF\xFF\x7F"), "the limit is 100000000");
  EXPECT_LT(Device::cpu().memory_stats().peak_bytes - before, 1 << 12);
}

TEST(Npz, RefusesEveryTruncation) {
  const std::string whole = file_holding(noted_dict());
  for (std::size_t length = 1; length < whole.size(); ++length)
    expect_npz_refused(whole.substr(0, length), "truncated");
}

TEST(Npz, ReadsPastAStaleChecksumIfAsked) {
  std::string edited = file_holding(noted_dict());
  edited.replace(edited.find("first"), 5, "fifth");
  expect_npz_refused(edited, "do not match its checksum");
  edited[edited.find("\x80\x3F")] = '\xC0';
  const TensorDict dict = read_npz(edited, {.verify_checksum = false});
  expect_values(dict.get("w"), {1.5, 2});
  EXPECT_EQ(dict.metadata.at("note"), "fifth try");
}

TEST(Npz, RefusesANewerVersionByName) {
  expect_npz_refused(archive_of({}, R"({"kindling.version":"2"})"), "format version 2");
}

TEST(Npz, RefusesToWriteWhatItCannotHold) {
  const auto holding = [](const std::string& name, DType dtype = DType::f32) {
    TensorDict dict;
    dict.set(name, Tensor::ones({}, {.dtype = dtype}));
    return dict;
  };
  expect_error([&] { file_holding(holding("head.weight", DType::bf16)); }, {"head.weight is bf16", "cast it to f32"});
  expect_error([&] { file_holding(holding("a\0b"s)); }, {"zip cannot hold the name a\\u0000b"});
  expect_error([&] { file_holding(holding(std::string(65'532, 'a'))); }, {"more than 65535 bytes"});
  expect_error([&] { file_holding(holding("\xFF")); }, {"must be UTF-8"});
  TensorDict dict;
  dict.metadata["log"] = std::string(65'000, 'a');
  EXPECT_TRUE(read_npz(file_holding(dict)).metadata == dict.metadata);
  dict.metadata["more"] = std::string(1'000, 'a');
  expect_error([&] { file_holding(dict); }, {"has room for 65535; use .safetensors"});
}

}  // namespace
}  // namespace kindling::test
