#pragma once

#include <cstdint>
#include <memory>

namespace kindling {
namespace detail {

struct Stream;

}  // namespace detail

/// A stream of random numbers (Philox4x32-10), the same on every device. Copies share the stream.
class Generator {
 public:
  /// All that a stream consists of.
  struct Position {
    std::uint64_t seed = 0;
    std::uint64_t counter = 0;  ///< the 128-bit blocks drawn so far

    bool operator==(const Position&) const = default;
  };

  explicit Generator(std::uint64_t seed = 0);
  Generator(const Generator&) = default;  // Declared so that a move copies, and no generator is ever empty.
  Generator& operator=(const Generator&) = default;
  ~Generator() = default;

  /// Restarts the stream. Throws inside `compile`, as do `position` and `set_position`.
  void manual_seed(std::uint64_t seed) { set_position({.seed = seed}); }
  Position position() const;
  void set_position(Position position);

  const std::shared_ptr<detail::Stream>& stream() const { return stream_; }

 private:
  std::shared_ptr<detail::Stream> stream_;
};

/// The generator of every draw that names no other. It starts with seed 0.
Generator& default_generator();

/// Restarts the default generator.
inline void manual_seed(std::uint64_t seed) { default_generator().manual_seed(seed); }

}  // namespace kindling
