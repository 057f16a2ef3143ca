#include "kindling/eigen.hpp"

#include <cstdint>
#include <utility>

#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

template <class M>
concept Borrowable = requires(M&& m) { from_eigen(std::forward<M>(m)); };
template <class E, class T>
concept Viewable = requires(T&& x) { to_eigen<E>(std::forward<T>(x)); };

using Eigen::MatrixXf;
static_assert(Borrowable<MatrixXf&> && Borrowable<const MatrixXf&> && Borrowable<decltype(MatrixXf().row(0))>);
static_assert(!Borrowable<MatrixXf> && !Borrowable<Eigen::ArrayXi>, "a temporary that owns its elements");
static_assert(!Borrowable<decltype(MatrixXf() + MatrixXf())> && !Borrowable<Eigen::MatrixXcf&>);
static_assert(Viewable<float, Tensor&> && Viewable<int, const IntTensor&> && Viewable<bool, BoolTensor&>);
static_assert(!Viewable<float, Tensor> && !Viewable<float, IntTensor&> && !Viewable<int, Tensor&>);

const void* first_of(const Tensor& x) { return x.raw().data(); }

}  // namespace

TEST(Eigen, ViewsATensorInAnyLayout) {
  const Tensor x = Tensor::arange(120).reshape({10, 12});
  for (const Tensor& view : {x, x.transpose(), x.index({Slice{1, 9, 2}, Slice{3, {}, 3}}), x.flip({0, 1}), x.flip(0),
                             x[2].expand({9, 12}), x.narrow(1, 2, 1).expand({10, 9}), x.narrow(0, 0, 0)}) {
    SCOPED_TRACE(to_string(view.raw().strides));
    const EigenView<float> matrix = to_eigen(view);
    ASSERT_EQ((Shape{matrix.rows(), matrix.cols()}), view.shape());
    const MatrixXf copy = matrix;
    const MatrixXf gram = matrix.transpose() * matrix;
    expect_same(from_eigen(copy), view, exactly);
    expect_same(from_eigen(gram), matmul(view.transpose(), view), exactly);
    expect_same(from_eigen(matrix), view, exactly);
    if (view.numel() == 0) continue;
    EXPECT_EQ(matrix.data(), first_of(view));
    EXPECT_EQ(first_of(from_eigen(matrix)), first_of(view));
  }
}

TEST(Eigen, AVectorIsAColumn) {
  const IntTensor odd = IntTensor::arange(6, {.dtype = DType::i32})[Slice{1, {}, 2}];
  EXPECT_EQ(to_eigen<int>(odd).cols(), 1);
  EXPECT_EQ(to_eigen<int>(odd), Eigen::Vector3i(1, 3, 5));
  const IntTensor last = odd[-1];
  EXPECT_EQ(to_eigen<int>(last).value(), 5);
}

TEST(Eigen, BorrowsMatricesAndTheirParts) {
  Eigen::Matrix<double, 2, 3> m;
  m << 1, 2, 3, 4, 5, 6;
  const Tensor expected = Tensor::from({1, 2, 3, 4, 5, 6}, {2, 3}, {.dtype = DType::f64});
  const std::uint64_t allocations = Device::cpu().memory_stats().allocations;
  const Tensor whole = from_eigen(m);
  EXPECT_EQ(Device::cpu().memory_stats().allocations, allocations);
  EXPECT_EQ(first_of(whole), m.data());
  expect_same(whole, expected);
  expect_same(from_eigen(m.transpose()), expected.transpose());
  expect_same(from_eigen(m.array()), expected);
  expect_same(from_eigen(m.rightCols(2)), expected.narrow(1, 1, 2));
  expect_same(from_eigen(m.row(1)), expected[1]);
  expect_same(from_eigen(m.col(2)), expected.transpose()[2]);
  expect_same(from_eigen(m.diagonal()), expected.diag());
  expect_values(from_eigen(m) * 2, {2, 4, 6, 8, 10, 12});
  EXPECT_EQ(m(0, 0), 1);
}

TEST(Eigen, TheElementTypeChoosesTheKind) {
  const Eigen::Array<bool, 2, 1> flags(true, false);
  const Eigen::Matrix<std::uint8_t, 2, 1> bytes(1, 200);
  const Eigen::Matrix<Eigen::half, 2, 1> halves(Eigen::half(1.5), Eigen::half(-2));
  expect_same(from_eigen(flags), BoolTensor::from({true, false}));
  expect_same(from_eigen(bytes), IntTensor::from({1, 200}, {.dtype = DType::u8}));
  expect_same(from_eigen(halves), Tensor::from({1.5, -2}, {.dtype = DType::f16}));
  const Tensor brain = Tensor::from({3.5}, {.dtype = DType::bf16});
  EXPECT_EQ(static_cast<float>(to_eigen<Eigen::bfloat16>(brain).value()), 3.5F);
  const BoolTensor mask = Tensor::arange(5) > 1;
  EXPECT_EQ(to_eigen<bool>(mask).count(), 3);
}

BACKEND_TEST(Eigen, RefusesWhatItCannotView) {
  const Tensor x = floats({1, 2});
  if (device.is_cuda()) return expect_error([&] { to_eigen(x); }, {"to_eigen", "cuda:0"});
  EXPECT_EQ(to_eigen(x).sum(), 3);
  const Tensor cube = x.reshape({1, 1, 2});
  const Tensor undefined;
  expect_error([&] { to_eigen<double>(x); }, {"to_eigen", "f32", "f64"});
  expect_error([&] { to_eigen(cube); }, {"to_eigen", "[1, 1, 2]"});
  expect_error([&] { to_eigen(undefined); }, {"to_eigen", "undefined"});
}

}  // namespace kindling::test
