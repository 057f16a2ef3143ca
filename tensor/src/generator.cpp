#include "kindling/generator.hpp"

#include "kindling/detail/interceptor.hpp"

namespace kindling {
namespace {

void check_reachable(const detail::Stream& stream) {
  if (stream.recording == detail::current_recording()) return;
  detail::forbid_while_recording("Generator", "cannot seed a generator or read its position", "do that between calls");
}

}  // namespace

Generator::Generator(std::uint64_t seed) : stream_(std::make_shared<detail::Stream>()) {
  stream_->position.seed = seed;
  stream_->recording = detail::current_recording();
}

Generator::Position Generator::position() const {
  check_reachable(*stream_);
  return stream_->reserve(0);
}

void Generator::set_position(Position position) {
  check_reachable(*stream_);
  const std::lock_guard lock(stream_->mutex);
  stream_->position = position;
}

Generator& default_generator() {
  static Generator& generator = []() -> Generator& {
    const detail::Unintercepted outside_any_recording;
    return *new Generator;
  }();
  return generator;
}

}  // namespace kindling
