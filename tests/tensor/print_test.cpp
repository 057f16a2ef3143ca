#include <cstdint>
#include <sstream>
#include <string>

#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "tensor/reference.hpp"

namespace kindling::test {
namespace {

/// What is printed before the dtype.
std::string elements_of(const AnyTensor auto& x) {
  const std::string text = to_string(x);
  return text.substr(0, text.find(", dtype="));
}

}  // namespace

BACKEND_TEST(Print, NamesTheDTypeAndTheDevice) {
  const std::string place = ", device=" + device.name() + ")";
  EXPECT_EQ(to_string(bools({true, false})), "tensor([ true, false], dtype=bool" + place);
  EXPECT_EQ(to_string(ints({65, -100}, {2}, i8)), "tensor([  65, -100], dtype=i8" + place);
  EXPECT_EQ(to_string(ints({UINT64_MAX}, {}, u64)), "tensor(18446744073709551615, dtype=u64" + place);
  EXPECT_EQ(to_string(floats({1.5}, {1}, bf16)), "tensor([1.5000], dtype=bf16" + place);
  EXPECT_EQ(to_string(Tensor::zeros({0, 3}, on())), "tensor([], shape=[0, 3], dtype=f32" + place);
  std::ostringstream out;
  out << ints({1}) << ' ' << Tensor();
  EXPECT_EQ(out.str(), to_string(ints({1})) + " tensor(undefined)");
}

AUTODIFF_TEST(Print, SaysWhenATensorIsTracked) {
  EXPECT_EQ(to_string(floats({2}, {}).require_grad()), "tensor(2., dtype=f32, device=" + device.name() + ", tracked)");
}

BACKEND_TEST(Print, FloatsShareOneNotation) {
  EXPECT_EQ(elements_of(floats({1, -20, -0.0})), "tensor([  1., -20.,  -0.]");
  EXPECT_EQ(elements_of(floats({0.25, 10})), "tensor([ 0.2500, 10.0000]");
  EXPECT_EQ(elements_of(floats({1e-7, 1})), "tensor([1.0000e-07, 1.0000e+00]");
  EXPECT_EQ(elements_of(floats({1e300}, {1}, f64)), "tensor([1.0000e+300]");
  EXPECT_EQ(elements_of(floats({not_a_number, -inf, inf, 1})), "tensor([ nan, -inf,  inf,   1.]");
}

BACKEND_TEST(Print, AViewShowsItsOwnElementsInAlignedRows) {
  EXPECT_EQ(elements_of(IntTensor::arange(12, on()).reshape({2, 3, 2}).transpose()),
            "tensor([[[ 0,  2,  4],\n"
            "         [ 1,  3,  5]],\n"
            "\n"
            "        [[ 6,  8, 10],\n"
            "         [ 7,  9, 11]]]");
}

BACKEND_TEST(Print, ALargeTensorIsAbbreviated) {
  EXPECT_EQ(elements_of(IntTensor::arange(2000, on()).reshape({20, 100})),
            "tensor([[   0,    1,    2, ...,   97,   98,   99],\n"
            "        [ 100,  101,  102, ...,  197,  198,  199],\n"
            "        [ 200,  201,  202, ...,  297,  298,  299],\n"
            "        ...,\n"
            "        [1700, 1701, 1702, ..., 1797, 1798, 1799],\n"
            "        [1800, 1801, 1802, ..., 1897, 1898, 1899],\n"
            "        [1900, 1901, 1902, ..., 1997, 1998, 1999]], shape=[20, 100]");
  std::istringstream whole(elements_of(IntTensor::arange(1000, on())));
  EXPECT_EQ(whole.str().find("..."), std::string::npos);
  for (std::string line; std::getline(whole, line);) EXPECT_LE(line.size(), 80) << line;
}

BACKEND_TEST(Print, OnlyWhatIsShownIsCopied) {
  const IntTensor tile = ints({7}, {1, 1});
  EXPECT_EQ(elements_of(tile.expand({7, std::int64_t{1} << 56})).substr(0, 32), "tensor([[7, 7, 7, ..., 7, 7, 7],");
}

}  // namespace kindling::test
