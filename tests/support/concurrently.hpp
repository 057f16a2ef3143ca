#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <latch>
#include <thread>
#include <vector>

namespace kindling::test {

/// Runs `work(0)` to `work(count - 1)`, each on a thread of its own, all starting together. A throw fails the test.
inline void concurrently(int count, const std::function<void(int)>& work) {
  std::latch start(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(i));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace kindling::test
