#pragma once

// Attention for a block of queries at a time, whose scores against all the keys stay in cache. They lie a key to a row,
// so a vector holds neighbouring queries and a softmax never adds across one. The gradient computes the weights again.
// A causal block leaves out the keys that none of its queries sees.

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "cpu/simd/gemm.hpp"
#include "cpu/simd/rows.hpp"
#include "cpu/simd/vector_math.hpp"

namespace kindling::detail::cpu {

class QueryBlock {
 public:
  using Head = AttentionHead<float>;

  static void forward(const Head& head, const Head& next, std::int64_t first, float* weights) {
    Lookahead ahead;
    if (first + queries_at_a_time >= head.q.count) look_at(ahead, {next.result, next.v, next.k, next.q});
    const QueryBlock block(head, first, ahead);
    block.softmax(weights, true);
    block.drop(weights);
    block.mix_for_queries(head.result, weights, head.v);
  }

  static void backward(const Head& head, const Head& next, float* workspace) {
    Lookahead ahead;
    look_at(ahead, {next.dq, next.dk, next.dv, next.gradient, next.v, next.k, next.q});
    for (std::int64_t key = 0; key < head.k.count; ++key) {
      std::fill_n(head.dk[key], head.dk.width, 0.0F);
      std::fill_n(head.dv[key], head.dv.width, 0.0F);
    }
    for (std::int64_t first = 0; first < head.q.count; first += queries_at_a_time)
      QueryBlock(head, first, ahead).add_gradients(workspace, workspace + queries_at_a_time * head.k.count);
  }

 private:
  static constexpr float lowest = -std::numeric_limits<float>::infinity();

  /// A head's tokens lie too far apart for the processor to fetch them by itself.
  static void look_at(Lookahead& ahead, std::initializer_list<Tokens<float>> all) {
    for (const Tokens<float>& tokens : all) ahead.add(tokens.data, tokens.width, tokens.count, tokens.stride);
  }

  QueryBlock(const Head& head, std::int64_t first, Lookahead& ahead)
      : head_(head),
        ahead_(ahead),
        first_(first),
        queries_(std::min(queries_at_a_time, head.q.count - first)),
        keys_(head.keys_before(first + queries_)),
        width_((queries_ + lanes<float> - 1) / lanes<float> * lanes<float>) {}

  void multiply(Matrix a, Matrix b, float* out, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                std::int64_t depth, bool accumulate = false) const {
    Gemm<float>::multiply_and_fetch(
        {a, b, {}, reinterpret_cast<std::byte*>(out), stride, rows, columns, depth, accumulate}, ahead_);
  }

  void dot_products(float* out, Tokens<float> of_queries, Tokens<float> of_keys) const {
    if (queries_ < width_) std::fill_n(out, keys_ * width_, 0.0F);
    multiply(matrix(of_keys.data, of_keys.stride, 1), matrix(of_queries[first_], 1, of_queries.stride), out, width_,
             keys_, queries_, of_keys.width);
  }

  void mix_for_queries(Tokens<float> out, const float* weights, Tokens<float> of_keys) const {
    multiply(matrix(weights, 1, width_), matrix(of_keys.data, of_keys.stride, 1), out[first_], out.stride, queries_,
             out.width, keys_);
  }

  void add_for_keys(Tokens<float> out, const float* weights, Tokens<float> of_queries) const {
    multiply(matrix(weights, width_, 1), matrix(of_queries[first_], of_queries.stride, 1), out.data, out.stride, keys_,
             out.width, queries_, true);
  }

  /// The sum of `f(the offset of its row)` over the keys. It goes by stretches, which keeps a long sum accurate.
  template <class F>
  Floats add_up(const F& f) const {
    constexpr std::int64_t stretch = 32;
    Floats total = splat(0);
    for (std::int64_t key = 0, keys = keys_, width = width_; key < keys;) {
      Floats sum = splat(0);
      for (const std::int64_t end = std::min(key + stretch, keys); key < end; ++key) sum = sum + f(key * width);
      total = total + sum;
    }
    return total;
  }

  static Floats load(const float* from) { return simd::pload<Floats>(from); }
  static Floats put(float* to, const Floats& x) {
    simd::pstore(to, x);
    return x;
  }

  /// Scales the dot products, and hides those that the masks forbid.
  [[gnu::noinline]] void score(float* scores) const {
    dot_products(scores, head_.q, head_.k);
    fill_row(scores, keys_ * width_, [=, scale = head_.scale](std::int64_t i) { return scores[i] * scale; });
    for (std::int64_t key = first_ + 1; head_.causal && key < keys_; ++key) {
      for (std::int64_t i = 0; i < width_; i += lanes<float>) {
        float* place = scores + key * width_ + i;
        const Floats is_early = simd::pcmp_lt(simd::plset<Floats>(0), splat(static_cast<float>(key - first_ - i)));
        put(place, simd::pselect(is_early, splat(lowest), load(place)));
      }
    }
    if (head_.allowed.data != nullptr) mask(scores, head_.allowed, 1, lowest);
  }

  void mask(float* x, HeadMask holds, float gain, float otherwise) const {
    for (std::int64_t key = 0; key < keys_; ++key, x += width_) {
      for (std::int64_t i = 0; i < queries_; ++i) x[i] = holds(first_ + i, key) ? x[i] * gain : otherwise;
    }
  }

  void drop(float* x) const {
    if (head_.kept.data != nullptr) mask(x, head_.kept, head_.gain, 0);
  }

  /// Computes the weights, and writes the queries' notes or follows them.
  [[gnu::flatten]] void softmax(float* weights, bool writes_notes) const {
    score(weights);
    SoftmaxNote* notes = head_.notes + first_;
    alignas(64) float largest[queries_at_a_time] = {};
    alignas(64) float factors[queries_at_a_time] = {};
    for (std::int64_t i = 0; !writes_notes && i < queries_; ++i) {
      largest[i] = notes[i].largest;
      factors[i] = notes[i].factor;
    }
    for (std::int64_t i = 0; i < width_; i += lanes<float>) {
      if (writes_notes) {
        Floats most = splat(lowest);
        for (std::int64_t key = 0; key < keys_; ++key) most = simd::pmax(most, load(weights + key * width_ + i));
        put(largest + i, simd::pandnot(most, simd::pcmp_eq(most, splat(lowest))));
      }
      const Floats total = add_up([&, shift = load(largest + i)](std::int64_t at) {
        const Floats x = load(weights + at + i) - shift;
        return put(weights + at + i, simd::pselect(simd::pcmp_eq(x, x), VectorMath<OpId::exp>::apply(x), x));
      });
      if (writes_notes) put(factors + i, simd::pandnot(simd::pdiv(splat(1), total), simd::pcmp_eq(total, splat(0))));
      const Floats factor = load(factors + i);
      for (std::int64_t at = i; at < keys_ * width_; at += width_) put(weights + at, load(weights + at) * factor);
    }
    for (std::int64_t i = 0; writes_notes && i < queries_; ++i) notes[i] = {largest[i], factors[i]};
  }

  void add_gradients(float* weights, float* slopes) const {
    softmax(weights, false);
    dot_products(slopes, head_.gradient, head_.v);
    drop(slopes);
    const Floats scale = splat(head_.scale);
    for (std::int64_t i = 0; i < width_; i += lanes<float>) {
      const Floats along = add_up([=](std::int64_t at) { return load(weights + at + i) * load(slopes + at + i); });
      for (std::int64_t at = i; at < keys_ * width_; at += width_)
        put(slopes + at, load(weights + at) * (load(slopes + at) - along) * scale);
    }
    drop(weights);
    mix_for_queries(head_.dq, slopes, head_.k);
    add_for_keys(head_.dk, slopes, head_.q);
    add_for_keys(head_.dv, weights, head_.gradient);
  }

  const Head& head_;
  Lookahead& ahead_;
  std::int64_t first_, queries_, keys_;
  std::int64_t width_;  ///< of a row: the queries, and padding up to whole vectors
};

}  // namespace kindling::detail::cpu
