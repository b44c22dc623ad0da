// D = function(activation(alpha * scale_a * scale_b * op(A) op(B) + beta * C + bias)), row-major.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "jit/problem/function.hpp"
#include "jit/problem/types.hpp"

namespace tilesmith::jit {

/// GEMM's pointers; jit/problem/operands.cpp describes each.
enum class Operand {
  a,
  b,
  c,
  d,
  bias,
  alpha,
  beta,
  scale_a,
  scale_b,
  zero_b,
  offsets,
  a_indices,
  scale_d,
  end
};
inline constexpr auto kMaxOperands = static_cast<std::size_t>(Operand::end);
/// Those that have a `Placement`.
inline constexpr std::array kOperands{Operand::a, Operand::b, Operand::c, Operand::d};

/// Ignores letter case and knows the usual aliases (fp16, half, bfloat16). Throws InputError.
DType parse_dtype(std::string_view text);

/// Throws InputError for a type that is `only_stored`. `field` is where it was given.
void check_computable(DType dtype, std::string_view field);

/// Where one matrix lies in memory.
struct Placement {
  std::int64_t ld = 0;      ///< Elements between rows. 0 asks `completed` for packed rows.
  std::int64_t stride = 0;  ///< Elements between the matrices of a batch. 0 shares one matrix.
  int pointer_align = 16;   ///< Bytes: the largest power of two up to 16 that divides the pointer.

  bool operator==(const Placement&) const = default;
};

struct Operation;
inline constexpr std::size_t kMaxSizes = 6;
using Sizes = std::array<std::int64_t, kMaxSizes>;

/// jit/problem/fields.hpp lists these fields for all that reads, writes or compares them.
struct Problem {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  DType dtype = DType::f32;
  std::optional<DType> b_dtype{};  ///< Only where it is not `dtype`; see `dtype_of`.
  DType out_dtype = DType::f32;    ///< Also the type of C and the bias.
  Layout layout = Layout::nn;
  Placement a, b, c, d;
  std::int64_t batch = 1;
  double alpha = 1;
  double beta = 0;
  bool device_scalars = false;  ///< Alpha and beta are read on the GPU; the two above are unused.
  bool bias = false;
  Activation activation = Activation::none;
  Scale scale_a = Scale::none;  ///< Like the bias, the scales are shared by a batch.
  Scale scale_b = Scale::none;
  const Function* function = nullptr;
  bool zero_b = false;  ///< Packed i4 weights have a zero point beside each scale.

  /// B is that many matrices, and the operand `offsets` says where each one's rows of D end.
  std::int64_t experts = 0;
  bool grouped_k = false;  ///< The offsets divide k instead, and C and D are a matrix an expert.
  /// Not 0: A has that many rows, and the operand `a_indices` picks one for each row of D.
  std::int64_t a_rows = 0;
  bool scale_d = false;  ///< Each row of D has a factor, which comes last.
  /// D has n / 2 columns: gate(one of the first half) times the same one of the second half.
  Gate gate = Gate::none;
  bool interleaved = false;  ///< The gate's halves are the even and the odd columns.
  bool invariant = false;    ///< A row's bits depend neither on m nor on the other rows.

  /// Null for GEMM. Otherwise these three and `dtype` are the whole problem: see
  /// jit/problem/operation.hpp.
  const Operation* operation = nullptr;
  Sizes sizes{};
  int buffer_align = 16;  ///< Bytes: the largest power of two up to 16 that divides every pointer.

  bool operator==(const Problem&) const = default;

  [[nodiscard]] bool is_gemm() const { return operation == nullptr; }
  [[nodiscard]] bool transposed_a() const { return layout == Layout::tn || layout == Layout::tt; }
  [[nodiscard]] bool transposed_b() const { return layout == Layout::nt || layout == Layout::tt; }
  [[nodiscard]] bool reads_c() const { return device_scalars || beta != 0; }
  [[nodiscard]] bool gated() const { return gate != Gate::none; }
  [[nodiscard]] bool grouped_m() const { return experts > 0 && !grouped_k; }
  [[nodiscard]] std::int64_t rows_of_a() const { return a_rows > 0 ? a_rows : m; }
  [[nodiscard]] std::int64_t columns_of_d() const { return gated() ? n / 2 : n; }
  /// B holds packed weights, in the order of jit/problem/packing.hpp.
  [[nodiscard]] bool packed_b() const {
    return info_of(dtype).family == DType::f16 && (b_dtype == DType::i4 || b_dtype == DType::e2m1 ||
                                                   b_dtype == DType::i8 || b_dtype == DType::e4m3);
  }
  /// A scale is for a group along k, so it is part of the sum and not of the epilogue.
  [[nodiscard]] bool scaled_along_k() const { return scale_a > Scale::row || scale_b > Scale::row; }
  [[nodiscard]] bool block_scaled() const { return scaled_along_k() && !packed_b(); }
  [[nodiscard]] const Placement& placement(Operand operand) const;
  [[nodiscard]] Placement& placement(Operand operand);
};

/// An operand as stored: `cols` is the contiguous dimension.
struct Extent {
  std::int64_t rows = 0;
  std::int64_t cols = 0;
};
Extent stored_extent(const Problem& problem, Operand operand);
/// How many matrices the operand's stride steps through: the batch's, or the experts'.
std::int64_t matrix_count(const Problem& problem, Operand operand);
DType dtype_of(const Problem& problem, Operand operand);
/// The type of alpha, beta and all that follows the sum: the sum's, but f32 from i8 to f32.
DType epilogue_dtype(const Problem& problem);

/// The alignment class: the largest power of two up to 16 that divides, in bytes, the pointer,
/// the leading dimension and the batch stride. 16 for a C that is not read.
int alignment(const Problem& problem, Operand operand);

/// False if the matrices of a batch are one, follow one another, or lie side by side in long rows.
bool may_overlap(const Problem& problem, Operand operand);

/// Whether there is nothing to write, so that no kernel is launched.
bool has_empty_output(const Problem& problem);

/// Fills in packed leading dimensions (at least 1) and checks everything; throws InputError.
/// A batch with all four strides 0 is packed too. Every other function takes completed problems.
Problem completed(Problem problem);

/// The row-major problem that computes a column-major one, once the caller swaps A and B.
Problem from_column_major(const Problem& problem);

/// `completed` for a problem as a user gives it, in either order. Each stride is a number, of which
/// 0 shares one matrix, or `kPackedStride`.
inline constexpr std::int64_t kPackedStride = INT64_MIN;
Problem completed_as_given(Problem problem, bool column_major);

/// For people: "4096x4096x4096 bf16 nt", and whatever else differs from the defaults.
std::string describe(const Problem& problem);

}  // namespace tilesmith::jit
