// The checks of packed weights and block scales, with their data made and read on the host.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "jit/compile/kernel.hpp"
#include "tests/templates/random_cases.hpp"
#include "tuner/gpu/factor.hpp"
#include "tuner/gpu/quantised_pattern.hpp"
#include "tuner/gpu/verify/checks.hpp"
#include "tuner/gpu/verify/edge_shapes.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using jit::DType;
using jit::Problem;

Problem problem_of(Fields fields) {
  fields.insert({{"shape", "1x32x1024"}, {"dtype", "bf16"}, {"layout", "nt"}});
  return problem_from_fields(fields);
}

std::vector<Problem> each_format(const char* shape) {
  std::vector<Problem> problems;
  for (const char* dtype : {"f16", "bf16"}) {
    for (Fields fields : {Fields{{"b_dtype", "i4"}, {"scale_b", "group32"}, {"zero_b", "1"}},
                          Fields{{"b_dtype", "i4"}, {"scale_b", "group128"}},
                          Fields{{"b_dtype", "e2m1"}, {"scale_b", "group32"}},
                          Fields{{"b_dtype", "i8"}, {"scale_b", "group64"}},
                          Fields{{"b_dtype", "e4m3"}, {"scale_b", "group128"}}}) {
      fields.insert({{"shape", shape}, {"dtype", dtype}});
      problems.push_back(problem_of(fields));
    }
  }
  return problems;
}

/// A check's weights as the reference sees them. Scales that cuRAND would draw are 1.
class Weights {
 public:
  Weights(const Problem& problem, const Check& check) : k_(problem.k) {
    Matrices matrices = matrices_of(problem);
    for (const Operand operand : {Operand::b, Operand::scale_b, Operand::zero_b}) {
      Matrix& matrix = matrices[operand];
      const Pattern& pattern = check.patterns[operand];
      bytes_[operand].resize(matrix.span_bytes());
      matrix.data = bytes_[operand].data();
      for (std::int64_t i = 0; i < matrix.elements(); ++i) {
        const std::uint64_t bits =
            is_quantised(pattern)
                ? quantised_bits(pattern, matrix.dtype, i, k_, static_cast<int>(operand))
                : encode_element(1, matrix.dtype);
        drawn[operand].insert(bits);
        if (pattern.code_bits == 4) {
          matrix.data[i / 2] |= static_cast<std::byte>(bits << i % 2 * 4);
        } else {
          store_bits(matrix.data, matrix.element_bytes, i, bits);
        }
      }
    }
    factor_ = factor_of(problem, matrices, Operand::b);
  }

  [[nodiscard]] double at(std::int64_t line, std::int64_t depth) const {
    return value_at(factor_, 0, line, depth, k_);
  }

  jit::ByOperand<std::set<std::uint64_t>> drawn;

 private:
  std::int64_t k_;
  jit::ByOperand<std::vector<std::byte>> bytes_;
  Factor factor_{};
};

TEST(QuantisedChecks, CodesMakeUpForTheirZeroPoints) {
  for (const Problem& problem : each_format("1x32x1024")) {
    const std::vector<Check> checks = checks_for(problem);
    const Weights integers(problem, checks.at(0)), one_hot(problem, checks.at(1));
    for (std::int64_t at = 0; at < problem.n * problem.k; ++at) {
      const std::int64_t line = at / problem.k, depth = at % problem.k;
      ASSERT_LE(std::abs(integers.at(line, depth)), 2) << jit::describe(problem);
      ASSERT_EQ(integers.at(line, depth) != 0,
                is_nonzero(checks[0].patterns[Operand::b], line, depth));
      ASSERT_EQ(one_hot.at(line, depth) != 0, depth == hot_depth(line, problem.k));
    }
  }
}

TEST(QuantisedChecks, ScaledWeightsAreExactAndNormalInTheTypeOfA) {
  for (const Problem& problem : each_format("1x32x1024")) {
    for (const Check& check : checks_for(problem)) {
      if (!check.exact()) continue;
      const Weights weights(problem, check);
      for (std::int64_t at = 0; at < problem.n * problem.k; ++at) {
        const double weight = weights.at(at / problem.k, at % problem.k);
        ASSERT_TRUE(decode_element(encode_element(weight, problem.dtype), problem.dtype) ==
                        weight &&
                    (weight == 0 || std::abs(weight) >= 0x1p-14))
            << weight << " in " << check.name << " on " << jit::describe(problem);
      }
    }
  }
}

TEST(QuantisedChecks, OneRowMeetsEveryCodeAndZeroPointInSumsThatF32Holds) {
  for (const char* shape : {"1x4096x128", "1x16x28672"}) {
    for (const Problem& problem : each_format(shape)) {
      SCOPED_TRACE(jit::describe(problem));
      const Check check = checks_for(problem).at(3);
      ASSERT_TRUE(check.exact());
      const Weights weights(problem, check);
      const DType b = dtype_of(problem, Operand::b);
      const double step = 0x1p-5 * (b == DType::e4m3 ? 0x1p-9 : b == DType::e2m1 ? 0.5 : 1);
      for (std::int64_t line = 0; line < problem.n; ++line) {
        double most = 0;
        for (std::int64_t depth = 0; depth < problem.k; ++depth)
          most += 2 * std::abs(weights.at(line, depth));
        ASSERT_LE(most / step, 0x1p24);
      }
      if (problem.n == 16) continue;
      EXPECT_EQ(weights.drawn[Operand::b].size(), b == DType::e4m3 ? 254U : 1U << info_of(b).bits);
      EXPECT_EQ(weights.drawn[Operand::zero_b].size(), problem.zero_b ? 17U : 0U);
      EXPECT_GE(weights.drawn[Operand::scale_b].size(), 3U);
    }
  }
}

TEST(QuantisedChecks, OnlyGroupScalesInTheTypeOfAWidenTheBound) {
  const auto extra = [](const Fields& fields) {
    return normal_check(problem_of(fields)).tolerance.of_magnitude - 36 * 0x1p-23;
  };
  EXPECT_NEAR(extra({{"b_dtype", "i4"}, {"scale_b", "group64"}}), 0x1p-8, 0x1p-24);
  EXPECT_NEAR(extra({{"dtype", "f16"}, {"b_dtype", "i8"}, {"scale_b", "group32"}}), 0x1p-11,
              0x1p-24);
  EXPECT_EQ(extra({{"b_dtype", "i4"}, {"scale_b", "row"}, {"zero_b", "1"}}), 0);
  EXPECT_EQ(extra({{"b_dtype", "e2m1"}, {"scale_b", "group32"}}), 0);
  EXPECT_EQ(extra({{"b_dtype", "e4m3"}}), 0);
}

TEST(QuantisedChecks, EdgesAreAsRaggedAsTheRulesAllow) {
  const auto expect_edges = [](const Fields& fields, std::int64_t least_n, std::int64_t k_step) {
    const auto edges = edge_problems(problem_of(fields), jit::typical_device(90),
                                     [](const Problem&) { return true; });
    const auto any = [&](auto holds) { return std::ranges::any_of(edges, holds); };
    EXPECT_TRUE(any([&](const Problem& p) { return p.m == 1 && p.n == least_n && p.k == k_step; }));
    EXPECT_TRUE(any([](const Problem& p) { return p.k == 0; }));
    EXPECT_TRUE(any([&](const Problem& p) { return p.k > 2048 && p.k / k_step % 2 == 1; }));
    EXPECT_TRUE(any([](const Problem& p) { return p.n > 256 && p.n % 32 != 0; }));
    EXPECT_TRUE(any([](const Problem& p) { return p.a.pointer_align < 16; }));
    EXPECT_TRUE(any([](const Problem& p) { return p.batch > 1; }));
  };
  expect_edges({{"b_dtype", "e2m1"}, {"scale_b", "group32"}}, 16, 64);
  expect_edges({{"b_dtype", "i4"}, {"scale_b", "group128"}, {"batch", "2"}}, 16, 128);
  expect_edges({{"dtype", "e4m3"}, {"scale_a", "group128"}, {"scale_b", "block128"}}, 1, 128);
}

TEST(QuantisedChecks, TheYardstickIsTheNearestProblemThatTheVendorHas) {
  const Problem packed = problem_of({{"b_dtype", "i4"}, {"scale_b", "group128"}, {"zero_b", "1"}});
  EXPECT_EQ(yardstick_problem(packed), problem_of({}));
  EXPECT_EQ(yardstick_remark(packed), " with B in bf16");
  const Problem blocks =
      problem_of({{"dtype", "e4m3"}, {"scale_a", "group128"}, {"scale_b", "block128"}});
  EXPECT_EQ(yardstick_remark(blocks), " with m padded to 4");
  EXPECT_EQ(yardstick_remark(yardstick_problem(blocks)), "");
  EXPECT_EQ(yardstick_remark(problem_of({})), "");
}

TEST(QuantisedChecks, RandomCasesReachEveryFormatAndCompile) {
  const jit::StrategyPtr strategy = jit::load_strategy("tests/tuner/gpu/cases/misread.yaml");
  const jit::Device device = jit::typical_device(90);
  CaseOptions options;
  options.runs = 1;
  std::set<DType> types;
  for (const RandomBinary& runs : random_binaries(strategy, device, options)) {
    const auto& [problem, config] = runs.front();
    if (types.insert(dtype_of(problem, Operand::b)).second)
      jit::build_kernel(strategy, config, problem, device);
  }
  EXPECT_THAT(types, testing::UnorderedElementsAre(DType::i4, DType::e2m1, DType::i8, DType::e4m3));
}

TEST(QuantisedChecks, RandomChainsAreOfBothKinds) {
  const auto strategy = jit::strategy_from_text(
      "name: s\nsupports: [alpha_beta, b_dtype, group_scales]\nparameters: {X: 1}\n"
      "launch: {kernel: f, grid: 1, block: 1, args: []}",
      "s.yaml");
  CaseOptions options;
  options.chainable = true;
  options.kinds = Kinds::quantised;
  std::set<bool> packed;
  for (const RandomBinary& runs : random_binaries(strategy, jit::typical_device(90), options)) {
    for (const auto& [p, config] : runs) {
      EXPECT_TRUE(p.m == p.n && p.n == p.k && p.dtype == p.out_dtype) << jit::describe(p);
      EXPECT_NE(p.packed_b(), p.block_scaled()) << jit::describe(p);
      packed.insert(p.packed_b());
    }
  }
  EXPECT_EQ(packed.size(), 2U);
}

}  // namespace
}  // namespace tilesmith::tuner
