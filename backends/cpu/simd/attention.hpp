#pragma once

// Attention for a block of queries at a time, whose scores against all the keys stay in cache. The gradient computes
// the weights again. A causal block leaves out the keys that none of its queries sees.

#include <algorithm>
#include <limits>

#include "cpu/simd/gemm.hpp"
#include "cpu/simd/rows.hpp"

namespace kindling::detail::cpu {

template <TileLoop Exp>
class QueryBlock {
 public:
  using Head = AttentionHead<float>;

  static void forward(const Head& head, std::int64_t first, float* weights) {
    const QueryBlock block(head, first);
    block.dot_products(weights, head.q, head.k);
    for (std::int64_t i = 0; i < block.queries_; ++i) {
      block.softmax(weights + i * block.keys_, first + i, true);
      block.drop(weights + i * block.keys_, first + i);
    }
    block.mix_for_queries(head.result, weights, head.v);
  }

  static void backward(const Head& head, float* workspace) {
    for (std::int64_t key = 0; key < head.k.count; ++key) {
      std::fill_n(head.dk[key], head.dk.width, 0.0F);
      std::fill_n(head.dv[key], head.dv.width, 0.0F);
    }
    for (std::int64_t first = 0; first < head.q.count; first += queries_at_a_time)
      QueryBlock(head, first).add_gradients(workspace, workspace + queries_at_a_time * head.k.count);
  }

 private:
  static constexpr float lowest = -std::numeric_limits<float>::infinity();

  QueryBlock(const Head& head, std::int64_t first)
      : head_(head),
        first_(first),
        queries_(std::min(queries_at_a_time, head.q.count - first)),
        keys_(head.keys_before(first + queries_)) {}

  static void multiply(Matrix a, Matrix b, float* out, std::int64_t stride, std::int64_t rows, std::int64_t columns,
                       std::int64_t depth, bool accumulate = false) {
    Gemm<float>::multiply({a, b, {}, reinterpret_cast<std::byte*>(out), stride, rows, columns, depth, accumulate});
  }

  void dot_products(float* out, Tokens<float> of_queries, Tokens<float> of_keys) const {
    multiply(matrix(of_queries[first_], of_queries.stride, 1), matrix(of_keys.data, 1, of_keys.stride), out, keys_,
             queries_, keys_, of_keys.width);
  }

  void mix_for_queries(Tokens<float> out, const float* weights, Tokens<float> of_keys) const {
    multiply(matrix(weights, keys_, 1), matrix(of_keys.data, of_keys.stride, 1), out[first_], out.stride, queries_,
             out.width, keys_);
  }

  void add_for_keys(Tokens<float> out, const float* weights, Tokens<float> of_queries) const {
    multiply(matrix(weights, 1, keys_), matrix(of_queries[first_], of_queries.stride, 1), out.data, out.stride, keys_,
             out.width, queries_, true);
  }

  /// Turns a query's dot products into its weights, and writes its note or follows it.
  void softmax(float* row, std::int64_t query, bool writes_note) const {
    const std::int64_t seen = head_.keys_before(query + 1);
    fill_row(row, keys_, [=, scale = head_.scale](std::int64_t j) { return row[j] * scale; });
    std::fill(row + seen, row + keys_, lowest);
    for (std::int64_t j = 0; head_.allowed.data && j < seen; ++j) row[j] = head_.allowed(query, j) ? row[j] : lowest;

    SoftmaxNote& note = head_.notes[query];
    if (writes_note) {
      const float largest = largest_of(row, keys_);
      note.largest = largest == lowest ? 0 : largest;
    }
    fill_row(row, keys_, [=, largest = note.largest](std::int64_t j) { return row[j] - largest; });
    exponentiate<Exp>(row, row, keys_);
    if (writes_note) {
      const double total = sum_of(keys_, [=](std::int64_t j) { return row[j]; });
      note.factor = total == 0 ? 0 : static_cast<float>(1 / total);
    }
    fill_row(row, keys_, [=, factor = note.factor](std::int64_t j) { return row[j] * factor; });
  }

  void drop(float* row, std::int64_t query) const {
    for (std::int64_t j = 0; head_.kept.data && j < keys_; ++j) row[j] = head_.kept(query, j) ? row[j] * head_.gain : 0;
  }

  void add_gradients(float* weights, float* slopes) const {
    dot_products(weights, head_.q, head_.k);
    dot_products(slopes, head_.gradient, head_.v);
    for (std::int64_t i = 0; i < queries_; ++i) {
      float* weight = weights + i * keys_;
      float* slope = slopes + i * keys_;
      softmax(weight, first_ + i, false);
      drop(slope, first_ + i);
      const auto along = static_cast<float>(sum_of(keys_, [=](std::int64_t j) { return weight[j] * slope[j]; }));
      fill_row(slope, keys_,
               [=, scale = head_.scale](std::int64_t j) { return weight[j] * (slope[j] - along) * scale; });
      drop(weight, first_ + i);
    }
    mix_for_queries(head_.dq, slopes, head_.k);
    add_for_keys(head_.dk, slopes, head_.q);
    add_for_keys(head_.dv, weights, head_.gradient);
  }

  const Head& head_;
  std::int64_t first_, queries_, keys_;
};

}  // namespace kindling::detail::cpu
