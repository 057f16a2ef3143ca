#pragma once

// Numbers as text, whatever the locale.

#include <charconv>
#include <cmath>
#include <string>

namespace kindling::train {

template <class... Format>
std::string written(double value, Format... format) {
  if (std::isnan(value)) return "nan";  // never "-nan"
  char text[400];
  return {text, std::to_chars(text, text + sizeof text, value, format...).ptr};
}

/// The shortest text that reads back as `value`.
inline std::string exact(double value) { return written(value); }
inline std::string fixed(double value, int decimals) { return written(value, std::chars_format::fixed, decimals); }
/// Six digits at most.
inline std::string general(double value) { return written(value, std::chars_format::general, 6); }

/// For people: four decimals, or a power of ten where those would say too little or too much.
inline std::string brief(double value) {
  const bool is_moderate = value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e5);
  return is_moderate ? fixed(value, 4) : written(value, std::chars_format::scientific, 2);
}

}  // namespace kindling::train
