// Where tilesmith.h's structs hold each field and each operand. The Python module includes this
// without linking anything.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "jit/problem/fields.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::cache {

/// Calls `visit(name, in the API's struct, in the problem)` for each of `jit::visit_fields`.
template <typename Visit, typename Api, typename Problem>
constexpr void visit_api_fields(const Visit& visit, Api& api, Problem& p) {
  visit("m", api.m, p.m);
  visit("n", api.n, p.n);
  visit("k", api.k, p.k);
  visit("dtype", api.dtype, p.dtype);
  visit("b_dtype", api.b_dtype, p.b_dtype);
  visit("out_dtype", api.out_dtype, p.out_dtype);
  visit("layout", api.layout, p.layout);
  visit("alpha", api.alpha, p.alpha);
  visit("beta", api.beta, p.beta);
  visit("device_scalars", api.device_scalars, p.device_scalars);
  visit("lda", api.lda, p.a.ld);
  visit("ldb", api.ldb, p.b.ld);
  visit("ldc", api.ldc, p.c.ld);
  visit("ldd", api.ldd, p.d.ld);
  visit("batch", api.batch, p.batch);
  visit("stride_a", api.stride_a, p.a.stride);
  visit("stride_b", api.stride_b, p.b.stride);
  visit("stride_c", api.stride_c, p.c.stride);
  visit("stride_d", api.stride_d, p.d.stride);
  visit("pointer_align_a", api.align_a, p.a.pointer_align);
  visit("pointer_align_b", api.align_b, p.b.pointer_align);
  visit("pointer_align_c", api.align_c, p.c.pointer_align);
  visit("pointer_align_d", api.align_d, p.d.pointer_align);
  visit("bias", api.bias, p.bias);
  visit("activation", api.activation, p.activation);
  visit("scale_a", api.scale_a, p.scale_a);
  visit("scale_b", api.scale_b, p.scale_b);
  visit("function", api.function, p.function);
  visit("zero_b", api.zero_b, p.zero_b);
  visit("experts", api.experts, p.experts);
  visit("grouped_k", api.grouped_k, p.grouped_k);
  visit("a_rows", api.a_rows, p.a_rows);
  visit("scale_d", api.scale_d, p.scale_d);
  visit("gate", api.gate, p.gate);
  visit("interleaved", api.interleaved, p.interleaved);
  visit("invariant", api.invariant, p.invariant);
}

/// In the order of `jit::Operand`.
inline constexpr std::array kPointerOffsets{
    offsetof(tilesmith_operands, a),       offsetof(tilesmith_operands, b),
    offsetof(tilesmith_operands, c),       offsetof(tilesmith_operands, d),
    offsetof(tilesmith_operands, bias),    offsetof(tilesmith_operands, alpha),
    offsetof(tilesmith_operands, beta),    offsetof(tilesmith_operands, scale_a),
    offsetof(tilesmith_operands, scale_b), offsetof(tilesmith_operands, zero_b),
    offsetof(tilesmith_operands, offsets), offsetof(tilesmith_operands, a_indices),
    offsetof(tilesmith_operands, scale_d)};
static_assert(kPointerOffsets.size() == jit::kMaxOperands);

/// The constant of a choice's first value. For a type, 0 asks for the default.
template <jit::Named T>
inline constexpr int kFirstConstant = std::is_same_v<jit::ChoiceIn<T>, jit::DType> ? 1 : 0;

/// The first type that has this value in a column of the table, or TILESMITH_DTYPE_DEFAULT.
template <typename T>
tilesmith_dtype dtype_with(T jit::TypeInfo::*column, const T& value) {
  const auto found = std::ranges::find(jit::kTypes, value, column);
  if (found == jit::kTypes.end()) return TILESMITH_DTYPE_DEFAULT;
  return static_cast<tilesmith_dtype>(TILESMITH_F16 + (found - jit::kTypes.begin()));
}

/// The largest power of two up to 16 that divides the address.
inline std::int32_t pointer_alignment(std::uintptr_t address) {
  return 1 << std::countr_zero(address | 16);
}

/// Sets the problem's alignments to those of the pointers.
inline void take_alignments(tilesmith_problem& problem, const tilesmith_operands& operands) {
  problem.align_a = pointer_alignment(reinterpret_cast<std::uintptr_t>(operands.a));
  problem.align_b = pointer_alignment(reinterpret_cast<std::uintptr_t>(operands.b));
  problem.align_c = pointer_alignment(reinterpret_cast<std::uintptr_t>(operands.c));
  problem.align_d = pointer_alignment(reinterpret_cast<std::uintptr_t>(operands.d));
}

static_assert(TILESMITH_E2M1 - TILESMITH_F16 == static_cast<int>(jit::DType::e2m1));
static_assert(TILESMITH_F32_EMULATED - TILESMITH_F16 == static_cast<int>(jit::DType::f32_emulated));
static_assert(TILESMITH_GATE_FUNCTION == static_cast<int>(jit::Gate::function));
static_assert(TILESMITH_TT == static_cast<int>(jit::Layout::tt));
static_assert(TILESMITH_SILU == static_cast<int>(jit::Activation::silu));
static_assert(TILESMITH_SCALE_BLOCK128 == static_cast<int>(jit::Scale::block128));

constexpr bool lists_every_field_and_byte() {
  const tilesmith_problem api{};
  int fields = 0;
  std::size_t bytes = sizeof api.struct_size + sizeof api.order + sizeof api.reserved +
                      sizeof api.max_workspace_bytes;
  jit::visit_fields([&](const jit::Field&, const auto&) { ++fields; }, jit::kDefaultProblem);
  visit_api_fields(
      [&](const char*, const auto& member, const auto&) {
        --fields;
        bytes += sizeof member;
      },
      api, jit::kDefaultProblem);
  return fields == 0 && bytes == sizeof api;
}
static_assert(
    lists_every_field_and_byte(),
    "list every field above, and leave no padding in tilesmith_problem: its bytes are hashed");

}  // namespace tilesmith::cache
