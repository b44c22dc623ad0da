// quantise.h on host memory, where it runs the same jobs as on a GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "cache/quantise/activation_jobs.hpp"
#include "cache/runtime/arguments.hpp"
#include "tests/cache/quantise/weights.hpp"

namespace tilesmith::cache::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::int64_t kN = 144, kK = 384;

struct Packed {
  explicit Packed(Checkpoint& checkpoint)
      : arrays(checkpoint.weight.packed_bytes()),
        made(pack(checkpoint.weight, checkpoint.arrays.pointers(), arrays.pointers(), kOnHost)) {}

  HostArrays arrays;
  PackedWeight made;
};

/// As a kernel reads it.
float packed_value(const jit::Problem& p, const HostArrays& arrays, std::int64_t column,
                   std::int64_t depth) {
  const std::int64_t group = jit::group_of(p.scale_b, depth);
  const std::int64_t groups = jit::group_count(p.scale_b, p.k);
  if (p.block_scaled()) {
    return float{element<__nv_fp8_e4m3>(arrays[0], column * p.k + depth)} *
           element<float>(arrays[1], jit::block_scale_index(p.scale_b, column, group, p.n, groups));
  }
  const jit::DType type = dtype_of(p, jit::Operand::b);
  const int bits = info_of(type).bits;
  const std::int64_t index = jit::code_index(column, depth, p.k, bits);
  const std::int64_t at = jit::group_index(column, group, groups);
  const unsigned code = jit::code_at(arrays[0].data(), index, bits);
  if (type == jit::DType::e2m1)
    return jit::e2m1_value(code) * std::bit_cast<float>(jit::e8m0_as_f32_bits(arrays[1][at]));
  float value = static_cast<float>(static_cast<int>(code) - (p.zero_b ? arrays[2][at] : 8));
  if (type == jit::DType::i8) value = element<std::int8_t>(arrays[0], index);
  if (type == jit::DType::e4m3) value = float{element<__nv_fp8_e4m3>(arrays[0], index)};
  if (p.scale_b == jit::Scale::none) return value;
  if (p.scaled_along_k()) return value * __half2float(element<__half>(arrays[1], at));
  return value * element<float>(arrays[1], p.scale_b == jit::Scale::row ? column : 0);
}

class EachFormat : public ::testing::TestWithParam<WeightCase> {
 protected:
  Checkpoint checkpoint{GetParam(), kN, kK};
  Packed packed{checkpoint};
};

TEST_P(EachFormat, PacksTheWeightsThatTheCheckpointMeans) {
  const jit::Problem problem = row_major_problem(packed.made.problem(1));
  for (std::int64_t column = 0; column < kN; ++column) {
    for (std::int64_t depth = 0; depth < kK; ++depth) {
      const std::int64_t source =
          packed.made.weight.permuted != 0 ? packed.made.arrays.indices[depth] : depth;
      ASSERT_EQ(packed_value(problem, packed.arrays, column, depth),
                checkpoint.value(column, source))
          << column << ", " << depth;
    }
  }
}

TEST_P(EachFormat, UnpacksToTheSameBytes) {
  HostArrays unpacked(checkpoint.weight.checkpoint_bytes());
  packed.made.unpack(unpacked.pointers(), kOnHost);
  EXPECT_TRUE(unpacked == checkpoint.arrays);
}

INSTANTIATE_TEST_SUITE_P(Packing, EachFormat, ::testing::ValuesIn(weight_cases()),
                         ::testing::PrintToStringParamName());

class Gptq : public ::testing::Test {
 protected:
  Checkpoint checkpoint{weight_cases().front(), kN, kK};
  std::span<std::int32_t> g_idx{checkpoint.arrays.pointers().indices, kK};
};

TEST_F(Gptq, FillsAProblemAndItsOperands) {
  const Packed packed(checkpoint);
  const jit::Problem problem = row_major_problem(packed.made.problem(7));
  EXPECT_EQ(std::tuple(problem.m, problem.n, problem.k, problem.scale_b, problem.zero_b),
            std::tuple(7, kN, kK, jit::Scale::group128, true));
  const Operands operands = packed.made.operands(&problem, nullptr);
  EXPECT_EQ(operands.a, &problem);
  EXPECT_EQ(operands.b, packed.arrays[0].data());
  EXPECT_EQ(static_cast<const void*>(operands.scale_b), packed.arrays[1].data());
  EXPECT_EQ(operands.zero_b, packed.arrays[2].data());
}

TEST_F(Gptq, GathersEachGroupsColumnsTogetherAndInOrder) {
  constexpr std::int64_t kRows = 3, kLda = kK + 1;
  std::vector<std::uint16_t> a(kRows * kLda), gathered(kRows * kK), expected;
  std::iota(a.begin(), a.end(), 0);
  for (std::int64_t row = 0; row < kRows; ++row) {
    for (int group = 0; group < kK / 128; ++group) {
      for (std::int64_t i = 0; i < kK; ++i) {
        if (g_idx[i] == group) expected.push_back(a[row * kLda + i]);
      }
    }
  }
  Packed(checkpoint).made.gather(kRows, a.data(), kLda, gathered.data(), kOnHost);
  EXPECT_EQ(gathered, expected);
}

TEST_F(Gptq, GroupsInOrderNeedNoPermutation) {
  std::ranges::sort(g_idx);
  Packed packed(checkpoint);
  EXPECT_EQ(packed.made.weight.permuted, 0);
  packed.made.arrays.indices = nullptr;
  HostArrays unpacked(checkpoint.weight.checkpoint_bytes());
  packed.made.unpack(unpacked.pointers(), kOnHost);
  EXPECT_TRUE(unpacked == checkpoint.arrays);
}

TEST_F(Gptq, RefusesUnevenAndUnknownGroups) {
  const auto packing = [&] { return Packed(checkpoint); };
  *std::ranges::find(g_idx, 0) = 2;
  EXPECT_THAT(packing, ThrowsMessage<Error>(
                           HasSubstr("129 of k in group 2; each of the 3 groups must have 128")));
  g_idx[5] = 3;
  EXPECT_THAT(packing, ThrowsMessage<Error>(HasSubstr("g_idx[5] is 3")));
}

TEST_F(Gptq, EveryCallRefusesAnUnknownVersion) {
  Packed packed(checkpoint);
  PackedWeight& made = packed.made;
  EXPECT_EQ(made.weight.version, jit::kPackingVersion);
  for (const auto& [version, message] :
       {std::pair{0, "no format version"}, {99, "format version 99"}}) {
    made.weight.version = version;
    const auto refused = ThrowsMessage<Error>(HasSubstr(message));
    EXPECT_THAT([&] { return made.problem(1); }, refused);
    EXPECT_THAT([&] { made.unpack(checkpoint.arrays.pointers(), kOnHost); }, refused);
    EXPECT_THAT([&] { made.gather(1, nullptr, 0, nullptr, kOnHost); }, refused);
  }
}

TEST_F(Gptq, EachMistakeGetsItsRule) {
  using Arrays = WeightArrays;
  using Mistake = std::function<void(Weight&, Arrays & from, Arrays & to)>;
  const std::vector<std::pair<const char*, Mistake>> mistakes{
      {"multiple of 16", [](Weight& w, Arrays&, Arrays&) { w.n = 24; }},
      {"multiple of 64", [](Weight& w, Arrays&, Arrays&) { w.k = 96; }},
      {"multiple of 128", [](Weight& w, Arrays&, Arrays&) { w.k = 192; }},
      {"at least 1", [](Weight& w, Arrays&, Arrays&) { w.k = 0; }},
      {"GPTQ must be i4", [](Weight& w, Arrays&, Arrays&) { w.b_dtype = TILESMITH_I8; }},
      {"must be f16 or bf16", [](Weight& w, Arrays&, Arrays&) { w.dtype = TILESMITH_F32; }},
      {"activations' type, bf16", [](Weight& w, Arrays&, Arrays&) { w.dtype = TILESMITH_BF16; }},
      {"zero_b needs", [](Weight& w, Arrays&, Arrays&) { w.scale_b = TILESMITH_SCALE_TENSOR; }},
      {"weight.format is 6", [](Weight& w, Arrays&, Arrays&) { w.format = 6; }},
      {"tilesmith_weight_init", [](Weight& w, Arrays&, Arrays&) { w.struct_size = 0; }},
      {"zeros is set", [](Weight& w, Arrays&, Arrays&) { w.zero_b = 0; }},
      {"checkpoint.indices is set", [](Weight& w, Arrays&, Arrays&) { w.g_idx = 0; }},
      {"checkpoint.scales is null", [](Weight&, Arrays& from, Arrays&) { from.scales = nullptr; }},
      {"packed.indices must be aligned", [](Weight&, Arrays&, Arrays& to) { ++to.indices; }},
  };
  HostArrays packed(checkpoint.weight.packed_bytes());
  for (const auto& [rule, make] : mistakes) {
    Weight weight = checkpoint.weight;
    Arrays from = checkpoint.arrays.pointers(), to = packed.pointers();
    make(weight, from, to);
    EXPECT_EQ(tilesmith_pack(&weight, &from, &to, kOnHost), TILESMITH_BAD_ARGUMENT) << rule;
    EXPECT_THAT(tilesmith_last_error(), HasSubstr(rule));
  }
}

TEST(E4m3, RoundsAsTheToolkitDoesBesideEveryTie) {
  // A tie has at most five bits of mantissa.
  for (std::uint32_t tie = 0; std::bit_cast<float>(tie) < 464; tie += 1U << 18) {
    for (const std::uint32_t bits : {std::max(tie, 1U) - 1, tie, tie + 1}) {
      const auto x = std::bit_cast<float>(bits);
      ASSERT_EQ(e4m3_of(x) & 255, __nv_fp8_e4m3(x).__x) << x;
    }
  }
}

TEST(QuantiseActivations, ScalesEachGroupToTheLargestE4m3) {
  constexpr std::int64_t kRows = 259, kLda = kK + 8;
  for (const tilesmith_dtype dtype : {TILESMITH_F16, TILESMITH_BF16}) {
    const std::vector<std::uint16_t> a = every_activation(dtype, kRows * kLda);
    const auto value = [&](std::int64_t row, std::int64_t depth) {
      const std::uint16_t bits = a[row * kLda + depth];
      return dtype == TILESMITH_F16 ? __half2float(__half_raw{bits})
                                    : __bfloat162float(__nv_bfloat16_raw{bits});
    };
    Bytes codes(kRows * kK);
    std::vector<float> scales(kRows * kK / 128);
    quantise_activations(kRows, kK, dtype, a.data(), kLda, codes.data(), scales.data(), kOnHost);
    for (std::int64_t at = 0; at < std::ssize(scales); ++at) {
      const std::int64_t row = at % kRows, first = at / kRows * 128;
      float largest = 0x1p-100F;
      for (int i = 0; i < 128; ++i) largest = std::max(largest, std::abs(value(row, first + i)));
      ASSERT_EQ(scales[at], largest / 448);
      for (std::int64_t i = first; i < first + 128; ++i)
        ASSERT_EQ(codes[row * kK + i], __nv_fp8_e4m3(value(row, i) * (448 / largest)).__x);
    }
  }
}

TEST(QuantiseActivations, ZerosStayZerosAndWhatIsNoNumberReachesTheScale) {
  std::vector<__half> a(kK, __half(0.F));
  a[130] = __half(std::numeric_limits<float>::quiet_NaN());
  a[383] = __half(-std::numeric_limits<float>::infinity());
  Bytes codes(kK, 1);
  std::array<float, 3> scales{};
  quantise_activations(1, kK, TILESMITH_F16, a.data(), 0, codes.data(), scales.data(), kOnHost);
  EXPECT_THAT(Bytes(codes.begin(), codes.begin() + 128), ::testing::Each(0));
  EXPECT_TRUE(std::isnormal(scales[0]));
  EXPECT_TRUE(std::isnan(scales[1]));
  EXPECT_TRUE(std::isinf(scales[2]));
}

}  // namespace
}  // namespace tilesmith::cache::testing
