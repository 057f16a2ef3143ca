#include "kindling/nn/embedding.hpp"

#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/ops/indexing.hpp"

namespace kindling::nn {
namespace {

std::int64_t padding_row(std::string_view who, std::int64_t padding_idx, std::int64_t rows) {
  if (padding_idx < -rows || padding_idx >= rows) {
    detail::fail(who, "padding_idx is ", padding_idx, ", and there are only ", rows, " rows");
  }
  return padding_idx < 0 ? padding_idx + rows : padding_idx;
}

Tensor initial_table(const Shape& shape, const EmbeddingOptions& options) {
  detail::check_shape("Embedding", shape, DType::f32);
  if (!options.padding_idx) return Tensor::randn(shape);
  const std::int64_t row = padding_row("Embedding", *options.padding_idx, shape[0]);
  return index_put(Tensor::randn(shape), {row}, 0);
}

}  // namespace

Tensor embedding(const IntTensor& indices, const Tensor& weight, const EmbeddingOptions& options) {
  detail::check_usable("embedding", indices.raw());
  detail::check_usable("embedding", weight.raw());
  if (weight.dim() != 2) detail::fail("embedding", "the weight has shape ", weight.shape(), ", not [rows, features]");
  const IntTensor positions(detail::check_index("embedding", indices.flatten().raw(), weight.size(0)));
  Tensor rows(detail::select_along(weight.raw(), 0, positions.raw()));
  if (options.padding_idx) {
    const std::int64_t padding = padding_row("embedding", *options.padding_idx, weight.size(0));
    if (rows.requires_grad()) rows = where((positions == padding).unsqueeze(1), rows.detach(), rows);
  }
  return rows.reshape(indices.shape().replace(indices.dim(), indices.dim(), {weight.size(1)}));
}

Embedding::Embedding(Dim num_embeddings, Dim embedding_dim, const EmbeddingOptions& options)
    : weight(initial_table({num_embeddings, embedding_dim}, options)), options_(options) {}

}  // namespace kindling::nn
