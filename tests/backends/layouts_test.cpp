// Kernels that move several elements at once where the layout allows it, on both sides of each such rule.

#include <bit>
#include <vector>

#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

/// Views of `rows` by `columns` in a wider matrix: aligned, shifted, with an odd stride, and of every other element.
std::vector<Tensor> views_of(std::int64_t rows, std::int64_t columns, const TensorOptions& options) {
  const auto matrix = [&](std::int64_t width) {
    return IntTensor::randint(-8, 9, {rows, width}, {.device = options.device})
        .to_float(options.dtype.value_or(DType::f32));
  };
  return {matrix(columns), matrix(columns + 32).narrow(1, 16, columns), matrix(columns + 16).narrow(1, 1, columns),
          matrix(columns + 1).narrow(1, 0, columns),
          matrix(2 * columns).reshape({rows, columns, 2}).narrow(2, 0, 1).squeeze(2)};
}

/// The elements as an elementwise op reads them, where `to_vector` alone would copy them.
std::vector<double> elements_of(const Tensor& x) { return x.cast(DType::f64).to_vector<double>(); }

BACKEND_TEST(Layouts, ElementwiseOpsAndCopiesReadAnyRows) {
  for (const DType dtype : {DType::f32, DType::bf16, DType::f64}) {
    for (const std::int64_t columns : {12, 48, 53}) {
      for (const Tensor& x : views_of(7, columns, on(dtype))) {
        const std::vector<double> values = x.to_vector<double>();
        std::vector<double> blended;
        std::vector<double> twice;
        std::vector<double> firsts;
        for (std::int64_t i = 0; i < x.numel(); ++i) {
          const std::int64_t start = i - i % columns;
          firsts.push_back(values[start]);
          blended.push_back(values[i] > 0 ? values[i] + values[i % columns] : values[start]);
          for (const std::int64_t j : {2 * (i - start), 2 * (i - start) + 1})
            twice.push_back(values[start + j % columns]);
        }
        EXPECT_EQ(elements_of(x), values);
        expect_values(where(x > 0, x + x[0], x.narrow(1, 0, 1)), blended, exactly);
        expect_values(cat({x, x}, 1), twice, exactly);
        expect_values(x.narrow(1, 0, 1).expand(x.shape()).contiguous(), firsts, exactly);
      }
      expect_values(Tensor::full({8, columns}, -2.5, on(dtype)), std::vector(8 * columns, -2.5), exactly);
    }
  }
}

BACKEND_TEST(Layouts, GatherTakesAnyRows) {
  const std::vector<std::int64_t> picks{4, 0, 6, 4, 2};
  for (const DType dtype : {DType::f32, DType::bf16, DType::f64}) {
    for (const std::int64_t columns : {12, 48, 53}) {
      for (const Tensor& x : views_of(7, columns, on(dtype))) {
        const std::vector<double> values = elements_of(x);
        std::vector<double> picked;
        for (const std::int64_t row : picks)
          picked.insert(picked.end(), values.begin() + row * columns, values.begin() + (row + 1) * columns);
        expect_values(gather(x, 0, ints(picks).unsqueeze(1).expand({5, columns})), picked, exactly);
      }
    }
  }
}

BACKEND_TEST(Layouts, SumsRunAlongAndAcrossAnyRows) {
  for (const DType dtype : {DType::f32, DType::bf16}) {
    for (const Shape& shape : {Shape{65539, 16}, {1031, 1040}, {3, 350000}}) {
      for (const Tensor& x : views_of(shape[0], shape[1], on(dtype))) {
        const Tensor wide = x.cast(DType::f64);
        for (const Axes& axes : {Axes{0}, Axes{1}, Axes{0, 1}}) {
          expect_same(x.sum(axes), wide.sum(axes).cast(dtype), exactly);
          expect_same(x.mean(axes), wide.mean(axes).cast(dtype), {.relative = dtype == DType::f32 ? 0x1p-22 : 0x1p-7});
          expect_same((x > 0).sum(axes), (x > 0).to_int().sum(axes));
        }
      }
    }
  }
}

BACKEND_TEST(Layouts, RowsAreScatteredInOrderIntoFewPlacesOrMany) {
  constexpr std::int64_t length = 4500;
  constexpr std::int64_t columns = 131;
  const Tensor source = Tensor::randn({length, columns}, on());
  const std::vector<float> terms = source.to_vector();
  for (const std::int64_t places : {2, 67, 4001}) {
    const IntTensor index = IntTensor::randint(1, places, {length, 1}, on());
    const std::vector<std::int64_t> rows = index.to_vector();
    const Tensor start = Tensor::randn({places, columns}, on());
    std::vector<float> sums = start.to_vector();
    for (std::int64_t i = 0; i < length * columns; ++i) sums[rows[i / columns] * columns + i % columns] += terms[i];
    expect_same(scatter_add(start, 0, index.expand({length, columns}), source), Tensor::from(sums, {places, columns}),
                exactly);
  }
}

BACKEND_TEST(Layouts, HammingDistancesOfCodesOfAnyLength) {
  for (const std::int64_t bytes : {1, 7, 32, 44, 70}) {
    for (const std::int64_t shift : {0, 1}) {
      const auto codes = [&](std::int64_t rows) {
        return IntTensor::rand({rows * bytes + 1}, on(DType::u8)).narrow(0, shift, rows * bytes).reshape({rows, bytes});
      };
      const IntTensor a = codes(43);
      const IntTensor b = codes(259);
      const std::vector<std::uint8_t> left = a.to_vector<std::uint8_t>();
      const std::vector<std::uint8_t> right = b.to_vector<std::uint8_t>();
      std::vector<std::int64_t> distances(a.size(0) * b.size(0));
      for (std::int64_t i = 0; i < std::ssize(distances); ++i) {
        for (std::int64_t byte = 0; byte < bytes; ++byte)
          distances[i] +=
              std::popcount<std::uint8_t>(left[i / b.size(0) * bytes + byte] ^ right[i % b.size(0) * bytes + byte]);
      }
      expect_values(hamming_distance(a, b), distances);
    }
  }
}

}  // namespace
}  // namespace kindling::test
