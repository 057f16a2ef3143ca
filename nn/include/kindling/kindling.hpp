#pragma once

// All of Kindling, but for the opt-in adapter <kindling/eigen.hpp>.

#include "kindling/autodiff.hpp"
#include "kindling/backend.hpp"
#include "kindling/compile.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/custom_op.hpp"
#include "kindling/derivatives.hpp"
#include "kindling/flag.hpp"
#include "kindling/gradcheck.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/nn/module.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/sgd.hpp"
#include "kindling/parameter.hpp"
#include "kindling/recompute.hpp"
#include "kindling/state.hpp"
#include "kindling/threads.hpp"
