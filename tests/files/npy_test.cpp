#include "files/bits.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using namespace std::string_literals;

std::string npy_of(const std::string& header, const std::string& data, char major = 1) {
  return "\x93NUMPY"s + major + '\0' + little_endian(header.size(), major == 1 ? 2 : 4) + header + data;
}

std::string npy_of(const std::string& descr, const std::string& shape, const std::string& data,
                   const std::string& fortran_order = "False") {
  return npy_of("{'descr': " + descr + ", 'fortran_order': " + fortran_order + ", 'shape': " + shape + ", }\n", data);
}

template <class T = IntTensor>
T read_npy(const std::string& contents) {
  const Scratch scratch;
  return read_tensor<T>(scratch.write("x.npy", contents));
}

void expect_npy_refused(const std::string& contents, std::string_view cause, Here here = {}) {
  expect_error([&] { read_npy(contents); }, {"read_tensor: cannot read ", "x.npy: ", cause}, here);
}

BACKEND_TEST(Npy, WritesTheHeaderThatNumPyDoes) {
  const Scratch scratch;
  const auto expect_file = [&](const auto& tensor, std::string header, const std::string& data) {
    write_tensor(scratch.path("x.npy"), tensor);
    header.resize(117, ' ');
    EXPECT_EQ(contents_of(scratch.path("x.npy")), npy_of(header + '\n', data));
  };
  expect_file(floats({2}, Shape{}), "{'descr': '<f4', 'fortran_order': False, 'shape': (), }", "\0\0\0\x40"s);
  expect_file(bools({true, false}), "{'descr': '|b1', 'fortran_order': False, 'shape': (2,), }", "\1\0"s);
  expect_file(ints({1, 2, 3, 4, 5, 6}, {2, 3}, DType::u8).transpose(),
              "{'descr': '|u1', 'fortran_order': False, 'shape': (3, 2), }", "\1\4\2\5\3\6");
}

TEST(Npy, ReadsFortranOrderAndBigEndian) {
  const IntTensor matrix = read_npy(npy_of("'>i2'", "(2, 3)", "\0\1\0\4\0\2\0\5\0\3\xFF\xFA"s, "True"));
  expect_same(matrix, IntTensor::from({1, 2, 3, 4, 5, -6}, {2, 3}, {.dtype = DType::i16}));
  EXPECT_EQ(read_npy(npy_of("'<i4'", "(2, 0, 3)", "", "True")).shape(), (Shape{2, 0, 3}));
  expect_values(read_npy<Tensor>(npy_of("'>f2'", "()", "\xC1\0"s, "True")), {-2.5}, exactly);
  expect_values(read_npy(npy_of("'>u8'", "(1,)", "\1\2\3\4\5\6\7\x08")), {0x0102030405060708});
}

TEST(Npy, ReadsHeadersHoweverTheyAreSpelled) {
  for (const char* header : {
           R"({"shape":(1,2),"fortran_order":False,"descr":"<i2"})",
           "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }   \n",
           " { 'descr' : '=i2' ,\n\t'fortran_order' : True , 'shape' : ( 1 , 2 , ) }",
           "{'descr': 'i2', 'fortran_order': False, 'shape': (1, 2)}",
       }) {
    for (const char major : {'\1', '\2', '\3'}) {
      SCOPED_TRACE(header);
      expect_same(read_npy(npy_of(header, "\7\0\0\1"s, major)),
                  IntTensor::from({7, 256}, {1, 2}, {.dtype = DType::i16}));
    }
  }
}

TEST(Npy, NormalisesBools) {
  EXPECT_EQ(bits_of(read_npy<BoolTensor>(npy_of("'|b1'", "(3,)", "\xFF\0\2"s)).raw()), "\1\0\1"s);
}

TEST(Npy, RefusesOtherDtypesByName) {
  expect_npy_refused(npy_of("'<c8'", "(0,)", ""), "'<c8' (complex numbers)");
  expect_npy_refused(npy_of("'|O'", "(1,)", "\x80\4"), "'|O' (pickled Python objects)");
  expect_npy_refused(npy_of("'<V2'", "(0,)", ""), "how NumPy saves bf16");
  expect_npy_refused(npy_of("'<M8[ns]'", "(0,)", ""), "dates or times");
  expect_npy_refused(npy_of("'<f16'", "(0,)", ""), "'<f16'");
  expect_npy_refused(npy_of("''", "(0,)", ""), "the dtype ''");
  expect_npy_refused(npy_of("'\x1B[2J'", "(0,)", ""), "'\\u001b[2J'");
  expect_npy_refused(npy_of("[('a', '<i4')]", "(0,)", ""), "structured dtype");
}

TEST(Npy, RefusesBadHeaders) {
  expect_npy_refused("NUMPY 1.0", "not a NumPy array");
  expect_npy_refused(npy_of("{}", "", 4), "version 4.0");
  expect_npy_refused(npy_of("{'descr': '|u1', 'shape': ()}", "\1"), "needs 'descr', 'fortran_order' and 'shape'");
  expect_npy_refused(npy_of("'|u1'", "(), 'shape': ()", "\1"), "'shape', which is unknown or repeated");
  expect_npy_refused(npy_of("'|u1'", "(), 'unit': 'm'", "\1"), "'unit', which is unknown or repeated");
  expect_npy_refused(npy_of("'|u1'", "()} {", "\1"), "needs nothing more");
  expect_npy_refused(npy_of("'|u1'", "()", "\1", "0"), "needs True or False");
  expect_npy_refused(npy_of("{'descr", ""), "needs a string");
  expect_npy_refused(npy_of("'|u1'", "(1.0,)", "\1"), R"x(needs ")" where it has ".0,)x");
  for (const char* shape : {"(-1,)", "(,)", "((1,),)", "(18446744073709551616,)"}) {
    expect_npy_refused(npy_of("'|u1'", shape, "\1"), "needs a size");
  }
  expect_npy_refused(npy_of("'|u1'", "(1,)", "\1\2"), "goes on after its [1] elements");
}

TEST(Npy, AllocatesNoMoreThanTheFileBearsOut) {
  Device::cpu().reset_peak_memory();
  const std::size_t before = Device::cpu().memory_stats().peak_bytes;
  expect_npy_refused(npy_of("'<f4'", "(1000000000,)", "\1"), "takes 4000000000 bytes, and it has 1");
  expect_npy_refused(npy_of("'<f4'", "(1000000000000,)", "\1"), "more than the file holds");
  expect_npy_refused(npy_of("'<f4'", "(4294967296, 4294967296)", ""), "too large");
  expect_npy_refused(npy_of("'|u1'", "(1, 1, 1, 1, 1, 1, 1, 1, 1)", "\1"), "more than 8 axes");
  expect_npy_refused("\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is 65535");
  EXPECT_LT(Device::cpu().memory_stats().peak_bytes - before, 1 << 12);
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = npy_of("'<i2'", "(2,)", "\1\2\3\4");
  for (std::size_t length = 1; length < whole.size(); ++length)
    expect_npy_refused(whole.substr(0, length), "truncated");
}

TEST(Npy, RefusesToLoseWhatItCannotHold) {
  const Scratch scratch;
  const std::string path = scratch.path("x.npy");
  expect_error([&] { write_tensor(path, Tensor::ones({1}, {.dtype = DType::bf16})); }, {"x.npy", "is bf16"});
  expect_error([&] { write_tensor(path, Tensor()); }, {"write_tensor", "undefined"});
  TensorDict dict;
  expect_error([&] { write_tensors(path, dict); }, {"one tensor, not 0; use .npz"});
  dict.set("a", Tensor::ones({}));
  dict.metadata["note"] = "keep me";
  expect_error([&] { write_tensors(path, dict); }, {"no place for metadata"});
  dict.set("b", Tensor::ones({}));
  expect_error([&] { write_tensors(path, dict); }, {"one tensor, not 2"});
  EXPECT_TRUE(scratch.names().empty());
}

TEST(OneTensor, TravelsInAnyFormat) {
  const Scratch scratch;
  for (const char* name : {"x.npy", "x.npz", "x.json", "x.safetensors"}) {
    write_tensor(scratch.path(name), IntTensor::from({3, -4}));
    expect_values(read_tensor<IntTensor>(scratch.path(name)), {3, -4});
    EXPECT_EQ(read_tensors(scratch.path(name)).names(), std::vector<std::string>{"arr_0"});
    expect_error([&] { read_tensor(scratch.path(name)); }, {name, "holds i64; use read_tensor<IntTensor>"});
  }
  write_tensors(scratch.path("none.npz"), {});
  expect_error([&] { read_tensor(scratch.path("none.npz")); }, {"none.npz holds 0 tensors; use read_tensors"});
}

}  // namespace
}  // namespace kindling::test
