#include "memory/shortage.hpp"
#include "memory/training.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

/// Not a byte more may be in use after any tenth of the steps than after the first tenth.
template <class Model>
void expect_flat_memory(Device device, bool compiled, int steps) {
  const Training<Model> training(device, compiled);
  const auto run_a_tenth = [&] {
    for (int i = 0; i < steps / 10; ++i) training.step();
  };
  const double first_loss = training.step().item();
  run_a_tenth();
  const Footprint early(device);
  for (int tenth = 2; tenth <= 10; ++tenth) {
    run_a_tenth();
    const Footprint now(device);
    ASSERT_EQ(now, early) << "after " << tenth * (steps / 10) << " steps";
  }
  EXPECT_LT(training.step().item(), first_loss / 10);
}

}  // namespace

AUTODIFF_TEST(LongRun, AMillionCompiledStepsKeepMemoryFlat) { expect_flat_memory<OneLayer>(device, true, 1'000'000); }

AUTODIFF_TEST(LongRun, EveryLayerKeepsMemoryFlat) {
  for (const bool compiled : {false, true}) expect_flat_memory<EveryLayer>(device, compiled, 200);
}

}  // namespace kindling::test
