// Bad input gives an `Error` that names the op and what it got, and the program can carry on.

#include <cstdint>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "kindling/state.hpp"
#include "support/backends.hpp"
#include "tensor/both_ways.hpp"
#include "tensor/reference.hpp"

// EXPECT_REFUSED(expression, parts of the message…)
#define EXPECT_REFUSED(expression, ...) expect_error([&] { static_cast<void>(expression); }, {__VA_ARGS__})

namespace kindling::test {

constexpr std::int64_t vast = std::int64_t{1} << 62;

BACKEND_TEST(Errors, ShapesThatDoNotFit) {
  const Tensor x = Tensor::zeros({2, 3}, on());
  const Tensor v = Tensor::zeros({4}, on());
  const IntTensor i = IntTensor::zeros({3, 1}, on());
  const std::size_t in_use = device.memory_stats().bytes_in_use;
  EXPECT_REFUSED(x + v, "add", "[2, 3]", "[4]");
  EXPECT_REFUSED(where(x > 0, v, 0), "where", "[2, 3]", "[4]");
  EXPECT_REFUSED(masked_fill(x[0], x > 0, 1), "masked_fill", "[2, 3]", "[3]");
  EXPECT_REFUSED(masked_select(x, v > 0), "masked_select", "[2, 3]", "[4]");
  EXPECT_REFUSED(isclose(x, v), "isclose", "[2, 3]", "[4]");
  EXPECT_REFUSED(matmul(Tensor::zeros({32, 64}, on()), Tensor::zeros({128, 10}, on())),
                 "matmul: cannot multiply [32, 64] by [128, 10]: 64 must equal 128");
  EXPECT_REFUSED(matmul(x.expand({2, 2, 3}), x.transpose().expand({3, 3, 2})), "matmul", "[2, 2, 3]", "[3, 3, 2]");
  EXPECT_REFUSED(matmul(x.sum(), x), "matmul", "[]");
  EXPECT_REFUSED(dot(v, x[0]), "dot", "[4]", "[3]");
  EXPECT_REFUSED(outer(x, v), "outer", "[2, 3]");
  EXPECT_REFUSED(x.reshape({4}), "reshape", "[2, 3]", "[4]");
  EXPECT_REFUSED(x.reshape({-1, 4}), "reshape", "[2, 3]", "[-1, 4]");
  EXPECT_REFUSED(x.reshape({-1, -1}), "reshape", "-1");
  EXPECT_REFUSED(x.reshape({-2, -3}), "reshape", "-2");
  EXPECT_REFUSED(x.narrow(0, 0, 0).reshape({0, -1}), "reshape", "[0, -1]");
  EXPECT_REFUSED(x.expand({2, 4}), "expand", "[2, 3]", "[2, 4]");
  EXPECT_REFUSED(x.expand({3}), "expand", "[2, 3]", "[3]");
  EXPECT_REFUSED(x.repeat({2}), "repeat", "[2, 3]");
  EXPECT_REFUSED(x.split({1, 1}, 1), "split", "3");
  EXPECT_REFUSED(cat({x, x.transpose()}), "cat", "[2, 3]", "[3, 2]");
  EXPECT_REFUSED(cat({x, v}), "cat", "[2, 3]", "[4]");
  EXPECT_REFUSED(cat(std::vector<Tensor>()), "cat");
  EXPECT_REFUSED(stack({x, x.transpose()}), "stack", "[2, 3]", "[3, 2]");
  EXPECT_REFUSED(meshgrid({x, v}), "meshgrid", "[2, 3]");
  EXPECT_REFUSED(v.tril(), "tril", "[4]");
  EXPECT_REFUSED(x.unsqueeze(0).diag(), "diag", "[1, 2, 3]");
  EXPECT_REFUSED(x.gather(1, i), "gather", "[2, 3]", "[3, 1]");
  EXPECT_REFUSED(x.gather(0, i.flatten()), "gather", "[3]", "rank 2");
  EXPECT_REFUSED(x.index_select(0, i), "index_select", "[3, 1]");
  EXPECT_REFUSED(scatter(x, 0, i, v), "scatter", "[4]");
  EXPECT_REFUSED(index_put(x, {0}, v), "index_put", "[4]", "[3]");
  EXPECT_REFUSED(x[v > 0], "index", "[4]");
  EXPECT_REFUSED(x.index({i.flatten(), i.flatten()[Slice{1}]}), "index", "[3]", "[2]");
  EXPECT_REFUSED(v.repeat_interleave(i.flatten()), "repeat_interleave", "3", "4");
  EXPECT_REFUSED(searchsorted(x, x.transpose()), "searchsorted", "[2, 3]", "[3, 2]");
  EXPECT_REFUSED(bincount(i), "bincount", "[3, 1]");
  EXPECT_REFUSED(bincount(i.flatten(), v), "bincount", "[3]", "[4]");
  EXPECT_REFUSED(hamming_distance(i, i.transpose()), "hamming_distance", "[3, 1]", "[1, 3]");
  EXPECT_REFUSED(pack_bits(x.any()), "pack_bits");
  EXPECT_REFUSED(unpack_bits(i, 65), "unpack_bits", "65");
  EXPECT_REFUSED(floats({1, 2, 3}, {2, 2}), "from", "3", "[2, 2]");
  EXPECT_REFUSED(x.item(), "item", "[2, 3]");
  EXPECT_REFUSED(x.copy_to(std::vector<float>(5)), "copy_to", "5");
  EXPECT_REFUSED(State<Tensor>(x).assign(v), "assign", "[2, 3]", "[4]");
  EXPECT_EQ(device.memory_stats().bytes_in_use, in_use);
  expect_values(x + 1, {1, 1, 1, 1, 1, 1});
}

BACKEND_TEST(Errors, AxesThatDoNotExist) {
  const Tensor x = Tensor::zeros({2, 3}, on());
  const IntTensor i = IntTensor::zeros({1, 1}, on());
  for (const std::int64_t axis : {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 32, INT64_MIN}) {
    const std::string text = std::to_string(axis);
    EXPECT_REFUSED(x.size(axis), text);
    EXPECT_REFUSED(x.sum(axis), "sum", text);
    EXPECT_REFUSED(x.any(axis), "any", text);
    EXPECT_REFUSED(x.var(axis), "var", text);
    EXPECT_REFUSED(x.norm(2, axis), "norm", text);
    EXPECT_REFUSED(x.logsumexp(axis), "logsumexp", text);
    EXPECT_REFUSED(x.max(axis), "max", text);
    EXPECT_REFUSED(x.argmin(axis), "argmin", text);
    EXPECT_REFUSED(x.median(axis), "median", text);
    EXPECT_REFUSED(x.cumsum(axis), "cumsum", text);
    EXPECT_REFUSED(x.sort(axis), "sort", text);
    EXPECT_REFUSED(x.topk(1, axis), "topk", text);
    EXPECT_REFUSED(x.flatten(axis), "flatten", text);
    EXPECT_REFUSED(x.squeeze(axis), "squeeze", text);
    EXPECT_REFUSED(x.unsqueeze(axis), "unsqueeze", text);
    EXPECT_REFUSED(x.transpose(0, axis), "transpose", text);
    EXPECT_REFUSED(x.permute({0, axis}), "permute", text);
    EXPECT_REFUSED(x.narrow(axis, 0, 1), "narrow", text);
    EXPECT_REFUSED(x.flip(axis), "flip", text);
    EXPECT_REFUSED(x.unfold(axis, 1, 1), "unfold", text);
    EXPECT_REFUSED(x.split(1, axis), "split", text);
    EXPECT_REFUSED(x.chunk(1, axis), "chunk", text);
    EXPECT_REFUSED(x.roll(1, axis), "roll", text);
    EXPECT_REFUSED(x.repeat_interleave(2, axis), "repeat_interleave", text);
    EXPECT_REFUSED(cat({x, x}, axis), "cat", text);
    EXPECT_REFUSED(stack({x, x}, axis), "stack", text);
    EXPECT_REFUSED(x.gather(axis, i), "gather", text);
    EXPECT_REFUSED(x.index_select(axis, i[0]), "index_select", text);
    EXPECT_REFUSED(scatter_add(x, axis, i, 1), "scatter_add", text);
  }
  EXPECT_REFUSED(x.sum({0, -2}), "sum");
  EXPECT_REFUSED(x.permute({0, 0}), "permute");
  EXPECT_REFUSED(x.permute({0}), "permute");
  EXPECT_REFUSED(x.flatten(1, 0), "flatten");
  EXPECT_REFUSED(x.roll({1, 1}, {0}), "roll");
  EXPECT_REFUSED(x.index({0, 0, 0}), "index", "[2, 3]");
  EXPECT_REFUSED(x.index({Ellipsis, Ellipsis}), "index", "Ellipsis");
  EXPECT_REFUSED(x.reshape({1, 1, 1, 1, 1, 1, 2, 3}).unsqueeze(0), "8");
  EXPECT_REFUSED(x.narrow(1, 0, 0).amin(1), "amin", "[2, 0]");
  EXPECT_REFUSED(x.narrow(1, 0, 0).argmax(1), "argmax", "[2, 0]");
  EXPECT_REFUSED(x.narrow(1, 0, 0).median(1), "median", "[2, 0]");
}

BACKEND_TEST(Errors, ArgumentsOutOfRange) {
  const Tensor x = Tensor::zeros({2, 3}, on());
  const IntTensor i = ints({1, 2});
  EXPECT_REFUSED(x[2], "index", "2");
  EXPECT_REFUSED(x.index({0, -4}), "index", "-4");
  EXPECT_REFUSED(x[(Slice{0, 2, 0})], "index", "step");
  EXPECT_REFUSED(x.narrow(1, 2, 2), "narrow", "2", "3");
  EXPECT_REFUSED(x.narrow(1, 1, INT64_MAX), "narrow");
  EXPECT_REFUSED(x.narrow(1, 0, -1), "narrow", "-1");
  EXPECT_REFUSED(x.unfold(1, 4, 1), "unfold", "4");
  EXPECT_REFUSED(x.unfold(1, 2, 0), "unfold", "0");
  EXPECT_REFUSED(x.split(0), "split", "0");
  EXPECT_REFUSED(x.split({3, -1}), "split");
  EXPECT_REFUSED(x.chunk(0), "chunk", "0");
  EXPECT_REFUSED(x.topk(4), "topk", "4");
  EXPECT_REFUSED(x.topk(-1), "topk", "-1");
  EXPECT_REFUSED(x.repeat({-1, 1}), "repeat", "-1");
  EXPECT_REFUSED(x.repeat_interleave(-1), "repeat_interleave", "-1");
  EXPECT_REFUSED(x.pad({1}), "pad");
  EXPECT_REFUSED(x.pad({1, 1, 1, 1, 1, 1}), "pad");
  EXPECT_REFUSED(x.pad({-2, -2}), "pad");
  EXPECT_REFUSED(x.pad({3, 0}, {PadMode::reflect}), "pad", "3");
  EXPECT_REFUSED(x.pad({1, 0}, {PadMode::reflect, 7}), "pad", "7", "constant");
  EXPECT_REFUSED(i.pad({1, 1}, {.value = 0.5}), "pad", "0.5");
  EXPECT_REFUSED(clamp(x, {}, {}), "clamp");
  EXPECT_REFUSED(i / 0, "div", "zero");
  EXPECT_REFUSED(i % 0, "zero");
  EXPECT_REFUSED(floor_divide(i, 0), "floor_divide", "zero");
  EXPECT_REFUSED(remainder(i, 0), "remainder", "zero");
  EXPECT_REFUSED(Tensor::zeros({2, -1}, on()), "[2, -1]");
  EXPECT_REFUSED(Tensor::eye(-1, on()), "-1");
  EXPECT_REFUSED(Tensor::arange(0, 1, 0, on()), "arange", "step");
  EXPECT_REFUSED(Tensor::arange(0, inf, on()), "arange");
  EXPECT_REFUSED(Tensor::arange(not_a_number, on()), "arange");
  EXPECT_REFUSED(Tensor::linspace(0, 1, -1, on()), "linspace", "-1");
  EXPECT_REFUSED(IntTensor::randint(3, 3, {1}, on()), "randint", "3");
  EXPECT_REFUSED(IntTensor::randperm(-1, on()), "randperm", "-1");
  EXPECT_REFUSED(BoolTensor::bernoulli({1}, 1.5, on()), "bernoulli", "1.5");
  EXPECT_REFUSED(BoolTensor::bernoulli({1}, not_a_number, on()), "bernoulli");
  EXPECT_REFUSED(multinomial(x + 1, 4), "multinomial", "4");
  EXPECT_REFUSED(unpack_bits(i, -1), "unpack_bits", "-1");
  for (const char* equation : {"ij,jk->ik", "ijk,ij", "i,ij", "ij,ij->k", "ij,ij->ii", "ij", "i1,ij", "ij,ij->i->j"}) {
    EXPECT_REFUSED(einsum(equation, x, x), "einsum");
  }
}

BACKEND_TEST(Errors, ExtremeArgumentsThatAreValidDoNotOverflow) {
  const IntTensor x = ints({1, 2, 3, 4}, {2, 2});
  expect_same(x[(Slice{INT64_MIN, INT64_MAX})], x);
  expect_values(x[(Slice{{}, {}, INT64_MAX})], {1, 2});
  expect_values(x[(Slice{{}, {}, INT64_MIN})], {3, 4});
  expect_same(x.tril(INT64_MAX), x);
  expect_same(x.triu(INT64_MIN), x);
  expect_values(x.diag(INT64_MIN), {});
  expect_values(x.roll(INT64_MAX), {2, 3, 4, 1});
  expect_same(x.roll(INT64_MIN, 0), x);
  expect_values(x.unfold(0, 1, INT64_MAX), {1, 2});
  EXPECT_EQ(x.split(INT64_MAX).size(), 1);
  EXPECT_EQ(x.chunk(INT64_MAX).size(), 2);
  EXPECT_EQ(ints({1}, {1}, u8).expand({INT64_MAX})[Slice{2}].numel(), INT64_MAX - 2);
}

BACKEND_TEST(Errors, DTypesOfAnotherKindOrTooNarrow) {
  const Tensor x = floats({1});
  const IntTensor i = ints({1});
  EXPECT_REFUSED(Tensor::zeros({1}, on(i32)), "i32");
  EXPECT_REFUSED(IntTensor::from({1}, on(f32)), "f32");
  EXPECT_REFUSED(BoolTensor::rand({1}, on(u8)), "u8");
  EXPECT_REFUSED(x.cast(i32), "cast", "i32", "to_int");
  EXPECT_REFUSED(i.to_float(u8), "u8");
  EXPECT_REFUSED(Tensor(i.raw()), "i64");
  EXPECT_REFUSED(bitcast<std::int64_t>(x), "bitcast", "f32", "i64");
  EXPECT_REFUSED(bitcast<IntTensor>(i, f64), "bitcast", "f64");
  EXPECT_REFUSED(pack_bits(x > 0, {f32}), "pack_bits", "f32");
  EXPECT_REFUSED(hamming_distance(i.reshape({1, 1}), i.reshape({1, 1}).cast(i32)), "hamming_distance", "i64", "i32");
  EXPECT_REFUSED(IntTensor::from({128}, on(i8)), "128", "i8");
  EXPECT_REFUSED(IntTensor::from(std::vector{-1}, on(u64)), "-1", "u64");
  EXPECT_REFUSED(IntTensor::full({1}, 256, on(u8)), "256", "u8");
  EXPECT_REFUSED(IntTensor::arange(300, on(u8)), "arange", "u8");
  EXPECT_REFUSED(IntTensor::randint(0, 257, {1}, on(u8)), "randint", "u8");
  EXPECT_REFUSED(IntTensor::randperm(300, on(u8)), "randperm", "u8");
  // Beyond these limits a draw could round up to `high`.
  for (const auto& [dtype, digits] : {std::pair{bf16, 8}, {f16, 11}, {f32, 24}, {f64, 53}}) {
    const std::int64_t limit = std::int64_t{1} << digits;
    expect_values(Tensor::randint(limit, limit + 1, {1}, on(dtype)).to_int(), {limit});
    expect_values(Tensor::randint(-limit, 1 - limit, {1}, on(dtype)).to_int(), {-limit});
    EXPECT_REFUSED(Tensor::randint(0, limit + 2, {1}, on(dtype)), "randint", to_string(dtype));
    EXPECT_REFUSED(Tensor::randint(-limit - 1, 0, {1}, on(dtype)), "randint", to_string(dtype));
  }
}

TEST(Errors, AnUndefinedTensorIsRefusedEverywhere) {
  const Tensor none;
  const Tensor x = Tensor::ones({1});
  EXPECT_FALSE(none.defined());
  EXPECT_REFUSED(none.device(), "undefined");
  EXPECT_REFUSED(exp(none), "undefined");
  EXPECT_REFUSED(x + none, "undefined");
  EXPECT_REFUSED(none.sum(), "undefined");
  EXPECT_REFUSED(none.reshape({}), "undefined");
  EXPECT_REFUSED(none.contiguous(), "undefined");
  EXPECT_REFUSED(none.to_device(Device::cpu()), "undefined");
  EXPECT_REFUSED(none.item(), "undefined");
  EXPECT_REFUSED(IntTensor().to_vector(), "undefined");
  EXPECT_REFUSED(IntTensor().to_int(), "undefined");
  EXPECT_REFUSED(none.split(1), "undefined");
  EXPECT_REFUSED(x[IntTensor()], "undefined");
  EXPECT_REFUSED(where(BoolTensor(), x, x), "undefined");
  EXPECT_REFUSED(cat({x, none}), "undefined");
}

TEST(Errors, DevicesThatDoNotExist) {
  EXPECT_REFUSED(Device::cuda(4096), "cuda");
  EXPECT_REFUSED(Device::cuda(-1), "cuda");
  for (const char* name : {"gpu", "cuda:", "cuda:x", "cuda:0x", "cpu:0"}) EXPECT_REFUSED(Device::parse(name), name);
  EXPECT_EQ(Device::parse("cpu"), Device::cpu());
  EXPECT_EQ(Device::parse("best"), Device::best());
  EXPECT_REFUSED(Tensor::ones({1}).require_grad(), "require_grad", "autodiff(");
  EXPECT_REFUSED(Tensor::ones({}).backward(), "backward", "autodiff(");
}

BACKEND_TEST(Errors, InputsOnDifferentHardware) {
  const Tensor here = floats({1, 2});
  const Tensor host = Tensor::from({1, 2});
  if (device.is_cpu()) {  // One piece of hardware, and the outer device wins.
    EXPECT_EQ((host + here).device(), device);
    EXPECT_EQ(cat({host, here}).device(), device);
    EXPECT_EQ(host[ints({0})].device(), device);
    EXPECT_EQ(((host > 1) & (here > 1)).device(), device);
    return;
  }
  EXPECT_REFUSED(host + here, "add", "cpu", "cuda:0", "to_device()");
  EXPECT_REFUSED(here * host.sum(), "mul", "cpu", "cuda:0");
  EXPECT_REFUSED(matmul(here, host), "matmul", "cpu", "cuda:0");
  EXPECT_REFUSED(cat({here, host}), "cat", "cpu", "cuda:0");
  EXPECT_REFUSED(where(host > 0, here, 0), "where", "cpu", "cuda:0");
  EXPECT_REFUSED(here.gather(0, IntTensor::from({0})), "cpu", "cuda:0");
  expect_values(host.to_device(device) + here, {2, 4});
}

BACKEND_TEST(Errors, IndicesOutOfRange) {
  const Tensor x = floats({1, 2, 3});
  for (const std::int64_t bad : {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 32}) {
    const std::string text = std::to_string(bad);
    const std::vector<Given> inputs = {x, ints({0, bad, 1})};
    expect_failure([](Tensor x, IntTensor i) { return x.gather(0, i); }, inputs, {"gather", text, "3"});
    expect_failure([](Tensor x, IntTensor i) { return x.index_select(0, i); }, inputs, {"index_select", text});
    expect_failure([](Tensor x, IntTensor i) { return x[i]; }, inputs, {"index", text});
    expect_failure([](Tensor x, IntTensor i) { return scatter(x, 0, i, x); }, inputs, {"scatter", text});
    expect_failure([](Tensor x, IntTensor i) { return scatter_add(x, 0, i, 1); }, inputs, {"scatter_add", text});
    expect_failure([](Tensor x, IntTensor i) { return index_put(x, {i}, 0); }, inputs, {"index_put", text});
    expect_failure([](IntTensor i) { return one_hot(i, 3); }, {inputs[1]}, {"one_hot", text});
  }
  const Function subscript = [](Tensor x, IntTensor i) { return x[i]; };
  expect_failure(subscript, {x, ints({UINT64_MAX}, {1}, u64)}, {"index"});
  expect_failure(subscript, {x.narrow(0, 0, 0), ints({0})}, {"index"});
  // Each position is checked against its own axis, though this one would be inside the flattened matrix.
  expect_failure([](Tensor x, IntTensor i) { return x.index({i * 0, i}); }, {x.repeat({2, 1}), ints({3})},
                 {"index", "3"});
  EXPECT_REFUSED(bincount(ints({1, -1})).to_vector(), "bincount", "-1");
  EXPECT_REFUSED(x.repeat_interleave(ints({1, -1, 2})).to_vector(), "repeat_interleave");
}

BACKEND_TEST(Errors, ABadIndexIsReportedOnceAndNoLaterThanTheNextRead) {
  const Tensor x = floats({1, 2, 3});
  const State<Tensor> cell(x);
  if (device.is_cpu()) {
    EXPECT_REFUSED(cell.assign(x[ints({0, 7, 1})]), "index", "7");
  } else {
    EXPECT_NO_THROW(cell.assign(x[ints({0, 7, 1})]));
    EXPECT_REFUSED((x + 1).to_vector(), "index", "7");
  }
  EXPECT_NO_THROW(device.synchronize());
  expect_values(cell.value(), {1, 2, 3});
  expect_values(x[ints({2})], {3});
}

BACKEND_TEST(Errors, ProbabilitiesThatAreNone) {
  for (const double bad : {-0.5, not_a_number, inf}) {
    expect_failure([](Tensor p) { return bernoulli(p); }, {floats({0.5, bad})}, {"bernoulli"});
    expect_failure([](Tensor p) { return multinomial(p, 1); }, {floats({1, bad})}, {"multinomial"});
    expect_failure([](Tensor p) { return multinomial(p, 3, true); }, {floats({1, bad})}, {"multinomial"});
  }
  expect_failure([](Tensor p) { return multinomial(p, 2); }, {floats({1, 0, 0})}, {"multinomial"});
  expect_failure([](Tensor p) { return multinomial(p, 2, true); }, {floats({0, 0})}, {"multinomial"});
}

BACKEND_TEST(Errors, ShapesThatDependOnDataDoNotCompile) {
  const IntTensor i = ints({1, 0, 2});
  EXPECT_REFUSED(compile([](const IntTensor& i) { return nonzero(i); })(i), "nonzero", "compile");
  EXPECT_REFUSED(compile([](const IntTensor& i) { return masked_select(i, i > 0); })(i), "masked_select", "compile");
  EXPECT_REFUSED(compile([](const IntTensor& i) { return i.index({i > 0}); })(i), "index", "compile");
  EXPECT_REFUSED(compile([](const IntTensor& i) { return bincount(i); })(i), "bincount", "compile");
  EXPECT_REFUSED(compile([](const IntTensor& i) { return one_hot(i); })(i), "one_hot", "compile");
  EXPECT_REFUSED(compile([](const IntTensor& i) { return i.repeat_interleave(i); })(i), "repeat_interleave", "compile");
  expect_values(nonzero(i), {0, 2});
}

BACKEND_TEST(Errors, RanksAndDiagonalsThatDoNotFit) {
  const Tensor x = Tensor::ones({2, 3}, on());
  expect_error([&] { einsum("ii", {x}); }, {"einsum", "'i'", "[2, 3]"});
  expect_error([&] { multinomial(x.unsqueeze(0), 1); }, {"multinomial", "[1, 2, 3]"});
  EXPECT_EQ(x.narrow(0, 0, 0).chunk(3).size(), 3U);
}

BACKEND_TEST(Errors, SizesThatOverflow) {
  const Tensor one = floats({1});
  const IntTensor bytes = ints({1}, {1}, u8).expand({vast});
  EXPECT_REFUSED(Tensor::zeros({vast, 4}, on()), "[4611686018427387904, 4]");
  EXPECT_REFUSED(Tensor::empty({vast}, on()), "[4611686018427387904]");
  EXPECT_REFUSED(Tensor::rand({1LL << 32, 1LL << 32}, on()), "4294967296");
  EXPECT_REFUSED(Tensor::zeros({SIZE_MAX}, on()), "18446744073709551615");
  EXPECT_REFUSED(floats(std::vector<float>(), {1LL << 32, 1LL << 32}), "4294967296");
  EXPECT_REFUSED(one.expand({vast, 4}), "4611686018427387904");
  EXPECT_REFUSED(one.expand({4}).reshape({vast + 1, 4}), "4611686018427387905");
  EXPECT_REFUSED(one.expand({4}).repeat({vast}), "4611686018427387904");
  EXPECT_REFUSED(one.expand({4}).repeat_interleave(vast), "4611686018427387904");
  EXPECT_THROW(one.pad({INT64_MAX, INT64_MAX}), Error);
  EXPECT_THROW(one.diag(INT64_MAX), Error);
  EXPECT_THROW(one.expand({4}).repeat_interleave(IntTensor::full({4}, vast, on())), Error);
  EXPECT_THROW(bincount(ints({INT64_MAX})), Error);
  EXPECT_THROW(cat({bytes, bytes, bytes, bytes}), Error);
  EXPECT_THROW(bytes + bytes.unsqueeze(1), Error);
  EXPECT_THROW(bytes.to_float(), Error);
  EXPECT_THROW(bytes.unfold(0, vast / 2, 1), Error);
  EXPECT_THROW(IntTensor::arange(INT64_MIN, INT64_MAX, on()), Error);
  EXPECT_THROW(Tensor::arange(0, 1e30, on()), Error);
  expect_values(one + 1, {2});
}

BACKEND_TEST(Errors, RunningOutOfMemoryLosesNothing) {
  constexpr std::int64_t petabytes = std::int64_t{1} << 56;  // more than any machine can address
  const Tensor x = floats({1, 2});
  const Tensor wide = x.expand({petabytes, 2});
  const std::size_t in_use = device.memory_stats().bytes_in_use;
  EXPECT_THROW(Tensor::empty({petabytes}, on()), OutOfMemory);
  EXPECT_THROW(wide + 1, OutOfMemory);
  EXPECT_REFUSED(wide.contiguous(), "memory", device.hardware().name());
  EXPECT_EQ(device.memory_stats().bytes_in_use, in_use);
  expect_failure([](Tensor x) { return x.expand({petabytes, 2}).cumsum(1).index({0}); }, {x}, {"memory"});
  expect_values(x * 2, {2, 4});
}

}  // namespace kindling::test
