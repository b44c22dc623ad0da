#include "cache/quantise/formats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "cache/runtime/arguments.hpp"
#include "jit/base/error.hpp"
#include "jit/problem/operands.hpp"

namespace tilesmith::cache {
namespace {

using jit::DType;
using jit::InputError;

struct Format {
  std::string_view name;
  std::string_view holds;  ///< For messages.
  std::array<std::optional<DType>, 4> types;
  Order codes, scales, zeros;
  int zero_offset = 0;
  int i8_offset = 0;
  bool a_byte_each = false;  ///< Otherwise 4-bit codes and zero points share bytes.
};

/// In the order of tilesmith_weight_format.
// clang-format off
constexpr std::array kFormats{
  Format{.name = "the plain format", .holds = "i4, e2m1, i8 or e4m3",
         .types = {DType::i4, DType::e2m1, DType::i8, DType::e4m3},
         .codes = Order::by_line, .scales = Order::by_line, .zeros = Order::by_line,
         .a_byte_each = true},
  Format{.name = "GPTQ", .holds = "i4", .types = {DType::i4},
         .codes = Order::words_of_places, .scales = Order::by_place, .zeros = Order::by_place,
         .zero_offset = -1},
  Format{.name = "GPTQ", .holds = "i4", .types = {DType::i4},
         .codes = Order::words_of_places, .scales = Order::by_place, .zeros = Order::by_place},
  Format{.name = "AWQ", .holds = "i4", .types = {DType::i4},
         .codes = Order::awq, .scales = Order::by_place, .zeros = Order::awq},
  Format{.name = "compressed-tensors", .holds = "i4 or i8", .types = {DType::i4, DType::i8},
         .codes = Order::by_line, .scales = Order::by_line, .zeros = Order::words_of_lines,
         .i8_offset = 128},
  Format{.name = "MXFP4", .holds = "e2m1", .types = {DType::e2m1},
         .codes = Order::by_line, .scales = Order::by_line, .zeros = Order::by_line},
};
// clang-format on
static_assert(kFormats.size() == TILESMITH_MXFP4 + 1);

void check_constant(const char* field, std::int32_t value, std::int32_t least, std::int32_t most) {
  if (value >= least && value <= most) return;
  throw InputError(
      fmt::format("weight.{} is {}; it must be one of the headers' constants", field, value));
}

DType type_of(std::int32_t constant) { return static_cast<DType>(constant - TILESMITH_F16); }

void check_fields(const tilesmith_weight& weight) {
  if (weight.reserved != 0) throw InputError("weight.reserved must be 0");
  check_constant("format", weight.format, 0, kFormats.size() - 1);
  check_constant("dtype", weight.dtype, TILESMITH_F16, TILESMITH_E2M1);
  check_constant("b_dtype", weight.b_dtype, TILESMITH_F16, TILESMITH_E2M1);
  check_constant("scale_b", weight.scale_b, 0, jit::kScaleNames.size() - 1);
  check_constant("scale_dtype", weight.scale_dtype, TILESMITH_DTYPE_DEFAULT, TILESMITH_E2M1);
  if (weight.n < 1 || weight.k < 1) {
    throw InputError(
        fmt::format("the weight is {} x {}; n and k must be at least 1", weight.n, weight.k));
  }

  const Format& format = kFormats.at(weight.format);
  const DType codes = type_of(weight.b_dtype);
  if (std::ranges::count(format.types, codes) == 0) {
    throw InputError(fmt::format("b_dtype is {}; the codes of {} must be {}", name_of(codes),
                                 format.name, format.holds));
  }
  const bool block_scaled = weight.dtype == TILESMITH_E4M3 && codes == DType::e4m3;
  if (!block_scaled && info_of(type_of(weight.dtype)).family != DType::f16) {
    throw InputError(fmt::format(
        "dtype is {}; activations must be f16 or bf16, or e4m3 for block-scaled e4m3 weights",
        name_of(type_of(weight.dtype))));
  }
  if (block_scaled && weight.g_idx != 0) throw InputError("block-scaled fp8 takes no g_idx");
}

/// Only a conversion that unpacking can undo is made.
DType checkpoint_scale_type(const tilesmith_weight& weight, DType packed) {
  if (weight.scale_dtype == TILESMITH_DTYPE_DEFAULT) return packed;
  const DType given = type_of(weight.scale_dtype);
  if (given == packed || (packed == DType::f32 && info_of(given).family == DType::f16))
    return given;
  const std::string rule =
      packed == DType::f32    ? "scales of a tensor, a row or fp8 blocks must be f32, f16 or bf16"
      : packed == DType::e8m0 ? "those of e2m1 weights must be e8m0 bytes"
                              : fmt::format(
                                    "group scales must have the activations' type, {}. "
                                    "Convert them before packing",
                                    name_of(packed));
  throw InputError(fmt::format("the scales are {}; {}", name_of(given), rule));
}

Order packed_scale_order(const jit::Problem& p) {
  if (!p.scaled_along_k()) return Order::by_line;
  if (p.packed_b()) return Order::packed_groups;
  return p.scale_b == jit::Scale::block128 ? Order::block128_scales : Order::group128_scales;
}

Tables packed_tables(const jit::Problem& p) {
  const jit::ByOperand<jit::Buffer> buffers = jit::buffers_of(p);
  const auto table = [&](jit::Operand operand, std::int64_t width, Order order) {
    const jit::Buffer& buffer = buffers[operand];
    return Table{buffer.elements() / width, width, order, info_of(buffer.dtype).bits, buffer.dtype};
  };
  const std::int64_t groups = jit::group_count(p.scale_b, p.k);
  return {table(jit::Operand::b, p.k, p.packed_b() ? Order::packed_codes : Order::by_line),
          table(jit::Operand::scale_b, groups, packed_scale_order(p)),
          table(jit::Operand::zero_b, groups, Order::packed_groups)};
}

Tables checkpoint_tables(const tilesmith_weight& weight, Tables tables) {
  const Format& format = kFormats.at(weight.format);
  auto& [codes, scales, zeros] = tables;
  codes.order = format.codes;
  if (format.a_byte_each) codes.bits = 8;
  if (codes.type == DType::i8) codes.offset = format.i8_offset;
  scales.order = format.scales;
  scales.type = checkpoint_scale_type(weight, scales.type);
  scales.bits = info_of(scales.type).bits;
  zeros.order = format.zeros;
  zeros.bits = codes.bits;
  zeros.offset = format.zero_offset;
  return tables;
}

}  // namespace

WeightTables tables_of(const tilesmith_weight& weight) {
  check_fields(weight);
  tilesmith_problem one_row = tilesmith_problem_init(1, 0, 0, TILESMITH_DTYPE_DEFAULT);
  describe_b(weight, one_row);
  const Tables packed = packed_tables(row_major_problem(one_row));
  return {checkpoint_tables(weight, packed), packed};
}

void check_version(const tilesmith_weight& weight) {
  if (weight.version == jit::kPackingVersion) return;
  if (weight.version == 0) {
    throw InputError("the weight has no format version; pass the one that tilesmith_pack filled");
  }
  throw InputError(fmt::format(
      "the weight was packed in format version {}, and this libtilesmith knows only {}; pack it "
      "again from its checkpoint",
      weight.version, jit::kPackingVersion));
}

void describe_b(const tilesmith_weight& weight, tilesmith_problem& problem) {
  problem.n = weight.n;
  problem.k = weight.k;
  problem.dtype = weight.dtype;
  problem.b_dtype = weight.b_dtype == weight.dtype ? 0 : weight.b_dtype;
  problem.layout = TILESMITH_NT;
  problem.ldb = problem.stride_b = 0;
  problem.scale_b = weight.scale_b;
  problem.zero_b = weight.zero_b != 0 ? 1 : 0;
  if (weight.dtype == TILESMITH_E4M3 && problem.scale_a == TILESMITH_SCALE_NONE)
    problem.scale_a = TILESMITH_SCALE_GROUP128;
}

}  // namespace tilesmith::cache
