// A file that is broken, or could be read in two ways, is refused with the place, the cause and the way out.

#include <filesystem>

#include "data/tables.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using namespace std::string_literals;

void expect_refusal(const std::string& bytes, const std::vector<std::string_view>& parts,
                    const data::CsvOptions& options = {}, Here here = {}) {
  expect_error([&] { data::parse_csv(bytes, options); }, parts, here);
}

TEST(CsvErrors, NameTheFile) {
  const Scratch scratch;
  expect_error([&] { data::read_csv(scratch.path("absent.csv")); }, {"read_csv", "absent.csv", "No such file"});
  expect_error([&] { data::read_csv(scratch.path("")); }, {"directory"});
  expect_error([&] { data::read_csv(scratch.write("x.csv", "a\n1\nb\n")); }, {"x.csv: line 3, column 1 (a): \"b\""});
}

TEST(CsvErrors, NothingToRead) {
  for (const char* file : {"", "\n \n", ",,\n", "\xEF\xBB\xBF", "sep=;\n"}) expect_refusal(file, {"it is empty"});
  expect_refusal("a,b\n", {"no rows of data"});
  expect_refusal("a\n1\n", {"empty from line 9"}, {.first_line = 9});
}

TEST(CsvErrors, NotText) {
  expect_refusal("PK\3\4....", {"spreadsheet", "save the table as CSV"});
  expect_refusal("a,b\n1,\0\n"s, {"line 2", "zero byte"});
  expect_refusal("a,b\n\x81,1\n", {"line 2 is not UTF-8 or Windows-1252"});
  expect_refusal("\xEF\xBB\xBFn,b\n\xE9,1\n", {"line 2 is not UTF-8"});
  expect_refusal("\xFF\xFEx\0\n\0y"s, {"line 2 is not UTF-16LE"});
  expect_refusal("a,b\n\xE9,1\né,2\n", {"mixes encodings", "line 3 has UTF-8", "line 2 has bytes"});
}

TEST(CsvErrors, BrokenQuotes) {
  expect_refusal("a,b\n1,\"x\n2,y\n", {"line 2, column 2", "never closed"});
  expect_refusal("a;b\n1;\"x\n2;\"y\"\n", {"line 2, column 2", "closes on line 3", "followed by y"});
}

TEST(CsvErrors, RowsOfAnotherLength) {
  expect_refusal("a,b,c\n\"x\ny\",2,3\nz,5\n", {"line 4, column 3", "has 2 fields", "header on line 1 has 3"});
  expect_refusal("1,7\n3,4,5\n6,2\n", {"line 2, column 3", "most rows have 2"});
  // The extra field is empty, but the 5 is in the wrong column.
  expect_refusal("a,b\n1,2\n1,5,\n3,4\n", {"line 3", "has 3 fields"});
  // Neither a title above four columns of whole numbers, nor one above two.
  expect_refusal("a,b\n1,5,2,5\n3,5,4,5\n", {"line 2", "has 4 fields", "header on line 1 has 2"});
  expect_refusal("x\n1,5\n2,5\n", {"line 2", "{.first_line}", "{.decimal = ','}"});
}

TEST(CsvErrors, AnAmbiguousSeparator) {
  expect_refusal("Lee, A;5\nKim, B;6\n", {"line 1", "',' or ';'", "{.separator}"});
}

TEST(CsvErrors, AnAmbiguousHeader) {
  expect_refusal("id,2019\n1,5\n2,6\n", {"line 1, column 2", "\"2019\"", "{.header = true}"});
  for (const char* file : {"land,2019,2020\nMali,1.5,2\n", "0,1\n0.5,7\n", "id,400,410,420\nx,3,1,2\n", "a,b\nc,d\n"}) {
    expect_refusal(file, {"line 1", "a column's name or a value"});
  }
}

TEST(CsvErrors, AFirstRowThatCouldBeEither) {
  for (const char* file :
       {",0\n0,1.5\n1,2.5\n", "0\n1.5\n2.5\n", "0,1,2\n10,20,30\n5,1,7\n", "land,2019,2020\nA,1900,2000\nB,12,15\n",
        "land,2019,2020\nA,1900,2000\n", "Adelie,None\nAdelie,3.5\nGentoo,4.5\n",
        "Adelie,lost\nAdelie,3.5\nGentoo,4.5\n", "Anna,-\nBob,3.5\nCy,4.5\n", "Anna,<0.1\nBob,3.5\n"}) {
    expect_refusal(file, {"line 1", "a column's name or a value", "{.header"});
  }
}

TEST(CsvErrors, ATitleOrAHeader) {
  std::string survey = "Survey,March\nanswer,town\n";
  for (int pair = 0; pair < 60; ++pair) survey += "red,Oslo\nblue,Rome\n";
  const std::vector<std::string_view> parts = {"line 1, column 1", "a title or the header", "{.first_line = 2}"};
  for (const std::string& file : {survey, "name,height,\n,cm,kg\nA,170,60\n"s, "time,,temp\ns,m,C\n1,2,3\n"s}) {
    expect_refusal(file, parts);
    expect_refusal(file, parts, {.header = true});
  }
  expect_refusal("name,\nAnna,1\nBob,2\n", parts, {.header = true});
  EXPECT_EQ(data::parse_csv(survey.substr(survey.find("answer"))).row_count(), 120);
  EXPECT_EQ(data::parse_csv(survey, {.first_line = 2})["town"].categories().size(), 2);
}

TEST(CsvErrors, Totals) {
  for (const std::string footer : {"Total,6\nSource: ONS,\n", "Total (all regions),7\n", "Mean,2\nStd dev,1\n",
                                   "Yhteensä,6\n", "Yhteensä,6\n,\nLähde,\n"}) {
    expect_refusal("region,n\nN,1\nS,2\nE,3\n" + footer,
                   {"line 5, column 1 (region)", "sums up", "above it with {.last_line = 4}"});
  }
  expect_refusal("Art;Masse\nA;37,5\nB;38,0\nA;32,5\nSumme;108,0\n", {"line 5", "every row with {.last_line = 5}"});
  expect_refusal("k,m,l\nA,3750,39.1\nB,3800,39.5\nA,3250,40.3\n,10800,118.9\n", {"line 5, column 2 (m)", "sums up"});
}

TEST(CsvErrors, NotesBelowTheTable) {
  const std::string table = "species,island,mass,sex\nA,x,3750,f\nB,y,3800,m\n";
  for (const std::string note : {"Source: Palmer,,,\n", "Source: Gorman, Fraser,,\n", "See notes,,,\nmore,,,\n"}) {
    expect_refusal(table + note, {"line 4, column 1 (species)", "a note below", "{.last_line = 3}"});
  }
  expect_refusal(table + ",,,\nConfidential,,,\n", {"line 5", "a note below"}, {.text = {"species"}});
}

TEST(CsvErrors, DatesAndTimesProveNoDecimalPoint) {
  for (const char* file : {"t;v\n08.30;1,250\n09.45;2,500\n", "t;v\n01.02;1.250\n02.02;2.500\n03.02;980\n",
                           "t\tv\n1.1\t1.250\n1.2\t2.500\n", "t;v\n0.125;1,234\n"}) {
    expect_refusal(file, {"line 2, column 2 (v)", "thousands", "{.decimal"});
  }
}

TEST(CsvErrors, StrayWordsAmongFewValues) {
  for (const char* file : {"a,b\n1,#DIV/0!\n2,#VALUE!\n3,4\n4,4\n", "a,b\n1,-\n2,-\n3,5\n4,n.a.\n5,5\n",
                           "a,b\n1,lost\n2,broken\n3,5\n4,5\n5,5\n", "a,b\n1,-\n2,yes\n3,no\n4,yes\n"}) {
    expect_refusal(file, {"line 2, column 2 (b)", "{.missing}", "{.text}"});
  }
}

TEST(CsvErrors, NumbersWithSpacesAndNoSeparator) {
  expect_refusal("100 200\n300 400\n", {"line 1, column 1", "one number or several", "{.decimal}"});
  expect_table("100 200\n300 400\n", "column_1(100200 300400)", {.decimal = '.'});
}

TEST(CsvErrors, ARareCategoryIsNotTakenForAHeader) {
  expect_refusal("emu,NA\ntit,1\ntit,2\n", {"line 1", "a column's name or a value"});
  expect_refusal("emu\ntit\ntit\ntit\nowl\n", {"line 1", "a column's name or a value"});
  expect_table("a,,c\nemu,x,p\ntit,y,q\ntit,z,r\n", "a[emu|tit|tit] column_2[x|y|z] c[p|q|r]", {.header = true});
}

TEST(CsvErrors, AnAmbiguousNumber) {
  expect_refusal("a;b\n1;2\n3;1.234\n", {"line 3, column 2 (b)", "\"1.234\"", "thousands", "{.decimal"});
  expect_refusal("a,b\n1,\"1,234\"\n", {"line 2, column 2 (b)", "thousands"});
  expect_refusal("a;b;c\n0,5;0.5;1.234\n", {"column 3 (c)", "thousands"});
  expect_refusal("a;b\n1.5;1\n2,5;1\n", {"line 3, column 1 (a)", "decimal point of \"1.5\" on line 2"});
  expect_refusal("a;b\n1.5;1\n", {"line 2", "decimal comma of {.decimal}"}, {.decimal = ','});
}

TEST(CsvErrors, NumbersNeverBecomeCategories) {
  for (const std::string cell : {"about 3", "#DIV/0!", "-", "1e999", "1 2", "0x10", "３", "1.2.3"}) {
    expect_refusal("a,b\n1,1\n" + cell + ",2\n4,3\n", {"line 3, column 1 (a)", cell, "is not a number", "{.text}"});
  }
  for (const std::string cell :
       {"12 kg", "$5", "5%", "(3.5)", "3.5-", "€ 1 234", "<0.1", "4m2", "5K", "3kWh", "1.5A", "CHF 12"}) {
    expect_refusal("a,b\n" + cell + ",1\n" + cell + ",2\n", {"line 2, column 1 (a)", "is not a number"});
  }
  for (const std::string cell : {"–6", "—0.5", "1,23,456", "₹12,34,56,789.50", "1.0D+03", "2d-7"}) {
    expect_refusal("a;b\n" + cell + ";1\n" + cell + ";2\n", {"line 2, column 1 (a)", "is not a number"});
  }
  expect_refusal("a,b\nlost,1\nlost,2\nlost,3\n7,4\n", {"line 2", "\"lost\"", "{.missing}"});
}

TEST(CsvErrors, AnAccentWrittenApartIsNoNewCategory) {
  const auto file = [](const std::string& one, const std::string& other) {
    return "who,n\n" + one + ",1\n" + other + ",2\n";
  };
  for (const std::string& text : {file("José", "Jose\u0301"), file("Åsa", "A\u030Asa"), file("là", "la\u0300"),
                                  file("Haÿ", "Hay\u0308"), file("niño", "nin\u0303o")}) {
    expect_refusal(text, {"line 3", "could be the same category"});
  }
}

TEST(CsvErrors, RowsThatAreNotData) {
  expect_refusal("a,b\nkg,m\n1,2\n3,4\n", {"line 2", "\"kg\"", "{.skip_lines}"});
  expect_refusal("who,n\nAnn,1\nBo,2\nTOTAL:,3\n", {"line 4, column 1 (who)", "{.last_line = 3}"});
  expect_table("who,n\nAnn,1\nBo,2\nTotal,3\n", "who[Ann|Bo|Total] n(1 2 3)", {.text = {"who"}});
  expect_refusal("a,b\nx,y\na,b\nx,y\n", {"line 3 repeats the header"});
  expect_refusal("x\n1\n\n2\n", {"line 3", "a missing value or no row"});
}

TEST(CsvErrors, CategoriesThatLookAlike) {
  for (const std::string cell : {"Male", "male.", "ｍａｌｅ"}) {
    expect_refusal("sex,n\nmale,1\n" + cell + ",2\n", {"line 3, column 1 (sex)", "as \"male\" on line 2"});
  }
  expect_table("letter,n\na,1\nA,2\n", "letter[a|A] n(1 2)", {.text = {"letter"}});
}

TEST(CsvErrors, Names) {
  expect_refusal("a,b,a\n1,2,3\n", {"line 1, column 3 (a)", "column 1 has that name too"});
  expect_refusal("a,b\n1,2\n", {"no column \"c\" among a, b"}, {.text = {"c"}});
  expect_refusal("\x1B[2J\n1\n\a\n", {"(\\u001b[2J)", "\"\\u0007\""});
}

TEST(CsvErrors, Limits) {
  expect_refusal(std::string(1'000'000, ',') + "1", {"line 1 has more than 1000000 fields"}, {.separator = ','});
  const std::string row_of_1024 = std::string(1023, ',') + "7\n";
  std::string sparse;
  for (int row = 0; row <= 1 << 18; ++row) sparse += row_of_1024;
  expect_refusal(sparse, {"more than 268435456 cells"});
  const Scratch scratch;
  std::filesystem::resize_file(scratch.write("huge.csv", ""), (std::uint64_t{2} << 30) + 1);
  expect_error([&] { data::read_csv(scratch.path("huge.csv")); }, {"more than 2 GiB"});
}

TEST(CsvErrors, BadOptions) {
  const std::string file = "a\n1\n";
  expect_refusal(file, {"separator must be"}, {.separator = '"'});
  expect_refusal(file, {"decimal must be"}, {.decimal = ';'});
  expect_refusal(file, {"first_line is 0"}, {.first_line = 0});
  expect_refusal(file, {"last_line is 1", "before line 2"}, {.first_line = 2, .last_line = 1});
  expect_refusal(file, {"skip_lines has 0"}, {.skip_lines = {0}});
  expect_refusal(file, {"no encoding named Elvish"}, {.encoding = "Elvish"});
  expect_refusal(file, {"not both"}, {.text = {"a"}, .schema = data::Schema{}});
  expect_refusal(file, {"schema has no columns"}, {.schema = data::Schema{}});
}

}  // namespace
}  // namespace kindling::test
