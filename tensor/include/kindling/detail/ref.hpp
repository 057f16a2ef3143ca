#pragma once

#include <atomic>
#include <utility>

namespace kindling::detail {

/// The base of objects that `Ref` shares. The count lives in the object, so the object can be recycled whole.
class RefCounted {
 public:
  RefCounted() = default;
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;
  virtual ~RefCounted() = default;

  void retain() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  /// Inlined into every destructor of a tensor, this would be a good part of a program's compile time.
  [[gnu::noinline]] void release() noexcept {
    if (count_.fetch_sub(1, std::memory_order_acq_rel) == 1) dispose();
  }
  bool is_shared() const noexcept { return count_.load(std::memory_order_acquire) > 1; }

 protected:
  /// Runs when the last reference goes.
  virtual void dispose() noexcept { delete this; }

 private:
  std::atomic<int> count_{0};
};

/// A shared pointer to a `RefCounted`.
template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* object) noexcept : object_(object) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) noexcept : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

 private:
  T* object_ = nullptr;
};

}  // namespace kindling::detail
