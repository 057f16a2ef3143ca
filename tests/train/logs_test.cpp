// tests/interop/logs_test.py gives these files to other programs' readers.

#include <gmock/gmock.h>

#include <cmath>

#include "kindling/train/history.hpp"
#include "kindling/train/tensorboard.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"
#include "support/locale.hpp"

namespace kindling::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using train::History;

std::string csv_of(const History& history) {
  const Scratch scratch;
  history.save_csv(scratch.path("log.csv"));
  return contents_of(scratch.path("log.csv"));
}

std::string svg_of(const History& history) {
  const Scratch scratch;
  history.save_svg(scratch.path("curves.svg"));
  return contents_of(scratch.path("curves.svg"));
}

History curve_of(const std::vector<double>& values) {
  History history;
  for (std::size_t i = 0; i < values.size(); ++i) history.add(static_cast<std::int64_t>(i), {{"loss", values[i]}});
  return history;
}

TEST(History, CsvHasAColumnForEachCurveInAnyLocale) {
  const DecimalCommaLocale locale;
  History history("epoch");
  history.add(1, {{"loss", 0.5}});
  history.add(2, {{"loss", 0.1}, {"val_loss", -NAN}});
  history.add(3000, {{"val_loss", 1234.5}});
  EXPECT_EQ(csv_of(history), "epoch,loss,val_loss\n1,0.5,\n2,0.1,nan\n3000,,1234.5\n");
  EXPECT_THAT(svg_of(history), HasSubstr("1234.5000"));
}

TEST(History, NamesStayText) {
  History history("<b>");
  history.add(0, {{"a,\"b\"", 1}, {"=SUM(1)", 2}, {" @x", 3}, {"two\nlines", 4}, {"</text>&\xFF", 5}});
  EXPECT_EQ(csv_of(history), R"csv(<b>,"a,""b""","'=SUM(1)","' @x",two\nlines,</text>&\xff
0,1,2,3,4,5
)csv");
  EXPECT_THAT(svg_of(history), AllOf(HasSubstr(R"(>&lt;/text&gt;&amp;\xff<)"), Not(HasSubstr("<b>"))));
  EXPECT_THAT(history.at("two\nlines").values, ElementsAre(4));
}

TEST(History, SurvivesAsText) {
  History history("an axis");
  history.add(-1, {{"a b\n", 0.1}, {"", INFINITY}});
  history.add(7, {{"a b\n", NAN}, {"tiny", 5e-324}});
  EXPECT_EQ(csv_of(History::parse(to_string(history))), csv_of(history));
  expect_error([] { History::parse("step\n1 x loss\n"); }, {"\"x\" is not a number"});
  expect_error([] { History::parse("step\n1 2 lo"); }, {"breaks off"});
}

TEST(History, ALongNameIsCutOnlyOnce) {
  for (std::size_t length = 390; length <= 405; ++length) {
    History history;
    history.add(0, {{std::string(length, 'x') + "\x01y", 1}});
    const std::string& kept = history.curves()[0].name;
    EXPECT_EQ(kept.ends_with("..."), length > 393);
    EXPECT_THAT(History::parse(to_string(history)).at(kept).values, ElementsAre(1));
    EXPECT_EQ(to_string(History::parse(to_string(history))), to_string(history));
  }
}

TEST(History, RefusesDoublePointsAndStaysWhole) {
  History history = curve_of({1, 2});
  expect_error([&] { history.add(1, {{"new", 0}, {"loss", 0}}); }, {"loss has reached step 1"});
  expect_error([&] { history.add(2, {{"loss", 0}, {"loss", 0}}); }, {"two readings are named loss"});
  expect_error([&] { history.at("new"); }, {"no curve new", "{loss}"});
  expect_error([&] { history.save_csv("/no/such/folder/log.csv"); }, {"save_csv", "/no/such/folder/log.csv"});
  EXPECT_THAT(history.at("loss").values, ElementsAre(1, 2));
}

// The plot runs from 62 to 418 across, and from 254 up to 62.
TEST(Curves, PlaceThePointsAndLeaveGaps) {
  EXPECT_THAT(svg_of(curve_of({0, 5, NAN, 10, 10})), HasSubstr("'M62.0 254.0L151.0 158.0M329.0 62.0L418.0 62.0'"));
}

TEST(Curves, ValidationSharesAChart) {
  History history;
  history.add(1, {{"val_loss", 2}, {"loss", 1}});
  EXPECT_THAT(svg_of(history), HasSubstr("width='440' height='300'"));
  history.add(1, {{"val_only", 1}, {"rate", 1}});
  EXPECT_THAT(svg_of(history), HasSubstr("width='880' height='600'"));
}

TEST(Curves, ReplaceTheCharactersThatXmlForbids) {
  History history;
  history.add(1, {{"a\uFFFEz", 1}});
  EXPECT_THAT(svg_of(history), HasSubstr("a\uFFFDz"));
}

TEST(Curves, AnyValuesGiveFiniteCoordinates) {
  for (const std::vector<double>& values : std::vector<std::vector<double>>{
           {}, {0}, {3, 3}, {-2, -2}, {NAN, 1}, {1e308, -1e308, 0}, {0, 5e-324}, {1, 1 + 1e-15}, {-1e299, 1e299}}) {
    const std::string svg = svg_of(curve_of(values));
    EXPECT_THAT(svg, AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf")), testing::EndsWith("</svg>\n")));
    EXPECT_LT(svg.size(), 5000U);
  }
}

TEST(TensorBoard, WritesEachRecordAtOnce) {
  using namespace std::string_literals;
  const Scratch scratch;
  train::TensorBoardLog log(scratch.path("runs/first"));
  log.add(7, {{"loss", 0.5}});
  const std::string bytes = contents_of(log.path());
  ASSERT_EQ(bytes.size(), 40U + 42U);
  EXPECT_EQ(bytes.substr(23, 13), "brain.Event:2");
  EXPECT_EQ(bytes.substr(40, 13), "\x1a\0\0\0\0\0\0\0\x12\x9b\xd8\x2d\x09"s);  // the length and its checksum
  EXPECT_EQ(bytes.substr(61, 17), "\x10\x07\x2a\x0d\x0a\x0b\x0a\x04loss\x15\0\0\0\x3f"s);
  EXPECT_GT(train::TensorBoardLog(scratch.path("runs/first")).path(), log.path());
  expect_error([&] { train::TensorBoardLog(scratch.write("file", "")).path(); }, {"file", "Not a directory"});
}

}  // namespace
}  // namespace kindling::test
