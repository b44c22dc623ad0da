// A problem's operands in the GPU's memory, in the form that the checking kernels take.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "jit/base/rounding.hpp"
#include "jit/problem/operands.hpp"

namespace tilesmith::tuner {

using jit::ceil_div;
using jit::kMaxOperands;
using jit::Operand;
using jit::round_up;
using jit::Scalars;

static_assert(std::ranges::all_of(jit::kTypes,
                                  [](const auto& type) {
                                    return type.bits % 8 == 0 ||
                                           (type.only_stored && type.bits == 4);
                                  }),
              "`load_bits` and `store_bits` reach only whole bytes, and `code_at` halves of them");

/// With what the kernels need of the table of types, which they cannot read.
struct Matrix : jit::Buffer {
  Matrix() = default;
  explicit Matrix(const jit::Buffer& buffer, std::byte* data = nullptr)
      : jit::Buffer(buffer),
        data(data),
        element_bytes(jit::size_bytes(dtype)),
        integers(is_integer(dtype)) {}

  /// How far past a multiple of 256 bytes it starts, to be no better aligned than its class.
  [[nodiscard]] std::int64_t misalignment_bytes() const { return pointer_align % 16; }

  std::byte* data = nullptr;
  int element_bytes = 4;
  bool integers = false;
};
using Matrices = jit::ByOperand<Matrix>;

/// The shapes, without memory.
inline Matrices matrices_of(const jit::Problem& problem) {
  Matrices matrices;
  std::size_t index = 0;
  for (const jit::Buffer& buffer : jit::buffers_of(problem)) matrices[index++] = Matrix(buffer);
  return matrices;
}

}  // namespace tilesmith::tuner
