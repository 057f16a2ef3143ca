// Deep Q-learning balances a pole on a cart. The carts, the replay buffer and the target network all live in cells, so
// acting, remembering and learning are one compiled step, which takes no arguments and reads nothing on the host.

#include <cstddef>
#include <filesystem>
#include <iostream>
#include <kindling/kindling.hpp>
#include <random>
#include <string>
#include <string_view>
#include <vector>

using namespace kindling;

namespace {

constexpr int carts = 32;
constexpr int capacity = 2048 * carts;
constexpr int batch_size = 128;
constexpr int max_steps = 20'000;
constexpr int episode_steps = 500;
constexpr double discount = 0.98;

/// Each row is a cart's position and velocity, and its pole's angle and angular velocity.
Tensor starting_states(int count, Device device) { return 0.1 * Tensor::rand({count, 4}, {.device = device}) - 0.05; }

/// The states 20 ms later. Action 0 pushes a cart to the left, and action 1 to the right.
Tensor advance(const Tensor& states, const IntTensor& actions) {
  constexpr double gravity = 9.8, total_mass = 1.1, pole_mass = 0.1, half_length = 0.5;
  const Tensor velocity = states.index({Slice{}, 1});
  const Tensor angle = states.index({Slice{}, 2});
  const Tensor spin = states.index({Slice{}, 3});
  const Tensor force = where(actions == 1, 10.0, -10.0);
  const Tensor push = (force + pole_mass * half_length * square(spin) * sin(angle)) / total_mass;
  const Tensor spin_rate = (gravity * sin(angle) - push * cos(angle)) /
                           (half_length * (4.0 / 3 - pole_mass / total_mass * square(cos(angle))));
  const Tensor acceleration = push - pole_mass * half_length / total_mass * spin_rate * cos(angle);
  return states + 0.02 * stack({velocity, acceleration, spin, spin_rate}, 1);
}

/// Whether each cart has left the track, or its pole leans by more than 12 degrees.
BoolTensor failed(const Tensor& states) {
  return (abs(states.index({Slice{}, 0})) > 2.4) | (abs(states.index({Slice{}, 2})) > 0.2094);
}

/// Gives the value of each action: the discounted sum of the rewards that will follow it.
struct QNetwork : nn::Module {
  nn::Sequential layers{nn::Linear{4, 64}, nn::ReLU{}, nn::Linear{64, 64}, nn::ReLU{}, nn::Linear{64, 2}};
  State<Tensor> scale = Tensor::from({1, 1, 10, 1});  // angles are far smaller than the other inputs

  Tensor operator()(const Tensor& states) const { return layers(states * scale.value()); }

  KINDLING_FIELDS(layers, scale)
};

/// A ring of the latest moves. It is a module so that `to` moves all its cells.
struct ReplayBuffer : nn::Module {
  State<Tensor> states = Tensor::zeros({capacity, 4});
  State<IntTensor> actions = IntTensor::zeros({capacity});
  State<Tensor> next_states = Tensor::zeros({capacity, 4});
  State<IntTensor> written = IntTensor::zeros({});  // `compile` would freeze a counter on the host

  /// Under `compile`, assigning an `index_put` back to its cell writes only those rows.
  void add(const Tensor& before, const IntTensor& chosen, const Tensor& after) const {
    const IntTensor slots = (written.value() + IntTensor::arange(carts, {.device = before.device()})) % capacity;
    states.assign(index_put(states.value(), {slots}, before));
    actions.assign(index_put(actions.value(), {slots}, chosen));
    next_states.assign(index_put(next_states.value(), {slots}, after));
    written.assign(written.value() + carts);
  }

  /// Random rows among those that are filled. `randint`'s bounds are host numbers, so a remainder narrows its range.
  IntTensor sample_rows() const {
    const IntTensor filled = clamp(written.value(), 1, capacity);
    return IntTensor::randint(0, 1 << 30, {batch_size}, {.device = filled.device()}) % filled;
  }

  KINDLING_FIELDS(states, actions, next_states, written)
};

/// The mean length of episodes from `states`, if the network always takes the action that it values most.
double mean_episode_length(const QNetwork& network, Tensor states) {
  const NoGrad no_grad;
  BoolTensor alive = ~failed(states);
  Tensor lengths = zeros_like(alive.to_float());
  for (int i = 0; i < episode_steps; ++i) {
    lengths += alive.to_float();
    states = where(alive.unsqueeze(1), advance(states, network(states).argmax(1)), states);
    alive = ~failed(states);
  }
  return lengths.mean().item();
}

bool run(Device hardware) {
  manual_seed(1);
  const Device device = autodiff(hardware);
  QNetwork online, target;
  ReplayBuffer replay;
  online.to(device);
  target.to(device);
  replay.to(device);
  target.load_state_dict(online.state_dict());
  target.freeze();  // no gradient flows into the values that `online` aims at
  optim::Adam optimizer(online.parameters(), {.lr = optim::cosine_annealing_lr(1e-3, max_steps)});
  const State<Tensor> states = starting_states(carts, device);
  const State<Tensor> exploration = Tensor::ones({}, {.device = device});

  const auto act = [&] {
    const NoGrad no_grad;
    const Tensor now = states.value();
    const IntTensor random = IntTensor::randint(0, 2, {carts}, {.device = device});
    const BoolTensor explore = Tensor::rand({carts}, {.device = device}) < exploration.value();
    const IntTensor actions = where(explore, random, online(now).argmax(1));
    const Tensor next = advance(now, actions);
    replay.add(now, actions, next);
    // Restarts at random keep the beginnings of episodes in the buffer once carts no longer fail.
    const BoolTensor restart = failed(next) | BoolTensor::bernoulli({carts}, 1.0 / episode_steps, {.device = device});
    states.assign(where(restart.unsqueeze(1), starting_states(carts, device), next));
    exploration.assign(lerp(exploration.value(), full_like(exploration.value(), 0.1), 1e-3));
  };
  const auto learn = [&] {
    const IntTensor rows = replay.sample_rows();
    const Tensor next = replay.next_states.value()[rows];
    // Failing costs 1, and nothing follows it. A small cost for straying warns of the track's distant ends.
    const Tensor straying = 0.004 * abs(next.index({Slice{}, 0}));
    const Tensor wanted = where(failed(next), -1.0, discount * target(next).amax(1) - straying);
    const Tensor values = online(replay.states.value()[rows]).gather(1, replay.actions.value()[rows].unsqueeze(1));
    optimizer.step(nn::huber_loss(values.squeeze(1), wanted).backward());
    // The target trails the online network, which would otherwise chase its own changes.
    const std::vector<Parameter> from = online.parameters();
    const std::vector<Parameter> to = target.parameters();
    for (std::size_t i = 0; i < to.size(); ++i) to[i].assign(lerp(to[i], from[i], 0.02));
  };
  const auto step = compile([&] {
    act();
    learn();
  });

  const Tensor trials = starting_states(100, device);
  std::cout << "untrained: episodes last " << mean_episode_length(online, trials) << " steps\n";
  for (int i = 1; i <= max_steps; ++i) {
    step();
    if (i % 2000 != 0) continue;
    const double length = mean_episode_length(online, trials);
    std::cout << "step " << i << ": episodes last " << length << " steps\n";
    if (length >= episode_steps) break;  // Q-learning can lose a good policy again, so stop at the first
  }

  const std::string name = "dqn-" + std::to_string(std::random_device{}()) + ".safetensors";
  const std::filesystem::path file = std::filesystem::temp_directory_path() / name;
  save(file, online);
  QNetwork loaded;
  loaded.to(device);
  load(file, loaded);
  std::filesystem::remove(file);

  const double length = mean_episode_length(loaded, starting_states(500, device));
  std::cout << "reloaded on " << hardware << ": episodes last " << length << " of " << episode_steps
            << " steps (it must be over 350)\n";
  return length > 350;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && (argc != 3 || std::string_view(argv[1]) != "--device")) {
    std::cerr << "usage: " << argv[0] << " [--device cpu|cuda|cuda:N|best]\n";
    return 2;
  }
  return run(Device::parse(argc == 3 ? argv[2] : "best")) ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
