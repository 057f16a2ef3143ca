#include "kindling/tensor_dict.hpp"

#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Names = std::vector<std::string>;

TEST(TensorDict, KeepsItsOrderThroughReplacingAndErasing) {
  TensorDict dict;
  dict.set("z", Tensor::from({1}));
  dict.set("a", IntTensor::from({2}));
  dict.set("m", BoolTensor::from({true}));
  dict.set("z", IntTensor::from({3}));
  EXPECT_EQ(dict.names(), (Names{"z", "a", "m"}));
  EXPECT_TRUE(dict.erase("a"));
  EXPECT_FALSE(dict.erase("a"));
  EXPECT_EQ(dict.names(), (Names{"z", "m"}));
  expect_values(dict.get<IntTensor>("z"), {3});
  expect_values(dict.get<BoolTensor>("m"), {true});
}

TEST(TensorDict, ExplainsMisuse) {
  TensorDict dict;
  dict.set("labels", IntTensor::from({2}));
  expect_error([&] { dict.get("labels"); }, {"labels holds i64", "get<IntTensor>"});
  expect_error([&] { dict.get("lables"); }, {"no tensor named lables"});
  expect_error([&] { dict.set("w", Tensor()); }, {"w is undefined"});
}

AUTODIFF_TEST(TensorDict, DropsTheHistory) {
  TensorDict dict;
  dict.set("x", floats({1}).require_grad());
  EXPECT_FALSE(dict.get("x").requires_grad());
  EXPECT_EQ(dict.get("x").device(), device);
}

}  // namespace
}  // namespace kindling::test
