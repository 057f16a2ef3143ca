#pragma once

// What every engine must do, with any number of processes up to five.

#include "kindling/distributed/process_group.hpp"

namespace kindling::test {

void expect_sums_and_averages(distributed::ProcessGroup& group, Device device);
void expect_a_loop_by_hand_to_match_one_process(distributed::ProcessGroup& group, Device device);
void expect_fit_to_match_one_process(distributed::ProcessGroup& group, Device device);

}  // namespace kindling::test
