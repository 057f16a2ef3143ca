#include <cmath>

#include "data/tables.hpp"
#include "kindling/checkpoint.hpp"
#include "kindling/compile.hpp"
#include "kindling/data/standardizer.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using data::parse_csv;
using data::Table;
using Names = std::vector<std::string>;

Table birds() { return parse_csv("Kind,Body_Mass ,eggs,flies\ntit,1.5,3,yes\nemu,NA,1,no\n,2.5,0,\n"); }

TEST(Table, ColumnsBecomeTensorsOfEachKind) {
  const Table table = birds();
  EXPECT_EQ(table.names(), (Names{"Kind", "Body_Mass", "eggs", "flies"}));
  expect_same(table[1].to_float(), Tensor::from({1.5, NAN, 2.5}));
  expect_values(table[1].missing(), {false, true, false});
  expect_same(table["eggs"].to_int(), IntTensor::from({3, 1, 0}));
  expect_values(table[-1].to_bool({.missing = true}), {true, false, true});
  EXPECT_EQ(table["Kind"].categories(), (Names{"emu", "tit"}));
  expect_values(table["Kind"].to_int({.missing = -1}), {1, 0, -1});
  expect_values(parse_csv("a\n0\n1\n").to_bool(), {false, true});
}

TEST(Table, BecomesAMatrix) {
  const Table table = birds().select({"eggs", "flies"});
  expect_same(table.to_float(), Tensor::from({3, 1, 1, 0, 0, NAN}, {3, 2}));
  expect_same(table.to_int({.missing = 9}), IntTensor::from({3, 1, 1, 0, 0, 9}, {3, 2}));
  expect_values(table.missing(), {false, false, false, false, false, true});
}

TEST(Table, FindsNamesAsPeopleTypeThem) {
  for (const char* name : {"body mass", "BODYMASS", " body_mass"}) EXPECT_EQ(birds()[name].name(), "Body_Mass");
  EXPECT_FALSE(birds().contains("mass"));
  EXPECT_TRUE(parse_csv("ÉTÉ\n1\n").contains("été"));
  const Table twins = parse_csv("ab,AB\n1,2\n");
  expect_values(twins["AB"].to_int(), {2});
  expect_error([&] { twins["Ab"]; }, {"could be column 1 (ab) or column 2 (AB)"});
}

TEST(Table, PicksRowsAndColumns) {
  const Table table = birds();
  EXPECT_EQ(describe(table.drop({"body mass", "flies"}).take(IntTensor::from({2, 0, 0}))),
            "Kind[|tit|tit] eggs(0 3 3)");
  EXPECT_EQ(describe(table.drop_missing()), "Kind[tit] Body_Mass(1.5) eggs(3) flies{1}");
  expect_values(table.drop_missing()["kind"].to_int(), {1});
  expect_values(table.drop_missing({"kind"})["eggs"].to_int(), {3, 1});
  EXPECT_EQ(table.take(IntTensor::zeros({0})).drop_missing().one_hot().to_float().shape(), (Shape{0, 5}));
  expect_values(parse_csv("n\n1\n9007199254740993\n").take(IntTensor::from({1})).to_int(), {9007199254740993});
}

TEST(Table, SpreadsCategoriesOverColumns) {
  EXPECT_EQ(describe(birds().select({"kind", "eggs"}).one_hot()), "Kind=emu{0 1 NA} Kind=tit{1 0 NA} eggs(3 1 0)");
  std::string file = "id\n";
  for (int row = 0; row < 20000; ++row) file += 'x' + std::to_string(row) + '\n';
  expect_error([&] { (void)parse_csv(file, {.header = true}).one_hot(); }, {"id has 20000 categories"});
}

TEST(Table, NoConversionLosesAValue) {
  const Table table = birds();
  expect_error([&] { table.to_float(); }, {"line 2, column 1 (Kind)", "\"tit\" is text", "one_hot()"});
  expect_error([&] { table["kind"].to_bool(); }, {"is text"});
  expect_error([&] { table["kind"].to_int(); }, {"line 4, column 1", "missing"});
  expect_error([&] { table["eggs"].to_bool(); }, {"line 2, column 3", "neither 0 nor 1"});
  expect_error([&] { table.take(IntTensor::from({2}))[1].to_int(); }, {"line 4, column 2", "2.5 is not a whole"});
  expect_error([] { parse_csv("x\n1\n1e39\n").to_float(); }, {"line 3", "too large for f32"});
  for (const std::string cell : {"9223372036854775808", "9007199254740993.0", "inf"}) {
    expect_error([&] { parse_csv("x\n" + cell).to_int(); }, {"line 2", "too large"});
  }
}

TEST(Table, ExplainsMisuse) {
  const Table table = birds();
  expect_error([&] { table["legs"]; }, {"no column \"legs\" among Kind, Body_Mass, eggs, flies"});
  expect_error([&] { table[4]; }, {"position 4 among 4"});
  expect_error([&] { (void)table.select({}); }, {"at least one column"});
  expect_error([&] { (void)table.select({"eggs", "EGGS"}); }, {"two columns are named eggs"});
  expect_error([&] { (void)table.take(IntTensor::from({3})); }, {"no row 3 among 3"});
  expect_error([&] { Table({table[0], table.drop_missing()[1]}).names(); }, {"3 rows", "has 1"});
}

TEST(Schema, GivesALaterFileTheSameColumnsAndCodes) {
  const Scratch scratch;
  const Table training =
      parse_csv("rooms,\"a \"\"b\"\", c\",ok\n2,x,no\n3+,y,yes\n1,\"z,\nz\",no\n", {.text = {"rooms"}});
  for (const char* name : {"model.safetensors", "model.json"}) {
    save(scratch.path(name), {{"schema", to_string(training.schema())}});
    std::string text;
    load(scratch.path(name), {{"schema", text}});
    const data::Schema schema = data::Schema::parse(text);
    EXPECT_EQ(schema, training.schema());
    // On its own this file would have other types, other codes and another order.
    const Table later = parse_csv("OK;extra;a \"b\", c;Rooms\n1;?;y;2\n", {.schema = schema});
    EXPECT_EQ(later.schema(), schema);
    expect_values(later.to_int(), {1, 1, 1});
    expect_values(later.one_hot().to_float(), {0, 1, 0, 0, 1, 0, 1});
  }
}

TEST(Schema, RefusesWhatTheModelHasNotSeen) {
  const data::Schema schema = birds().select({"kind", "eggs"}).schema();
  const std::string file = "kind,eggs\nowl,2\n";
  expect_error([&] { parse_csv(file, {.schema = schema}); }, {"line 2, column 1 (kind)", "\"owl\"", "2 categories"});
  expect_table(file, "Kind[] eggs(2)", {.schema = schema, .unknown_as_missing = true});
  expect_error([&] { parse_csv("kind\ntit\n", {.schema = schema}); }, {"no column \"eggs\""});
  expect_error([&] { parse_csv("kind,eggs\ntit,many\n", {.schema = schema}); }, {"\"many\" is not a number"});
  expect_error([] { data::Schema::parse("a,number\nb,colour\n"); }, {"Schema::parse", "line 2"});
}

BACKEND_TEST(Standardizer, PassesOverMissingValuesAndConstants) {
  const Tensor x = floats({1, 0.1, NAN, NAN, 0.1, NAN, 5, 0.1, NAN}, {3, 3}, DType::f64);
  for (const bool impute : {false, true}) {
    data::Standardizer standardizer(3, {.impute = impute});
    standardizer.to(device);
    standardizer.fit(x);
    expect_values(standardizer.mean.value(), {3, 0.1, 0});
    expect_values(standardizer.scale.value(), {2, 1, 1});
    const double gap = impute ? 0 : NAN;
    expect_values(standardizer(x), {-1, 0, gap, gap, 0, gap, 1, 0, gap});
    expect_same(compile([&](const Tensor& input) { return standardizer(input); })(x), standardizer(x));
    expect_values(standardizer.inverse(floats({2, 2, 2})), {7, 2.1, 2});
  }
}

BACKEND_TEST(Standardizer, KeepsSmallDifferencesFromALargeMean) {
  const Scratch scratch;
  const Tensor x = floats({1700000050, 1700000054}, {2, 1}, DType::f64);
  data::Standardizer fitted(1);
  fitted.to(device);
  fitted.fit(x);
  save(scratch.path("x.json"), fitted);
  data::Standardizer loaded(1);
  loaded.to(device);
  load(scratch.path("x.json"), loaded);
  expect_values(loaded(x), {-1, 1}, exactly);
  expect_values(loaded.inverse(loaded(x)), {1700000050, 1700000054}, exactly);
  EXPECT_EQ(loaded(x.cast(DType::f32)).dtype(), DType::f32);
  EXPECT_EQ(loaded.inverse(x.cast(DType::f32)).dtype(), DType::f32);
}

BACKEND_TEST(Standardizer, TravelsWithItsModel) {
  struct Model : nn::Module {
    data::Standardizer inputs{1};
    KINDLING_FIELDS(inputs)
  };
  const Scratch scratch;
  Model trained;
  trained.inputs.fit(floats({1e6, 1e6 + 4}, {2, 1, 1}));
  EXPECT_TRUE(trained.parameters().empty());
  save(scratch.path("model.json"), trained);
  Model loaded;
  loaded.to(device);
  load(scratch.path("model.json"), loaded);
  expect_values(loaded.inputs(floats({1e6 + 8})), {3});
}

TEST(Standardizer, ExplainsMisuse) {
  data::Standardizer standardizer(2);
  expect_error([&] { standardizer(Tensor::zeros({2, 1})); }, {"[2, 1]", "must end in [2]"});
  expect_error([&] { standardizer.fit(Tensor::zeros({0, 2})); }, {"no samples"});
  expect_error([&] { standardizer.fit(Tensor::from({1, INFINITY}, {1, 2})); }, {"feature 1 of sample 0 is infinite"});
}

}  // namespace
}  // namespace kindling::test
