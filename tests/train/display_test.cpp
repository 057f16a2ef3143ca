#include <gmock/gmock.h>

#include "kindling/nn/batch_norm.hpp"
#include "kindling/nn/sequential.hpp"
#include "kindling/nn/summary.hpp"
#include "kindling/train/progress_bar.hpp"
#include "support/mlp.hpp"
#include "train/printed.hpp"

namespace kindling::test {
namespace {

using testing::MatchesRegex;

void two_steps(std::FILE* stream, std::optional<double> interval) {
  train::Mean loss;
  train::ProgressBar bar("run", 4, {.metrics = {loss}, .initial = 1, .output = stream, .interval = interval});
  loss.update(Tensor::full({}, 0.5));
  bar.advance();
  loss.update(Tensor::full({}, 1.5));
  bar.advance(2);
  bar.finish();
}

const std::string rate = "[0-9.]+ (it/s|s/it)";
const std::string last_line = "run  4/4  " + rate + "  [0-9.]+ s  loss 1.0000";

TEST(ProgressBar, WritesPlainLinesOffATerminal) {
  EXPECT_THAT(printed([](std::FILE* stream) { two_steps(stream, 1e9); }), MatchesRegex(last_line + "\n"));
  EXPECT_THAT(printed([](std::FILE* stream) { two_steps(stream, 0); }),
              MatchesRegex("run  2/4  " + rate + "  [0-9.]+ s left  loss 0.5000\nrun  4/4[^\n]*\n" + last_line + "\n"));
}

TEST(ProgressBar, RedrawsOneLineOnATerminal) {
  const std::string restart = "\r\\^\\[K";
  EXPECT_THAT(shown(120, [](std::FILE* stream) { two_steps(stream, 0); }),
              MatchesRegex(restart + "run \\[#{15}-{15}]  2/4  " + rate + "  [0-9.]+ s left  loss 0.5000" + restart +
                           "run \\[#{30}]  4/4[^\n]*" + restart + last_line + "\r\n"));
}

TEST(ProgressBar, NeverWrapsAndEndsAnUnfinishedLine) {
  const auto one_step = [](std::FILE* stream) {
    train::ProgressBar("a\tb", 2, {.output = stream, .interval = 0}).advance();
  };
  EXPECT_EQ(shown(22, one_step), "\r^[Ka\\u0009b [#####-----]\r\n");
  EXPECT_EQ(shown(21, one_step), "\r^[K50%\r\n");
}

TEST(ProgressBar, WritesPlainLinesOnATerminalIfAsked) {
  const auto one_step = [](std::FILE* stream) {
    train::ProgressBar("run", 2, {.output = stream, .interval = 0, .plain = true}).advance();
  };
  EXPECT_THAT(shown(80, one_step), MatchesRegex("run  1/2  [^\r]* left\r\n"));
}

TEST(ProgressBar, MakesRoomWhenItPauses) {
  const auto with_a_note = [](std::FILE* stream) {
    train::ProgressBar bar("a long label", 2, {.output = stream, .interval = 0});
    bar.advance();
    bar.pause();
    std::fputs("note\n", stream);
  };
  EXPECT_EQ(shown(10, with_a_note), "\r^[K50%\r^[Knote\r\n");
}

struct Net : nn::Module {
  Net() {
    twin.weight.tie(head.weight);
    body.at(0).freeze();
  }

  nn::Sequential body{nn::Linear{100, 20}, nn::BatchNorm1d{20}};
  nn::Linear head{20, 3};
  nn::Linear twin{20, 3};
  Parameter scale{Tensor::ones({})};
  KINDLING_FIELDS(body, head, twin, scale)
};

TEST(Summary, ListsLayersShapesAndCounts) {
  EXPECT_EQ(nn::summary(Net()), R"(Layer    Type         Parameters  Shapes
(model)  Net               2,127  scale []
body     Sequential        2,060
body.0   Linear            2,020  weight [20, 100], bias [20]
body.1   BatchNorm1d          40  weight [20], bias [20], running_mean [20], running_var [20], num_batches_tracked []
head     Linear               63  weight [3, 20], bias [3]
twin     Linear               63  weight [3, 20], bias [3]
2,127 parameters: 107 trainable, 2,020 frozen
)");
}

}  // namespace
}  // namespace kindling::test
