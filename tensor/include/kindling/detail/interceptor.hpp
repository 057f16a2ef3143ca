#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "kindling/detail/cell.hpp"
#include "kindling/detail/stream.hpp"

namespace kindling::detail {

/// What the copies of a `Flag` share.
using FlagRef = std::shared_ptr<std::atomic<int>>;

/// While it lives, an interceptor stands between its thread and all that is mutable: cells, generators and flags.
/// `compile` records through one, and `checkpoint` repeats a run through one. They nest: by default each call goes on
/// to the interceptor outside, and from the outermost to the real thing.
class Interceptor {
 public:
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;
  virtual ~Interceptor();

  /// This thread's innermost, if any.
  static Interceptor* current();

  virtual Array read(const CellRef& cell);
  virtual void write(const CellRef& cell, const Array& value);
  virtual Draw draw(const std::shared_ptr<Stream>& stream, std::uint64_t blocks);
  /// A flag that holds `value` is being read, or set to `next`.
  virtual void touch(const FlagRef& flag, int value, std::optional<int> next);
  /// A backward pass could come to this node. It is called only during a recording.
  virtual void reach(const Node& node);
  /// Takes the place of allocating `outputs` and running a kernel. It is called only during a recording.
  virtual void record(const Op& op, Inputs inputs, Values& outputs);
  /// What follows repeats earlier work on purpose, so a plan must not merge the two.
  virtual void fence();

  std::uint64_t recording() const { return recording_; }

 protected:
  /// A recorder passes a number of its own; any other interceptor belongs to the recording around it, if any.
  explicit Interceptor(std::uint64_t recording = 0);

 private:
  Interceptor* outer_;
  std::uint64_t recording_;
};

/// While it lives, this thread has no interceptor: ops run at once, on the real cells.
class Unintercepted {
 public:
  Unintercepted();
  Unintercepted(const Unintercepted&) = delete;
  Unintercepted& operator=(const Unintercepted&) = delete;
  ~Unintercepted();

 private:
  Interceptor* suspended_;
};

/// The number of the recording in progress on this thread; 0 if there is none.
std::uint64_t current_recording();

/// Throws "who: what inside compile(); advice" during a recording.
void forbid_while_recording(std::string_view who, std::string_view what, std::string_view advice);
void forbid_data_dependent_shape(std::string_view who);

Draw draw(const Generator& generator, std::uint64_t blocks);

}  // namespace kindling::detail
