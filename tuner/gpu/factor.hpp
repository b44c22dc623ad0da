// op(A) by rows, or op(B) by columns, as the reference reads them: lines that run along k.
#pragma once

#include <cstddef>
#include <cstdint>

#include "jit/problem/packing.hpp"
#include "tuner/gpu/element.hpp"
#include "tuner/gpu/matrix.hpp"

namespace tilesmith::tuner {

struct Factor {
  const std::byte* data;
  jit::DType dtype;
  int element_bytes;
  std::int64_t lines, line_step, depth_step, stride;
  int code_bits;  ///< 0 unless it holds packed weights.
  jit::Scale scale;
  std::int64_t groups;
  Matrix scales, zeros;
};

/// `operand` is A or B.
inline Factor factor_of(const jit::Problem& problem, const Matrices& matrices, Operand operand) {
  const bool is_a = operand == Operand::a;
  const Matrix& matrix = matrices[operand];
  const bool k_is_row = is_a ? problem.transposed_a() : !problem.transposed_b();
  const jit::Scale scale = is_a ? problem.scale_a : problem.scale_b;
  return {.data = matrix.data,
          .dtype = matrix.dtype,
          .element_bytes = matrix.element_bytes,
          .lines = k_is_row ? matrix.cols : matrix.rows,
          .line_step = k_is_row ? 1 : matrix.ld,
          .depth_step = k_is_row ? matrix.ld : 1,
          .stride = matrix.stride,
          .code_bits = !is_a && problem.packed_b() ? jit::info_of(matrix.dtype).bits : 0,
          .scale = scale,
          .groups = jit::group_count(scale, problem.k),
          .scales = matrices[is_a ? Operand::scale_a : Operand::scale_b],
          .zeros = is_a ? Matrix() : matrices[Operand::zero_b]};
}

/// Less its zero point, and times its scale if that is for a group along k. `member` is the matrix
/// of the batch, or the expert.
__host__ __device__ inline double value_at(const Factor& factor, std::int64_t member,
                                           std::int64_t line, std::int64_t depth, std::int64_t k) {
  const auto element = [&](const Matrix& matrix, std::int64_t at) {
    return decode_element(load_bits(matrix.data, matrix.element_bytes, member * matrix.stride + at),
                          matrix.dtype);
  };
  const bool packed = factor.code_bits != 0;
  const std::int64_t group = jit::group_of(factor.scale, depth);
  const std::int64_t of_group =
      packed ? jit::group_index(line, group, factor.groups)
             : jit::block_scale_index(factor.scale, line, group, factor.lines, factor.groups);
  const std::uint64_t bits =
      packed
          ? jit::code_at(factor.data,
                         member * factor.stride + jit::code_index(line, depth, k, factor.code_bits),
                         factor.code_bits)
          : load_bits(factor.data, factor.element_bytes,
                      member * factor.stride + line * factor.line_step + depth * factor.depth_step);
  double value = decode_element(bits, factor.dtype);
  if (factor.dtype == jit::DType::i4)
    value -= factor.zeros.count > 0 ? element(factor.zeros, of_group) : jit::kDefaultZero;
  return jit::group_size(factor.scale) == 0 ? value : value * element(factor.scales, of_group);
}

}  // namespace tilesmith::tuner
