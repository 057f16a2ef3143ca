#include "kindling/profiler.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <memory>
#include <thread>

#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using testing::HasSubstr;

ProfileRow row_named(const Profiler& profiler, const std::string& name) {
  const std::vector<ProfileRow> rows = profiler.rows();
  const auto found = std::ranges::find(rows, name, &ProfileRow::name);
  return found == rows.end() ? ProfileRow() : *found;
}

}  // namespace

BACKEND_TEST(Profiler, CountsCallsAndBytesEagerAndCompiled) {
  const Tensor x = Tensor::ones({10, 20}, on());
  const Tensor row = Tensor::ones({20}, on());
  const auto f = [&](const Tensor& y) { return exp(y + row); };
  const auto compiled = compile(f);
  const Profiler profiler;
  f(x.transpose().transpose());
  for (int i = 0; i < 3; ++i) compiled(x);

  EXPECT_EQ(profiler.rows().size(), 3) << profiler;
  EXPECT_EQ(row_named(profiler, "add").calls, 1);
  EXPECT_EQ(row_named(profiler, "add").shapes, "f32[10, 20] f32[20]");
  EXPECT_EQ(row_named(profiler, "exp").bytes, 1600);
  EXPECT_EQ(row_named(profiler, "fused[add exp]").calls, 3);
  EXPECT_EQ(row_named(profiler, "fused[add exp]").bytes, 3 * 1680);
  EXPECT_THAT(to_string(profiler), HasSubstr("fused[add exp] f32[10, 20]"));
  for (const ProfileRow& timed : profiler.rows()) EXPECT_GT(timed.seconds, 0) << timed.name;
}

BACKEND_TEST(Profiler, LeavesWhatAPlanDoesAsItIs) {
  const auto f = compile([](const Tensor& x) { return (x + floor(rand_like(x) * 9)).cumsum(0).cumsum(1) * 2 - 1; });
  const Tensor x = Tensor::ones({5, 3}, on());
  const auto seeded = [&] {
    manual_seed(7);
    return f(x);
  };
  const Tensor before = seeded();
  {
    const Profiler profiler;
    expect_same(seeded(), before, exactly);
    EXPECT_EQ(row_named(profiler, "cumsum").calls, 2) << profiler;
  }
  expect_same(seeded(), before, exactly);
}

TEST(Profiler, SeesItsOwnThreadUnlessAnotherIsInsideIt) {
  const Tensor x = Tensor::ones({3});
  auto outermost = std::make_unique<Profiler>();
  const Profiler outer;
  {
    const Profiler inner;
    outermost.reset();
    sin(x);
    EXPECT_EQ(inner.rows().size(), 1);
  }
  std::thread([&] { cos(x); }).join();
  exp(x);
  ASSERT_EQ(outer.rows().size(), 1);
  EXPECT_EQ(outer.rows()[0].name, "exp");
}

TEST(Profiler, WritesAChromeTrace) {
  const Scratch folder;
  const Profiler profiler;
  exp(Tensor::ones({3}));
  profiler.save_chrome_trace(folder.path("trace.json"));
  const std::string event = R"(\{"ph": "X", "pid": 0, "tid": 0, "name": "[a-z]+", "ts": [0-9.]+, "dur": [0-9.]+, )"
                            R"("args": \{"shapes": "[^"]*"\}\})";
  EXPECT_THAT(contents_of(folder.path("trace.json")),
              testing::MatchesRegex(R"(\{"traceEvents": \[)" + ('\n' + event) + ",\n" + event + "\n]\\}\n"));
  expect_error([&] { profiler.save_chrome_trace(folder.path("absent/trace.json")); },
               {"absent/trace.json", "does not exist"});
}

}  // namespace kindling::test
