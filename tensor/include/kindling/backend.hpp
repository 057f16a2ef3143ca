#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "kindling/device.hpp"
#include "kindling/op.hpp"
#include "kindling/value.hpp"

namespace kindling {
namespace detail {

class Hardware;

}  // namespace detail

/// The direction of a copy.
enum class Transfer : std::uint8_t { to_device, to_host };

/// Runs ops. A backend is either hardware or a `Decorator` around another. Any thread may call it.
class Backend {
 public:
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// What `Device::name()` gives.
  virtual std::string name() const = 0;
  /// Runs one op of any kind. Throws if the op table rejects its inputs.
  virtual Values run(const Op& op, std::span<const Value> inputs) = 0;
  /// An uninitialised buffer. Throws `OutOfMemory` if there is none. The hardware allocates the outputs of ops itself,
  /// so a decorator sees those only in `run`.
  virtual StorageRef allocate(std::size_t bytes) = 0;
  /// Copies between the host and this device, after all queued work. The host's memory is free to use on return.
  /// A decorator sees a transfer between devices only in `run`.
  virtual void copy(void* to, const void* from, std::size_t bytes, Transfer direction) = 0;
  /// As `Device::synchronize()`.
  virtual void synchronize() = 0;
  /// A new starting point for gradients; null unless `Autodiff` is at or under this backend.
  virtual detail::Ref<detail::Node> new_leaf(detail::Node::Role /*role*/) { return {}; }

  Device device() { return Device(*this); }
  detail::Hardware& hardware() const { return *hardware_; }
  /// The decorated backend; null for hardware.
  Backend* decorated() const { return decorated_; }
  bool is_autodiff() const { return is_autodiff_; }

 private:
  friend class Decorator;
  friend class detail::Hardware;
  Backend(detail::Hardware* hardware, Backend* decorated, bool is_autodiff)
      : hardware_(hardware), decorated_(decorated), is_autodiff_(is_autodiff) {}

  detail::Hardware* hardware_;
  Backend* decorated_;
  bool is_autodiff_;
};

/// A backend that forwards everything to another. Override what you want to see or change, usually just `run`:
///
///     struct Logger : Decorator {
///       using Decorator::Decorator;
///       Values run(const Op& op, std::span<const Value> inputs) override {
///         std::cout << op.name() << '\n';
///         return inner().run(op, inputs);
///       }
///     };
///     Device device = autodiff(Device(std::make_shared<Logger>(Device::cpu())));
class Decorator : public Backend {
 public:
  explicit Decorator(Device inner) : Decorator(inner, inner.backend().is_autodiff()) {}

  std::string name() const override { return "decorator(" + inner().name() + ")"; }
  Values run(const Op& op, std::span<const Value> inputs) override { return inner().run(op, inputs); }
  StorageRef allocate(std::size_t bytes) override { return inner().allocate(bytes); }
  void copy(void* to, const void* from, std::size_t bytes, Transfer direction) override {
    inner().copy(to, from, bytes, direction);
  }
  void synchronize() override { inner().synchronize(); }
  detail::Ref<detail::Node> new_leaf(detail::Node::Role role) override { return inner().new_leaf(role); }

 protected:
  Decorator(Device inner, bool is_autodiff) : Backend(&inner.backend().hardware(), &inner.backend(), is_autodiff) {}

  Backend& inner() const { return *decorated(); }
};

}  // namespace kindling
