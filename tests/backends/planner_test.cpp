// Each pass on a small recorded graph.

#include <gmock/gmock.h>

#include <algorithm>
#include <tuple>

#include "capture/passes.hpp"
#include "capture/recorder.hpp"
#include "kindling/autodiff.hpp"
#include "kindling/detail/adam_operands.hpp"
#include "kindling/detail/interceptor.hpp"
#include "kindling/nn/attention.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/norms.hpp"
#include "kindling/nn/pooling.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/state.hpp"

namespace kindling::detail {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Pair;

/// What `f` does to a vector of 100 floats.
Graph graph_of(const std::function<Tensor(const Tensor&)>& f) {
  Packed arguments;
  arguments.values.push_back(Tensor::zeros({100}).raw());
  return record(
      [&](const Packed& placeholders) {
        Packed results;
        results.values.push_back(f(Tensor(placeholders.values[0])).raw());
        return results;
      },
      arguments);
}

std::vector<std::string> lines_of(const Graph& graph) {
  std::vector<std::string> lines(graph.instructions.size());
  std::ranges::transform(graph.instructions, lines.begin(), [](const Instruction& step) { return to_string(step); });
  return lines;
}

std::vector<std::string> names_of(const Graph& graph) {
  std::vector<std::string> names(graph.instructions.size());
  std::ranges::transform(graph.instructions, names.begin(), [](const Instruction& step) { return name_of(step); });
  return names;
}

/// Records an op that can fail.
void check_an_index(const Tensor& x) { std::ignore = x.gather(0, x.argmax(0, true)); }

TEST(Recorder, ViewsLeaveNoInstruction) {
  const Graph graph = graph_of([](const Tensor& x) { return exp(x.reshape({10, 10}).transpose().narrow(0, 2, 3)); });
  ASSERT_THAT(lines_of(graph), ElementsAre("%1 f32[3, 10] = exp(%0)"));
  EXPECT_EQ(graph.instructions[0].inputs[0].strides, (Strides{1, 10}));
  EXPECT_EQ(graph.instructions[0].inputs[0].offset, 2);
}

TEST(FoldScalars, ComputesWithFilledTensorsAndDropsProductsWithOne) {
  const Graph graph = graph_of([](const Tensor& x) { return (x * ones_like(x)) + Tensor::full({}, 6) / 4; });
  EXPECT_THAT(lines_of(remove_dead_work(fold_scalars(graph))), ElementsAre("%5 f32[100] = add(%0, 1.5)"));
}

TEST(FoldScalars, LeavesAProductWithOneThatBroadcasts) {
  const Graph graph = graph_of([](const Tensor& x) { return x * Tensor::ones({2, 100}); });
  EXPECT_THAT(lines_of(remove_dead_work(fold_scalars(graph))), ElementsAre("%2 f32[2, 100] = mul(%0, 1)"));
}

TEST(FoldScalars, DoesNotLookThroughABitcast) {
  const Graph graph = graph_of([](const Tensor& x) { return x + bitcast<float>(IntTensor::ones({}, {DType::i32})); });
  EXPECT_THAT(lines_of(fold_scalars(graph)), ElementsAre("%1 i32[] = full(1)", "%2 f32[100] = add(%0, %1)"));
}

TEST(MergeRepeatedWork, FollowsChainsAndTellsViewsApart) {
  const Graph graph = graph_of([](const Tensor& x) {
    const Tensor first = sin(exp(x));
    const Tensor second = sin(exp(x));
    const Tensor mirrored = exp(x.flip(0));
    return lerp(first, second, mirrored);
  });
  EXPECT_THAT(lines_of(merge_repeated_work(graph)),
              ElementsAre("%1 f32[100] = exp(%0)", "%2 f32[100] = sin(%1)", "%5 f32[100] = exp(%0)",
                          "%6 f32[100] = lerp(%2, %2, %5)"));
}

TEST(MergeRepeatedWork, StopsAtAFence) {
  const Graph graph = graph_of([](const Tensor& x) {
    const Tensor first = exp(x);
    Interceptor::current()->fence();
    return first + exp(x);
  });
  EXPECT_EQ(merge_repeated_work(graph).instructions.size(), 3);
}

TEST(RemoveDeadWork, KeepsWhatCanFail) {
  const Graph graph = graph_of([](const Tensor& x) {
    x.index_select(0, exp(x).to_int());
    sin(x);
    return -x;
  });
  EXPECT_THAT(lines_of(remove_dead_work(graph)), ElementsAre("%1 f32[100] = exp(%0)", "%2 i64[100] = cast(%1)",
                                                             "%3 i64[100] = check_index(%2)", "%6 f32[100] = neg(%0)"));
}

TEST(PoolBeforeRelu, LeavesNoElementwiseWorkOnTheLargerImage) {
  const Graph graph = graph_of([](const Tensor& given) {
    const Tensor x = given.to_device(autodiff(Device::cpu())).require_grad();
    const Tensor y = nn::max_pool1d(relu(x).unsqueeze(0), 4);
    return grad(y, {x}, {.grad_output = y.detach()})[0];
  });
  EXPECT_THAT(lines_of(remove_dead_work(pool_before_relu(graph))),
              ElementsAre(HasSubstr("= max_pool(%0)"), HasSubstr("25, 1] = relu"), HasSubstr("25, 1] = le"),
                          HasSubstr("25, 1] = where"), HasSubstr("= max_pool_gradient")));
}

TEST(ScaleInAdam, TakesAFactorOnlyIfEveryGradientHasIt) {
  const auto plan_with = [](int second_factor) {
    const Device device = autodiff(Device::cpu());
    const Parameter a = Tensor::zeros({100}, {.device = device});
    const Parameter b = Tensor::zeros({100}, {.device = device});
    optim::Adam adam({a, b});
    const Graph graph = graph_of([&](const Tensor& x) {
      int count = 0;
      const auto scale = [&](const Tensor& /*gradient*/) { return x * x[count++ == 0 ? 7 : second_factor]; };
      adam.step((a + b).sum().backward().map(scale));
      return x;
    });
    return lines_of(remove_dead_work(scale_in_adam(graph)));
  };
  EXPECT_THAT(plan_with(7), Contains(HasSubstr("= mul(")).Times(0));
  EXPECT_THAT(plan_with(8), Contains(HasSubstr("= mul(")).Times(2));
}

TEST(WidenInAdam, ReadsAContiguousBf16GradientWhereItLies) {
  const auto gradient_with = [](DType dtype, bool is_flipped) {
    const Parameter w = Tensor::zeros({20}, {.device = autodiff(Device::cpu())});
    optim::Adam adam({w});
    const Graph graph = widen_in_adam(graph_of([&](const Tensor& x) {
      const Tensor half = x.cast(dtype).narrow(0, 50, 50);
      Tensor part = (is_flipped ? half.flip(0) : half).cast(DType::f32).narrow(0, 7, 20);
      adam.step(w.sum().backward().map([&](const Tensor& /*gradient*/) { return part; }));
      return x;
    }));
    const auto step = std::ranges::find(graph.instructions, OpId::adam, [](const auto& x) { return x.op.id; });
    const Value& gradient = step->inputs[AdamOperands::gradient];
    return std::pair(gradient.dtype, gradient.offset);
  };
  EXPECT_THAT(gradient_with(DType::bf16, false), Pair(DType::bf16, 57));
  EXPECT_THAT(gradient_with(DType::bf16, true), Pair(DType::f32, 7));
  EXPECT_THAT(gradient_with(DType::f16, false), Pair(DType::f32, 7));
}

TEST(NarrowInAdam, KeepsTheCopiesThatAreNotNeededAfterTheOnlyUpdate) {
  enum class Twist : std::uint8_t { none, second_update, returned, read_later, other_dtype };
  const auto kept_with = [](Twist twist) {
    const TensorOptions on{.device = autodiff(Device::cpu())};
    const std::vector<Parameter> w{Tensor::zeros({3}, on), Tensor::zeros({100}, on), Tensor::zeros({100}, on)};
    optim::Adam adam(w);
    Graph graph = set_weight_casts_aside(remove_dead_work(graph_of([&](const Tensor& x) {
      const Tensor copy = twist == Twist::other_dtype
                              ? bitcast<IntTensor>(w[1].value(), DType::i32).to_float(DType::bf16)
                              : w[1].cast(DType::bf16);
      const Tensor loss = exp(copy * w[2].cast(DType::bf16)).sum().cast(DType::f32) + w[0].sum() + w[1].sum();
      const Gradients gradients = loss.backward();
      adam.step(gradients);
      if (twist == Twist::second_update) adam.step(gradients);
      if (twist == Twist::read_later) return (copy.cast(DType::f32) * w[1]).detach();
      return twist == Twist::returned ? copy.detach() : x;
    })));
    graph = narrow_in_adam(write_cells_in_place(std::move(graph)));
    const auto step = std::ranges::find(graph.instructions, OpId::adam, [](const auto& x) { return x.op.id; });
    EXPECT_EQ(step->outputs.size(), 12 + graph.refreshes.size());
    for (std::size_t i = 0; i < graph.refreshes.size(); ++i) {
      EXPECT_EQ(step->outputs[i].storage, graph.refreshes[i].inputs[0].storage);
      EXPECT_EQ(step->outputs[12 + i].storage, graph.refreshes[i].outputs[0].storage);
    }
    const auto narrows = [](const Instruction& x) {
      return x.op.id == OpId::cast && Placeholder::of(x.inputs[0]).source == Placeholder::Source::cell;
    };
    EXPECT_EQ(std::ranges::count_if(graph.instructions, narrows) + graph.refreshes.size(), 2);
    return graph.refreshes.size();
  };
  EXPECT_EQ(kept_with(Twist::none), 2);
  EXPECT_EQ(kept_with(Twist::second_update), 0);
  for (const Twist twist : {Twist::returned, Twist::read_later, Twist::other_dtype}) EXPECT_EQ(kept_with(twist), 1);
}

TEST(WritePartsInPlace, DropsTheCatUnlessAPartHasAnotherReader) {
  const auto plan_with = [](bool has_other_reader) {
    const Graph graph = graph_of([=](const Tensor& x) {
      const Tensor q = x.to_device(autodiff(Device::cpu())).reshape({1, 1, 10, 10}).require_grad();
      const Tensor k = exp(q.detach()).require_grad();
      const std::vector<Tensor> parts = grad(nn::scaled_dot_product_attention(q, k, q.detach()).sum(), {q, k});
      const Tensor joined = kindling::cat(parts, -1);
      return has_other_reader ? joined + parts[0].sum() : joined;
    });
    return lines_of(write_parts_in_place(remove_dead_work(graph)));
  };
  EXPECT_THAT(plan_with(false).back(), HasSubstr("= attention_gradient("));
  EXPECT_THAT(plan_with(true), Contains(HasSubstr("= cat(")));
}

TEST(MergeRepeatedWork, KeepsApartWhatIsWrittenInAnotherLayout) {
  Graph graph = graph_of([](const Tensor& x) { return exp(x) + exp(x); });
  Value& second = graph.instructions[1].outputs[0];
  second.strides = {-1};
  second.offset = 99;
  EXPECT_EQ(merge_repeated_work(graph).instructions.size(), 3);
}

TEST(Fuse, WritesOnlyWhatOtherKernelsRead) {
  const Graph graph = graph_of([](const Tensor& x) {
    const Tensor y = exp(-x);
    return (y + 1).cumsum(0) * y * 2;
  });
  EXPECT_THAT(lines_of(fuse(graph)),
              ElementsAre("%2 f32[100], %3 f32[100] = fused[neg exp add](%0, 1)", "%4 f32[100] = cumsum(%3)",
                          "%6 f32[100] = fused[mul mul](%4, %2, 2)"));
}

TEST(Fuse, StopsAtAViewThatReordersAndAtATotal) {
  const Graph graph = graph_of([](const Tensor& x) {
    const Tensor y = sin(exp(x).flip(0));
    return y / y.sum();
  });
  EXPECT_THAT(lines_of(fuse(graph)), ElementsAre("%1 f32[100] = exp(%0)", "%2 f32[100], %3 f32[] = fused[sin sum](%1)",
                                                 "%4 f32[100] = div(%2, %3)"));
}

TEST(Fuse, TakesTheNarrowFloatsOnlyForGeneratedKernels) {
  const Graph graph = graph_of([](const Tensor& x) { return exp(x.cast(DType::bf16)); });
  EXPECT_EQ(fuse(graph).instructions.size(), 2);
  EXPECT_THAT(lines_of(fuse(graph, true)), ElementsAre("%2 bf16[100] = fused[cast exp](%0)"));
}

TEST(Fuse, MovesASingleNumberUpToAGroupThatNothingLargerWaitsFor) {
  const auto names_with = [](const std::function<void(const Tensor& x, const Tensor& first)>& between) {
    const auto f = [&](const Tensor& x) {
      between(x, exp(x[0]));
      return sin(x[1]);
    };
    return names_of(fuse(graph_of(f), true));
  };
  EXPECT_EQ(names_with([](const Tensor& x, const Tensor&) { std::ignore = x.cumsum(0); })[0], "fused[exp sin]");
  EXPECT_EQ(names_with([](const Tensor& x, const Tensor& first) { std::ignore = x * first; })[0], "exp");
  EXPECT_EQ(names_with([](const Tensor& x, const Tensor&) { check_an_index(x); })[0], "exp");
}

TEST(OpenNorms, LeavesWhatFusesIntoOneKernelWithTheWeightsGradient) {
  const Graph graph = graph_of([](const Tensor& given) {
    const Tensor x = given.to_device(autodiff(Device::cpu())).reshape({5, 20});
    const Tensor weight = x[0].require_grad();
    return grad(nn::rms_norm(x, {20}, weight), {weight}, {.grad_output = x})[0];
  });
  EXPECT_THAT(lines_of(fuse(remove_dead_work(open_norms(graph)))),
              ElementsAre(HasSubstr("f32[20] = fused[mul mean add rsqrt mul mul sum](%0")));
}

TEST(RepeatCheapWork, StoresTheRowsNumbersInPlaceOfALargeTensor) {
  const auto plan_for = [](std::int64_t rows) {
    const Graph graph = graph_of([=](const Tensor& given) {
      const Tensor x = exp(given.expand({rows, 100})).cumsum(0);
      const Tensor centred = x - x.mean(1, true);
      return sin(centred).cumsum(0) * centred;
    });
    return lines_of(fuse(remove_dead_work(repeat_cheap_work(graph))));
  };
  EXPECT_THAT(plan_for(10'000),
              IsSupersetOf({HasSubstr("%3 f32[10000, 1], %5 f32[10000, 100] = fused[mean sub sin](%2)"),
                            HasSubstr("= fused[sub mul](%2, %3, %6)")}));
  EXPECT_THAT(plan_for(100).back(), HasSubstr("= mul(%6, %4)"));
}

TEST(FuseProducts, TakesTheBiasAndWhatFollowsAndStoresOnlyWhatOthersRead) {
  const Graph graph = graph_of([](const Tensor& given) {
    const Tensor x = given.reshape({10, 10});
    const Tensor product = matmul(relu(nn::linear(x, x, x[0])), x);
    return matmul(exp(product), product);
  });
  EXPECT_THAT(
      lines_of(fuse_products(fuse(graph, true))),
      ElementsAre("%2 f32[10, 10] = fused[matmul add relu](%0, %0, %0)",
                  "%3 f32[10, 10], %4 f32[10, 10] = fused[matmul exp](%2, %0)", "%5 f32[10, 10] = matmul(%4, %3)"));
}

TEST(FuseProducts, StopsAtAViewThatReordersAndAtALargeProduct) {
  const Graph reordered =
      graph_of([](const Tensor& x) { return exp(matmul(x.reshape({10, 10}), x.reshape({10, 10})).flip(0)); });
  EXPECT_EQ(fuse_products(fuse(reordered, true)).instructions.size(), 2);
  const Graph large =
      graph_of([](const Tensor& x) { return exp(matmul(x.expand({4096, 100}), x.expand({4096, 100}).transpose())); });
  EXPECT_EQ(fuse_products(fuse(large, true)).instructions.size(), 2);
}

TEST(FuseUpdates, TakesAGradientThatIsAsLargeAsItsOperandsAndHasNoOtherReader) {
  const auto updates_with = [](std::int64_t batch, bool returns_gradient) {
    const Parameter w = Tensor::zeros({8, 8}, {.device = autodiff(Device::cpu())});
    optim::Adam adam({w});
    const Graph graph = graph_of([&](const Tensor& x) {
      const Tensor rows = exp(x.narrow(0, 0, 8 * batch)).reshape({batch, 8});
      Tensor gradient = matmul(rows.transpose(), rows);
      adam.step(w.sum().backward().map([&](const Tensor& /*gradient*/) { return gradient; }));
      return returns_gradient ? gradient : x;
    });
    return lines_of(remove_dead_work(fuse_updates(fuse_products(fuse(remove_dead_work(graph), true)))));
  };
  EXPECT_THAT(updates_with(8, false), ElementsAre(HasSubstr("= exp("), HasSubstr("= fused[matmul adam](")));
  for (const auto& lines : {updates_with(9, false), updates_with(8, true)})
    EXPECT_THAT(lines, ElementsAre(HasSubstr("= exp("), HasSubstr("= matmul("), HasSubstr("= adam(")));
}

TEST(FuseCats, CopiesEqualPartsInOneKernel) {
  const Graph graph =
      fuse_cats(graph_of([](const Tensor& x) { return kindling::cat({kindling::cat({x, x.flip(0)}), x}); }));
  ASSERT_THAT(lines_of(graph),
              ElementsAre("%1 f32[100], %1 f32[100] = fused[copy copy](%0, %0)", "%2 f32[300] = cat(%1, %0)"));
  EXPECT_EQ(graph.instructions[0].outputs[1].offset, 100);
}

TEST(WriteCellsInPlace, APutTakesThePlaceOfItsAssignment) {
  const State cell(Tensor::zeros({5, 100}));
  const Graph graph = graph_of([&](const Tensor& x) {
    cell.assign(index_put(cell.value(), {2}, x));
    return x;
  });
  EXPECT_THAT(lines_of(write_cells_in_place(graph)), ElementsAre("%1 = slice_put(%1, %0)"));
}

TEST(WriteCellsInPlace, CopiesAsideAnOldValueThatIsStillNeeded) {
  const State cell(Tensor::zeros({100}));
  const Graph graph = graph_of([&](const Tensor& x) {
    const Tensor old = cell.value();
    cell.assign(x);
    return exp(old);
  });
  EXPECT_THAT(lines_of(write_cells_in_place(graph)),
              ElementsAre("%4 f32[100] = copy(%1)", "%1 = assign(%1, %0)", "%3 f32[100] = exp(%4)"));
}

TEST(WriteCellsInPlace, CopiesAResultOutFirst) {
  const State cell(Tensor::zeros({100}));
  const Graph graph = graph_of([&](const Tensor& x) {
    Tensor old = cell.value();
    cell.assign(x);
    return old;
  });
  EXPECT_THAT(lines_of(write_cells_in_place(graph)), ElementsAre("%3 f32[100] = copy(%1)", "%1 = assign(%1, %0)"));
}

TEST(AssignInFusions, DropsAnAssignmentOnlyIfItsValueCanBeStoredEarly) {
  const State<Tensor> cell = Tensor::zeros({10, 10});
  const auto assignments = [&](const std::function<Tensor(const Tensor& old, const Tensor& x)>& value) {
    const Graph graph = graph_of([&](const Tensor& x) {
      cell.assign(value(cell.value(), x));
      return x;
    });
    return std::ranges::count(names_of(assign_in_fusions(write_cells_in_place(fuse_products(fuse(graph, true))))),
                              "assign");
  };
  const auto after = [](const Tensor& value, auto between) {
    between();
    return value;
  };
  using In = const Tensor&;
  EXPECT_EQ(assignments([](In old, In x) { return old * 2 + x.reshape({10, 10}); }), 0);
  EXPECT_EQ(assignments([](In old, In x) { return matmul(x.reshape({10, 10}), x.reshape({10, 10})) + old; }), 0);
  EXPECT_EQ(assignments([](In old, In) { return matmul(old, old) + 1; }), 1);
  EXPECT_EQ(assignments([](In old, In) { return old + old.transpose(); }), 1);
  EXPECT_EQ(assignments([](In old, In) { return (old + 1).transpose(); }), 1);
  EXPECT_EQ(assignments([&](In old, In) { return after(old + 1, [&] { std::ignore = old.cumsum(0); }); }), 1);
  EXPECT_EQ(assignments([&](In old, In x) { return after(old + 1, [&] { check_an_index(x); }); }), 1);
}

TEST(FuseOptimizer, TakesTheNormAndTheNumbersIfTheyCanWaitForTheUpdate) {
  const Parameter w = Tensor::zeros({100}, {.device = autodiff(Device::cpu())});
  const State<Tensor> total = Tensor::zeros({});
  optim::Adam adam({w});
  const Gradients some = w.sum().backward();
  const auto last_with = [&](const std::function<Tensor(const Tensor& x, const Tensor& norm)>& between) {
    const Graph graph = graph_of([&](const Tensor& x) {
      const auto [clipped, norm] = optim::clip_grad_norm(some.map([&](const Tensor&) { return x; }), 1);
      Tensor result = between(x, norm);
      adam.step(clipped);
      return result;
    });
    const Graph fused = fuse(remove_dead_work(scale_in_adam(graph)), true);
    return names_of(fuse_optimizer(assign_in_fusions(write_cells_in_place(fused)))).back();
  };
  using In = const Tensor&;
  constexpr const char* whole = "sum_of_squares+fused[sqrt add div minimum]+adam";
  EXPECT_EQ(last_with([](In, In norm) { return norm; }), whole);
  EXPECT_EQ(last_with([](In x, In norm) { return check_an_index(x), norm; }), whole);
  EXPECT_EQ(last_with([](In x, In norm) { return x * norm; }), "adam");
  EXPECT_EQ(last_with([&](In x, In norm) { return total.assign(total.value() + norm), check_an_index(x), x; }), "adam");
}

TEST(Arena, AChainTakesTurnsInTwoPlaces) {
  const Arena arena = lay_out_arena(graph_of([](const Tensor& x) { return exp(cos(sin(tanh(abs(x))))); }));
  std::vector<std::size_t> offsets;
  for (const Arena::Place& place : arena.places) offsets.push_back(place.offset);
  EXPECT_THAT(offsets, ElementsAre(0, 512, 0, 512));  // the result is not among them
  EXPECT_EQ(arena.bytes, 512 + 400);
}

TEST(Arena, WhereKernelsOverlapSmallBuffersShareOnlyAlongAChain) {
  const Graph chain = graph_of([](const Tensor& x) { return exp(cos(sin(tanh(abs(x))))); });
  EXPECT_EQ(lay_out_arena(chain, true).bytes, 512 + 400);

  const auto two_branches = [](const Tensor& x) {
    const Tensor first = sin(exp(x));
    return first + cos(abs(x));
  };
  EXPECT_EQ(lay_out_arena(graph_of(two_branches), false).bytes, 2 * 512 + 400);
  EXPECT_EQ(lay_out_arena(graph_of(two_branches), true).bytes, 3 * 512 + 400);
  const Graph large = graph_of([&](const Tensor& x) { return two_branches(x.expand({2048, 100})); });
  EXPECT_EQ(lay_out_arena(large, true).bytes, 3 * 2048 * 400);
}

TEST(Arena, WhereKernelsOverlapMediumBuffersShareOnlyAtADistance) {
  const auto bytes_with = [](int kernels_between, bool has_fence = false) {
    const Graph graph = graph_of([=](const Tensor& x) {
      Tensor small = exp(x.expand({256, 100})).sum(0);
      for (int i = 0; i < kernels_between; ++i) small = sin(small);
      if (has_fence) Interceptor::current()->fence();
      return small + cos(x.expand({256, 100})).sum(0);
    });
    return lay_out_arena(graph, true).bytes;
  };
  EXPECT_EQ(bytes_with(1) / (256 * 400), 2);
  EXPECT_EQ(bytes_with(5) / (256 * 400), 1);
  EXPECT_EQ(bytes_with(1, true) / (256 * 400), 1);
}

TEST(Arena, KeepsApartWhatIsNeededAtOnce) {
  EXPECT_EQ(lay_out_arena(graph_of([](const Tensor& x) { return lerp(sin(x), cos(x), exp(x)); })).bytes, 2 * 512 + 400);
}

}  // namespace
}  // namespace kindling::detail
