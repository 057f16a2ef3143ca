// The tuned kernels on shapes that cross their tiles, blocks and pieces, against plain loops.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/tf32.hpp"

namespace kindling::test {
namespace {

/// Small whole numbers, whose sums and products are exact in any order.
Tensor whole_numbers(const Shape& shape, const TensorOptions& options) {
  return Tensor::randint(-4, 5, shape, options);
}

std::vector<double> plain_linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const auto [m, n, k] = std::tuple(x.size(0), weight.size(0), x.size(1));
  const std::vector<double> xs = x.to_vector<double>();
  const std::vector<double> weights = weight.to_vector<double>();
  const std::vector<double> biases = bias.to_vector<double>();
  std::vector<double> out;
  for (std::int64_t i = 0; i < m * n; ++i) {
    const double* row = &xs[i / n * k];
    out.push_back(std::inner_product(row, row + k, &weights[i % n * k], biases[i % n]));
  }
  return out;
}

BACKEND_TEST(Kernels, ProductsOfAwkwardShapesInEveryStorageOrder) {
  for (const auto& [dtype, tf32] : {std::pair(DType::f32, false), {DType::f32, true}, {DType::f64, false}}) {
    const Tf32 precision(tf32);
    for (const Shape& mnk : {Shape{1, 1, 1},
                             {5, 3, 2},
                             {7, 33, 257},
                             {101, 131, 17},
                             {397, 10, 9},
                             {3, 130, 531},
                             {1, 65, 40},
                             {211, 83, 301},
                             {31, 592, 70},
                             {58, 144, 272}}) {
      const Tensor x = whole_numbers({mnk[0], mnk[2]}, on(dtype));
      const Tensor weight = whole_numbers({mnk[1], mnk[2]}, on(dtype));
      const Tensor bias = whole_numbers({mnk[1] + 1}, on(dtype)).narrow(0, 1, mnk[1]);
      const std::vector<double> expected = plain_linear(x, weight, bias);
      const auto layouts = [](const Tensor& matrix) {
        return std::vector{matrix, matrix.transpose().contiguous().transpose(),
                           matrix.pad({1, 2}).narrow(1, 1, matrix.size(1)),
                           matrix.flip({0, 1}).contiguous().flip({0, 1})};
      };
      for (const Tensor& left : layouts(x)) {
        for (const Tensor& right : layouts(weight)) expect_values(nn::linear(left, right, bias), expected, exactly);
      }
    }
  }
}

BACKEND_TEST(Kernels, BatchedProductsInTf32OnBothSidesOfTheSmallKernelsLimit) {
  const Tf32 precision(true);
  for (const std::int64_t batch : {3, 150}) {
    const Tensor a = whole_numbers({2, batch, 17, 35}, on()).transpose(0, 1);
    const Tensor b = whole_numbers({2, 19, 35}, on()).transpose();
    expect_same(matmul(a, b), (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2), exactly);
  }
}

BACKEND_TEST(Kernels, SixteenBitProductsRoundOnceWithTheirBias) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    for (const Shape& mnk : {Shape{19, 37, 35}, {19, 40, 64}, {1, 64, 128}, {256, 128, 512}, {8, 8, 4096}}) {
      const Tensor x = whole_numbers({mnk[0], mnk[2]}, on(dtype)) * 7;
      const Tensor weight = whole_numbers({mnk[1], mnk[2]}, on(dtype)) * 5;
      const Tensor bias = whole_numbers({mnk[1]}, on(dtype)) * 11;
      const Tensor exact = floats(plain_linear(x, weight, bias), mnk.between(0, 2));
      expect_same(nn::linear(x, weight, bias), exact.cast(dtype), exactly);
    }
  }
}

BACKEND_TEST(Kernels, CommonOpsOnDenseTensorsMatchThoseOnViews) {
  const auto results_of = [](const Tensor& a, const Tensor& b) {
    const DType other = a.dtype() == DType::f32 ? DType::bf16 : DType::f32;
    std::vector<Tensor> all{a + b, 3 - a, a * 0.3, a / b, relu(a), sigmoid(a), tanh(a), a.cast(other)};
    for (const OpId id : {OpId::sigmoid_gradient, OpId::tanh_gradient, OpId::gelu_gradient, OpId::gelu_tanh_gradient})
      all.push_back(detail::apply<Tensor>(id, tanh(b).raw(), a.raw()));
    for (const OpId id : {OpId::gelu, OpId::gelu_tanh}) all.push_back(detail::apply<Tensor>(id, a.raw()));
    return all;
  };
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const int count : {8, 1032, 300'008}) {
      const Tensor a = Tensor::randn({count}, on(dtype));
      const Tensor b = Tensor::randn({count}, on(dtype));
      const std::vector<Tensor> dense = results_of(a, b);
      const std::vector<Tensor> mirrored = results_of(a.flip(0), b.flip(0));
      const Tolerance last_bit{dtype == DType::f32 ? 0x1p-22 : 0x1p-7, 0x1p-22};
      for (std::size_t i = 0; i < dense.size(); ++i)
        expect_same(dense[i], mirrored[i].flip(0), i < 10 ? exactly : last_bit);
    }
  }
}

BACKEND_TEST(Kernels, MasksOfDenseTensorsMatchThoseOfViews) {
  const auto masks_of = [](const Tensor& a, const Tensor& b) {
    return std::vector<BoolTensor>{a < b, a <= b, a > 1, 1 >= b};
  };
  const auto logic_of = [](const BoolTensor& p, const BoolTensor& q) {
    return std::vector<BoolTensor>{~p, p & q, p | q, p ^ q, p ^ true};
  };
  for (const int count : {4, 16, 8208, 300'016}) {
    const auto with_ties_and_nans = [&] { return sqrt(whole_numbers({count}, on())); };
    const Tensor a = with_ties_and_nans();
    const Tensor b = with_ties_and_nans();
    const auto expect_alike = [](const auto& f, const auto& x, const auto& y) {
      const std::vector<BoolTensor> dense = f(x, y);
      const std::vector<BoolTensor> mirrored = f(x.flip(0), y.flip(0));
      for (std::size_t i = 0; i < dense.size(); ++i) expect_same(dense[i], mirrored[i].flip(0));
    };
    expect_alike(masks_of, a, b);
    expect_alike(logic_of, a > 0, b > 0);
  }
}

TEST(CpuKernels, HammingDistancesOfRowsOfEveryLength) {
  for (int bytes = 1; bytes <= 110; ++bytes) {
    const IntTensor a = IntTensor::rand({3, bytes}, {DType::u8});
    const IntTensor b = IntTensor::rand({5, bytes}, {DType::u8});
    expect_same(hamming_distance(a, b), count_ones(a.unsqueeze(1) ^ b).sum(2).cast(DType::i32));
  }
}

BACKEND_TEST(Kernels, ABatchOfMoreProductsThanAGridAxisHolds) {
  const Tensor a = whole_numbers({70001, 2, 3}, on());
  const Tensor b = whole_numbers({70001, 3, 2}, on());
  expect_same(matmul(a, b), (a.unsqueeze(3) * b.unsqueeze(1)).sum(2), exactly);
}

BACKEND_TEST(Kernels, ProductsAreFullPrecisionUnlessTf32IsAllowed) {
  const Tensor x = Tensor::full({128, 128}, 1 + 0x1p-14, on());
  const Tensor identity = Tensor::eye(128, on());
  expect_same(matmul(x, identity), x, exactly);
  const Tf32 precision(true);
  expect_same(matmul(x, identity), x, {.relative = 0x1p-10, .absolute = 0});
}

BACKEND_TEST(Kernels, LongReductionsAndScansAreCutIntoPieces) {
  for (const Shape& shape : {Shape{300007, 1}, {70001, 3}, {3, 70001}, {1031, 259}, {9, 5003}}) {
    const IntTensor x = IntTensor::randint(-1000000, 1000000, shape, on());
    const std::vector<std::int64_t> values = x.to_vector();
    for (const int axis : {0, 1}) {
      const std::int64_t stride = axis == 0 ? shape[1] : 1;
      std::vector<std::int64_t> running = values;
      std::vector<std::int64_t> best(shape[1 - axis]);
      for (std::int64_t i = 0; i < x.numel(); ++i) {
        const auto [position, line] =
            axis == 0 ? std::pair(i / shape[1], i % shape[1]) : std::pair(i % shape[1], i / shape[1]);
        if (position > 0) running[i] += running[i - stride];
        if (values[i] > values[i - (position - best[line]) * stride]) best[line] = position;
      }
      expect_values(x.cumsum(axis), running);
      expect_same(x.sum(axis, true), ints(running, shape).narrow(axis, -1, 1));
      expect_same(x.to_float().sum(axis), x.sum(axis).to_float(), exactly);
      expect_values(x.argmax(axis), best);
    }
  }
}

BACKEND_TEST(Kernels, LongSortsAreStable) {
  for (const std::int64_t length : {63, 64, 65, 129, 20011}) {
    const IntTensor x = IntTensor::randint(0, 50, {length}, on());
    const std::vector<std::int64_t> values = x.to_vector();
    std::vector<std::int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::int64_t i) { return std::pair(-values[i], i); });
    expect_values(x.argsort(0, true), order);
  }
}

BACKEND_TEST(Kernels, LongScattersResolveRepeatsInOrder) {
  constexpr std::int64_t length = 1000;
  const Tensor source = Tensor::randn({length, 3}, on());
  const std::vector<float> values = source.to_vector();
  for (const std::int64_t distinct_columns : {1, 3}) {
    const IntTensor index = IntTensor::randint(0, 7, {length, distinct_columns}, on()).expand({length, 3});
    const std::vector<std::int64_t> places = index.to_vector();
    std::vector<float> sums(21);
    std::vector<float> lasts(21);
    for (std::int64_t i = 0; i < 3 * length; ++i)
      sums[3 * places[i] + i % 3] += lasts[3 * places[i] + i % 3] = values[i];
    const Tensor zeros = Tensor::zeros({7, 3}, on());
    expect_same(scatter_add(zeros, 0, index, source), Tensor::from(sums, {7, 3}), exactly);
    expect_same(scatter(zeros, 0, index, source), Tensor::from(lasts, {7, 3}), exactly);
    const Tensor subscripted = index_put(zeros, {index, IntTensor::arange(3, on())}, source, true);
    expect_same(subscripted, Tensor::from(sums, {7, 3}), exactly);
  }
}

BACKEND_TEST(Kernels, ACoarseOpWithoutAKernelIsRefusedByTheHardwareItself) {
  const Value inputs[] = {Tensor::zeros({2, 3}, on(DType::f16)).raw(), ints({0, 1}).raw()};
  const Op op{OpId::cross_entropy, detail::attr::CrossEntropy{-100, 0, Reduction::mean}};
  expect_error([&] { device.backend().run(op, inputs); }, {"cross_entropy", "no kernel for f16"});
}

TEST(Devices, TheInstructionSetObeysItsLimit) {
  const char* limit = std::getenv("KINDLING_CPU_ISA");
  const std::vector<std::string_view> order{"baseline", "avx2", "avx512"};
  EXPECT_LE(std::ranges::find(order, cpu_instruction_set()), std::ranges::find(order, limit ? limit : "avx512"));
}

TEST(InstructionSetDeathTest, AnUnknownNameIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not chosen its kernels yet.
  const auto compute = [] {
    setenv("KINDLING_CPU_ISA", "sse9", 1);
    try {
      std::ignore = Tensor::ones({2}) * 3;
    } catch (const Error& error) {
      std::fputs(error.what(), stderr);
      std::_Exit(1);
    }
  };
  EXPECT_EXIT(compute(), testing::ExitedWithCode(1), "KINDLING_CPU_ISA.*sse9. is not one of");
}

TEST(Devices, AGpuThatIsNotThereSaysWhy) {
  expect_error([] { Device::cuda(Device::cuda_count()); }, {"cannot use cuda:", "Device::best()"});
  EXPECT_EQ(Device::best().is_cuda(), Device::cuda_count() > 0);
  expect_values(Tensor::ones({2}, {.device = Device::best()}) * 3, {3, 3});
}

}  // namespace
}  // namespace kindling::test
