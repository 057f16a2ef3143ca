#include "capture/hazards.hpp"

#include <gtest/gtest.h>

namespace kindling::detail {
namespace {

using Ranges = std::vector<Footprint::Range>;
using Waits = std::vector<std::vector<std::size_t>>;

Waits waits_of(const std::vector<std::pair<Ranges, Ranges>>& reads_and_writes) {
  std::vector<Footprint> steps(reads_and_writes.size());
  for (std::size_t i = 0; i < steps.size(); ++i) std::tie(steps[i].reads, steps[i].writes) = reads_and_writes[i];
  return dependencies(steps);
}

constexpr Footprint::Range first{0, 10};
constexpr Footprint::Range second{10, 20};
constexpr Footprint::Range third{20, 30};

TEST(Hazards, ReadersRunSideBySide) {
  EXPECT_EQ(waits_of({{{}, {first}}, {{first}, {second}}, {{first}, {third}}}), (Waits{{}, {0}, {0}}));
}

TEST(Hazards, ReuseWaitsForEveryReaderButNotForWhatThoseImply) {
  EXPECT_EQ(waits_of({{{}, {first}}, {{first}, {second}}, {{first}, {third}}, {{}, {first}}}),
            (Waits{{}, {0}, {0}, {2, 1}}));
}

TEST(Hazards, PartlyOverlappingRangesConflictAndEmptyOnesDoNot) {
  EXPECT_EQ(waits_of({{{}, {first}}, {{}, {second}}, {{}, {{9, 11}}}, {{}, {{5, 5}}}}), (Waits{{}, {}, {1, 0}, {}}));
}

TEST(Hazards, ALongChainInPlaceWaitsOnlyForTheStepBefore) {
  const Waits waits = waits_of(std::vector(200, std::pair<Ranges, Ranges>{{first, second}, {first}}));
  for (std::size_t i = 1; i < waits.size(); ++i) EXPECT_EQ(waits[i], std::vector{i - 1});
}

}  // namespace
}  // namespace kindling::detail
