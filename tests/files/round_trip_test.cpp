#include <cstdio>
#include <cstring>
#include <limits>
#include <numeric>
#include <sstream>

#include "files/bits.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/locale.hpp"

namespace kindling::test {
namespace {

constexpr const char* named_formats[] = {"x.safetensors", "x.json", "x.npz"};

TensorDict round_trip(const TensorDict& dict, const char* name) {
  const Scratch scratch;
  write_tensors(scratch.path(name), dict);
  return read_tensors(scratch.path(name));
}

TensorDict without_bf16(TensorDict dict) {
  dict.erase("bf16");
  return dict;
}

/// In every format that can hold it: NumPy's have no bf16, and .npy takes one tensor at a time.
void expect_all_keep(const TensorDict& dict) {
  for (const std::string name : named_formats) {
    SCOPED_TRACE(name);
    const TensorDict held = name.ends_with(".npz") ? without_bf16(dict) : dict;
    expect_identical(round_trip(held, name.c_str()), held);
  }
  for (const auto& [name, tensor] : without_bf16(dict)) {
    SCOPED_TRACE(name);
    TensorDict one;
    one.set("arr_0", tensor);
    expect_identical(round_trip(one, "x.npy"), one);
  }
}

template <class Float, class Bits>
Tensor from_bits(const std::vector<Bits>& bits) {
  std::vector<Float> elements(bits.size());
  std::memcpy(static_cast<void*>(elements.data()), bits.data(), bits.size() * sizeof(Bits));
  return Tensor::from(elements);
}

/// Every pattern but the NaNs, whose exponent is that of `infinity` and whose mantissa is not zero.
std::vector<std::uint16_t> half_patterns(unsigned infinity) {
  std::vector<std::uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  std::erase_if(bits, [=](unsigned pattern) { return (pattern & 0x7FFF) > infinity; });
  return bits;
}

template <class Bits>
std::vector<Bits> finite_patterns(Bits infinity) {
  std::vector<Bits> bits = IntTensor::rand({50'000}, {.dtype = dtype_of<Bits>}).template to_vector<Bits>();
  std::erase_if(bits, [=](Bits pattern) { return (pattern & infinity) == infinity; });
  return bits;
}

/// What the files in fixtures/ hold. They were written at version 1, and must never be written again.
TensorDict specimen(Device device = Device::cpu()) {
  TensorDict dict;
  const auto add = [&](const std::string& name, const auto& tensor) { dict.set(name, tensor.to_device(device)); };
  const auto add_extremes = [&]<class T>(T zero) {
    add(to_string(dtype_of<T>),
        IntTensor::from(std::vector{std::numeric_limits<T>::min(), zero, std::numeric_limits<T>::max()}));
  };
  add("mask", BoolTensor::from({true, false, true}));
  add("f32", from_bits<float, std::uint32_t>({0x7FC00000, 0x7F800000, 0xFF800000, 0x80000000, 1, 0x3DCCCCCD}));
  add("f64", Tensor::from({0.1, -0.0, 5e-324, 1.7976931348623157e308}, {2, 2}, {.dtype = DType::f64}));
  add("f16", from_bits<Float16, std::uint16_t>({0x7E00, 0x7BFF, 1}));
  add("bf16", from_bits<BFloat16, std::uint16_t>({0x7FC0, 0x7F7F, 1}));
  std::apply([&](auto... zero) { (add_extremes(zero), ...); },
             std::tuple<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
                        std::uint32_t, std::uint64_t>{});
  add("scalar", Tensor::full({}, 42));
  add("empty", Tensor::zeros({0}));
  add("no columns", Tensor::zeros({3, 0}));
  add("é\"\\\n/../😀", IntTensor::from({1}));
  dict.metadata = {{"note", "two\nlines"}, {"", std::string(1, '\0')}};
  return dict;
}

BACKEND_TEST(Files, KeepEveryDtypeToTheBit) { expect_all_keep(specimen(device)); }

BACKEND_TEST(Files, HoldAViewsOwnElements) {
  TensorDict dict;
  dict.set("transposed", floats({1, 2, 3, 4, 5, 6}, {2, 3}).transpose());
  dict.set("expanded", ints({7, 8}).expand({2, 2}));
  dict.set("narrowed", bools({true, false, true}).narrow(0, 1, 2));
  for (const char* name : named_formats) {
    const TensorDict loaded = round_trip(dict, name);
    expect_same(loaded.get("transposed"), Tensor::from({1, 4, 2, 5, 3, 6}, {3, 2}), exactly);
    expect_same(loaded.get<IntTensor>("expanded"), IntTensor::from({7, 8, 7, 8}, {2, 2}));
    expect_values(loaded.get<BoolTensor>("narrowed"), {false, true});
  }
}

BACKEND_TEST(Files, HoldTensorsOfManyPieces) {
  const IntTensor counting = IntTensor::arange(3 * 600'001, on()).reshape({1, 600'001, 3});
  TensorDict dict;
  dict.set("dense", counting);
  dict.set("strided", counting.transpose());
  for (const char* name : {"x.safetensors", "x.npz"}) expect_identical(round_trip(dict, name), dict);
}

BACKEND_TEST(Files, StoreABoolAsZeroOrOne) {
  const Scratch scratch;
  TensorDict dict;
  dict.set("mask", ints({5, 0, -1}).to_bool());
  write_tensors(scratch.path("x.safetensors"), dict);
  EXPECT_TRUE(contents_of(scratch.path("x.safetensors")).ends_with(std::string("\1\0\1", 3)));
}

TEST(Files, KeepEveryHalfAndManyFloats) {
  TensorDict dict;
  dict.set("f16", from_bits<Float16>(half_patterns(0x7C00)));
  dict.set("bf16", from_bits<BFloat16>(half_patterns(0x7F80)));
  dict.set("f32", from_bits<float>(finite_patterns<std::uint32_t>(0x7F800000)));
  dict.set("f64", from_bits<double>(finite_patterns<std::uint64_t>(0x7FF0000000000000)));
  dict.set("wrong if rounded twice", Tensor::from({7.038531e-26F, -7.038531e-26F}));
  expect_all_keep(dict);
}

TEST(Files, KeepTheBitsOfANanOnlyInBinary) {
  TensorDict dict;
  dict.set("x", from_bits<float, std::uint32_t>({0xFFA00001}));
  for (const char* name : {"x.safetensors", "x.npz"}) expect_identical(round_trip(dict, name), dict);
  EXPECT_EQ(bits_of(round_trip(dict, "x.json").at("x")), bits_of(from_bits<float, std::uint32_t>({0x7FC00000}).raw()));
}

TEST(Files, MayHoldNothing) { expect_all_keep({}); }

TEST(Files, OfVersionOneStillLoad) {
  expect_identical(read_tensors("tests/files/fixtures/version1.safetensors"), specimen());
  expect_identical(read_tensors("tests/files/fixtures/version1.json"), specimen());
  expect_identical(read_tensors("tests/files/fixtures/version1.npz"), without_bf16(specimen()));
  expect_same(read_tensor("tests/files/fixtures/version1.npy"), specimen().get("f64"), exactly);
}

TEST(Files, InBinaryNeverYieldADamagedTensorOrNote) {
  const Scratch scratch;
  for (const std::string name : {"version1.safetensors", "version1.npz"}) {
    const TensorDict expected = read_tensors("tests/files/fixtures/" + name);
    const std::string whole = contents_of("tests/files/fixtures/" + name);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      SCOPED_TRACE(testing::Message() << name << ", byte " << at);
      std::string damaged = whole;
      damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
      try {
        expect_identical(read_tensors(scratch.write(name, damaged)), expected);
      } catch (const Error& error) {
        EXPECT_NE(std::string(error.what()).find(name), std::string::npos);
      }
    }
  }
}

TEST(Files, OfANewerVersionAreRefusedForThatWhateverElseIsNew) {
  const Scratch scratch;
  const std::string header =
      R"({"w":{"dtype":"F4","shape":[0],"data_offsets":[0,0]},"__metadata__":{"kindling.version":"2"}})";
  const std::string json = R"({"format":"kindling","tensors":{"w":{"dtype":"f4","shape":[0],"data":[]}},"version":2})";
  for (const std::string& path :
       {scratch.write("new.safetensors", little_endian(header.size(), 8) + header), scratch.write("new.json", json)}) {
    expect_error([&] { read_tensors(path); }, {"format version 2"});
  }
}

TEST(Files, MappedGiveTheSameAndOutliveTheirReplacement) {
  const Scratch scratch;
  const std::string path = scratch.path("x.safetensors");
  TensorDict dict = specimen();
  for (const char* name : {"large", "larger"}) dict.set(name, IntTensor::arange(3'000'000));
  write_tensors(path, dict);
  std::string damaged = contents_of(path);
  damaged[damaged.size() / 2] ^= 1;
  expect_error([&] { read_tensors(scratch.write("y.safetensors", damaged), {.mapped = true}); }, {"damaged"});

  const std::size_t before = Device::cpu().memory_stats().bytes_in_use;
  const TensorDict mapped = read_tensors(path, {.mapped = true});
  EXPECT_LT(Device::cpu().memory_stats().bytes_in_use, before + 1000);
  expect_identical(read_tensors(path), dict);
  write_tensors(path, {});
  expect_identical(mapped, dict);
}

TEST(Files, IgnoreTheLocale) {
  TensorDict dict = specimen();
  dict.set("wide", Tensor::full({1234}, 0.5));
  const DecimalCommaLocale locale;
  expect_all_keep(dict);
  expect_identical(read_tensors("tests/files/fixtures/version1.json"), specimen());

  // The locale was in force, and still is.
  char printed[8];
  std::snprintf(printed, sizeof printed, "%.1f", 0.5);
  EXPECT_STREQ(printed, "0,5");
  EXPECT_EQ((std::ostringstream() << 1234.5).str(), "1.234,5");
}

}  // namespace
}  // namespace kindling::test
