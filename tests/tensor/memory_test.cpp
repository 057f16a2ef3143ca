// What shares memory, what is copied and how often, and tensors of more than 2^31 elements.

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/backend.hpp"
#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "kindling/state.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "tensor/reference.hpp"

namespace kindling::test {
namespace {

const void* address_of(const AnyTensor auto& x) {
  const Value& value = x.raw();
  return value.storage->data + value.offset * size_of(value.dtype);
}

std::uint64_t allocations_in(Device device, const std::function<void()>& action) {
  const std::uint64_t before = device.memory_stats().allocations;
  action();
  return device.memory_stats().allocations - before;
}

/// Notes each op, and each transfer with its host address.
struct Traffic : Decorator {
  using Decorator::Decorator;

  Values run(const Op& op, std::span<const Value> inputs) override {
    ops.emplace_back(op.name());
    return inner().run(op, inputs);
  }
  void copy(void* to, const void* from, std::size_t bytes, Transfer direction) override {
    transfers.push_back(direction == Transfer::to_host ? to : from);
    inner().copy(to, from, bytes, direction);
  }

  std::vector<std::string> ops;
  std::vector<const void*> transfers;
};

template <class T>
void expect_moves_for_free(const T& x) {
  const Device hardware = x.device().hardware();
  const std::uint64_t nodes = graph_stats().created;
  const auto move_about = [&] {
    const T outer = x.to_device(autodiff(hardware));
    const T inner = outer.reshape({3, -1}).to_device(hardware);
    EXPECT_EQ(outer.device(), autodiff(hardware));
    EXPECT_EQ(inner.device(), hardware);
    EXPECT_EQ(address_of(outer), address_of(x));
    EXPECT_EQ(address_of(inner), address_of(x));
  };
  EXPECT_EQ(allocations_in(hardware, move_about), 0);
  EXPECT_EQ(graph_stats().created, nodes);
}

}  // namespace

BACKEND_TEST(Memory, MovingToAndFromAutodiffAllocatesNothing) {
  expect_moves_for_free(IntTensor::arange(6, on()));
  expect_moves_for_free(BoolTensor::rand({2, 3}, on()));
  expect_moves_for_free(Tensor::rand({2, 3}, on()));
}

BACKEND_TEST(Memory, ViewsAllocateNothing) {
  const IntTensor x = IntTensor::arange(24, on()).reshape({2, 3, 4});
  std::vector<IntTensor> views;
  const auto make_views = [&] {
    views = {x.flatten(),
             x.unsqueeze(0).squeeze(),
             x.transpose(),
             x.permute({2, 0, 1}).reshape({2, 2, 6}),
             x.expand({5, 2, 3, 4}),
             x.narrow(2, 1, 2).reshape({6, 2}),
             x.flip({0, 2}),
             x.unfold(2, 2, 1),
             x.split(2, 1)[1],
             x.chunk(2)[1],
             x.index({1, NewAxis, Ellipsis, Slice{{}, {}, -2}}),
             meshgrid({x[0][0], x[1][1]})[1],
             bitcast<std::uint64_t>(x),
             x.contiguous(),
             x.cast(i64),
             x.to_int()};
  };
  EXPECT_EQ(allocations_in(device, make_views), 0);
  for (const IntTensor& view : views) EXPECT_EQ(view.raw().storage, x.raw().storage) << view;
  EXPECT_EQ(allocations_in(device, [&] { x.transpose().reshape({-1}); }), 1);
  EXPECT_NE(address_of(x.clone()), address_of(x));
}

TEST(Memory, BorrowingAndAdoptingCopyNothing) {
  std::vector<float> numbers = {1, 2, 3, 4};
  std::vector<std::uint8_t> bytes = {5, 6};
  const std::array<bool, 2> flags = {true, false};
  const void* first_byte = bytes.data();
  Tensor borrowed;
  IntTensor adopted;
  BoolTensor mask;
  const auto wrap = [&] {
    borrowed = Tensor::borrow(numbers, {2, 2});
    adopted = IntTensor::from(std::move(bytes), {.device = autodiff(Device::cpu())});
    mask = BoolTensor::borrow(flags);
  };
  EXPECT_EQ(allocations_in(Device::cpu(), wrap), 0);
  EXPECT_EQ(address_of(borrowed), numbers.data());
  EXPECT_EQ(address_of(adopted), first_byte);
  EXPECT_EQ(address_of(mask), flags.data());
  expect_values(adopted, {5, 6});
  expect_values(mask, {true, false});

  const Tensor copied = Tensor::from(numbers);
  numbers[0] = 9;
  expect_values(copied, {1, 2, 3, 4});
}

TEST(Memory, BorrowedMemoryIsNeverWritten) {
  std::vector<float> numbers = {1, 2};
  expect_values(Tensor::borrow(numbers) + 1, {2, 3});
  const State<Tensor> cell(Tensor::borrow(numbers));
  compile([&] { cell.assign(cell.value() * 2); })();
  cell.assign(cell.value() + 1);
  expect_values(cell.value(), {3, 5});
  EXPECT_EQ(numbers, (std::vector<float>{1, 2}));
}

BACKEND_TEST(Memory, HostDataIsCopiedOnceAndNotConverted) {
  const auto traffic = std::make_shared<Traffic>(device);
  const Device watched(traffic);
  const std::vector<std::int16_t> in = {1, -2, 3};
  const std::array<bool, 3> flags_in = {true, false, true};
  std::vector<std::int16_t> out(3);
  std::array<bool, 3> flags_out{};
  const auto round_trip = [&] {
    IntTensor::from(in, {.device = watched}).copy_to(out);
    BoolTensor::from(flags_in, {.device = watched}).copy_to(flags_out);
  };
  EXPECT_EQ(allocations_in(device, round_trip), 2);
  EXPECT_EQ(traffic->ops, std::vector<std::string>());
  EXPECT_EQ(traffic->transfers, (std::vector<const void*>{in.data(), out.data(), flags_in.data(), flags_out.data()}));
  EXPECT_EQ(out, in);
  EXPECT_EQ(flags_out, flags_in);
}

BACKEND_TEST(Memory, EveryDTypeTravelsInAnyLayout) {
  for (const DType dtype : all_dtypes()) {
    const Value on_host = detail::flip(upload({{3}, dtype, {lowest(dtype), 1, highest(dtype)}}, Device::cpu()), 0);
    const Value moved = detail::to_device(on_host, device);
    const Host back = download(detail::to_device(detail::expand(moved, {2, 3}), Device::cpu()));
    EXPECT_EQ(moved.device(), device);
    EXPECT_EQ(back.dtype, dtype);
    EXPECT_EQ(back.values, (Lane{highest(dtype), 1, lowest(dtype), highest(dtype), 1, lowest(dtype)})) << dtype;
  }
  EXPECT_EQ(BoolTensor::zeros({0, 3}).to_device(device).to_device(Device::cpu()).shape(), (Shape{0, 3}));
}

BACKEND_TEST(Memory, TheLastViewFreesTheBuffer) {
  const std::size_t before = device.memory_stats().bytes_in_use;
  BoolTensor view = BoolTensor::rand({1 << 16}, on())[7];
  EXPECT_EQ(device.memory_stats().bytes_in_use, before + (1 << 16)) << "a bool takes one byte";
  view = {};
  EXPECT_EQ(device.memory_stats().bytes_in_use, before);
}

BACKEND_TEST(Memory, ACompiledIndexPutWritesItsCellInPlace) {
  constexpr int rows = 4096;
  const State<Tensor> by_position(Tensor::zeros({rows, 16}, on()).clone());
  const State<BoolTensor> by_slice(BoolTensor::zeros({rows, 64}, on()).clone());
  const auto store = compile([&](const IntTensor& slot, const Tensor& row) {
    by_position.assign(index_put(by_position.value(), {slot}, row));
    by_slice.assign(index_put(by_slice.value(), {Slice{}, 3}, slot[0] == 2));
  });
  store(ints({0}), floats({1}));
  const void* rows_at = address_of(by_position.value());
  const void* flags_at = address_of(by_slice.value());
  device.reset_peak_memory();
  const std::size_t in_use = device.memory_stats().bytes_in_use;
  store(ints({1}), floats({2}));
  store(ints({2}), floats({3}));
  EXPECT_EQ(address_of(by_position.value()), rows_at);
  EXPECT_EQ(address_of(by_slice.value()), flags_at);
  EXPECT_LT(device.memory_stats().peak_bytes - in_use + store.plan().arena_bytes, rows * 64) << store.plan();
  EXPECT_EQ(by_slice.value().sum().item(), rows);

  const Tensor held = by_position.value();
  store(ints({0}), floats({9}));
  expect_values(held.index({Slice{0, 4}, 15}), {1, 2, 3, 0});
  expect_values(by_position.value().index({Slice{0, 4}, 15}), {9, 2, 3, 0});
}

namespace {

/// Skips the test on a device that refuses the gigabytes, and gives them back afterwards.
void given_room(Device device, const std::function<void()>& body) {
  try {
    body();
  } catch (const OutOfMemory& error) {
    GTEST_SKIP() << error.what();
  }
  device.empty_cache();
}

}  // namespace

/// These take seconds, so they run once on each piece of hardware.
template <class B>
class Huge : public testing::Test {};
using BareBackends = testing::Types<Cpu, Cuda>;
TYPED_TEST_SUITE(Huge, BareBackends, BackendName);

KINDLING_TYPED_TEST(Huge, HugeCountsHave64Bits) {
  const IntTensor ones = ints({1}, {1}, u8).expand({(std::int64_t{1} << 32) + 5});
  EXPECT_EQ(ones.sum().item(), 4'294'967'301);
}

KINDLING_TYPED_TEST(Huge, HugeOffsetsHave64Bits) {
  given_room(device, [&] {
    const IntTensor row_numbers = (IntTensor::arange(65537, on()) / 512).cast(u8).unsqueeze(1);
    const State<IntTensor> cell(row_numbers + IntTensor::ones({32768}, on(u8)));
    compile([&](const IntTensor& value) { cell.assign(index_put(cell.value(), {-1, -1}, value)); })(
        ints({200}, {}, u8));
    const IntTensor x = cell.value();
    EXPECT_EQ(x.numel(), 2'147'516'416);
    expect_values(x.index({-1, Slice{-2}}), {129, 200});
    expect_values(x.index({Slice{-2}, -1}) + 1, {129, 201});
    expect_values(x.flatten().gather(0, ints({0, 2'147'516'415})), {1, 200});
    EXPECT_EQ(x.argmax().item(), 2'147'516'415);
  });
}

}  // namespace kindling::test
