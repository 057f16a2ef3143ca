#pragma once

// Every op on tensors.

#include "kindling/gradients.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/bits.hpp"
#include "kindling/ops/compare.hpp"
#include "kindling/ops/create.hpp"
#include "kindling/ops/indexing.hpp"
#include "kindling/ops/linalg.hpp"
#include "kindling/ops/math.hpp"
#include "kindling/ops/reduce.hpp"
#include "kindling/ops/shapes.hpp"
