// Fused kernels against the same ops run one by one.

#include <functional>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/nn/activations.hpp"
#include "kindling/nn/norms.hpp"
#include "kindling/nn/pooling.hpp"
#include "kindling/ops.hpp"
#include "kindling/threads.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Tensors = std::vector<Tensor>;

/// Shorter and longer than a tile, and than the longest row that is fused.
const Shape awkward_shapes[] = {{1, 1}, {1, 7}, {7, 1}, {3, 5, 7}, {1031, 64}, {301, 67}, {9, 1500}, {3, 4099}};

/// Whole numbers, whose sums do not depend on their order.
Tensor small_numbers(const Shape& shape, Device device) { return Tensor::randint(-4, 5, shape, {.device = device}); }

}  // namespace

BACKEND_TEST(Fusion, GivesAMaskNoBuffer) {
  const auto count =
      compile([](const Tensor& a, const Tensor& b, const BoolTensor& c) { return (((a > 0) & (b < 0)) | ~c).sum(); });
  const Tensor a = Tensor::randn({100003}, on());
  const Tensor b = Tensor::randn({100003}, on());
  const BoolTensor c = BoolTensor::rand({100003}, on());
  expect_same(count(a, b, c), (((a > 0) & (b < 0)) | ~c).sum());
  EXPECT_EQ(count.plan().kernels.size(), 1) << count.plan();
  EXPECT_EQ(count.plan().arena_bytes, 0);
}

BACKEND_TEST(Fusion, TakesAUsersNormAsOneKernel) {
  const auto norm = compile([](const Tensor& x, const Tensor& gain) {
    const Tensor centred = x - x.mean(-1, true);
    return centred * rsqrt(square(centred).mean(-1, true) + 1e-5) * gain;
  });
  expect_values(norm(floats({1, 3, 10, 30}, {2, 2}), floats({2, 3})), {-2, 3, -2, 3});
  EXPECT_EQ(norm.plan().kernels.size(), 1) << norm.plan();
  EXPECT_EQ(norm.plan().arena_bytes, 0);
}

BACKEND_TEST(Fusion, MatchesEagerOnRowsColumnsAndViews) {
  const auto f = [](const Tensor& x, const Tensor& per_row, const Tensor& per_column) {
    const Tensor y = where(x > per_row, x * per_column, -x.flip(0));
    const Tensor rows = y.sum(-1, true) * 2 + per_row;
    const Tensor z = remainder(y + rows, 7);
    const IntTensor bytes = (z * 40).to_int().cast(DType::i8);
    return Tensors{rows,
                   z,
                   z.flatten(0, -2).sum(0),
                   z.sum() + z,
                   z.mean(-1),
                   (z + 1).transpose() * 2,
                   z.cast(DType::f64).flatten(0, -2).mean(0),
                   (bytes.sum(-1) + (bytes < 0).sum(-1)).to_float(),
                   (bytes.flatten(0, -2).sum(0) + bytes.sum()).to_float()};
  };
  for (const Shape& shape : awkward_shapes) {
    const Tensor x = small_numbers(shape, device);
    const Tensor per_row = small_numbers(shape.replace(shape.size() - 1, shape.size(), {1}), device);
    const Tensor per_column = small_numbers({shape[-1]}, device);
    const Tensors expected = f(x, per_row, per_column);
    const Tensors actual = compile(f)(x, per_row, per_column);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i << " for " << shape);
      expect_same(actual[i], expected[i], exactly);
    }
  }
}

BACKEND_TEST(Fusion, SumsColumnsWiderThanF32) {
  const auto f = [](const Tensor& x) { return Tensors{(-x).mean(0), abs(x).mean(0), x.cast(DType::bf16).mean(0)}; };
  const Tensor x = Tensor::full({4096, 512}, 0x1p127, on());
  const Tensors actual = compile(f)(x);
  for (std::size_t i = 0; i < actual.size(); ++i) expect_same(actual[i], f(x)[i], exactly);
}

BACKEND_TEST(Fusion, TakesWholeAccessesAndWhatIsLeftOver) {
  const auto f = [](const IntTensor& bytes, const IntTensor& words) {
    const IntTensor mixed = (bytes ^ (bytes >> 3)) + 1;
    const IntTensor shifted = words.narrow(0, 1, words.size(0) - 4) - (words.narrow(0, 4, words.size(0) - 4) << 5);
    return std::vector{mixed, mixed.sum(), shifted, count_ones(shifted).sum()};
  };
  for (const int count : {5, 4096, 300'007}) {
    const IntTensor bytes = IntTensor::rand({count + 1}, on(DType::i8));
    const IntTensor words = IntTensor::rand({count + 1}, on(DType::i32));
    const auto compiled = compile(f);
    for (const int start : {0, 1}) {  // The second leaves the arguments unaligned.
      const auto expected = f(bytes.narrow(0, start, count), words.narrow(0, start, count));
      const auto actual = compiled(bytes.narrow(0, start, count), words.narrow(0, start, count));
      for (std::size_t i = 0; i < expected.size(); ++i) expect_same(actual[i], expected[i]);
    }
  }
}

BACKEND_TEST(Fusion, JoinsEqualPartsAlongAnyAxis) {
  const auto f = [](const Tensor& x) {
    const Tensors parts{x, x.flip(1), x * 2 + 1};
    return Tensors{cat(parts, 0), cat(parts, 1), stack(parts, 2)};
  };
  for (const Shape& shape : {Shape{3, 5}, Shape{1100, 64}, Shape{1101, 66}}) {
    const Tensor x = small_numbers(shape, device);
    const Tensors actual = compile(f)(x);
    for (std::size_t i = 0; i < actual.size(); ++i) expect_same(actual[i], f(x)[i], exactly);
  }
}

BACKEND_TEST(Fusion, TakesMoreInputsThanAThreadCanHold) {
  const auto f = [](const Tensors& given) {
    Tensors scaled;
    Tensor total = given[0];
    for (const Tensor& x : given) total += scaled.emplace_back(x * 2);
    scaled.push_back(total);
    return scaled;
  };
  Tensors given;
  while (given.size() < 70) given.push_back(small_numbers({70'000}, device));
  const Tensors expected = f(given);
  EXPECT_TRUE(equal(stack(compile(f)(given)), stack(expected)));
}

BACKEND_TEST(Fusion, StreamsALargeArgumentAndDrawsAfresh) {
  const auto f = [](const Tensor& x) { return floor(x * 2 + rand_like(x) * 4); };
  const Tensor x = small_numbers({device.is_cpu() ? 1001 : 5'000'001}, device);
  const auto twice = [&](const auto& g) {
    manual_seed(3);
    const Tensor first = g(x.narrow(0, 0, x.size(0) - 1));
    return first * 100 + g(x.narrow(0, 1, x.size(0) - 1));
  };
  EXPECT_TRUE(equal(twice(compile(f)), twice(f)));
}

BACKEND_TEST(Fusion, RoundsTheNarrowFloatsAfterEachOp) {
  const auto f = [](const Tensor& x, const Tensor& row) {
    const Tensor y = where(x > 0.3, x * 1.01 + row, -x) / 3;
    const Tensor whole = round(y * 4);
    return Tensors{y, y.cast(DType::f32) * 1.001, whole.sum(0), whole.mean(1), whole.sum()};
  };
  for (const auto& [dtype, shape] : {std::pair(DType::bf16, Shape{700, 264}), {DType::f16, Shape{33, 7}}}) {
    const Tensor x = Tensor::randn(shape, on(dtype));
    const Tensor row = Tensor::randn({shape[1]}, on(dtype));
    const auto compiled = compile(f);
    const Tensors expected = f(x, row);
    const Tensors actual = compiled(x, row);
    for (std::size_t i = 0; i < expected.size(); ++i) expect_same(actual[i], expected[i], exactly);
    if (device.is_cuda()) {
      EXPECT_EQ(compiled.plan().kernels.size(), 1) << compiled.plan();
    }
  }
}

AUTODIFF_TEST(Fusion, TakesANormWithItsResidualAndTheirGradients) {
  const auto f = [](const Tensors& given, bool is_centred) {
    Tensors leaves;
    for (const Tensor& x : given) leaves.push_back(x.require_grad());
    const Tensor x = leaves[0] + 100 * int{is_centred};
    const Axes width{x.size(-1)};
    const Tensor y =
        x + (is_centred ? nn::layer_norm(x, width, leaves[1], leaves[2]) : nn::rms_norm(x, width, leaves[1]));
    if (!is_centred) leaves.pop_back();
    Tensors results = grad(y, leaves, {.grad_output = sin(given[0] * 5)});
    results.push_back(y.detach());
    return results;
  };
  for (const auto& [shape, is_centred] :
       {std::pair(Shape{5, 7}, true), {Shape{3, 67, 128}, true}, {Shape{35, 1500}, false}, {Shape{2, 4100}, true}}) {
    const Tensors given{Tensor::randn(shape, on()), Tensor::randn({shape[-1]}, on()), Tensor::randn({shape[-1]}, on())};
    const auto compiled = compile(f);
    const Tensors actual = compiled(given, is_centred);
    const Tensors expected = f(given, is_centred);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expect_same(actual[i], expected[i], {0, 1e-5 * abs(expected[i]).max().item()});
    if (device.is_cuda() && shape[-1] <= 4096) {
      EXPECT_EQ(compiled.plan().kernels.size(), 1) << compiled.plan();
    }
  }
}

AUTODIFF_TEST(Fusion, DifferentiatesALargeNormAcrossOtherKernels) {
  const auto f = [](const Tensor& x, const Tensor& weight, const Tensor& bias) {
    const Tensors leaves{x.require_grad(), weight.require_grad(), bias.require_grad()};
    const Tensor y = nn::layer_norm(leaves[0] + 3, {x.size(-1)}, leaves[1], leaves[2]).cumsum(1);
    Tensors results = grad(y, leaves, {.grad_output = sin(x * 5)});
    results.push_back(y.detach());
    return results;
  };
  for (const Shape& shape : {Shape{9001, 132}, Shape{2003, 387}}) {
    const Tensor x = Tensor::randn(shape, on());
    const Tensors actual = compile(f)(x, x[0], x[1]);
    const Tensors expected = f(x, x[0], x[1]);
    for (std::size_t i = 0; i < expected.size(); ++i)
      expect_same(actual[i], expected[i], {0, 1e-5 * abs(expected[i]).max().item()});
  }
}

AUTODIFF_TEST(Fusion, KeepsGeluWithinOneRoundingOfEverySixteenBitFloat) {
  const auto f = [](const Tensor& given) {
    const Tensor x = given.require_grad();
    const Tensor y = gelu(x, {.approximate = Approximate::tanh});
    return Tensors{-y.detach(), grad(y, {x}, {.grad_output = -ones_like(x)})[0]};
  };
  const IntTensor bits = IntTensor::arange(1 << 16, on()).cast(DType::i16);
  for (const Tensor& x : {bitcast<BFloat16>(bits), bitcast<Float16>(bits)}) {
    const bool is_bf16 = x.dtype() == DType::bf16;
    const Tensors exact = f(x.cast(DType::f32));
    const Tensors eager = f(x);
    const Tensors compiled = compile(f)(x);
    const Tensors strided = f(x.flip(0));
    for (int i = 0; i < 2; ++i) {
      const Tolerance one_rounding{is_bf16 ? 0x1p-7 : 0x1p-10, is_bf16 && i == 0 ? 0x1p-126 : 0x1p-21};
      expect_same(eager[i], exact[i].cast(x.dtype()), one_rounding);
      expect_same(compiled[i], exact[i].cast(x.dtype()), one_rounding);
      expect_same(strided[i].flip(0), eager[i], exactly);
    }
  }
}

AUTODIFF_TEST(Fusion, DifferentiatesAUsersLayerAlikeOnAnyThreads) {
  const auto f = [](const Tensor& x, const Tensor& gain) {
    const Tensors leaves{x.require_grad(), gain.require_grad()};
    const Tensor h = leaves[0] * rsqrt(square(leaves[0]).mean(-1, true) + 1) * leaves[1];
    return grad((where((h > -1) & (h < 1), h, 0.1 * h) * sigmoid(h)).mean(), leaves);
  };
  const int threads = get_num_threads();
  for (const Shape& shape : awkward_shapes) {
    const Tensor x = Tensor::randn(shape, on());
    const Tensor gain = Tensor::randn({shape[-1]}, on());
    const auto compiled = compile(f);
    set_num_threads(1);
    const Tensors alone = compiled(x, gain);
    set_num_threads(3);
    const Tensors shared = compiled(x, gain);
    const Tensors eager = f(x, gain);
    for (std::size_t i = 0; i < eager.size(); ++i) {
      expect_same(shared[i], alone[i], exactly);
      expect_same(shared[i], eager[i], {0, 1e-5 * abs(eager[i]).max().item()});
    }
  }
  set_num_threads(threads);
}

AUTODIFF_TEST(Plan, PoolsBeforeItRectifiesAndGivesTheSame) {
  const Tensor x = small_numbers({2, 7, 6, 3}, device).permute({0, 3, 1, 2}) - 2;
  for (const bool is_also_used : {false, true}) {
    const auto f = [=](const Tensor& given) {
      const Tensor leaf = given.require_grad();
      const Tensor y = relu(leaf * 2);
      const Tensor pooled = nn::max_pool2d(y, 3, {.stride = 2, .padding = 1});
      return Tensors{pooled.detach(),
                     grad(square(pooled + 1).sum() + (is_also_used ? y.sum() : pooled.sum()), {leaf})[0]};
    };
    const auto compiled = compile(f);
    for (const Tensor& input : {x, x.contiguous()}) {
      for (int i = 0; i < 2; ++i) expect_same(compiled(input)[i], f(input)[i], exactly);
    }
  }
}

AUTODIFF_TEST(Plan, JoinsTheGradientsOfASplitAndAddsThoseThatOverlap) {
  const auto gradient_for = [&](int start, int length) {
    return compile([=](const Tensor& given) {
      const Tensor x = given.require_grad();
      const Tensor loss =
          (x.narrow(1, 0, 1) * 2).sum() + (x.narrow(1, 3, 1) * 4).sum() + square(x.narrow(1, start, length)).sum();
      return grad(loss, {x})[0];
    });
  };
  const Tensor x = floats({1, 2, 3, 4}, {1, 4});
  const auto split = gradient_for(1, 2);
  expect_values(split(x), {2, 4, 6, 4});
  EXPECT_EQ(to_string(split.plan()).find("slice_put"), std::string::npos) << split.plan();
  expect_values(gradient_for(0, 2)(x), {4, 4, 0, 4});
  expect_values(gradient_for(1, 3)(x), {2, 4, 6, 12});
  expect_values(gradient_for(1, 1)(x), {2, 4, 0, 4});
}

}  // namespace kindling::test
