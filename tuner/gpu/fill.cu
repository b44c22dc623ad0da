// Inputs, from cuRAND's Philox generator.
#include <curand_kernel.h>

#include "tuner/gpu/element.hpp"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/kernels.hpp"
#include "tuner/gpu/quantised_pattern.hpp"

namespace tilesmith::tuner {
namespace {

using Generator = curandStatePhilox4_32_10_t;

__device__ double draw_normal(Generator& generator, const Matrix& matrix) {
  if (matrix.dtype == jit::DType::f64) return curand_normal_double(&generator);
  const float value = curand_normal(&generator);
  return matrix.integers ? fminf(fmaxf(rintf(32 * value), -127), 127) : value;
}

__device__ double draw_small_integer(Generator& generator) {
  const unsigned bits = curand(&generator);
  return ((bits & 1) != 0 ? 1 : 2) * ((bits & 2) != 0 ? 1 : -1);
}

// Any integer; or a float of either sign in [0.5, 2), with every bit that its type promises.
__device__ double draw_full_mantissa(Generator& generator, jit::DType dtype, bool integers) {
  const std::uint64_t high = curand(&generator);
  if (integers) return decode_element(high, dtype);
  constexpr std::uint64_t kSignAndLow53 = 0x801FFFFFFFFFFFFFULL;
  constexpr std::uint64_t kOneHalf = 0x3FE0000000000000ULL;
  std::uint64_t bits = (((high << 32) | curand(&generator)) & kSignAndLow53) | kOneHalf;
  if (dtype == jit::DType::tf32) bits &= ~0ULL << (52 - 10);
  return same_bits<double>(bits);
}

__global__ void fill(Matrix matrix, std::int64_t elements, Pattern pattern, std::uint64_t seed) {
  Generator generator;
  curand_init(seed, first_item(), 0, &generator);
  const std::int64_t k = pattern.k_is_row ? matrix.rows : matrix.cols;
  for (std::int64_t i = first_item(); i < elements; i += item_step()) {
    const std::int64_t col = i % matrix.cols;
    const std::int64_t row = i / matrix.cols % matrix.rows;
    const std::int64_t member = i / matrix.cols / matrix.rows;
    const std::int64_t line = pattern.k_is_row ? col : row;
    const std::int64_t depth = pattern.k_is_row ? row : col;

    double value = pattern.value;
    if (pattern.kind == Pattern::Kind::normal) {
      value = draw_normal(generator, matrix);
    } else if (pattern.kind == Pattern::Kind::small_integers) {
      value = is_nonzero(pattern, line, depth) ? draw_small_integer(generator) : 0;
    } else if (pattern.kind == Pattern::Kind::full_mantissa) {
      value = draw_full_mantissa(generator, matrix.dtype, matrix.integers);
    } else if (pattern.kind == Pattern::Kind::unrounded) {
      value = draw_full_mantissa(generator, jit::DType::f32, false);
    } else if (pattern.kind == Pattern::Kind::octave) {
      value *= 1 + curand_uniform(&generator);
    } else if (pattern.kind == Pattern::Kind::one_hot) {
      // Each matrix selects other places, so that one cannot pass for another.
      const std::int64_t lines = pattern.k_is_row ? matrix.cols : matrix.rows;
      value = depth == hot_depth(member * lines + line, k) ? 1 : 0;
    }
    store_bits(matrix.data, matrix.element_bytes, member * matrix.stride + row * matrix.ld + col,
               encode_element(value, matrix.dtype));
  }
}

// These matrices have no padding. An item is one element, or the two codes of a byte.
__global__ void fill_quantised(Matrix matrix, std::int64_t items, Pattern pattern,
                               std::uint64_t seed) {
  const auto bits_at = [&](std::int64_t index) {
    return quantised_bits(pattern, matrix.dtype, index, matrix.cols, seed);
  };
  for (std::int64_t i = first_item(); i < items; i += item_step()) {
    store_bits(matrix.data, matrix.element_bytes, i,
               pattern.code_bits == 4 ? bits_at(2 * i) | bits_at(2 * i + 1) << 4 : bits_at(i));
  }
}

}  // namespace

void fill_bytes(std::byte* data, std::int64_t bytes, int value, cudaStream_t stream) {
  if (bytes == 0) return;
  check_cuda(cudaMemsetAsync(data, value, bytes, stream), "filling memory");
}

void fill_matrix(const Matrix& matrix, const Pattern& pattern, std::uint64_t seed,
                 cudaStream_t stream) {
  if (matrix.elements() == 0) return;
  if (matrix.content != jit::Content::numbers) {
    // A copy from pageable memory has read its source by the time it returns.
    check_cuda(cudaMemcpyAsync(matrix.data, structured_values(matrix, seed).data(),
                               matrix.span_bytes(), cudaMemcpyHostToDevice, stream),
               "filling memory");
  } else if (pattern.kind == Pattern::Kind::poison) {
    fill_bytes(matrix.data, matrix.span_bytes(), poison_byte(matrix.dtype), stream);
  } else if (is_quantised(pattern)) {
    const std::int64_t items = matrix.span_bytes() / matrix.element_bytes;
    launch_blocks(fill_quantised, blocks_for(items), stream, matrix, items, pattern, seed);
  } else {
    launch_blocks(fill, blocks_for(matrix.elements()), stream, matrix, matrix.elements(), pattern,
                  seed);
  }
}

}  // namespace tilesmith::tuner
