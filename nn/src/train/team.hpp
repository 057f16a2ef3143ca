#pragma once

#include <cstdint>

#include "kindling/distributed/process_group.hpp"
#include "kindling/train/metrics.hpp"

namespace kindling::train {

/// What `fit` needs of a process group. Without one, this process is the whole team, and there is nothing to do.
class Team {
 public:
  explicit Team(distributed::ProcessGroup* group) : group_(group) {}

  int rank() const { return group_ != nullptr ? group_->rank() : 0; }
  int size() const { return group_ != nullptr ? group_->size() : 1; }
  bool leads() const { return rank() == 0; }

  void follow_leader(const Checkpoint& parts) const {
    if (group_ != nullptr) group_->broadcast(parts);
  }

  void follow_leader(History& history) const {
    if (group_ == nullptr) return;
    std::string text = to_string(history);
    group_->broadcast({{"history", text}});
    history = History::parse(text);
  }

  /// Whether it holds in any process.
  bool any(bool holds) const {
    return group_ != nullptr ? group_->sum(Tensor::full({}, holds ? 1 : 0)).item() > 0 : holds;
  }

  /// Gives each metric the totals of all processes. They meet on the CPU, where a metric that was never updated lies.
  void pool(const Metrics& metrics) const {
    if (group_ == nullptr) return;
    for (const Metric& metric : metrics) {
      for (const State<Tensor>& total : metric.totals()) {
        const Tensor pooled = group_->sum(total.value().to_device(Device::cpu()));
        total.assign(pooled);
      }
    }
  }

 private:
  distributed::ProcessGroup* group_;
};

/// For a scope, adds the rank to the default generator's seed, so that each process draws its own dropout masks.
class OwnRandomness {
 public:
  explicit OwnRandomness(int rank) : rank_(static_cast<std::uint64_t>(rank)) { move_seed(rank_); }
  OwnRandomness(const OwnRandomness&) = delete;
  OwnRandomness& operator=(const OwnRandomness&) = delete;
  ~OwnRandomness() { move_seed(-rank_); }

 private:
  static void move_seed(std::uint64_t by) {
    const auto [seed, counter] = default_generator().position();
    default_generator().set_position({seed + by, counter});
  }

  std::uint64_t rank_;
};

}  // namespace kindling::train
