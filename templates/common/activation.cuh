// The problem's activation function.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// x / (1 + 2^t). The hardware's tanh would be quicker, but it keeps only 11 bits, and none of a
/// negative tail.
__device__ inline float gated(float x, float t) {
  return x * approximate_reciprocal(1 + approximate_exp2(t));
}
__device__ inline double gated(double x, double t) { return x / (1 + exp2(t)); }

template <class T>
__device__ T activated(T x) {
  [[maybe_unused]] constexpr double kLog2E = 1.4426950408889634;
  if constexpr (kActivation == Activation::relu) {
    return x < 0 ? 0 : x;
  } else if constexpr (kActivation == Activation::gelu) {
    const T half = x * T(0.5);
    return half + half * erf(x * T(0.7071067811865476));
  } else if constexpr (kActivation == Activation::gelu_tanh) {
    // (1 + tanh u) / 2 = 1 / (1 + e^-2u)
    constexpr double kLinear = -2 * kLog2E * 0.7978845608028654;
    return gated(x, x * (T(kLinear) + T(kLinear * 0.044715) * (x * x)));
  } else if constexpr (kActivation == Activation::silu) {
    return gated(x, x * T(-kLog2E));
  } else {
    return x;
  }
}

}  // namespace tilesmith
