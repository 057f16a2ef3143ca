// A run's checkpoint holds its history as text. Any text must give an Error, or a history that survives being written.

#include <optional>

#include "harness.hpp"
#include "kindling/error.hpp"
#include "kindling/train/history.hpp"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace kindling;
  std::optional<train::History> history;
  try {
    history = train::History::parse({reinterpret_cast<const char*>(data), size});
  } catch (const Error&) {
    return 0;
  }
  const std::string text = to_string(*history);
  fuzz::require(to_string(train::History::parse(text)) == text, "a history reads back as it was written");
  return 0;
}
