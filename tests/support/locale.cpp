#include "support/locale.hpp"

#include <clocale>
#include <cstdlib>
#include <stdexcept>

namespace kindling::test {
namespace {

// Only the characters that the definition uses, so that it needs none of the system's files.
constexpr const char* characters = R"(<code_set_name> ANSI_X3.4-1968
<escape_char> /
CHARMAP
<U002C> /x2c
<U002E> /x2e
END CHARMAP
)";

constexpr const char* definition = R"(LC_NUMERIC
decimal_point "<U002C>"
thousands_sep "<U002E>"
grouping 3
END LC_NUMERIC
)";

struct DecimalComma : std::numpunct<char> {
  char do_decimal_point() const override { return ','; }
  char do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

}  // namespace

DecimalCommaLocale::DecimalCommaLocale() {
  const std::string command = "localedef --force --charmap='" + folder_.write("characters", characters) +
                              "' --inputfile='" + folder_.write("definition", definition) + "' '" +
                              folder_.path("comma") + "' >'" + folder_.path("log") + "' 2>&1";
  [[maybe_unused]] const int status = std::system(command.c_str());  // not 0, since the other categories are missing
  setenv("LOCPATH", folder_.path("").c_str(), 1);
  const bool is_set = std::setlocale(LC_NUMERIC, "comma") != nullptr;
  unsetenv("LOCPATH");
  if (!is_set) throw std::runtime_error("cannot build a locale: " + contents_of(folder_.path("log")));
  std::locale::global(std::locale(std::locale::classic(), new DecimalComma));
}

DecimalCommaLocale::~DecimalCommaLocale() {
  std::locale::global(before_);
  std::setlocale(LC_NUMERIC, "C");
}

}  // namespace kindling::test
