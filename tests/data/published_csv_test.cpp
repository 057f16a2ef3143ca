// Files that other people wrote, read where they lie.

#include <filesystem>
#include <nlohmann/json.hpp>

#include "kindling/data/csv.hpp"
#include "kindling/ops.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

TEST(Csv, ReadsCsvSpectrum) {
  const std::string folder = foreign_file("csv-spectrum");
  if (folder.empty()) GTEST_SKIP() << no_foreign_files;
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(folder + "/json")) {
    const std::string path = folder + "/csvs/" + entry.path().stem().string() + ".csv";
    // The expected rows hold every value as a string.
    const auto expected = nlohmann::json::parse(contents_of(entry.path()));
    data::CsvOptions options;
    for (const auto& cell : expected.at(0).items()) options.text.push_back(cell.key());

    auto rows = nlohmann::json::array();
    for (const data::Column& column : data::read_csv(path, options)) {
      std::size_t row = 0;
      for (const std::int64_t code : column.to_int({.missing = -1}).to_vector()) {
        rows[row++][column.name()] = code < 0 ? "" : column.categories().at(code);
      }
    }
    EXPECT_EQ(rows.dump(), expected.dump()) << path;
    ++files;
  }
  EXPECT_EQ(files, 11);
}

TEST(Csv, ReadsPublishedDataSets) {
  const std::string folder = foreign_file("../data");
  if (folder.empty()) GTEST_SKIP() << no_foreign_files;
  const data::Table penguins = data::read_csv(folder + "/penguins.csv");
  EXPECT_EQ(penguins["species"].categories(), (std::vector<std::string>{"Adelie", "Chinstrap", "Gentoo"}));
  expect_values(bincount(penguins["species"].to_int()), {152, 68, 124});
  EXPECT_EQ(penguins.drop_missing().row_count(), 344 - 11);
  EXPECT_EQ(data::read_csv(folder + "/co2.csv")["co2"].missing().sum().item(), 59);
  EXPECT_EQ(data::read_csv(folder + "/sunspots.csv").to_float().shape(), (Shape{309, 2}));
  EXPECT_EQ(data::read_csv(folder + "/elnino.csv").to_float().shape(), (Shape{61, 13}));
  EXPECT_EQ(data::read_csv(folder + "/optdigits.tes").to_int().shape(), (Shape{1797, 65}));
}

}  // namespace
}  // namespace kindling::test
