#include "cache/choice.hpp"

#include <gtest/gtest.h>

#include "jit/error.hpp"
#include "tests/cache/fixtures.hpp"

namespace tilesmith::cache::testing {
namespace {

class Choose : public ::testing::Test {
 protected:
  Choice choice_for(const jit::Problem& problem,
                    const std::function<bool(const Choice&)>& accept = {}) {
    return choose({entries, shipped, [this]() -> const auto& { return strategies;
  }}, problem,
                  device, accept);
}  // namespace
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
std::vector<jit::StrategyPtr> strategies;
};  // namespace tilesmith::cache::testing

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

TEST_F(Choose, ACloseShippedWinnerBeatsADistantEntry) {
  strategies = {made_up_strategy("builtin")};
  entries.push_back(made_up_entry(f32_problem(64, 64, 64), 16));
  ship(f32_problem(64, 64, 64), "builtin", 32);
  ship(f32_problem(4096, 4096, 4096), "builtin", 32);

  EXPECT_TRUE(choice_for(f32_problem(4096, 4096, 2048)).shipped);
  EXPECT_FALSE(choice_for(f32_problem(64, 64, 64)).shipped);
  EXPECT_FALSE(choice_for(f32_problem(128, 64, 64)).shipped);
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
  const Entry entry = made_up_entry(f32_problem(64, 32, 16), 16);
  const std::string line = shipped_line(entry);
  EXPECT_EQ(line.find('\n'), std::string::npos);

  const std::vector<ShippedWinner> winners = parse_shipped(line + "\r\n\r\n" + line, "a.jsonl");
  ASSERT_EQ(winners.size(), 2U);
  EXPECT_EQ(winners[1].problem, entry.problem);
  EXPECT_EQ(winners[1].device, entry.device);
  EXPECT_EQ(winners[1].strategy, "made_up");
  EXPECT_EQ(winners[1].config, entry.kernel.config);
  EXPECT_EQ(winners[1].time_us, 10);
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

}  // namespace
}  // namespace tilesmith::cache::testing
