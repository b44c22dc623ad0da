// The reference's epilogue: from an element's sums in f64 to the range that a right kernel gives.
#pragma once

#include "tuner/gpu/factor.hpp"
#include "tuner/gpu/function_bounds.cuh"

namespace tilesmith::tuner {

struct Sum {
  double value;
  double magnitude;  ///< The sum of the terms' sizes.
};

/// An element of D. `member` is its matrix of the batch, or its expert.
struct Place {
  std::int64_t member, row, col;
  std::int64_t line_of_a;  ///< Negative for a row of zeros.
  std::int64_t lines_of_b[2];
};

struct ReferenceEpilogue {
  Matrix c, bias, scale_d;
  double alpha, beta;
  jit::Activation activation;
  jit::Gate gate;
  Tolerance tolerance;

  /// All but the user's function and the row's factor. Only a gate uses the second sum.
  __device__ PendingElement pending(const Factor& a, const Factor& b, const Place& place, Sum first,
                                    Sum second) const {
    PendingElement element;
    if (scale_d.count > 0) element.factor = element_of(scale_d, 0, 0, place.row);
    const Estimate x = argument(a, b, place, 0, first);
    if (gate == jit::Gate::none) {
      element.argument = activated(activation, x);
      return element;
    }
    const Range y = activated(jit::Activation::none, argument(a, b, place, 1, second));
    if (gate == jit::Gate::function) {
      element.argument = activated(jit::Activation::none, x);
      element.second = y;
    } else {
      const Range gated = activated(activation_of(gate), {x.value, x.error * kSteepestSlope});
      element.argument = product(gated, y, tolerance.of_product);
    }
    return element;
  }

 private:
  struct Estimate {
    double value, error;
  };

  __device__ static double element_of(const Matrix& matrix, std::int64_t member, std::int64_t row,
                                      std::int64_t col) {
    const std::int64_t at = member * matrix.stride + row * matrix.ld + col;
    return decode_element(load_bits(matrix.data, matrix.element_bytes, at), matrix.dtype);
  }

  /// The part that is left to the epilogue.
  __device__ static double scale_of(const Factor& factor, std::int64_t member, std::int64_t line) {
    if (line < 0 || (factor.scale != jit::Scale::tensor && factor.scale != jit::Scale::row))
      return 1;
    return element_of(factor.scales, member, 0, factor.scale == jit::Scale::row ? line : 0);
  }

  __device__ Estimate argument(const Factor& a, const Factor& b, const Place& place, int half,
                               Sum sum) const {
    const std::int64_t line_of_b = place.lines_of_b[half];
    const double factor =
        alpha * scale_of(a, place.member, place.line_of_a) * scale_of(b, place.member, line_of_b);
    const double from_c = beta == 0 ? 0 : beta * element_of(c, place.member, place.row, place.col);
    const double addend = bias.count == 0 ? 0 : element_of(bias, place.member, 0, line_of_b);
    return {factor * sum.value + from_c + addend,
            tolerance.of_magnitude * (fabs(factor) * sum.magnitude + fabs(from_c) + fabs(addend))};
  }

  static_assert(jit::kGateNames.size() == 5, "add the new gate below");
  __device__ static jit::Activation activation_of(jit::Gate gate) {
    if (gate == jit::Gate::silu) return jit::Activation::silu;
    return gate == jit::Gate::gelu ? jit::Activation::gelu : jit::Activation::gelu_tanh;
  }

  static_assert(jit::kActivationNames.size() == 5, "add the new activation below");
  __device__ Range activated(jit::Activation kind, Estimate estimate) const {
    const auto [x, error] = estimate;
    double value = x;
    switch (kind) {
      case jit::Activation::none:
        return {x - error, x + error};
      case jit::Activation::relu:
        return {fmax(x - error, 0.0), fmax(x + error, 0.0)};
      case jit::Activation::gelu:
        value = x / 2 * (1 + erf(x * 0.70710678118654752));
        break;
      case jit::Activation::gelu_tanh:
        value = x / 2 * (1 + tanh(0.79788456080286536 * (x + 0.044715 * x * x * x)));
        break;
      case jit::Activation::silu:
        value = x / (1 + exp(-x));
        break;
    }
    const double slack = error + tolerance.of_argument * fabs(x);
    return {value - slack, value + slack};
  }
};

}  // namespace tilesmith::tuner
