#include "cache/choice/choice.hpp"

#include <gtest/gtest.h>

#include "jit/base/error.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::cache::testing {
namespace {

class Choose : public ::testing::Test {
 protected:
  Choice choice_for(const jit::Problem& problem,
                    const std::function<bool(const Choice&)>& accept = {}) {
    Sources sources{entries};
    sources.shipped = [this](int) -> const std::vector<ShippedWinner>& {
      ++shipped_reads;
      return shipped;
    };
    sources.strategies = [this](const jit::Problem&) -> const auto& { return strategies; };
    return choose(sources, problem, device, accept);
  }
  std::string strategy_for(const jit::Problem& problem) {
    return choice_for(problem).kernel.strategy->name;
  }
  void ship(const jit::Problem& problem, const std::string& strategy, std::int64_t tile) {
    shipped.push_back({problem, device, strategy, {{"TILE", tile}}, 5, true});
  }

  const jit::Problem square = f32_problem(64, 64, 64);
  jit::Device device = jit::typical_device(90);
  std::vector<Entry> entries;
  std::vector<ShippedWinner> shipped;
  int shipped_reads = 0;
  std::vector<jit::StrategyPtr> strategies;

  /// Its estimate counts whole tiles of 16 * TILE rows, and large tiles are a little quicker.
  const jit::StrategyPtr modelled =
      made_up_strategy("modelled", "estimate: round_up(m, 16 * TILE) * (100 - TILE / 4)");
  void tune(std::int64_t m, std::int64_t tile, double time_us) {
    entries.push_back(entry_of(modelled, {{"TILE", tile}}, "", f32_problem(m, 64, 64), device));
    entries.back().time_us = time_us;
  }
  std::int64_t rows_of_choice(std::int64_t m) {
    return choice_for(f32_problem(m, 64, 64)).tuned_for.value_or(jit::Problem{}).m;
  }
};

TEST_F(Choose, AnExactEntryComesFirst) {
  entries = {made_up_entry(f32_problem(65, 64, 64), 8), made_up_entry(square, 16)};
  const Choice choice = choice_for(square);
  EXPECT_EQ(name_of(choice.match), "exact");
  EXPECT_FALSE(choice.shipped);
  EXPECT_EQ(choice.kernel.image, entries[1].kernel.image);
}

TEST_F(Choose, ClosenessIsPerDimensionNotByVolume) {
  entries = {made_up_entry(f32_problem(4096, 16, 64)), made_up_entry(f32_problem(64, 8192, 64))};
  const Choice choice = choice_for(f32_problem(16, 4096, 64));
  EXPECT_EQ(name_of(choice.match), "nearest");
  EXPECT_EQ(choice.tuned_for, entries[1].problem);
}

TEST_F(Choose, AnEntryWhoseConditionsFailIsPassedOver) {
  entries = {made_up_entry(square, 32), made_up_entry(f32_problem(4096, 4096, 4096), 8)};
  EXPECT_EQ(choice_for(f32_problem(64, 64, 72)).tuned_for, entries[1].problem);
  jit::Problem transposed = square;
  transposed.layout = jit::Layout::nt;
  EXPECT_EQ(strategy_for(transposed), "generic");
}

TEST_F(Choose, OtherTraitsAreNeverExactAndComeSecond) {
  entries = {made_up_entry(square)};
  entries[0].device.memory_bandwidth_gbs = 4800;
  EXPECT_EQ(choice_for(square).match, Match::nearest);
  entries.push_back(made_up_entry(f32_problem(128, 64, 64)));
  EXPECT_EQ(choice_for(square).tuned_for, entries[1].problem);
}

TEST_F(Choose, AnEntryThatIsNotGeneralServesItsOwnProblemAlone) {
  entries = {made_up_entry(square)};
  entries[0].general = false;
  EXPECT_EQ(choice_for(square).match, Match::exact);
  EXPECT_TRUE(may_serve(entries[0], square, device));

  jit::Problem padded = square;
  padded.a.ld = 128;
  jit::Problem scaled = square;
  scaled.alpha = 2;
  for (const jit::Problem& other : {padded, scaled, f32_problem(63, 64, 64)}) {
    EXPECT_EQ(strategy_for(other), "generic") << jit::describe(other);
    EXPECT_FALSE(may_serve(entries[0], other, device)) << jit::describe(other);
  }
}

TEST_F(Choose, ShippedWinnersServeIfTheyAreStillValid) {
  strategies = {made_up_strategy("builtin")};
  ship(square, "removed", 8);
  ship(square, "builtin", 4);
  ship(f32_problem(512, 64, 64), "builtin", 32);

  const Choice choice = choice_for(square);
  EXPECT_TRUE(choice.shipped);
  EXPECT_EQ(choice.match, Match::nearest);
  EXPECT_EQ(jit::to_text(choice.kernel.config), "TILE=32");
  EXPECT_EQ(choice.kernel.image, nullptr);
  EXPECT_EQ(choice_for(f32_problem(512, 64, 64)).match, Match::exact);
  EXPECT_EQ(name_of(choice_for(f32_problem(64, 64, 8)).match), "default");
}

TEST_F(Choose, ShippedWinnersAreReadOnlyIfNoEntryIsNear) {
  entries.push_back(made_up_entry(square, 16));
  EXPECT_EQ(choice_for(square).match, Match::exact);
  EXPECT_EQ(choice_for(f32_problem(128, 64, 64)).match, Match::nearest);
  EXPECT_EQ(shipped_reads, 0);
  choice_for(f32_problem(4096, 4096, 4096));
  EXPECT_EQ(shipped_reads, 1);
}

TEST_F(Choose, ACloseShippedWinnerBeatsADistantEntry) {
  strategies = {made_up_strategy("builtin")};
  entries.push_back(made_up_entry(f32_problem(64, 64, 64), 16));
  ship(f32_problem(64, 64, 64), "builtin", 32);
  ship(f32_problem(4096, 4096, 4096), "builtin", 32);

  EXPECT_TRUE(choice_for(f32_problem(4096, 4096, 2048)).shipped);
  EXPECT_FALSE(choice_for(f32_problem(64, 64, 64)).shipped);
  EXPECT_FALSE(choice_for(f32_problem(128, 64, 64)).shipped);
}

TEST_F(Choose, ThePredictedTimeSeesHalfEmptyTilesThatTheDistanceDoesNot) {
  tune(128, 8, 12.8);
  tune(512, 32, 45);
  EXPECT_EQ(rows_of_choice(500), 512);
  EXPECT_EQ(rows_of_choice(520), 128);
  EXPECT_EQ(rows_of_choice(1020), 512);
  entries[1].time_us = 100;
  EXPECT_EQ(rows_of_choice(500), 128) << "the measured times count";
  EXPECT_EQ(rows_of_choice(512), 512) << "but not against an exact match";
}

TEST_F(Choose, BetweenTwoWinnersOfOneWeightAnotherWeightsComesSecond) {
  tune(64, 8, 10);
  tune(128, 8, 10);
  tune(100, 16, 1);
  entries.back().problem = f32_problem(100, 32, 64);
  EXPECT_EQ(rows_of_choice(70), 64);
  EXPECT_EQ(rows_of_choice(120), 128);
  EXPECT_EQ(rows_of_choice(60), 100);
  EXPECT_EQ(rows_of_choice(130), 100);

  const auto only_the_other = [](const Choice& choice) { return choice.time_us == 1; };
  EXPECT_EQ(choice_for(f32_problem(70, 64, 64), only_the_other).tuned_for, entries.back().problem);

  entries[1].problem = f32_problem(141, 64, 64);  // More than twice 70.
  EXPECT_EQ(rows_of_choice(70), 100);
}

TEST_F(Choose, ALoadedBinaryMayBeALittleSlower) {
  const auto tile_with_16_loaded = [&] {
    Sources sources{entries};
    sources.is_loaded = [&](const jit::Kernel& one) {
      return one.config == entries[1].kernel.config;
    };
    return choose(sources, f32_problem(100, 64, 64), device).kernel.config.at("TILE");
  };
  tune(96, 8, 10);
  tune(104, 16, 10.5);
  EXPECT_EQ(rows_of_choice(100), 96);
  EXPECT_EQ(tile_with_16_loaded(), entries[1].kernel.config.at("TILE"));
  entries[1].time_us = 20;
  EXPECT_EQ(tile_with_16_loaded(), entries[0].kernel.config.at("TILE"));
}

TEST_F(Choose, NoPredictionBeatsTheTimeOfFewerRows) {
  tune(1024, 8, 40);
  tune(64, 8, 11);
  EXPECT_EQ(rows_of_choice(50), 1024);
  tune(40, 8, 10);
  EXPECT_EQ(rows_of_choice(50), 40);
}

TEST_F(Choose, AnEntryWithoutAnEstimateWinsOnlyByBeingTheClosest) {
  tune(128, 8, 12.8);
  tune(512, 32, 45);
  entries.push_back(made_up_entry(f32_problem(700, 64, 64)));
  EXPECT_EQ(rows_of_choice(690), 700);
  EXPECT_EQ(rows_of_choice(520), 128);
}

TEST_F(Choose, NothingIsCompiledNearTheUsersOwnEntries) {
  strategies = {modelled};
  tune(1024, 32, 100);
  ship(f32_problem(1152, 64, 64), "modelled", 8);
  EXPECT_EQ(rows_of_choice(1152), 1024);
  EXPECT_EQ(rows_of_choice(8192), 1152);
}

TEST_F(Choose, RefusalsReachPastTheClosestRivals) {
  for (std::size_t i = 1; i <= 3 * kMostRivals; ++i) tune(static_cast<std::int64_t>(i), 8, 1);
  const jit::Problem last = entries.back().problem;
  EXPECT_EQ(choice_for(f32_problem(1, 64, 64),
                       [&](const Choice& choice) { return choice.tuned_for == last; })
                .tuned_for,
            last);
}

TEST_F(Choose, DefaultsPreferThisArchitectureThenTheLowerEstimate) {
  strategies = {made_up_strategy("unknown"), made_up_strategy("slow", "estimate: 900"),
                made_up_strategy("quick", "estimate: 100\ndefault: {TILE: 16}"),
                made_up_strategy("other_type", "estimate: 1\napplies: [dtype == 'f16']")};
  EXPECT_EQ(strategy_for(square), "quick");
  EXPECT_EQ(jit::to_text(choice_for(square).kernel.config), "TILE=16");
  strategies.push_back(made_up_strategy("hopper", "estimate: 500\ntarget: sm_90a"));
  EXPECT_EQ(strategy_for(square), "hopper");
  device = jit::typical_device(80);
  EXPECT_EQ(strategy_for(square), "quick");
}

TEST_F(Choose, AnEmulatedProblemGetsTrueF32WhereThatIsFaster) {
  strategies = jit::builtin_strategies();
  const auto is_emulated = [&](std::int64_t m, std::int64_t n, std::int64_t k) {
    jit::Problem problem = f32_problem(m, n, k);
    EXPECT_FALSE(strategy_for(problem).starts_with("emulated"));
    problem.dtype = jit::DType::f32_emulated;
    EXPECT_NE(strategy_for(problem), "generic");
    return strategy_for(problem).starts_with("emulated");
  };
  EXPECT_TRUE(is_emulated(2048, 2048, 2048));
  EXPECT_FALSE(is_emulated(64, 64, 256));
  EXPECT_FALSE(is_emulated(8, 4096, 4096));
  device = jit::typical_device(80);
  EXPECT_TRUE(is_emulated(2048, 2048, 2048));
  device = jit::typical_device(75);
  EXPECT_FALSE(is_emulated(2048, 2048, 2048));
}

TEST_F(Choose, EachRefusalBringsTheNextBestAndGenericIsLast) {
  entries = {made_up_entry(f32_problem(8, 64, 64)), made_up_entry(square)};
  strategies = {made_up_strategy("builtin")};
  ship(square, "builtin", 16);
  std::string offers;
  const Choice last = choice_for(square, [&](const Choice& choice) {
    offers += std::string(choice.shipped ? "shipped-" : "") + name_of(choice.match).data() + ' ';
    return false;
  });
  EXPECT_EQ(offers, "exact shipped-exact nearest default ");
  EXPECT_EQ(last.kernel.strategy->name, "generic");
  EXPECT_EQ(last.match, Match::untuned);
}

TEST(Distance, CountsDoublingsAndIsSymmetric) {
  const jit::Problem square = f32_problem(64, 64, 64);
  EXPECT_EQ(distance(square, square), 0);
  EXPECT_DOUBLE_EQ(distance(square, f32_problem(128, 16, 64)), 3);
  EXPECT_DOUBLE_EQ(distance(f32_problem(128, 16, 64), square), 3);
  EXPECT_DOUBLE_EQ(distance(f32_problem(0, 64, 64), f32_problem(1, 64, 64)), 1);
}

TEST(Shipped, AnEntryMakesOneLineThatReadsBack) {
  Entry entry = made_up_entry(f32_problem(64, 32, 16), 16);
  entry.vendor_us = 12.5;
  const std::string line = shipped_line(entry);
  EXPECT_EQ(line.find('\n'), std::string::npos);

  const std::vector<ShippedWinner> winners = parse_shipped(line + "\r\n\r\n" + line, "a.jsonl");
  ASSERT_EQ(winners.size(), 2U);
  EXPECT_EQ(winners[1].problem, entry.problem);
  EXPECT_EQ(winners[1].device, entry.device);
  EXPECT_EQ(winners[1].strategy, "made_up");
  EXPECT_EQ(winners[1].config, entry.kernel.config);
  EXPECT_EQ(winners[1].time_us, 10);
  EXPECT_EQ(winners[1].vendor_us, 12.5);
  EXPECT_TRUE(winners[1].general);

  try {
    parse_shipped(line + "\n{}", "a.jsonl");
    ADD_FAILURE() << "an empty object was accepted";
  } catch (const jit::InputError& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("a.jsonl:2:")) << error.what();
  }
}

TEST(Shipped, EveryWinnerIsAnExactMatchWithTheBuiltInStrategies) {
  EXPECT_TRUE(shipped_winners(75).empty());
  for (const ShippedWinner& winner : shipped_winners(90)) {
    const Choice choice = choose(std::vector<Entry>{}, winner.problem, winner.device);
    EXPECT_TRUE(choice.shipped && choice.match == Match::exact) << jit::describe(winner.problem);
  }
}

TEST(Shipped, NoWinnerWasFarBehindTheVendor) {
  for (const ShippedWinner& winner : shipped_winners(90)) {
    if (winner.vendor_us == 0) continue;
    // The one known loss: it cannot fill the card without splitting k, which the vendor may do.
    if (jit::describe(winner.problem) == "64x256x7168 bf16 nt invariant=true") continue;
    EXPECT_GT(winner.vendor_us / winner.time_us, 0.8) << jit::describe(winner.problem);
  }
}

TEST(Shipped, AWeightsOwnWinnersServeEveryMBetweenThem) {
  for (const std::int64_t m : {3, 15, 16, 33, 1404, 4015}) {
    jit::Problem problem;
    problem.m = m;
    problem.n = problem.k = 4096;
    problem.dtype = problem.out_dtype = jit::DType::f16;
    problem.layout = jit::Layout::nt;
    const jit::Problem tuned =
        choose(std::vector<Entry>{}, jit::completed(problem), jit::typical_device(90))
            .tuned_for.value_or(jit::Problem{});
    EXPECT_TRUE(tuned.n == 4096 && tuned.k == 4096) << m << " gets " << jit::describe(tuned);
    EXPECT_TRUE(m > 64 || tuned.m <= 64) << m << " gets " << jit::describe(tuned);
  }
}

TEST(Shipped, WinnersServeOtherEpiloguesBatchesAndSiblingTypes) {
  const auto is_served = [](const auto& change) {
    jit::Problem problem;
    problem.m = problem.n = problem.k = 1536;
    problem.dtype = problem.out_dtype = jit::DType::bf16;
    problem.layout = jit::Layout::nt;
    change(problem);
    const Choice choice =
        choose(std::vector<Entry>{}, jit::completed(problem), jit::typical_device(90));
    return choice.shipped && choice.match == Match::nearest;
  };
  EXPECT_TRUE(is_served([](auto& problem) { problem.beta = 1; }));
  EXPECT_TRUE(is_served([](auto& problem) { problem.dtype = jit::DType::e5m2; }));
  EXPECT_TRUE(is_served([](auto& problem) { problem.batch = 8; }));
  EXPECT_TRUE(is_served([](auto& problem) {
    problem.bias = true;
    problem.activation = jit::Activation::gelu;
    problem.scale_a = jit::Scale::row;
  }));
}

}  // namespace
}  // namespace tilesmith::cache::testing
