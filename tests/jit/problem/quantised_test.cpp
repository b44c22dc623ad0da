// Packed weights and block-scaled fp8: their stored orders, rules, operands and features.
#include <bit>
#include <cmath>

#include "jit/compile/compiler.hpp"
#include "jit/compile/kernel.hpp"
#include "jit/problem/operands.hpp"
#include "jit/problem/packing.hpp"
#include "jit/strategy/launch.hpp"
#include "tests/jit/fixture.hpp"

namespace tilesmith::jit {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

Problem packed(DType b = DType::i4, Scale scale = Scale::group128, bool zero_b = false) {
  return {.m = 5,
          .n = 48,
          .k = 384,
          .dtype = DType::bf16,
          .b_dtype = b,
          .out_dtype = DType::bf16,
          .layout = Layout::nt,
          .a = {},
          .b = {},
          .c = {},
          .d = {},
          .scale_b = scale,
          .zero_b = zero_b};
}

Problem block_scaled() {
  Problem problem = gemm(5, 130, 384, DType::e4m3);
  problem.scale_a = Scale::group128;
  problem.scale_b = Scale::block128;
  return problem;
}

// Packed weights are kept in files, so this walks their bytes as the documentation words it.
TEST(Packing, CodesLieAsFragmentsInLanesUnitsAndStrips) {
  constexpr int kDepth = 192;
  for (const int bits : {4, 8}) {
    const int steps = 16 / bits;
    std::int64_t next = 0;
    for (int at = 0; at < 2 * kDepth / 16 * 32; ++at) {
      const int step = at % steps, lane = at / steps % 32, unit = at / steps / 32;
      const int strip_units = kDepth / 16 / steps;
      for (int slot = 0; slot < 8; ++slot, ++next) {
        const int pair = bits == 4 ? slot % 4 : slot / 2, second = bits == 4 ? slot / 4 : slot % 2;
        const int line = unit / strip_units * 16 + lane / 4 + 8 * (pair % 2);
        const int depth =
            (unit % strip_units * steps + step) * 16 + 8 * (pair / 2) + 2 * (lane % 4) + second;
        ASSERT_EQ(code_index(line, depth, kDepth, bits), next) << bits;
        ASSERT_THAT(code_place(next, kDepth, bits), FieldsAre(line, depth)) << bits;
      }
    }
    EXPECT_EQ(next, 32 * kDepth);
  }
  const std::array<unsigned char, 2> bytes{0x21, 0x43};
  EXPECT_EQ(code_at(bytes.data(), 2, 4), 3U);
  EXPECT_EQ(code_at(bytes.data(), 1, 4), 2U);
  EXPECT_EQ(code_at(bytes.data(), 1, 8), 0x43U);
}

TEST(Packing, ScalesLieByStripsGroupsOrBlocks) {
  EXPECT_EQ(group_index(8, 0, 3), 1);
  EXPECT_EQ(group_index(1, 0, 3), 2);
  EXPECT_EQ(group_index(16 + 15, 2, 3), 5 * 16 + 15);
  for (int index = 0; index < 96; ++index) {
    const auto [line, group] = group_place(index, 3);
    EXPECT_EQ(group_index(line, group, 3), index);
  }
  EXPECT_EQ(block_scale_index(Scale::group128, 129, 2, 130, 3), 2 * 130 + 129);
  EXPECT_EQ(block_scale_index(Scale::block128, 129, 2, 130, 3), 5);
}

TEST(Packing, NarrowFloatsHaveTheirValues) {
  unsigned code = 0;
  for (const float value : {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F}) {
    EXPECT_EQ(e2m1_value(code + 8), -value);
    EXPECT_EQ(e2m1_value(code++), value);
  }
  const auto e8m0 = [](unsigned byte) { return std::bit_cast<float>(e8m0_as_f32_bits(byte)); };
  EXPECT_EQ(e8m0(0), 0x1p-127F);
  EXPECT_EQ(e8m0(128), 2);
  EXPECT_TRUE(std::isnan(e8m0(255)));
}

TEST(Quantised, EachBrokenRuleIsNamed) {
  using Change = void (*)(Problem&);
  const auto expect_refused = [](Problem problem, Change change, const std::string& rule) {
    EXPECT_NO_THROW(completed(problem));
    change(problem);
    EXPECT_THAT(error_of([&] { completed(problem); }), HasSubstr(rule));
  };
  for (const auto& [change, rule] : std::initializer_list<std::pair<Change, const char*>>{
           {[](Problem& p) { p.n = 40; },
            "n is 40; with packed weights it must be a multiple of 16"},
           {[](Problem& p) { p.k = 96; },
            "k is 96; with packed weights it must be a multiple of 64"},
           {[](Problem& p) { p.k = 192; }, "scale_b=group128 it must be a multiple of 128"},
           {[](Problem& p) { p.layout = Layout::nn; }, "which need nt"},
           {[](Problem& p) { p.b.ld = 512; }, "it must be k, 384"},
           {[](Problem& p) { p.b.pointer_align = 8; }, "packed weights need 16"},
           {[](Problem& p) { p.batch = p.b.stride = 2; }, "a batch shares packed weights"},
           {[](Problem& p) { p.scale_a = Scale::group128; }, "none, tensor or row"},
           {[](Problem& p) { p.scale_b = Scale::block128; }, "scale_b is block128"},
           {[](Problem& p) { p.b_dtype = DType::e2m1; }, "e2m1 weights need group32"},
           {[](Problem& p) { p.b_dtype = DType::i8; }, "zero_b needs b_dtype i4"},
           {[](Problem& p) { p.scale_b = Scale::tensor; }, "zero_b needs"},
           {[](Problem& p) { p.dtype = DType::f32; }, "A is then f16 or bf16"},
           {[](Problem& p) { p.b_dtype = DType::u8; }, "packed weights are i4, e2m1, i8 or e4m3"},
           {[](Problem& p) { p.dtype = DType::i4; }, "dtype cannot be i4"},
           {[](Problem& p) { p.out_dtype = DType::e8m0; }, "out_dtype cannot be e8m0"},
           {[](Problem& p) { p.out_dtype = DType::i32; }, "cannot give i32"},
           {[](Problem& p) { p.b_dtype.reset(); }, "scales along k need"}}) {
    expect_refused(packed(DType::i4, Scale::group128, true), change, rule);
  }
  for (const auto& [change, rule] : std::initializer_list<std::pair<Change, const char*>>{
           {[](Problem& p) { p.k = 64; }, "with block scales it must be a multiple of 128"},
           {[](Problem& p) { p.scale_a = Scale::row; }, "each must be group128 or block128"},
           {[](Problem& p) { p.scale_b = Scale::group64; }, "each must be group128 or block128"},
           {[](Problem& p) { p.b_dtype = DType::e5m2; }, "e4m3 in both"}}) {
    expect_refused(block_scaled(), change, rule);
  }
  for (const Problem& problem : {packed(), from_column_major(packed(DType::e4m3, Scale::none))})
    EXPECT_THAT(error_of([&] { completed_as_given(problem, true); }), HasSubstr("row-major order"));
}

TEST(Quantised, OperandsHaveTheirRealSizes) {
  const auto shape = [](const Problem& problem, Operand operand) {
    const Buffer buffer = buffers_of(completed(problem))[operand];
    return std::tuple(buffer.dtype, buffer.span_bytes(), buffer.least_align);
  };
  const Problem with_zeros = packed(DType::i4, Scale::group128, true);
  EXPECT_THAT(shape(with_zeros, Operand::b), FieldsAre(DType::i4, 48 * 384 / 2, 16));
  EXPECT_THAT(shape(with_zeros, Operand::scale_b), FieldsAre(DType::bf16, 48 * 3 * 2, 16));
  EXPECT_THAT(shape(with_zeros, Operand::zero_b), FieldsAre(DType::u8, 48 * 3, 16));
  EXPECT_EQ(moved_bytes(completed(with_zeros)), 5 * (384 + 48) * 2 + 48 * (192 + 9));

  const Problem by_row = packed(DType::i4, Scale::row, true);
  EXPECT_THAT(shape(by_row, Operand::scale_b), FieldsAre(DType::f32, 48 * 4, 4));
  EXPECT_THAT(shape(by_row, Operand::zero_b), FieldsAre(DType::u8, 48, 16));
  EXPECT_THAT(shape(packed(DType::e2m1, Scale::group32), Operand::scale_b),
              FieldsAre(DType::e8m0, 48 * 12, 16));
  EXPECT_THAT(shape(block_scaled(), Operand::scale_a), FieldsAre(DType::f32, 3 * 5 * 4, 4));
  EXPECT_THAT(shape(block_scaled(), Operand::scale_b), FieldsAre(DType::f32, 2 * 3 * 4, 4));

  Problem batch = packed();
  batch.batch = 3;
  EXPECT_EQ(completed(batch).a.stride, 5 * 384);
  EXPECT_EQ(completed(batch).b.stride, 0);
}

TEST(Quantised, EachPartNeedsItsOwnFeature) {
  const auto why_not = [](const std::string& features, const Problem& problem) {
    return why_not_applicable(*strategy_of("supports: [" + features + "]"), completed(problem),
                              h100())
        .value_or("");
  };
  const Problem problem = packed(DType::i4, Scale::group64, true);
  EXPECT_THAT(why_not("scales", block_scaled()), HasSubstr("list group_scales"));
  EXPECT_THAT(why_not("group_scales, zero_b", problem), HasSubstr("list b_dtype"));
  EXPECT_THAT(why_not("b_dtype, scales, zero_b", problem), HasSubstr("list group_scales"));
  EXPECT_THAT(why_not("b_dtype, group_scales", problem), HasSubstr("list zero_b"));
  EXPECT_EQ(why_not("b_dtype, group_scales, zero_b", problem), "");
}

TEST(Quantised, ABinaryKnowsItsFormatAndServesNoOther) {
  const ScratchDirectory folder;
  folder.write("s.cu", R"(extern "C" __global__ void f(const void*) {
    static_assert(tilesmith::kScaleB == tilesmith::Scale::group128 && BITS == 4 && ZERO);
  })");
  const StrategyPtr strategy = load_strategy(folder.write("s.yaml", R"(
name: s
source: s.cu
supports: [b_dtype, group_scales, zero_b]
applies: packed_b and not block_scaled
derived: {BITS: b_bits, ZERO: b_dtype == "i4"}
launch: {kernel: f, grid: 1, block: 1, args: [zero_b_ptr]})"));
  const Problem problem = completed(packed(DType::i4, Scale::group128, true));
  const Kernel kernel = build_kernel(strategy, {}, problem, h100());
  EXPECT_TRUE(can_serve(kernel, problem, h100()));
  for (const Problem& other :
       {packed(), packed(DType::i4, Scale::group64, true), packed(DType::i8)})
    EXPECT_FALSE(can_serve(kernel, completed(other), h100())) << describe(other);
}

TEST(Quantised, ATensorMapViewsPackedWeightsInAWiderType) {
  const auto strategy = strategy_of(
      "tensor_maps: {t: {of: b, element_bytes: 8, dims: [k, n / 16], strides: [k], box: [64, 2]}}",
      "launch: {kernel: f, grid: 1, block: 1, args: [t]}");
  const TensorMap map =
      resolve_launch(*strategy, {}, completed(packed()), h100()).tensor_maps.at(0);
  EXPECT_EQ(map.element_bytes, 8);
  EXPECT_THAT(map.strides_bytes, ElementsAre(16 * 384 / 2));
}

}  // namespace
}  // namespace tilesmith::jit
