#include "jit/problem/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/problem/fields.hpp"
#include "jit/problem/operation.hpp"
#include "jit/problem/quantised.hpp"
#include "jit/problem/routing.hpp"

namespace tilesmith::jit {
namespace {

char letter(Operand operand) { return static_cast<char>('a' + static_cast<int>(operand)); }

void check_sizes_and_types(const Problem& p) {
  constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
  for (const auto& [name, size] :
       {std::pair{"m", p.m}, {"n", p.n}, {"k", p.k}, {"batch", p.batch}}) {
    if (size < 0 || size > kLargest) {
      throw InputError(fmt::format("{} is {}; it must be from 0 to {}", name, size, kLargest));
    }
  }
  check_computable(p.dtype, "dtype");
  check_computable(p.out_dtype, "out_dtype");
  check_routing(p);
  check_quantisation(p);
  const DType accumulator = accumulator_dtype(p.dtype);
  const DType epilogue = epilogue_dtype(p);
  const bool i8_to_f32 = p.dtype == DType::i8 && !p.b_dtype && p.out_dtype == DType::f32;
  if ((epilogue != accumulator && !i8_to_f32) || p.out_dtype != stored_dtype(p.out_dtype)) {
    throw InputError(fmt::format("{} inputs cannot give {} outputs; use {}", name_of(p.dtype),
                                 name_of(p.out_dtype), name_of(default_out_dtype(p.dtype))));
  }
  if (p.b_dtype && !p.packed_b() &&
      (accumulator_dtype(*p.b_dtype) != accumulator || p.dtype != stored_dtype(p.dtype) ||
       p.b_dtype != stored_dtype(*p.b_dtype))) {
    throw InputError(
        fmt::format("{} cannot be multiplied by {}; A and B must be summed in one type, and be "
                    "tf32 both or neither, and likewise f32_emulated",
                    name_of(p.dtype), name_of(*p.b_dtype)));
  }
  for (const auto& [name, scalar] : {std::pair{"alpha", p.alpha}, {"beta", p.beta}}) {
    if (!std::isfinite(scalar)) throw InputError(fmt::format("{} must be a finite number", name));
    if (epilogue == DType::i32 && (scalar != std::trunc(scalar) || std::abs(scalar) > kLargest)) {
      throw InputError(
          fmt::format("{} is {}; with integer types it must be a 32-bit integer", name, scalar));
    }
  }
  if (epilogue == DType::i32 && p.activation != Activation::none &&
      p.activation != Activation::relu) {
    throw InputError(fmt::format("{} needs floating-point types", name_of(p.activation)));
  }
  if (epilogue != DType::f32 && (p.scale_a != Scale::none || p.scale_b != Scale::none)) {
    throw InputError(
        fmt::format("scales need a type that is summed in f32, not {}", name_of(p.dtype)));
  }
}

void check_invariance(const Problem& p) {
  if (!p.invariant) return;
  if (info_of(p.dtype).family != DType::f16 && !is_fp8(p.dtype)) {
    throw InputError(
        fmt::format("invariant needs f16, bf16, e4m3 or e5m2 inputs, not {}", name_of(p.dtype)));
  }
  if (p.b_dtype && !p.packed_b()) {
    throw InputError(fmt::format("invariant needs B in A's type or packed, not {} times {}",
                                 name_of(p.dtype), name_of(*p.b_dtype)));
  }
  if (p.grouped_k) {
    throw InputError("invariant cannot go with grouped_k, whose sums run over the batch's rows");
  }
}

void complete_placement(Problem& p, Operand operand, bool packed_batch) {
  Placement& place = p.placement(operand);
  const auto [rows, cols] = stored_extent(p, operand);
  const int element_bytes = size_bytes(dtype_of(p, operand));
  const char x = letter(operand);
  if (place.ld == 0) place.ld = std::max<std::int64_t>(cols, 1);
  if (place.ld < cols) {
    throw InputError(fmt::format("ld{} is {}; it must be at least {}, the contiguous dimension", x,
                                 place.ld, cols));
  }
  if (place.stride < 0) throw InputError(fmt::format("stride_{} must not be negative", x));
  const std::int64_t count = matrix_count(p, operand);
  if (count <= 1) place.stride = 0;
  if (p.experts > 0) packed_batch = count > 1 && place.stride == 0;  // Experts share nothing.

  // In floating point, which cannot overflow. Below the limit, no count of bytes can.
  constexpr double kMostBytes = 0x1p60;
  const double matrix = static_cast<double>(rows + 1) * static_cast<double>(place.ld);
  const double step = packed_batch ? matrix : static_cast<double>(place.stride);
  if ((matrix + step * static_cast<double>(count)) * element_bytes > kMostBytes) {
    throw InputError(fmt::format("operand {} is larger than any memory; check its sizes", x));
  }
  if (packed_batch) place.stride = rows * place.ld;

  if (place.pointer_align < element_bytes ||
      !std::has_single_bit(static_cast<unsigned>(place.pointer_align))) {
    throw InputError(fmt::format(
        "pointer {} is aligned to {} bytes; it must be a power of two, at least the element's {}",
        x, place.pointer_align, element_bytes));
  }
  place.pointer_align = std::min(place.pointer_align, 16);
}

void check_outputs_apart(const Problem& problem, std::int64_t stride) {
  if (matrix_count(problem, Operand::d) <= 1 || has_empty_output(problem)) return;
  if (stride != 0 && !may_overlap(problem, Operand::d)) return;
  throw InputError(fmt::format("stride_d is {}, so the outputs of the {} overlap; {} packs them",
                               stride, problem.grouped_k ? "experts" : "batch",
                               problem.m * problem.d.ld));
}

Problem completed_with_strides(Problem problem) {
  Problem packed = problem;
  for (const Operand operand : kOperands) packed.placement(operand).stride = 0;
  packed = completed(packed);
  // `completed` would take four strides of 0 as a request for packing.
  if (problem.d.stride == 0 && problem.experts == 0) check_outputs_apart(packed, 0);
  for (const Operand operand : kOperands) {
    std::int64_t& stride = problem.placement(operand).stride;
    if (stride == kPackedStride) stride = packed.placement(operand).stride;
  }
  return completed(problem);
}

}  // namespace

void check_computable(DType dtype, std::string_view field) {
  if (!info_of(dtype).only_stored) return;
  throw InputError(fmt::format("{} cannot be {}, which only stores {}", field, name_of(dtype),
                               info_of(dtype).bits < 8 ? "packed weights, as a b_dtype"
                                                       : "the scales or zero points of weights"));
}

const Placement& Problem::placement(Operand operand) const {
  return *std::array{&a, &b, &c, &d}.at(static_cast<int>(operand));
}
Placement& Problem::placement(Operand operand) {
  return *std::array{&a, &b, &c, &d}.at(static_cast<int>(operand));
}

Extent stored_extent(const Problem& p, Operand operand) {
  if (operand == Operand::a)
    return p.transposed_a() ? Extent{p.k, p.rows_of_a()} : Extent{p.rows_of_a(), p.k};
  if (operand == Operand::b) return p.transposed_b() ? Extent{p.n, p.k} : Extent{p.k, p.n};
  return {p.m, p.columns_of_d()};
}

std::int64_t matrix_count(const Problem& p, Operand operand) {
  if (p.experts == 0) return p.batch;
  const bool one_each =
      p.grouped_k ? operand == Operand::c || operand == Operand::d : operand == Operand::b;
  return one_each ? p.experts : 1;
}

DType dtype_of(const Problem& problem, Operand operand) {
  if (operand == Operand::b) return problem.b_dtype.value_or(problem.dtype);
  return operand == Operand::a ? problem.dtype : problem.out_dtype;
}

DType epilogue_dtype(const Problem& problem) { return accumulator_dtype(problem.out_dtype); }

int alignment(const Problem& problem, Operand operand) {
  if (operand == Operand::c && !problem.reads_c()) return 16;
  if (operand == Operand::b && problem.packed_b()) return 16;
  const Placement& place = problem.placement(operand);
  const DType dtype = dtype_of(problem, operand);
  const std::int64_t bits =
      16 | place.pointer_align | bytes_of(dtype, place.ld) | bytes_of(dtype, place.stride);
  return static_cast<int>(bits & -bits);
}

bool may_overlap(const Problem& problem, Operand operand) {
  const auto [rows, cols] = stored_extent(problem, operand);
  const Placement& place = problem.placement(operand);
  if (place.stride == 0 || rows == 0 || place.stride >= (rows - 1) * place.ld + cols) return false;
  return place.stride < cols ||
         (matrix_count(problem, operand) - 1) * place.stride + cols > place.ld;
}

bool has_empty_output(const Problem& problem) {
  // A call with C in place may ask this, so GEMM's answer does not wait for the table of buffers.
  if (problem.is_gemm()) return problem.m == 0 || problem.n == 0 || problem.batch == 0;
  return std::ranges::all_of(buffers_of(problem), [](const Buffer& buffer) {
    return !buffer.written() || buffer.elements() == 0;
  });
}

Problem completed(Problem problem) {
  if (!problem.is_gemm()) {
    return problem_of(*problem.operation, problem.sizes, problem.dtype, problem.buffer_align);
  }
  if (problem.b_dtype == problem.dtype) problem.b_dtype.reset();
  check_sizes_and_types(problem);
  check_invariance(problem);
  const bool packed_batch = problem.batch > 1 && std::ranges::all_of(kOperands, [&](Operand x) {
                              return problem.placement(x).stride == 0;
                            });
  for (const Operand operand : kOperands) {
    const bool shared = operand == Operand::b && problem.packed_b();
    complete_placement(problem, operand, packed_batch && !shared);
  }
  check_outputs_apart(problem, problem.d.stride);
  return problem;
}

Problem from_column_major(const Problem& problem) {
  Problem swapped = problem;
  std::swap(swapped.m, swapped.n);
  std::swap(swapped.a, swapped.b);
  if (swapped.b_dtype) std::swap(swapped.dtype, *swapped.b_dtype);
  std::swap(swapped.scale_a, swapped.scale_b);
  if (problem.layout == Layout::nt) swapped.layout = Layout::tn;
  if (problem.layout == Layout::tn) swapped.layout = Layout::nt;
  return swapped;
}

Problem completed_as_given(Problem problem, bool column_major) {
  if (!column_major) return completed_with_strides(problem);
  check_no_routing_in_column_major(problem);
  const Problem swapped = from_column_major(problem);
  if (problem.packed_b() || swapped.packed_b()) {
    throw InputError(fmt::format("{} times {} takes packed weights, which need the row-major order",
                                 name_of(problem.dtype), name_of(dtype_of(problem, Operand::b))));
  }
  try {
    return completed_with_strides(swapped);
  } catch (const InputError& error) {
    throw InputError(fmt::format(
        "{} (column-major: read a for b and m for n, and the other way round)", error.what()));
  }
}

std::string describe(const Problem& p) {
  if (!p.is_gemm()) {
    return fmt::format("{} {} {}{}", p.operation->name, sizes_text(p), name_of(p.dtype),
                       p.buffer_align == 16 ? "" : fmt::format(" align={}", p.buffer_align));
  }
  std::string text = fmt::format("{}x{}x{} {}", p.m, p.n, p.k, name_of(p.dtype));
  if (p.out_dtype != default_out_dtype(p.dtype)) text += fmt::format("->{}", name_of(p.out_dtype));
  text += fmt::format(" {}", name_of(p.layout));
  if (p.batch != 1) text += fmt::format(" batch={}", p.batch);
  if (p.device_scalars) text += " device_scalars";
  if (!p.device_scalars && p.alpha != 1) text += fmt::format(" alpha={}", p.alpha);
  if (!p.device_scalars && p.beta != 0) text += fmt::format(" beta={}", p.beta);
  if (p.scale_a != Scale::none) text += fmt::format(" scale_a={}", name_of(p.scale_a));
  if (p.scale_b != Scale::none) text += fmt::format(" scale_b={}", name_of(p.scale_b));
  if (p.bias) text += " bias";
  if (p.activation != Activation::none) text += fmt::format(" {}", name_of(p.activation));
  if (p.function != nullptr) text += fmt::format(" function={:.8}", p.function->hash);
  for (const Operand operand : kOperands) {
    if (operand == Operand::c && !p.reads_c()) continue;
    const Placement& place = p.placement(operand);
    const auto [rows, cols] = stored_extent(p, operand);
    const char x = letter(operand);
    if (place.ld > std::max<std::int64_t>(cols, 1)) text += fmt::format(" ld{}={}", x, place.ld);
    if (matrix_count(p, operand) > 1 && place.stride != rows * place.ld) {
      text += fmt::format(" stride_{}={}", x, place.stride);
    }
    if (place.pointer_align != 16)
      text += fmt::format(" pointer_align_{}={}", x, place.pointer_align);
  }
  return text + appended_fields(p);
}

}  // namespace tilesmith::jit
