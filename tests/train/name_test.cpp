// A program may have a function of the namespace's name.

#include <gtest/gtest.h>

#include "kindling/train/metrics.hpp"

using namespace kindling;

static std::string train() { return train::RMSE().name(); }

TEST(Train, AGlobalFunctionOfThatNameIsCalledWithColons) { EXPECT_EQ(::train(), "rmse"); }
