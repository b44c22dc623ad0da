// One order of sums serves an invariant problem, whatever its m and whatever the cache holds.
#include <fmt/core.h>

#include <set>

#include "cache/choice/choice.hpp"
#include "cache/choice/generic.hpp"
#include "jit/strategy/space.hpp"
#include "jit/strategy/sum_order.hpp"
#include "tests/cache/fixtures.hpp"
#include "tests/jit/fixture.hpp"

namespace tilesmith::cache::testing {
namespace {

using jit::DType;
using jit::error_of;
using jit::h100;
using ::testing::Contains;
using ::testing::HasSubstr;

jit::Problem layer(std::int64_t m, DType dtype = DType::bf16, std::int64_t n = 4096,
                   std::int64_t k = 14336) {
  jit::Problem problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.dtype = dtype;
  problem.out_dtype = default_out_dtype(dtype);
  problem.layout = jit::Layout::nt;
  problem.invariant = true;
  return problem;
}

jit::Problem with_int4(jit::Problem problem) {
  problem.b_dtype = DType::i4;
  problem.scale_b = jit::Scale::group128;
  return problem;
}

bool splits_k(const jit::Configuration& config) {
  const auto differs = [&](const char* name, const jit::Value& whole) {
    return config.contains(name) && config.at(name) != whole;
  };
  return differs("CLUSTER_K", 1) || differs("SPLIT_K", 1) || differs("SLICES", 1) ||
         differs("TAIL", std::string("whole"));
}

jit::StrategyPtr with_order(const std::string& order) {
  return jit::strategy_of("supports: [invariant]\nsum_order: " + order);
}

TEST(Invariant, WhatCannotBePromisedIsRefusedWithTheCause) {
  const auto refusal = [](const jit::Problem& problem) {
    return error_of([&] { jit::completed(problem); });
  };
  for (const DType dtype : {DType::f32, DType::tf32, DType::f64, DType::i8})
    EXPECT_THAT(refusal(layer(16, dtype)), HasSubstr("invariant needs f16, bf16, e4m3 or e5m2"));
  jit::Problem mixed = layer(16);
  mixed.b_dtype = DType::f16;
  EXPECT_THAT(refusal(mixed), HasSubstr("not bf16 times f16"));
  jit::Problem gradient = layer(16);
  gradient.layout = jit::Layout::tn;
  gradient.experts = 4;
  gradient.grouped_k = true;
  EXPECT_THAT(refusal(gradient), HasSubstr("invariant cannot go with grouped_k"));
}

TEST(Invariant, AStrategyDeclaresBothTheFeatureAndTheOrder) {
  EXPECT_THAT(error_of([] { jit::strategy_of("supports: [invariant]"); }),
              HasSubstr("s.yaml:2: a strategy that supports invariant must name its 'sum_order'"));
  EXPECT_THAT(error_of([] { jit::strategy_of("sum_order: mma"); }),
              HasSubstr("s.yaml:2: 'sum_order' needs invariant in 'supports'"));
}

TEST(Invariant, OnlyTheDevicesOwnOrderTakesAProblem) {
  const jit::Problem problem = jit::completed(layer(16));
  const jit::StrategyPtr restored = jit::restore_strategy(jit::save_strategy(*with_order("mma")));
  EXPECT_EQ(jit::why_not_applicable(*restored, problem, jit::typical_device(80)), std::nullopt);
  EXPECT_THAT(jit::why_not_applicable(*restored, problem, h100()).value_or(""),
              HasSubstr("is mma, and on sm_90 invariant problems of these types have wgmma"));
  EXPECT_THAT(jit::why_not_applicable(*restored, problem, jit::typical_device(75)).value_or(""),
              HasSubstr("have none"));
}

TEST(Invariant, EveryLengthAndAlignmentGetsOneStrategyWithoutASplit) {
  const auto expect_served = [](jit::Problem problem, int arch, const std::string& strategy) {
    const jit::Device device = jit::typical_device(arch);
    for (const std::int64_t m : {1, 16, 100, 128, 2048}) {
      problem.m = m;
      const jit::Problem asked = jit::completed(problem);
      SCOPED_TRACE(fmt::format("{} on {}", jit::describe(asked), arch));
      const jit::Kernel kernel = choose({}, asked, device).kernel;
      EXPECT_EQ(kernel.strategy->name, strategy);
      EXPECT_FALSE(splits_k(kernel.config)) << jit::to_text(kernel.config);
      EXPECT_EQ(jit::canonical_strategy(asked, device), kernel.strategy);
    }
  };
  jit::Problem unaligned = layer(0, DType::f16, 257, 4099);
  unaligned.layout = jit::Layout::tn;
  for (const jit::Problem& problem : {layer(0), layer(0, DType::e4m3), unaligned}) {
    expect_served(problem, 90, "wgmma");
    expect_served(problem, 89, "mma");
  }
  expect_served(with_int4(layer(0)), 90, "wgmma");
  expect_served(with_int4(layer(0)), 80, "unpack");
}

TEST(Invariant, NoEntryOfAnotherOrderOrWithoutInvarianceServes) {
  const jit::Problem problem = jit::completed(layer(16));
  jit::Problem plain = problem;
  plain.invariant = false;
  const auto served_by = [&](const std::string& order, const jit::Problem& tuned) {
    const Entry entry = entry_of(with_order(order), {}, "image", tuned, h100());
    return choose({entry}, problem, h100()).kernel.strategy->name;
  };
  EXPECT_EQ(served_by("wgmma", problem), "s");
  EXPECT_EQ(served_by("mma", problem), "wgmma");
  EXPECT_EQ(served_by("wgmma", plain), "wgmma");
}

TEST(Invariant, WhenEveryKernelIsRefusedNoOtherOrderIsOffered) {
  const jit::Problem problem = jit::completed(layer(16));
  const std::vector<Entry> none;
  std::set<std::string> offered;
  const Choice last = choose(Sources{none}, problem, h100(), [&](const Choice& choice) {
    offered.insert(splits_k(choice.kernel.config) ? "a split" : choice.kernel.strategy->name);
    return false;
  });
  EXPECT_EQ(offered, std::set<std::string>{"wgmma"});
  EXPECT_EQ(last.kernel.strategy, generic_kernel().strategy);
  EXPECT_NE(jit::why_not_applicable(*last.kernel.strategy, problem, h100()), std::nullopt);
}

TEST(Invariant, TheSpaceHasNoSplitButStillFillsTheCard) {
  const jit::StrategyPtr wgmma = jit::load_strategy("wgmma");
  for (const std::int64_t n : {2112, 4096}) {
    const jit::Problem problem = jit::completed(layer(16, DType::bf16, n));
    std::int64_t most_tiles = 0;
    for (const jit::Point point : jit::enumerate_space(wgmma, problem, h100()).points) {
      const jit::Configuration config = jit::config_at(*wgmma, point);
      ASSERT_FALSE(splits_k(config)) << jit::to_text(config);
      const char* width = std::get<bool>(config.at("SWAP")) ? "TILE_X" : "TILE_Y";
      most_tiles = std::max(most_tiles, n / std::get<std::int64_t>(config.at(width)));
    }
    EXPECT_GE(most_tiles, 128) << n;
  }
}

TEST(Invariant, ProductsAreNotFusedWithSums) {
  const jit::StrategyPtr wgmma = jit::load_strategy("wgmma");
  const jit::Problem problem = jit::completed(layer(2048));
  const jit::Configuration config = jit::default_config(wgmma, problem, h100()).value();
  EXPECT_THAT(jit::make_compile_job(*wgmma, config, problem, h100()).options,
              Contains("--fmad=false"));
}

}  // namespace
}  // namespace tilesmith::cache::testing
