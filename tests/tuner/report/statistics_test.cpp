#include <cmath>
#include <random>

#include "tests/tuner/report/fixtures.hpp"
#include "tuner/report/failures.hpp"
#include "tuner/report/parameters.hpp"
#include "tuner/report/progress.hpp"
#include "tuner/report/speeds.hpp"

namespace tilesmith::report {
namespace {

using tuner::Outcome;
using Steps = std::vector<Progress::Step>;

ProblemStudy tried(std::vector<Trial> trials) { return {"tried", {}, {}, std::move(trials)}; }

TEST(ReportSpeeds, TheMeanIsGeometricAndLeavesOutUnknownSpeeds) {
  const Totals totals =
      totals_of(on_h100({won(cube(8), 1, 8), won(cube(16), 4, 2), won(cube(32), 5, 0),
                         tried({passed(1), failed(Outcome::crash, "")})}));
  EXPECT_DOUBLE_EQ(totals.speed, 2);
  EXPECT_EQ(totals.compared, 2);
  EXPECT_EQ(totals.trials, 2);
  EXPECT_EQ(totals.failed, 1);
}

TEST(ReportSpeeds, TheIntensityOfExpertsCountsOnlyThoseWithRows) {
  jit::Problem problem = cube(1024);
  problem.m = 2;  // One token, on two of the experts.
  problem.experts = 8;
  problem = jit::completed(problem);
  EXPECT_NEAR(arithmetic_intensity(problem), 0.5, 0.01);
  EXPECT_EQ(measured_roofs(on_h100({won(problem, 1, 2)})).size(), 1U);
}

TEST(ReportSpeeds, OneLargeGainMovesTheMeanButNotTheMedian) {
  const Totals totals = totals_of(on_h100(
      {won(cube(8), 1, 16), won(cube(16), 4, 2), won(cube(32), 5, 10), won(cube(64), 3, 3)}));
  EXPECT_DOUBLE_EQ(totals.speed, 2);
  EXPECT_EQ(totals.median_speed, 1);
  EXPECT_EQ(totals.slowest, 0.5);
  EXPECT_EQ(totals.fastest, 16);
}

TEST(ReportSpeeds, TheFinalsOutrankAFasterTrial) {
  ProblemStudy problem = won(cube(8), 10, 0);
  problem.trials = {passed(12), failed(Outcome::wrong, ""), passed(9)};
  EXPECT_EQ(best_of(problem).value_or(Winner()).time_us, 10);
  problem.winner.reset();
  EXPECT_EQ(best_of(problem).value_or(Winner()).time_us, 9);
  EXPECT_FALSE(best_of(tried({failed(Outcome::wrong, "")})));
}

TEST(ReportSpeeds, IntensityCountsEachMatrixThatMoves) {
  jit::Problem problem = cube(96);
  EXPECT_DOUBLE_EQ(arithmetic_intensity(problem), 2.0 * 96 / (3 * 4));
  problem.beta = 1;
  EXPECT_DOUBLE_EQ(arithmetic_intensity(problem), 2.0 * 96 / (4 * 4));

  jit::Problem batch = cube(96, jit::DType::f16);
  batch.batch = 10;
  batch = jit::completed(batch);
  batch.b.stride = 0;
  EXPECT_DOUBLE_EQ(arithmetic_intensity(batch), 10 * 2.0 * 96 / (21 * 2));
  EXPECT_EQ(arithmetic_intensity(cube(0)), 0);
}

TEST(ReportSpeeds, ARoofIsTheBestRateOfEitherLibrary) {
  const std::vector<Roof> roofs =
      measured_roofs(on_h100({won(cube(1000), 100, 50), won(cube(100), 1, 0),
                              won(cube(1000, jit::DType::f16), 4, 5), tried({passed(1)})}));
  ASSERT_EQ(roofs.size(), 2);
  EXPECT_EQ(roofs[0].dtype, jit::DType::f16);
  EXPECT_DOUBLE_EQ(roofs[0].tflops, 500);
  EXPECT_DOUBLE_EQ(roofs[1].tflops, 40);
}

TEST(ReportProgress, PausesAndClocksThatGoBackAddNoTime) {
  EXPECT_EQ(elapsed_s({100, 102, 90'000, 90'003, 89'000, 89'001}),
            (std::vector<double>{0, 2, 2, 5, 5, 6}));
}

TEST(ReportProgress, ProblemsTunedTogetherShareTheirTime) {
  GpuStudy gpu = on_h100({tried({passed(1, {}, 10), passed(1, {}, 20)}),
                          tried({passed(1, {}, 15), passed(1, {}, 22)})});
  EXPECT_EQ(tuning_time_s(gpu), 12);
  gpu.problems.push_back(tried({passed(1)}));
  EXPECT_EQ(tuning_time_s(gpu), 0);
}

TEST(ReportProgress, StepsAreImprovementsInSecondsElseInTrials) {
  ProblemStudy problem = tried({passed(9, {}, 50), passed(11, {}, 51), passed(7, {}, 54)});
  EXPECT_EQ(progress_of(problem).axis, Progress::Axis::seconds);
  EXPECT_EQ(progress_of(problem).best, (Steps{{0, 9}, {4, 7}}));

  problem.trials.push_back(failed(Outcome::compile, ""));
  EXPECT_EQ(progress_of(problem).axis, Progress::Axis::trials);
  EXPECT_EQ(progress_of(problem).best, (Steps{{1, 9}, {3, 7}}));
  EXPECT_EQ(progress_of(problem).end, 4);
}

TEST(ReportProgress, WithoutAnOrderItIsTheMedianOverAllOrders) {
  // One draw of five is among the best three 60% of the time; two hold one of the best two 70% of
  // the time; three hold the best 60% of the time.
  ProblemStudy problem =
      tried({passed(30), passed(10), failed(Outcome::crash, ""), passed(40), passed(20)});
  problem.ordered = false;
  EXPECT_EQ(progress_of(problem).axis, Progress::Axis::random_trials);
  EXPECT_EQ(progress_of(problem).best, (Steps{{1, 30}, {2, 20}, {3, 10}}));
}

TEST(ReportParameters, ExplainedShareIsEpsilonSquared) {
  // Log times 0, 2 | 4, 6: the variance is 2 within the groups and 20/3 overall.
  EXPECT_NEAR(explained_share({0, 0, 1, 1, 1}, {1, std::exp(2), std::exp(4), std::exp(6), 0}), 0.7,
              1e-12);
  EXPECT_EQ(explained_share({0, 1, 2}, {1, 2, 3}), 0) << "a group each proves nothing";
  EXPECT_EQ(explained_share({0, 0, 1, 1, 1}, {0.3, 0.3, 0.3, 0.3, 0.3}), 0);
  EXPECT_EQ(explained_share({}, {}), 0);
}

TEST(ReportParameters, ManyValuesDoNotMakeAParameterMatter) {
  std::mt19937 random(1);
  std::vector<Trial> trials;
  for (int i = 0; i < 400; ++i) {
    const auto draw = [&](int count) { return static_cast<std::int64_t>(random() % count); };
    const std::int64_t stages = draw(3);
    trials.push_back(passed(static_cast<double>(10 + 10 * stages + draw(3)),
                            {{"A_NOISE", draw(100)}, {"STAGES", stages}}));
  }
  trials.push_back({"other", {}, Outcome::ok, 1, 0, ""});
  const std::vector<TrialTable> tables = tables_of(trials);
  ASSERT_EQ(tables.size(), 2);
  EXPECT_EQ(tables[0].strategy, "other");
  EXPECT_EQ(tables[1].columns[0].name, "STAGES");
  EXPECT_GT(tables[1].columns[0].explained, 0.95);
  EXPECT_LT(tables[1].columns[1].explained, 0.1);
}

/// The names on the axes, for parameters that each take 1 and the given value.
std::string axes_of(const std::vector<std::pair<std::string, std::int64_t>>& parameters) {
  std::vector<Column> columns;
  for (const auto& [name, largest] : parameters) {
    columns.push_back({name, {std::int64_t{1}}, {}});
    if (largest > 1) columns.back().values.emplace_back(largest);
  }
  const auto axes = heat_map_axes(columns);
  return axes ? columns[(*axes)[0]].name + " " + columns[(*axes)[1]].name : "none";
}

TEST(ReportParameters, TheHeatMapFindsTheTileSizes) {
  EXPECT_EQ(
      axes_of({{"TILE_K", 512}, {"WARP_M", 64}, {"WARP_N", 64}, {"TILE_N", 128}, {"TILE_M", 64}}),
      "TILE_M TILE_N");
  EXPECT_EQ(axes_of({{"MDIMC", 32}, {"NDIMC", 32}, {"NWG", 128}, {"MWG", 128}}), "MWG NWG");
  EXPECT_EQ(axes_of({{"unroll", 8}, {"block_y", 8}, {"block_x", 64}}), "block_x block_y");
  EXPECT_EQ(axes_of({{"TILE_M", 1}, {"STAGES", 4}, {"TILE_N", 64}, {"GROUP", 8}}), "STAGES TILE_N");
  EXPECT_EQ(axes_of({{"FIXED", 1}, {"TILE", 32}}), "TILE TILE");
  EXPECT_EQ(axes_of({{"FIXED", 1}}), "none");
}

TEST(ReportFailures, TheHeadlineIsTheFirstError) {
  EXPECT_EQ(headline("a.cu(1): warning: x\r\na.cu(2): error: y\r\n1 error"), "a.cu(2): error: y");
  EXPECT_EQ(headline("\nhung\nfor 5 s"), "hung");
  EXPECT_EQ(headline(" \n"), "");
}

TEST(ReportFailures, CausesThatDifferInNumbersAreOneGroup) {
  const GpuStudy gpu = on_h100({tried({failed(Outcome::crash, "illegal address"), passed(1),
                                       failed(Outcome::wrong, "D[0, 1] is -1.5e+03, not 2")}),
                                tried({failed(Outcome::wrong, "D[17, 3] is 0, not 0.25"),
                                       failed(Outcome::launch, "illegal address")})});
  const std::vector<FailureGroup> groups = failure_groups(gpu);
  ASSERT_EQ(groups.size(), 3);
  ASSERT_EQ(groups[0].members.size(), 2);
  EXPECT_EQ(groups[0].members[1].problem, &gpu.problems[1]);
  EXPECT_EQ(groups[1].members[0].trial->outcome, Outcome::crash);
}

}  // namespace
}  // namespace tilesmith::report
