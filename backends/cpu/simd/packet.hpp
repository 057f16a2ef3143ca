#pragma once

#include <Eigen/Core>

// Says that a loop's iterations are independent, though its output may be one of its inputs.
#ifdef __clang__
#define KINDLING_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"  // not every such loop can be vectorised
#else
#define KINDLING_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace kindling::detail::cpu {

namespace simd = Eigen::internal;

/// The widest vector of `T`s in the instruction set being built.
template <class T>
using Packet = typename simd::packet_traits<T>::type;
template <class T>
inline constexpr int lanes = simd::packet_traits<T>::size;

}  // namespace kindling::detail::cpu
