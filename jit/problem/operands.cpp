#include "jit/problem/operands.hpp"

#include <algorithm>

#include "jit/base/rounding.hpp"
#include "jit/problem/operation.hpp"
#include "jit/problem/packing.hpp"

namespace tilesmith::jit {
namespace {

Buffer gemm_buffer(const Problem& p, Operand operand) {
  const auto matrix = [&](std::string_view name, std::string_view title, Role role, bool given) {
    const auto [rows, cols] = stored_extent(p, operand);
    const auto [ld, stride, pointer_align] = p.placement(operand);
    const std::int64_t count = stride == 0 ? 1 : matrix_count(p, operand);
    return Buffer{.name = name,
                  .title = title,
                  .role = role,
                  .dtype = dtype_of(p, operand),
                  .count = given ? count : 0,
                  .rows = rows,
                  .cols = cols,
                  .ld = ld,
                  .stride = stride,
                  .pointer_align = pointer_align,
                  .least_align = alignment(p, operand),
                  .apart = operand == Operand::a || operand == Operand::b};
  };
  // An input that the matrices of a batch share.
  const auto row = [](std::string_view name, std::string_view title, bool given, DType dtype,
                      std::int64_t cols) {
    return Buffer{.name = name,
                  .title = title,
                  .dtype = dtype,
                  .count = given ? 1 : 0,
                  .cols = cols,
                  .ld = cols,
                  .least_align = size_bytes(dtype),
                  .align_varies = true};
  };
  // The same, but read while the sums are made.
  const auto table = [&](std::string_view name, std::string_view title, bool given, DType dtype,
                         Extent extent) {
    Buffer buffer = row(name, title, given, dtype, extent.cols);
    buffer.rows = extent.rows;
    if (p.packed_b()) buffer.least_align = 16;
    buffer.apart = given;
    return buffer;
  };
  const Extent by_strips{p.n / kStripColumns, group_count(p.scale_b, p.k) * kStripColumns};
  const auto scales = [&](std::string_view name, std::string_view title, Scale scale,
                          std::int64_t lines) {
    if (group_size(scale) == 0)
      return row(name, title, scale != Scale::none, DType::f32, scale == Scale::row ? lines : 1);
    if (p.packed_b())
      return table(name, title, true, p.b_dtype == DType::e2m1 ? DType::e8m0 : p.dtype, by_strips);
    const std::int64_t groups = group_count(scale, p.k);
    return table(name, title, true, DType::f32,
                 scale == Scale::block128 ? Extent{ceil_div(lines, kBlockLines), groups}
                                          : Extent{groups, lines});
  };
  // Each expert has its own of whatever belongs to B's columns.
  const auto for_experts = [&](Buffer buffer) {
    if (!p.grouped_m() || buffer.count == 0) return buffer;
    buffer.count = p.experts;
    buffer.stride = buffer.rows * buffer.ld;
    return buffer;
  };
  const auto routing = [&](std::string_view name, std::string_view title, bool given,
                           std::int64_t size, Content content, std::int64_t limit) {
    Buffer buffer = row(name, title, given, DType::i32, size);
    buffer.apart = given;
    buffer.content = content;
    buffer.limit = limit;
    return buffer;
  };
  switch (operand) {
    case Operand::a:
      return matrix("a", "A", Role::in, true);
    case Operand::b:
      return matrix("b", "B", Role::in, true);
    case Operand::c:
      return matrix("c", "C", Role::in, p.reads_c());
    case Operand::d:
      return matrix("d", "D", Role::out, true);
    case Operand::bias:
      return for_experts(row("bias", "the bias", p.bias, p.out_dtype, p.n));
    case Operand::alpha:
      return row("alpha_ptr", "alpha", p.device_scalars, scalar_dtype(p), 1);
    case Operand::beta:
      return row("beta_ptr", "beta", p.device_scalars, scalar_dtype(p), 1);
    case Operand::scale_a:
      return scales("scale_a_ptr", "scale_a", p.scale_a, p.rows_of_a());
    case Operand::scale_b:
      return for_experts(scales("scale_b_ptr", "scale_b", p.scale_b, p.n));
    case Operand::zero_b:
      return for_experts(table("zero_b_ptr", "zero_b", p.zero_b, DType::u8, by_strips));
    case Operand::offsets:
      return routing("offsets_ptr", "the offsets", p.experts > 0, p.experts, Content::offsets,
                     p.grouped_k ? p.k : p.m);
    case Operand::a_indices:
      return routing("a_indices_ptr", "a_indices", p.a_rows > 0, p.m, Content::indices, p.a_rows);
    case Operand::scale_d:
      return row("scale_d_ptr", "scale_d", p.scale_d, DType::f32, p.m);
    case Operand::end:
      break;
  }
  return {};
}

}  // namespace

DType scalar_dtype(const Problem& problem) {
  const DType epilogue = epilogue_dtype(problem);
  return problem.is_gemm() || epilogue == DType::f64 ? epilogue : DType::f32;
}

ByOperand<Buffer> buffers_of(const Problem& problem) {
  ByOperand<Buffer> buffers{};
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    buffers[i] = problem.is_gemm() ? gemm_buffer(problem, static_cast<Operand>(i))
                                   : declared_buffer(problem, i);
  }
  return buffers;
}

double moved_bytes(const Problem& problem) {
  double bytes = 0;
  ByOperand<Buffer> buffers = buffers_of(problem);
  // m rows reach at most m experts, and at most m rows of A.
  if (problem.a_rows > problem.m) buffers[Operand::a].rows = problem.m;
  for (Buffer& buffer : buffers) {
    if (problem.grouped_m()) buffer.count = std::min(buffer.count, problem.m);
    bytes += static_cast<double>(buffer.elements()) * info_of(buffer.dtype).bits / 8 *
             (buffer.role == Role::inout ? 2 : 1);
  }
  return bytes;
}

double flops(const Problem& problem) {
  return 2 * static_cast<double>(problem.m * problem.n) *
         static_cast<double>(problem.k * problem.batch);
}

}  // namespace tilesmith::jit
