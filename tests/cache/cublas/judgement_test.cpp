// The parts of serving that are plain functions.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <limits>

#include "cache/cublas/core/check.hpp"
#include "cache/cublas/core/policy.hpp"

namespace tilesmith::cublas {
namespace {

jit::Problem linear(std::int64_t m, std::int64_t n, std::int64_t k,
                    jit::DType dtype = jit::DType::bf16) {
  jit::Problem problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.dtype = problem.out_dtype = dtype;
  problem.layout = jit::Layout::nt;
  return jit::completed(problem);
}

TEST(Policy, AnUntunedKernelPaysOnLargeUnalignedRowsOnly) {
  const jit::Device h100 = jit::typical_device(90);
  EXPECT_TRUE(pays_untuned(linear(8192, 50257, 768), h100));
  EXPECT_TRUE(pays_untuned(linear(1024, 1024, 1027), h100));
  EXPECT_FALSE(pays_untuned(linear(1023, 4096, 4096), h100));
  EXPECT_FALSE(pays_untuned(linear(1, 50257, 16384), h100));
  EXPECT_FALSE(pays_untuned(linear(99, 99, 99), h100));
  EXPECT_FALSE(pays_untuned(linear(8192, 50257, 768, jit::DType::f32), h100));
  EXPECT_FALSE(pays_untuned(linear(8192, 50257, 768), jit::typical_device(80)));
}

TEST(Policy, UntunedEmulationPaysWhereEachElementIsInManyProducts) {
  const auto pays = [](std::int64_t m, std::int64_t n, std::int64_t k, int arch = 90) {
    jit::Problem problem = linear(m, n, k, jit::DType::f32);
    problem.dtype = jit::DType::f32_emulated;
    return pays_untuned(problem, jit::typical_device(arch));
  };
  EXPECT_TRUE(pays(1024, 1024, 1024));
  EXPECT_TRUE(pays(8192, 768, 256));
  EXPECT_FALSE(pays(512, 512, 512));
  EXPECT_FALSE(pays(128, 8192, 8192));
  EXPECT_FALSE(pays(8192, 8192, 128));
  EXPECT_FALSE(pays(4096, 4096, 4096, 89));
}

TEST(Policy, AGapHasWinnersWithinAFactorOf2OnBothSides) {
  const auto key = [](std::int64_t m, std::int64_t n = 512) {
    return cache::entry_key(linear(m, n, 2048), jit::typical_device(90));
  };
  TunedLengths lengths;
  for (const int m : {64, 128, 160, 256, 1024}) lengths.add(key(m));
  for (const int m : {63, 64, 128, 511, 513, 1025})
    EXPECT_EQ(lengths.gap_around(key(m)), Gap::none) << m;
  for (const int m : {65, 127, 129, 159}) EXPECT_EQ(lengths.gap_around(key(m)), Gap::narrow) << m;
  for (const int m : {161, 512}) EXPECT_EQ(lengths.gap_around(key(m)), Gap::wide) << m;
  EXPECT_EQ(lengths.gap_around(key(129, 1024)), Gap::none);
}

TEST(Policy, AGapIsServedOnlyByAnUnbeatenEntryOfTheSameWeight) {
  const auto verdict = [](bool shipped, std::int64_t n, double vendor_us, Gap gap) {
    const cache::Choice choice{cache::Match::nearest, shipped, {},
                               linear(256, n, 2048),  10,      vendor_us};
    return verdict_on(choice, linear(301, 512, 2048), jit::typical_device(90), gap);
  };
  EXPECT_EQ(verdict(false, 512, 11, Gap::wide), Outcome::served);
  EXPECT_EQ(verdict(false, 512, 9, Gap::wide), Outcome::vendor_faster);
  EXPECT_EQ(verdict(false, 512, 11, Gap::none), Outcome::untuned);
  EXPECT_EQ(verdict(false, 1024, 11, Gap::wide), Outcome::untuned);
  EXPECT_EQ(verdict(true, 512, 11, Gap::wide), Outcome::untuned);
}

double difference_of(std::array<float, 2> ours, std::array<float, 2> theirs) {
  Difference difference;
  difference.add(TILESMITH_F32, std::as_bytes(std::span(ours)),
                 std::as_bytes(std::span(theirs)).data());
  return difference.relative();
}

TEST(Difference, ReadsBoth16BitTypes) {
  // In f16 these are 2 and 4; in bf16, 2 and 512.
  const std::array<std::uint16_t, 2> bits{0x4000, 0x4400};
  for (const auto& [dtype, share] :
       {std::pair{TILESMITH_F16, 0.5}, {TILESMITH_BF16, 510.0 / 512}}) {
    Difference difference;
    const auto bytes = std::as_bytes(std::span(bits));
    difference.add(dtype, bytes.first(2), &bytes[2]);
    EXPECT_EQ(difference.relative(), share);
  }
}

TEST(Difference, IsAShareOfTheLargestElement) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  EXPECT_EQ(difference_of({1.5, -8}, {1, -8}), 0.0625);
  EXPECT_EQ(difference_of({0, 0}, {0, 0}), 0);
  EXPECT_EQ(difference_of({kNan, 1}, {kNan, 2}), 0.5);
  EXPECT_TRUE(std::isinf(difference_of({kNan, 1}, {1, 1})));
  EXPECT_TRUE(std::isinf(difference_of({1, 1}, {kNan, 1})));
}

}  // namespace
}  // namespace tilesmith::cublas
