// The tuner's own kernels. Each function enqueues its work and throws jit::CudaError.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "tuner/gpu/matrix.hpp"
#include "tuner/gpu/pattern.hpp"

namespace tilesmith::tuner {

class LoadedKernel;

/// What CUDA's 64-bit atomics take.
using Counter = unsigned long long;

/// All zero while nothing is wrong.
struct Mismatches {
  Counter count = 0;
  Counter inverted_first = 0;

  [[nodiscard]] std::int64_t first() const { return static_cast<std::int64_t>(~inverted_first); }
};

struct Findings {
  Mismatches outputs[kMaxOperands], before_workspace, after_workspace;
  Counter output_sum = 0;
  Counter expected_sum = 0;
  Counter input_sums[kMaxOperands] = {};
};

/// Of gelu, gelu_tanh and silu.
inline constexpr double kSteepestSlope = 1.13;

struct Tolerance {
  double of_magnitude = 0;    ///< Times |alpha scale_a scale_b| sum |a||b| + |beta c| + |bias|.
  double of_argument = 0;     ///< Times the size of what the activation or the gate is given.
  double function_eps = 0;    ///< The last place of 1 in the type of the user's function, if any.
  double of_product = 0;      ///< Times the size of a gate's product.
  double of_scaling = 0;      ///< Times the size of the product with scale_d.
  bool spoiled_sums = false;  ///< Some sums are NaN, and their elements may be anything.

  [[nodiscard]] bool exact() const {
    return of_magnitude == 0 && of_argument == 0 && function_eps == 0 && of_product == 0 &&
           of_scaling == 0 && !spoiled_sums;
  }
};

/// What the reference needs for a problem with a user's function.
struct FunctionPass {
  const LoadedKernel* kernel = nullptr;  ///< From `compile_function_alone`.
  std::byte* scratch = nullptr;
};
/// A multiple of 256; 0 without a function.
std::int64_t function_scratch_bytes(const jit::Problem& problem);

void fill_bytes(std::byte* data, std::int64_t bytes, int value, cudaStream_t stream);

/// Writes the elements and leaves the padding. The same seed gives the same values. Indices and
/// offsets are made to suit the matrix's content, whatever the pattern.
void fill_matrix(const Matrix& matrix, const Pattern& pattern, std::uint64_t seed,
                 cudaStream_t stream);

/// The least and the greatest right value of each element, laid out like D. They may be one array
/// if the tolerance is exact. Rows past the last expert's are not written.
void compute_reference(const jit::Problem& problem, const Matrices& matrices,
                       const Scalars& scalars, Tolerance tolerance, const FunctionPass& function,
                       std::byte* low, std::byte* high, cudaStream_t stream);

/// Writes the least and the greatest right value around each element of one row, and counts those
/// that hold poison. Integers, infinities and NaNs get no tolerance.
void bound_elements(const Matrix& expected, double absolute, double relative, std::byte* low,
                    std::byte* high, Mismatches* poisoned, cudaStream_t stream);

/// Counts the elements of `got` outside [low, high], and adds its checksum to `sum`. Where
/// `low` and `high` hold poison, only the same bits pass. All three are aligned to 16 bytes.
void compare_output(const std::byte* got, const std::byte* low, const std::byte* high,
                    std::int64_t bytes, jit::DType dtype, Mismatches* found, Counter* sum,
                    cudaStream_t stream);

/// `data` is aligned to 16 bytes.
void add_checksum(const std::byte* data, std::int64_t bytes, Counter* sum, cudaStream_t stream);

void find_other_bytes(const std::byte* data, std::int64_t bytes, int value, Mismatches* found,
                      cudaStream_t stream);

/// Both pointers and the count are multiples of 16.
void copy_by_kernel(const std::byte* from, std::byte* to, std::int64_t bytes, cudaStream_t stream);

/// Writes `suspect` to mapped host memory, then holds the stream for that many clock cycles.
void announce_turn(int* running, int suspect, std::int64_t hold_cycles, cudaStream_t stream);

}  // namespace tilesmith::tuner
