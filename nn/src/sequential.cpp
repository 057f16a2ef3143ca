#include "kindling/nn/sequential.hpp"

#include <string>

#include "kindling/detail/fail.hpp"

namespace kindling {

void detail::throw_wrong_layer_input(std::size_t position, Kind given) {
  fail("Sequential", "layer ", position,
       given == Kind::floating ? " takes an IntTensor, and got a Tensor" : " takes a Tensor, and got an IntTensor");
}

namespace nn {

Tensor Sequential::operator()(const IntTensor& x) const {
  if (layers_.empty()) detail::fail("Sequential", "there is no layer to turn the IntTensor into a Tensor");
  return run_from(1, layers_[0]->call(x, 0));
}

Tensor Sequential::run_from(std::size_t first, Tensor x) const {
  for (std::size_t i = first; i < layers_.size(); ++i) x = layers_[i]->call(x, i);
  return x;
}

void Sequential::visit_fields(detail::FieldVisitor& visitor) const {
  for (std::size_t i = 0; i < layers_.size(); ++i) visitor.field(std::to_string(i), layers_[i]->module());
}

Module& Sequential::module_at(std::int64_t position) const {
  if (position < -size() || position >= size()) {
    detail::fail("Sequential", "there is no layer ", position, " among ", size());
  }
  Module* module = layers_[position < 0 ? position + size() : position]->module();
  if (module == nullptr) detail::fail("Sequential", "layer ", position, " is a function, not a module");
  return *module;
}

void Sequential::throw_wrong_type(std::int64_t position) {
  detail::fail("Sequential", "layer ", position, " is a module of another type than was asked for");
}

}  // namespace nn
}  // namespace kindling
