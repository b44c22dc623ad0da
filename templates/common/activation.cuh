// The problem's activation function, and its gate.
#pragma once

#include "common/routing.cuh"

namespace tilesmith {

/// x / (1 + 2^t). The hardware's tanh would be quicker, but it keeps only 11 bits, and none of a
/// negative tail.
__device__ inline float gated(float x, float t) {
  return x * approximate_reciprocal(1 + approximate_exp2(t));
}
__device__ inline double gated(double x, double t) { return x / (1 + exp2(t)); }

template <Activation kKind, class T>
__device__ T activated_by(T x) {
  [[maybe_unused]] constexpr double kLog2E = 1.4426950408889634;
  if constexpr (kKind == Activation::relu) {
    return x < 0 ? 0 : x;
  } else if constexpr (kKind == Activation::gelu) {
    const T half = x * T(0.5);
    return half + half * erf(x * T(0.7071067811865476));
  } else if constexpr (kKind == Activation::gelu_tanh) {
    // (1 + tanh u) / 2 = 1 / (1 + e^-2u)
    constexpr double kLinear = -2 * kLog2E * 0.7978845608028654;
    return gated(x, x * (T(kLinear) + T(kLinear * 0.044715) * (x * x)));
  } else if constexpr (kKind == Activation::silu) {
    return gated(x, x * T(-kLog2E));
  } else {
    return x;
  }
}

template <class T>
__device__ T activated(T x) {
  return activated_by<kActivation>(x);
}

template <class T>
__device__ T through_gate(T x, T y) {
  if constexpr (kGate == Gate::function) {
    return epilogue(x, y);
  } else {
    constexpr auto kKind = kGate == Gate::silu        ? Activation::silu
                           : kGate == Gate::gelu      ? Activation::gelu
                           : kGate == Gate::gelu_tanh ? Activation::gelu_tanh
                                                      : Activation::none;
    return activated_by<kKind>(x) * y;
  }
}

}  // namespace tilesmith
