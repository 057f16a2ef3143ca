#include "kindling/dtype.hpp"

#include <ostream>

#include "kindling/detail/fail.hpp"

namespace kindling {

DType promote_types(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) throw Error(detail::concat(a, " and ", b, " are of different kinds; convert one"));
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (kind_of(a) == Kind::floating) return size_of(a) == size_of(b) ? DType::f32 : a;
  if (is_unsigned(a) == is_unsigned(b) || (!is_unsigned(a) && size_of(a) > size_of(b))) return a;
  if (size_of(a) == 8) throw Error(detail::concat("no dtype holds both ", a, " and ", b, "; cast one of them"));
  if (size_of(a) == 4) return DType::i64;
  return size_of(a) == 2 ? DType::i32 : DType::i16;
}

std::string to_string(DType dtype) {
  constexpr const char* names[detail::dtype_count] = {"bool", "i8",  "i16", "i32",  "i64", "u8", "u16",
                                                      "u32",  "u64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<int>(dtype)];
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace kindling
