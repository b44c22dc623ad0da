// The problem's activation function.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

/// x / (1 + e^-t), which is x times the logistic function of t. The hardware's tanh would be
/// quicker, but it keeps only 11 bits, and none of a negative tail.
__device__ inline float gated(float x, float t) {
  return x * approximate_reciprocal(1 + approximate_exp2(t * -1.4426950408889634f));
}
__device__ inline double gated(double x, double t) { return x / (1 + exp(-t)); }

template <class T>
__device__ T activated(T x) {
  if constexpr (kActivation == Activation::relu) {
    return x < 0 ? 0 : x;
  } else if constexpr (kActivation == Activation::gelu) {
    const T half = x * T(0.5);
    return half + half * erf(x * T(0.7071067811865476));
  } else if constexpr (kActivation == Activation::gelu_tanh) {
    return gated(x, x * (T(1.5957691216057308) + T(0.07135481627260025) * (x * x)));
  } else if constexpr (kActivation == Activation::silu) {
    return gated(x, x);
  } else {
    return x;
  }
}

}  // namespace tilesmith
