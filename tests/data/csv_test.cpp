// A file saved in any way gives the clean file's table.

#include "kindling/data/csv.hpp"

#include <zlib.h>

#include <cmath>
#include <filesystem>
#include <limits>

#include "data/tables.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using data::parse_csv;
using namespace std::string_literals;

const std::string clean = "city,mass kg,wet\nOrléans,1234.5,true\nLyon,NA,false\nNice,-0.25,true\n";
const std::string clean_table = "city[Orléans|Lyon|Nice] mass kg(1234.5 NA -0.25) wet{1 0 1}";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string as_utf16(std::string_view latin1, bool big_endian) {
  std::string bytes;
  for (const char letter : latin1) bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return bytes;
}

void expect_clean(const std::vector<std::string>& files) {
  for (const std::string& file : files) expect_table(file, clean_table);
}

TEST(Csv, ReadsAnySeparatorAndLineEnd) {
  for (const char* separator : {",", ";", "\t", "|", ", ", " ; "}) {
    for (const char* end : {"\n", "\r\n", "\r", "\r\r\n"}) {
      expect_table(replaced(replaced(clean, ",", separator), "\n", end), clean_table);
    }
  }
  expect_clean({clean.substr(0, clean.size() - 1), "sep=;\r\n" + replaced(clean, ",", ";")});
  expect_table(replaced(clean, ",", ":"), clean_table, {.separator = ':'});
}

TEST(Csv, TellsTheSeparatorFromCommasInValues) {
  expect_table("name;mass, kg\nLee, A;1,5\nKim, B;2\n", "name[Lee, A|Kim, B] mass, kg(1.5 2)");
  expect_table("1,5;2,5\n3,5;4,25\n", "column_1(1.5 3.5) column_2(2.5 4.25)");
  expect_table("tags,n\na;b;c,1\nd;e;f,2\n", "tags[a;b;c|d;e;f] n(1 2)");
  expect_table("x\n1,5\n2,5\n3\n", "x(1.5 2.5 3)", {.decimal = ','});
  expect_table("1,5\n2,5\n", "column_1(1.5 2.5)", {.decimal = ','});
  expect_table("Title\na,b\n\"1,500\",2\n", "a(1.5) b(2)", {.decimal = ','});
}

TEST(Csv, ReadsAnyEncoding) {
  const std::string latin1 = replaced(clean, "é", "\xE9");
  expect_clean({"\xEF\xBB\xBF" + clean, latin1, "\xFF\xFE" + as_utf16(latin1, false),
                "\xFE\xFF" + as_utf16(latin1, true), as_utf16(latin1, false), as_utf16(latin1, true)});
  expect_table("\x80,\x93q\x94\n1,2\n", "€(1) “q”(2)");
  expect_table(
      "\xFF\xFE\x3D\xD8\x27\xDC\n\0"
      "7\0"s,
      "🐧(7)");
  expect_table("\xE4\xE0\n1\n", "да(1)", {.encoding = "WINDOWS-1251"});
}

TEST(Csv, PassesOverEmptyRowsAndPadding) {
  expect_clean({"\n\n" + clean + "\n\n", replaced(clean, "\nLyon", "\n\n  \n,,\nLyon") + ",,\n\"\",\"\",\"\"\n",
                replaced(clean, "\n", ",\n"), replaced(clean, "e\n", "e,\n"), replaced(clean, "wet", "wet,,"),
                replaced(clean, "Lyon", " \u00A0Lyon\t"), ",,,\n," + replaced(clean, "\n", "\n,")});
}

TEST(Csv, PassesOverATitle) {
  expect_clean({"Rain report\n" + clean, "Rain report,,\n,,\n" + clean, "Rain, by city\n\n" + clean,
                "# from: a, b, c\n# on: Monday\n" + clean, "Rate,100\n" + clean, "Place,Values,\n\n" + clean,
                "Rain, by city\n" + replaced(clean, ",", ";"), "# " + clean});
  expect_table("\"Wet\" places\na,b,c\n" + clean, clean_table, {.first_line = 3});
  expect_table("# made by hand\n1,5\n3,2\n", "column_1(1 3) column_2(5 2)");
}

TEST(Csv, PassesOverATitleAsWideAsTheTable) {
  expect_table("Penguins, Palmer Station\n\nspecies,mass\nA,1\nB,2\n", "species[A|B] mass(1 2)");
  expect_table("Weights\n\nkg\n1.5\n", "kg(1.5)");
  expect_table("species,mass\n\nA,1\nB,2\n", "species[A|B] mass(1 2)");
  expect_table("Doses,,,\ngene,0,10,50\nx,1,2,7\ny,3,5,1\n", "gene[x|y] 0(1 3) 10(2 5) 50(7 1)", {.header = true});
}

TEST(Csv, KeepsLastRowsThatAreSamples) {
  expect_table("who,n\nAnn,1\nBo,2\nCy,\n", "who[Ann|Bo|Cy] n(1 2 NA)");
  expect_table("who,n\nA B,1\nBo,2\n\nA B,\n", "who[A B|Bo|A B] n(1 2 NA)");
  expect_table("film,n\nUp,1\nJaws,2\nTotal Recall,3\n", "film[Up|Jaws|Total Recall] n(1 2 3)");
  expect_table("y\n1\n-1\n1\n1\n", "y(1 -1 1 1)");
}

TEST(Csv, LeavesOutTheLinesThatItIsTold) {
  expect_table("a,b\n1,2\n3,4\n\nA \"note\n\"unclosed", "a(1 3) b(2 4)", {.last_line = 3});
  expect_table("n\n1\n2\n3\n6\n", "n(1 2 3 6)", {.last_line = 5});
  expect_table("a,b\nkg,m\n1,2\n3,4\nTotal,6\n", "a(1 3) b(2 4)", {.skip_lines = {2, 5}});
}

TEST(Csv, KeepsEveryRowOfAFileWithoutAHeader) {
  expect_table("Lyon,3\nNice,4\n", "column_1[Lyon|Nice] column_2(3 4)");
  expect_table("7,,\n1,5,2\n3,1,9\n", "column_1(7 1 3) column_2(NA 5 1) column_3(NA 2 9)");
  expect_table("1,2,3\n4,5,6\n", "column_1(1 4) column_2(2 5) column_3(3 6)");
  expect_table("1,,4,\n2,,3,\n", "column_1(1 2) column_2(NA NA) column_3(4 3)");
  expect_table("1,2\n1,2\n", "column_1(1 1) column_2(2 2)");
  expect_table("#f00,1\n#0f0,2\n", "column_1[#f00|#0f0] column_2(1 2)");
  expect_table("a,x\nb,y\na,z\n", "column_1[a|b|a] column_2[x|y|z]");
  expect_table("5,9\n", "column_1(5) column_2(9)");
  expect_table("a,b\nc,d\n", "column_1[a|c] column_2[b|d]", {.header = false});
}

TEST(Csv, FindsAHeaderByWhatIsBelowIt) {
  expect_table(",a\n0,5\n1,6\n", "column_1(0 1) a(5 6)");
  expect_table("a,,c\n1,2,3\n", "a(1) column_2(2) c(3)");
  expect_table("Name,City\nAnna,Oslo\nBob,Rome\n", "Name[Anna|Bob] City[Oslo|Rome]");
  expect_table("yes,no\n10,20\n", "yes(10) no(20)");
  expect_table("word,mood\nfun,up\njoy,up\n", "word[fun|joy] mood[up|up]");
  expect_table("a,b\nc,d\n", "b[d]", {.columns = {"B"}});
  expect_table("Sales\n\nland,2019,2020\nMali,1,5\n", "land[Mali] 2019(1) 2020(5)", {.header = true});
}

TEST(Csv, ReadsQuotedFields) {
  expect_clean({'"' + replaced(replaced(clean, ",", "\",\""), "\n", "\"\n\"") + "\",\"\""});
  expect_table("a,n\n\"x, \"\"y\"\"\r\nz\" , 1\n5'10\",2\n", "a[x, \"y\"\r\nz|5'10\"] n(1 2)", {.text = {"a"}});
}

TEST(Csv, ReadsDecimalCommasAndThousands) {
  const std::string european = replaced(replaced(clean, ",", ";"), ".", ",");
  expect_clean({european, replaced(european, "1234", "1.234"), replaced(european, "1234", "1\u00A0234"),
                replaced(clean, "1234.5", "\"1,234.5\""), replaced(clean, "1234", "1'234"),
                replaced(clean, "1234.5", "+1.2345E3"), replaced(clean, "-0.25", "\u2212.25"),
                replaced(replaced(clean, "1234.5", "\"1234,5\""), "-0.25", "\"-0,25\"")});
}

TEST(Csv, SettlesAnAmbiguousNumberByTheOthers) {
  expect_table("a;b\n1,234;1.234\n0,5;2.000\n", "a(1.234 0.5) b(1234 2000)");
  expect_table("a\tb\n1,234\t0.125\n", "a(1234) b(0.125)");
  expect_table("a,b\n\"1,234\",1.5\n", "a(1234) b(1.5)");
  expect_table("a,b\n1.234,192.168.100.200\n", "a(1.234)", {.columns = {"a"}});
  expect_table("a;b\n1.234;1\n", "a(1234) b(1)", {.decimal = ','});
  expect_table("a;b\n1.234;1\n", "a(1.234) b(1)", {.decimal = '.'});
}

TEST(Csv, ReadsNumbersExactly) {
  const double infinity = std::numeric_limits<double>::infinity();
  const Tensor x = parse_csv("x\n0.1\n-0\n5e-324\n1e-400\n-inf\nInfinity\n1.7976931348623157e308").to_float(DType::f64);
  expect_values(x, {0.1, 0, 5e-324, 0, -infinity, infinity, 1.7976931348623157e308}, exactly);
  EXPECT_TRUE(std::signbit(x[1].item()));
  expect_values(parse_csv("n\n9007199254740993\n-9223372036854775808\n3.0\n1e3\n007").to_int(),
                {9007199254740993, std::numeric_limits<std::int64_t>::min(), 3, 1000, 7});
}

TEST(Csv, KnowsMissingValues) {
  for (const char* marker : {"", "\"\"", "\"NA\"", "N/A", "n/a", "#N/A", "NaN", "NAN", "-nan", "null", "?"}) {
    expect_table(replaced(clean, "NA", marker), clean_table);
  }
  expect_table("land,n\nNA,-999\n,1\n", "land[NA|] n(NA 1)", {.missing = {"-999"}});
  expect_table("n\n-999\n-999.0\n-9.99e2\n3\n", "n(NA NA NA 3)", {.missing = {"-999"}});
  expect_table("n;m\n-999,0;1\n0,5;2\n", "n(NA 0.5) m(1 2)", {.missing = {"-999.0"}});
  expect_table("land,n\nNA,1\nDE,2\n", "land[|DE] n(1 2)", {.text = {"land"}});
  expect_table("x\n\"\"\n1\nNA\n", "x(NA 1 NA)");
}

TEST(Csv, TellsTextFromNumbers) {
  expect_table("day,class,ok,n\n2024-01-05,1st,Yes,1\n01.02.2024,2nd,NO,2\n",
               "day[2024-01-05|01.02.2024] class[1st|2nd] ok{1 0} n(1 2)");
  expect_table("film,n\nUp,1\n300,2\nJaws,3\n", "film[Up|300|Jaws] n(1 2 3)");
  expect_table("zip,n\n08123,1\n8123,2\n", "zip[08123|8123] n(1 2)", {.text = {"ZIP"}});
}

TEST(Csv, ReadsCategoriesThatHaveDigitsOrLookAlike) {
  for (const std::string cells : {"<=50K|>50K|<=50K", "2020Q1|2020Q2", "9am|10am|1 pm", "S|M|2XL|3XL",
                                  "A/5 21171|113803|373450", "Great|great.|Awful thing", "yes|no|unknown"}) {
    expect_table("c,n\n" + replaced(cells, "|", ",7\n") + ",7\n", "c[" + cells + "]", {.columns = {"c"}});
  }
}

TEST(Csv, ReadsOnlyTheColumnsAskedFor) {
  expect_table("a,b,c\n1,oops,3\n4,5,6\n", "c(3 6) a(1 4)", {.columns = {"c", "a"}});
}

TEST(Csv, LooksAtEveryRowAndNotOnlyTheFirst) {
  std::string file = "a;b\n";
  for (int row = 0; row < 20000; ++row) file += "1,500;2\n";
  expect_values(parse_csv(file + "0,5;2\n")["a"].to_float().sum(), {30000.5});
  expect_error([&] { parse_csv(file + "0,5;x\n"); }, {"line 20002, column 2 (b)"});
}

TEST(Csv, ReadsAFilePlainOrGzipped) {
  const Scratch scratch;
  EXPECT_EQ(describe(data::read_csv(scratch.write("plain.csv", clean))), clean_table);
  const std::string path = scratch.path("packed.csv.gz");
  gzFile packed = gzopen(path.c_str(), "wb");
  gzputs(packed, clean.c_str());
  gzclose(packed);
  EXPECT_EQ(describe(data::read_csv(path)), clean_table);
  std::filesystem::resize_file(path, std::filesystem::file_size(path) - 6);
  expect_error([&] { data::read_csv(path); }, {"packed.csv.gz", "truncated"});
}

}  // namespace
}  // namespace kindling::test
