#pragma once

namespace kindling::bench {

/// The most f32 multiply-adds that one core does in a second, on the widest vectors that Kindling uses here.
double peak_multiply_adds();

}  // namespace kindling::bench
