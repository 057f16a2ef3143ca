#pragma once

#include <atomic>
#include <memory>

namespace kindling {

/// A host-side switch that `compile` watches: a plan is reused only while every flag that its recording read has the
/// same value. Copies share the switch.
class Flag {
 public:
  explicit Flag(int value = 0);
  Flag(const Flag& other);  // Declared so that a move copies, and no flag is ever empty.
  Flag& operator=(const Flag& other);
  ~Flag();

  /// Inside `compile`, reading guards the plan, and a replay sets what the recording set.
  int get() const;
  void set(int value) const;
  explicit operator bool() const { return get() != 0; }

  /// Whether two handles share one switch.
  bool is(const Flag& other) const { return value_ == other.value_; }

 private:
  std::shared_ptr<std::atomic<int>> value_;
};

}  // namespace kindling
