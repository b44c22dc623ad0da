// What the host decides for experts, gathered rows and gates: routings, checks, edges, yardsticks.
#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "jit/compile/kernel.hpp"
#include "jit/problem/routing.hpp"
#include "tests/templates/random_cases.hpp"
#include "tuner/compile/function_source.hpp"
#include "tuner/gpu/function_range.hpp"
#include "tuner/gpu/timing/sampling.hpp"
#include "tuner/gpu/vendor/expert_loop.hpp"
#include "tuner/gpu/verify/check_data.hpp"
#include "tuner/gpu/verify/edge_shapes.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using jit::Problem;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;

Problem problem_of(Fields fields) {
  fields.insert({{"shape", "512x256x128"}, {"dtype", "bf16"}, {"layout", "nt"}});
  return problem_from_fields(fields);
}

std::vector<std::int64_t> sizes_of(const Problem& problem, Routing routing = Routing::usual) {
  std::vector<std::int64_t> sizes;
  for (const Share share : shares_of(problem, routing_values(problem, routing).offsets))
    sizes.push_back(share.size());
  return sizes;
}

TEST(Routing, EachTokenGoesToItsNumberOfDistinctExperts) {
  for (const auto& [experts, top] : {std::pair{1, 1}, {2, 2}, {8, 2}, {32, 8}, {128, 8}}) {
    Problem problem = problem_of({});
    problem.experts = experts;
    problem.a_rows = problem.m / top;
    const RoutingValues values = routing_values(problem);
    EXPECT_EQ(values.offsets.back(), problem.m);
    std::vector<int> uses(problem.a_rows);
    for (const auto [begin, end] : shares_of(problem, values.offsets)) {
      for (std::int64_t row = begin; row < end; ++row) {
        ++uses.at(values.indices[row]);
        EXPECT_TRUE(row == begin || values.indices[row - 1] < values.indices[row]);
      }
    }
    EXPECT_THAT(uses, Each(top)) << experts;
  }
}

TEST(Routing, IsTheSameEveryTimeAndWhateverElseTheProblemHas) {
  const auto offsets = routing_values(problem_of({{"experts", "8"}})).offsets;
  // Stored times were measured on it, so a change would make them incomparable.
  EXPECT_THAT(offsets, ElementsAre(74, 164, 274, 366, 404, 421, 464, 512));
  EXPECT_EQ(routing_values(problem_of({{"experts", "8"}, {"a_rows", "7"}})).offsets, offsets);
  EXPECT_EQ(routing_values(
                problem_of(
                    {{"experts", "8"}, {"grouped_k", "1"}, {"layout", "tn"}, {"shape", "1x1x512"}}))
                .offsets,
            offsets);
}

TEST(Routing, IsAsUnevenAsTheTopOfPopularityPlusGumbelNoise) {
  constexpr int kExperts = 1024, kTokens = 16384, kTop = 8;
  const auto sizes = sizes_of(problem_of({{"experts", "1024"}, {"shape", "131072x1x1"}}));
  double sum = 0, squares = 0;
  for (const std::int64_t size : sizes) {
    sum += std::log(size);
    squares += std::pow(std::log(size), 2);
  }
  // With few of many chosen, an expert's rows are in proportion to exp(popularity).
  EXPECT_NEAR(std::sqrt(squares / kExperts - std::pow(sum / kExperts, 2)), 0.5, 0.04);
  EXPECT_EQ(std::reduce(sizes.begin(), sizes.end()), kTokens * kTop);
}

TEST(Routing, OffsetsNeverFallOrPassTheEndOnceTheyAreShares) {
  const std::vector<std::int32_t> offsets{-3, 7, 2, 9, INT32_MAX, 0};
  EXPECT_THAT(shares_of(problem_of({{"experts", "6"}}), offsets),
              ElementsAre(Share{0, 0}, Share{0, 7}, Share{7, 7}, Share{7, 9}, Share{9, 512},
                          Share{512, 512}));
}

TEST(Routing, TheExtremesAreWhatTheyAreCalled) {
  const Problem three = problem_of({{"experts", "3"}});
  EXPECT_THAT(sizes_of(three, Routing::overshooting), ElementsAre(0, 512, 0));
  EXPECT_GT(routing_values(three, Routing::overshooting).offsets[1], 512);
  EXPECT_THAT(sizes_of(three, Routing::all_on_first), ElementsAre(512, 0, 0));
  EXPECT_THAT(sizes_of(three, Routing::all_on_last), ElementsAre(0, 0, 512));
  EXPECT_THAT(sizes_of(three, Routing::one_each), ElementsAre(1, 1, 1));
  EXPECT_THAT(sizes_of(three, Routing::none), ElementsAre(0, 0, 0));

  const Problem eight = problem_of({{"experts", "8"}});
  const RoutingValues unruly = routing_values(eight, Routing::unruly);
  EXPECT_LT(unruly.offsets.front(), 0);
  EXPECT_FALSE(std::ranges::is_sorted(unruly.offsets));
  EXPECT_THAT(sizes_of(eight, Routing::unruly), testing::IsSupersetOf({0, 1}));
  EXPECT_THAT(unruly.spoiled, ElementsAre(Share{449, 512}));

  const RoutingValues gathered = routing_values(problem_of({{"a_rows", "9"}}), Routing::unruly);
  EXPECT_THAT(gathered.indices, testing::IsSupersetOf({-1, 9, INT32_MAX, INT32_MIN, 1, 7}));
  EXPECT_THAT(gathered.spoiled, ElementsAre(Share{0, 1}, Share{8, 9}));
  EXPECT_THAT(gathered.indices, Each(testing::Not(testing::AnyOf(0, 8))));
}

TEST(Routing, FillsItsOperandsAtAnySize) {
  for (const std::int64_t experts : {0, 1, 2, 4, 9, 1024}) {
    for (const std::int64_t size : {0, 1, 2, 3, 100}) {
      Problem problem = problem_of({});
      problem.experts = experts;
      problem.m = size;
      problem.a_rows = experts % 2 == 0 ? size / 2 + 1 : 0;
      for (const Check& check : checks_for(jit::completed(problem))) {
        const RoutingValues values = routing_values(problem, check.routing);
        EXPECT_EQ(std::ssize(values.offsets), experts);
        EXPECT_EQ(std::ssize(values.indices), problem.a_rows > 0 ? size : 0);
        for (const auto [begin, end] : values.spoiled)
          EXPECT_TRUE(0 <= begin && begin < end && end <= problem.rows_of_a());
      }
    }
  }
}

TEST(RoutedChecks, ALargeProblemHasNoMoreChecksAndASmallOneEveryExtreme) {
  const auto routings = [](const Fields& fields) {
    std::vector<Routing> all;
    for (const Check& check : checks_for(problem_of(fields))) all.push_back(check.routing);
    return all;
  };
  using enum Routing;
  EXPECT_THAT(routings({{"experts", "8"}, {"shape", "32x28672x4096"}}),
              ElementsAre(usual, unruly, overshooting, usual));
  EXPECT_THAT(routings({{"experts", "8"}}),
              testing::IsSupersetOf({unruly, all_on_first, all_on_last, one_each, none}));
  EXPECT_THAT(routings({{"gate", "silu"}}), ElementsAre(usual, usual, usual, usual));
}

TEST(RoutedChecks, OnlyAGateOrNanTakesTheExactnessOfACheck) {
  const auto checks = checks_for(problem_of({{"experts", "8"}, {"a_rows", "9"}, {"scale_d", "1"}}));
  for (const Check& check : checks) EXPECT_EQ(check.exact(), &check != &checks.back());
  EXPECT_EQ(checks.front().patterns[Operand::a].period, 1) << "one row meets all of k";
  EXPECT_EQ(checks.back().tolerance.of_magnitude,
            normal_check(problem_of({})).tolerance.of_magnitude);

  const Tolerance gated = checks_for(problem_of({{"gate", "silu"}, {"dtype", "f32"}}))[1].tolerance;
  EXPECT_EQ(gated.of_magnitude, 0);
  EXPECT_EQ(gated.of_argument, 16 * 0x1p-23);
  EXPECT_EQ(gated.of_product, 0x1p-23);

  const Problem by_k = problem_of({{"experts", "8"}, {"grouped_k", "1"}, {"layout", "tn"}});
  for (const Check& check : checks_for(by_k))
    EXPECT_EQ(check.tolerance.spoiled_sums, check.routing == Routing::unruly);
  EXPECT_EQ(routing_values(by_k, Routing::unruly).spoiled.size(), 2U);
}

TEST(RoutedChecks, EdgesVaryTheExpertsAndStaySmall) {
  for (const Fields& fields :
       {Fields{{"experts", "8"}, {"a_rows", "256"}, {"gate", "silu"}, {"scale_d", "1"}},
        Fields{{"experts", "8"}, {"b_dtype", "e2m1"}, {"scale_b", "group32"}, {"gate", "gelu"}},
        Fields{{"experts", "8"}, {"grouped_k", "1"}, {"layout", "tn"}}}) {
    const Problem tuned = problem_of(fields);
    const auto edges =
        edge_problems(tuned, jit::typical_device(90), [](const Problem&) { return true; });
    std::set<std::int64_t> counts;
    for (const Problem& edge : edges) {
      counts.insert(edge.experts);
      EXPECT_LT(CheckData::bytes_for(edge), 1e9) << jit::describe(edge);
    }
    EXPECT_THAT(counts, testing::IsSupersetOf<std::int64_t>({1, 2, 33, jit::kMostExperts}));
    EXPECT_TRUE(std::ranges::any_of(edges, [](const Problem& p) { return p.columns_of_d() <= 8; }));
    const auto of_eight = edge_problems(tuned, jit::typical_device(90), [&](const Problem& p) {
      return p.experts == 8 && p.n == tuned.n;
    });
    EXPECT_GE(of_eight.size(), kMinEdgeProblems);
  }
}

TEST(Ranges, AProductHoldsEveryCornerAndScalingKeepsNanAndInfinity) {
  const Range both = product({-1, 2}, {-5, 3}, 0.5);
  EXPECT_EQ(both.low, -15);
  EXPECT_EQ(both.high, 9);
  EXPECT_EQ(scaled({1, HUGE_VAL}, -2, 0.25).low, -HUGE_VAL);
  EXPECT_EQ(scaled({1, HUGE_VAL}, -2, 0.25).high, -1.5);
  EXPECT_TRUE(admits_nan(scaled(any_result(), -2, 0)));
}

TEST(Ranges, AFunctionOfTwoAdmitsEveryPairWithinTheErrorsAndRarelyTheSwappedOne) {
  constexpr auto kFunctions = std::to_array<float (*)(float, float)>({
      [](float x, float y) {
        x = std::min(x, 7.0F);
        return x / (1 + std::exp(-1.702F * x)) * (std::clamp(y, -7.0F, 7.0F) + 1);
      },
      [](float x, float y) { return x / y; },
      [](float x, float y) { return x > 1 ? y : -2 * y; },
      [](float x, float y) { return std::sqrt(x - y); },
      [](float x, float y) { return std::sin(9 * x) * y * y; },
  });
  std::mt19937 random(1);
  const auto uniform = [&] { return std::uniform_real_distribution<double>(-1, 1)(random); };
  for (std::size_t index = 0; index < kFunctions.size(); ++index) {
    constexpr int kTries = 4000;
    int swapped_passes = 0;
    for (int i = 0; i < kTries; ++i) {
      // Every other pair is near places where some function is special.
      const double error = i % 5 == 0 ? 0 : std::pow(10, 2 * uniform() - 4);
      const auto draw = [&] {
        return static_cast<float>(i % 2 == 0 ? 6 * uniform()
                                             : (uniform() < 0 ? 0 : 1) + error * uniform());
      };
      const double x = draw(), y = draw();
      const Range xs{x - error, x + error}, ys{y - error, y + error};
      const auto at = [&](double first, double second) {
        return kFunctions.at(index)(static_cast<float>(first), static_cast<float>(second));
      };
      std::array<double, kPairSamples> results{};
      for (int sample = 0; sample < kPairSamples; ++sample) {
        const Pair pair = sample_of(xs, ys, 0x1p-23, sample);
        results.at(sample) = at(pair.x, pair.y);
      }
      const Range range = range_of_results(xs, ys, 0x1p-23, results.data());
      const auto admits = [&](float value) {
        return std::isnan(value) ? admits_nan(range) : range.low <= value && !(value > range.high);
      };
      ASSERT_TRUE(admits(at(x + 0.8 * error * uniform(), y + 0.8 * error * uniform())))
          << "function " << index << " at " << x << ", " << y << " +- " << error;
      if (i % 2 == 0 && admits(at(y, x))) ++swapped_passes;
    }
    EXPECT_LT(swapped_passes, kTries / 40) << "function " << index;
  }
}

TEST(Yardsticks, SayWhatTheVendorLeavesOut) {
  const Problem gated = problem_of({{"gate", "silu"}, {"bias", "1"}, {"batch", "2"}});
  EXPECT_EQ(yardstick_problem(gated), problem_of({{"bias", "1"}, {"batch", "2"}}));
  EXPECT_EQ(yardstick_remark(gated), " without the gate");
  const Problem plain = problem_of({{"experts", "8"}});
  EXPECT_EQ(yardstick_problem(plain), plain);
  EXPECT_EQ(yardstick_remark(plain), " in a loop over the experts");
  const Problem all = problem_of({{"experts", "8"},
                                  {"b_dtype", "e2m1"},
                                  {"scale_b", "group32"},
                                  {"a_rows", "9"},
                                  {"bias", "1"},
                                  {"gate", "gelu"},
                                  {"scale_d", "1"}});
  EXPECT_EQ(yardstick_problem(all), plain);
  EXPECT_EQ(yardstick_remark(all),
            " in a loop over the experts with B in bf16 without the gather, bias, gate, scale_d");
}

TEST(Yardsticks, TheLoopHasACallForEachExpertWithRowsAndAsksOnceForEachCount) {
  const Problem problem = problem_of({{"experts", "128"}, {"shape", "128x256x68"}});
  const std::vector<std::int64_t> sizes = sizes_of(problem);
  const std::vector<ExpertCall> calls = expert_calls(problem);
  EXPECT_EQ(std::ssize(calls), 128 - std::ranges::count(sizes, 0));
  EXPECT_EQ(std::ssize(calls), 128 * reached_fraction(problem));
  std::int64_t rows = 0;
  for (const auto& [dense, skipped_bytes] : calls) {
    EXPECT_EQ(dense, jit::completed(dense));
    EXPECT_EQ(dense.m, sizes.at(skipped_bytes[Operand::b] / (256 * 68 * 2)));
    EXPECT_EQ(skipped_bytes[Operand::a], rows * 68 * 2);
    EXPECT_EQ(skipped_bytes[Operand::d], rows * 256 * 2);
    EXPECT_EQ(dense.a.pointer_align, rows % 2 == 0 ? 16 : 8);
    rows += dense.m;
  }
  std::vector<Problem> asked;
  std::int64_t launched_rows = 0;
  expert_loop(problem, [&](const Problem& dense) -> Launcher {
    EXPECT_THAT(asked, testing::Not(Contains(dense)));
    asked.push_back(dense);
    return {[&, m = dense.m](const jit::Operands&, cudaStream_t) { launched_rows += m; }};
  }).launch({}, nullptr);
  EXPECT_EQ(launched_rows, 128);
}

TEST(Yardsticks, TheFloorCountsTheExpertsThatAreReached) {
  const jit::Device h100 = jit::typical_device(90);
  const Problem decode = problem_of({{"experts", "128"}, {"shape", "128x1536x2048"}});
  const double reached = 128 * reached_fraction(decode);
  EXPECT_NEAR(reached, 77, 8);
  const double bytes = 2 * (reached * 1536 * 2048 + 128 * (1536 + 2048));
  EXPECT_NEAR(floor_us(decode, h100), bytes / 3e6, 0.2);
  const Problem prefill = problem_of({{"experts", "8"}, {"shape", "8192x28672x4096"}});
  EXPECT_NEAR(floor_us(prefill, h100), 2672.4, 0.1);
}

TEST(Sampling, OnlyTheExpertsThatAreReachedPushOthersOutOfTheL2) {
  constexpr std::int64_t kL2 = 50 << 20;
  EXPECT_EQ(operand_copies(16 * kL2, 16 * kL2, kL2), 1);
  EXPECT_EQ(operand_copies(16 * kL2, 16 * kL2, kL2, 1.0 / 8), 6);
}

TEST(RandomCases, ReachEveryFeatureOfRoutingAndCompile) {
  const jit::StrategyPtr strategy = jit::load_strategy("tests/tuner/gpu/cases/misrouted.yaml");
  const jit::Device device = jit::typical_device(90);
  CaseOptions options;
  options.runs = 2;
  options.routed = true;
  std::set<std::string> seen;
  for (const RandomBinary& runs : random_binaries(strategy, device, options)) {
    const auto& [p, config] = runs.front();
    EXPECT_TRUE(is_routed(p) || p.gated() || p.scale_d) << jit::describe(p);
    for (const auto& [name, has] : {std::pair{"rows", p.grouped_m()},
                                    {"gather", p.a_rows > 0},
                                    {"scale_d", p.scale_d},
                                    {"interleaved", p.interleaved}}) {
      if (has) seen.insert(name);
    }
    if (p.grouped_k && seen.insert("k").second) jit::build_kernel(strategy, config, p, device);
    if (p.gate == jit::Gate::function && seen.insert("function").second) {
      jit::build_kernel(strategy, config, p, device);
      EXPECT_THAT(compile_function_alone(p, 90), testing::HasSubstr("apply_to_all"));
    }
  }
  EXPECT_EQ(seen.size(), 6U);
  EXPECT_TRUE(random_binaries(jit::load_strategy("wmma"), device, options).empty());
}

TEST(RandomCases, GiveWgmmaRoutedProblemsAndChains) {
  for (const bool chainable : {false, true}) {
    const CaseOptions options{.binaries = 8, .runs = 3, .chainable = chainable, .routed = true};
    std::size_t count = 0;
    for (const RandomBinary& runs :
         random_binaries(jit::load_strategy("wgmma"), jit::typical_device(90), options)) {
      count += runs.size();
      for (const auto& [p, config] : runs) {
        EXPECT_TRUE(is_routed(p) || p.gated() || p.scale_d) << jit::describe(p);
        EXPECT_TRUE(!chainable || (p.m == p.k && p.columns_of_d() == p.k)) << jit::describe(p);
      }
    }
    EXPECT_GE(count, 20U);
  }
}

}  // namespace
}  // namespace tilesmith::tuner
