#include "capture/recorder.hpp"

#include <algorithm>
#include <atomic>

#include "capture/stand_ins.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"

namespace kindling::detail {
namespace {

using Source = Placeholder::Source;

std::uint64_t next_recording() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

/// The whole storage under `x`, as bytes. Borrowed memory is copied, since its owner may change it.
Array frozen_storage(const Array& x) {
  Array bytes = x;
  static_cast<Layout&>(bytes) = Layout::dense({x.storage->bytes}, DType::u8);
  bytes.backend = &x.backend->hardware();
  const Unintercepted now;
  return x.storage->borrowed ? clone(bytes) : bytes;
}

class Recorder final : public Interceptor {
 public:
  explicit Recorder(Graph& graph) : Interceptor(next_recording()), graph_(graph) { graph.recording = recording(); }

  Array read(const CellRef& cell) override { return use_of(cell).latest; }
  void write(const CellRef& cell, const Array& value) override { use_of(cell).latest = value; }

  Draw draw(const std::shared_ptr<Stream>& stream, std::uint64_t blocks) override {
    if (stream->recording == recording()) return Interceptor::draw(stream, blocks);
    auto use = std::ranges::find(graph_.streams, stream, &Graph::StreamUse::stream);
    if (use == graph_.streams.end()) {
      use = graph_.streams.insert(
          use, {stream, graph_.add_placeholder({2}, DType::u64, nullptr, Source::position, graph_.streams.size())});
    }
    Draw draw{use->position, use->position, std::exchange(use->blocks, use->blocks + blocks)};
    static_cast<Layout&>(draw.seed) = {{}, {}, DType::u64};
    static_cast<Layout&>(draw.counter) = {{}, {}, DType::u64, 1};
    return draw;
  }

  void touch(const FlagRef& flag, int value, std::optional<int> next) override {
    auto guard = std::ranges::find(graph_.guards, flag, &Graph::Guard::flag);
    if (guard == graph_.guards.end()) guard = graph_.guards.insert(guard, {flag, value, value});
    if (next) guard->after = *next;
  }

  void reach(const Node& node) override { graph_.reached.insert(node.serial); }

  void record(const Op& op, Inputs inputs, Values& outputs) override {
    Instruction instruction{op, {}, {}, fences_};
    for (const Value& input : inputs) instruction.inputs.emplace_back(in_graph(input));
    for (Value& output : outputs) {
      output.storage = graph_.add_placeholder(output.shape, output.dtype, output.backend).storage;
      instruction.outputs.push_back(output);
    }
    graph_.instructions.push_back(std::move(instruction));
  }

  void fence() override { ++fences_; }

  /// `x` as a view of a placeholder: a real tensor becomes a constant.
  Array in_graph(Array x) {
    if (!x.storage || x.storage->recording != 0) return x;
    const auto [place, is_new] = captured_.try_emplace(x.storage.get(), x.storage, graph_.constants.size());
    if (is_new) {
      Array value = frozen_storage(x);
      graph_.constants.push_back(
          {graph_.add_placeholder(value.shape, value.dtype, nullptr, Source::constant, graph_.constants.size()).storage,
           value});
    }
    x.storage = graph_.constants[place->second.second].placeholder;
    return x;
  }

 private:
  Graph::CellUse& use_of(const CellRef& cell) {
    const auto [place, is_new] = cell_indices_.try_emplace(cell.get(), graph_.cells.size());
    if (is_new) {
      const Array real = cell->load();
      const Array initial = graph_.add_placeholder(real.shape, real.dtype, real.backend, Source::cell, place->second);
      graph_.cells.push_back({cell, initial, initial, cell->revision.get()});
    }
    return graph_.cells[place->second];
  }

  Graph& graph_;
  int fences_ = 0;
  std::unordered_map<const Cell*, std::size_t> cell_indices_;
  /// Holds each storage too, so that its address cannot come to mean another.
  std::unordered_map<const Storage*, std::pair<StorageRef, std::size_t>> captured_;
};

}  // namespace

Graph record(const PackedFunction& f, const Packed& arguments) {
  Graph graph;
  {
    Recorder recorder(graph);
    tf32_allowed();  // Kernels read it only later, so it is made a guard here.
    graph.results = f(stand_ins(graph, arguments));
    for (Value& result : graph.results.values) {
      if (result.defined()) check_usable("compile", result);
      result = {recorder.in_graph(result), result.edge ? Edge{Ref<Node>(&compiled_result_node())} : Edge()};
    }
  }
  // A flag that ended with the call, such as a local module's mode, says nothing about the next call.
  std::erase_if(graph.guards, [](const Graph::Guard& guard) { return guard.flag.use_count() == 1; });
  return graph;
}

}  // namespace kindling::detail
