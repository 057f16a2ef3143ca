#include "kindling/data/idx.hpp"

#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

std::string bytes(std::initializer_list<unsigned char> values) { return {values.begin(), values.end()}; }

/// The gzip of an i16 [40, 50] tensor whose elements are all 0x0102, which is many times its size.
std::string gzipped() {
  return bytes({0x1F, 0x8B, 0x08, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x03, 0xED, 0xC3, 0x31, 0x11, 0x00, 0x30, 0x08,
                0x04, 0xB0, 0x87, 0xB5, 0x46, 0x3A, 0xD7, 0xBF, 0xB8, 0xE2, 0x82, 0x25, 0x97, 0x4B, 0x72, 0x3A, 0xC9,
                0x9D, 0xAF, 0x1A, 0x00, 0x00, 0x00, 0xD8, 0xF6, 0x01, 0x53, 0x50, 0x36, 0xAB, 0xAC, 0x0F, 0x00, 0x00});
}

template <class T = IntTensor>
T read_contents(const std::string& contents) {
  const Scratch scratch;
  return data::read_idx<T>(scratch.write("x.idx", contents));
}

void expect_refused(const std::string& contents, std::string_view cause, Here here = {}) {
  expect_error([&] { read_contents(contents); }, {"read_idx: cannot read ", "x.idx: ", cause}, here);
}

TEST(Idx, ReadsEveryType) {
  expect_same(read_contents(bytes({0, 0, 0x08, 2, 0, 0, 0, 1, 0, 0, 0, 2, 255, 7})),
              IntTensor::from({255, 7}, {1, 2}, {.dtype = DType::u8}));
  expect_same(read_contents(bytes({0, 0, 0x09, 0, 255})), IntTensor::full({}, -1, {.dtype = DType::i8}));
  expect_same(read_contents(bytes({0, 0, 0x0B, 1, 0, 0, 0, 2, 1, 2, 255, 254})),
              IntTensor::from({258, -2}, {.dtype = DType::i16}));
  expect_same(read_contents(bytes({0, 0, 0x0C, 0, 1, 2, 3, 4})),
              IntTensor::full({}, 0x01020304, {.dtype = DType::i32}));
  expect_same(read_contents<Tensor>(bytes({0, 0, 0x0D, 0, 0x3D, 0xCC, 0xCC, 0xCD})), Tensor::full({}, 0.1), exactly);
  expect_same(read_contents<Tensor>(bytes({0, 0, 0x0E, 0, 0xC0, 0x04, 0, 0, 0, 0, 0, 0})),
              Tensor::full({}, -2.5, {.dtype = DType::f64}), exactly);
  EXPECT_EQ(read_contents(bytes({0, 0, 0x08, 2, 0, 0, 0, 0, 0, 0, 1, 0})).shape(), (Shape{0, 256}));
}

TEST(Idx, InflatesGzipWhateverTheName) {
  expect_same(read_contents(gzipped()), IntTensor::full({40, 50}, 0x0102, {.dtype = DType::i16}));
}

TEST(Idx, ReadsFashionMnistLabels) {
  const std::string path = foreign_file("idx/t10k-labels-idx1-ubyte.gz");
  if (path.empty()) GTEST_SKIP() << no_foreign_files;
  const IntTensor labels = data::read_idx(path);
  EXPECT_EQ(labels.shape(), (Shape{10'000}));
  expect_values(labels.narrow(0, 0, 8), {9, 2, 1, 1, 6, 1, 4, 6});
  EXPECT_EQ(labels.sum().item(), 45'000);
}

TEST(Idx, SaysHowToReadTheOtherKind) {
  expect_refused(bytes({0, 0, 0x0D, 0, 0, 0, 0, 0}), "it holds f32; use read_idx<Tensor>");
  expect_error([] { read_contents<Tensor>(bytes({0, 0, 0x08, 0, 1})); }, {"it holds u8", "to_float()"});
}

TEST(Idx, RefusesBadFiles) {
  expect_refused("<html>", "not an IDX file");
  expect_refused(bytes({0, 0, 0x0A, 0}), "no element type 10");
  expect_refused("", "within its header");
  expect_refused(bytes({0, 0, 0x08, 1, 0, 0}), "within its header");
  expect_refused(bytes({0, 0, 0x08, 1, 0, 0, 0, 2, 1}), "takes 2 bytes, and it has 1");
  expect_refused(bytes({0, 0, 0x08, 1, 0, 0, 0, 1, 1, 2}), "goes on after");
  expect_refused(bytes({0, 0, 0x08, 9}) + std::string(36, '\0'), "more than 8 axes");
  expect_refused(bytes({0, 0, 0x08, 3}) + std::string(12, '\xFF'), "too large");
  expect_refused(bytes({0, 0, 0x08, 2}) + std::string(8, '\1'), "64 GiB");
}

TEST(Idx, AllocatesNoMoreThanTheDataBearsOut) {
  Device::cpu().reset_peak_memory();
  const std::size_t before = Device::cpu().memory_stats().peak_bytes;
  expect_refused(bytes({0, 0, 0x08, 1, 255, 255, 255, 255, 1}), "truncated");
  EXPECT_LT(Device::cpu().memory_stats().peak_bytes - before, 1 << 16);
}

TEST(Idx, RefusesDamagedGzip) {
  std::string whole = gzipped();
  for (std::size_t length = 2; length < whole.size(); ++length) expect_refused(whole.substr(0, length), "truncated");
  whole[whole.size() - 8] ^= 1;  // in its CRC
  expect_refused(whole, "gzip stream is damaged");
}

}  // namespace
}  // namespace kindling::test
