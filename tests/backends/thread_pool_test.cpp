#include "cpu/thread_pool.hpp"

#include <atomic>
#include <thread>

#include "kindling/threads.hpp"
#include "support/expect.hpp"

namespace kindling::detail::cpu {
namespace {

class PoolThreads : public testing::Test {
 protected:
  void TearDown() override { set_num_threads(before_); }

  static void expect_each_element_once(std::int64_t count, std::int64_t grain) {
    std::vector<int> visits(count);
    parallel_for(count, grain, [&](std::int64_t begin, std::int64_t end) {
      EXPECT_EQ(begin % grain, 0);
      for (std::int64_t i = begin; i < end; ++i) ++visits[i];
    });
    EXPECT_EQ(visits, std::vector<int>(count, 1));
  }

 private:
  int before_ = get_num_threads();
};

TEST_F(PoolThreads, CoverEachElementOnce) {
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    for (const std::int64_t count : {0, 1, 7, 64, 1001, 50000}) expect_each_element_once(count, 3);
  }
}

TEST_F(PoolThreads, ServeSeveralCallersAndNestedJobs) {
  set_num_threads(3);
  std::vector<std::jthread> callers;
  for (int i = 0; i < 3; ++i) {
    callers.emplace_back([] {
      for (int round = 0; round < 200; ++round) run_tasks(4, [](int /*task*/) { expect_each_element_once(20, 2); });
    });
  }
}

TEST_F(PoolThreads, ReallyShareTheWork) {
  set_num_threads(2);
  std::atomic<int> started = 0;
  std::thread::id ran_on[2];
  run_tasks(2, [&](int task) {  // Neither task can end until the other has begun.
    ran_on[task] = std::this_thread::get_id();
    for (++started; started < 2;) std::this_thread::yield();
  });
  EXPECT_NE(ran_on[0], ran_on[1]);
}

TEST_F(PoolThreads, OneMeansTheCallerAlone) {
  set_num_threads(1);
  run_tasks(100,
            [caller = std::this_thread::get_id()](int /*task*/) { EXPECT_EQ(std::this_thread::get_id(), caller); });
  test::expect_error([] { set_num_threads(0); }, {"set_num_threads", "at least 1"});
}

}  // namespace
}  // namespace kindling::detail::cpu
