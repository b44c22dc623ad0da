#include "tuner/workload/tokens.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "jit/base/error.hpp"
#include "tests/tuner/workbench/program.hpp"

namespace tilesmith::tuner {
namespace {

using Texts = std::vector<std::string>;

/// The problems that are added.
Texts added(const std::vector<Fields>& listed, const std::string& range, bool between = true) {
  std::vector<WorkloadRow> rows;
  rows.reserve(listed.size());
  for (const Fields& fields : listed) rows.push_back({"", problem_from_fields(fields), 7});
  Texts texts;
  for (const WorkloadRow& row : over_token_range(rows, parse_token_range(range), between)) {
    EXPECT_EQ(row.calls, 1);
    texts.push_back(jit::describe(row.problem));
  }
  return {texts.begin() + std::ssize(listed), texts.end()};
}

TEST(Tokens, ARangeHasItsEndsItsPowersOfTwoAndTheWideGaps) {
  const std::vector<Fields> two_lengths{{{"shape", "37x8x4"}}, {{"shape", "128x8x4"}}};
  EXPECT_EQ(added(two_lengths, "50-300"),
            (Texts{"50x8x4 f32 nn", "64x8x4 f32 nn", "160x8x4 f32 nn", "192x8x4 f32 nn",
                   "224x8x4 f32 nn", "256x8x4 f32 nn", "300x8x4 f32 nn"}));
  EXPECT_EQ(added(two_lengths, "128..512", false), (Texts{"256x8x4 f32 nn", "512x8x4 f32 nn"}));
  EXPECT_EQ(added(two_lengths, "5"), Texts{"5x8x4 f32 nn"});
}

TEST(Tokens, AWeightsGradientSumsOverThem) {
  // As many tokens as outputs, so that sizes alone cannot tell.
  EXPECT_EQ(added({{{"shape", "64x64x32"}, {"layout", "nt"}, {"bias", "true"}},
                   {{"shape", "64x32x64"}, {"layout", "nn"}},
                   {{"shape", "64x32x64"}, {"layout", "tn"}},
                   {{"shape", "64x64x8"}, {"batch", "12"}}},
                  "200"),
            (Texts{"200x64x32 f32 nt bias", "200x32x64 f32 nn", "64x32x200 f32 tn"}));
  EXPECT_EQ(added({{{"shape", "8x4x9"}, {"layout", "tn"}}}, "128-256"),
            (Texts{"8x4x128 f32 tn", "8x4x256 f32 tn"}));
}

TEST(Tokens, PackedRowsStayPackedWhereTheyCountTheTokens) {
  EXPECT_EQ(
      added({{{"shape", "9x8x4"}, {"lda", "16"}}, {{"shape", "9x6x5"}, {"layout", "tn"}}}, "2"),
      (Texts{"2x8x4 f32 nn lda=16", "2x6x5 f32 tn"}));
  EXPECT_EQ(added({{{"shape", "8x9x4"}, {"ldb", "20"}}}, "n=16-32"),
            (Texts{"8x16x4 f32 nn ldb=20", "8x32x4 f32 nn"}));
}

TEST(Tokens, AGatheredProductShowsHowManyExpertsEachChooses) {
  EXPECT_EQ(added({{{"shape", "32x8x4"}, {"experts", "6"}, {"a_rows", "8"}},
                   {{"shape", "32x4x8"}, {"experts", "6"}},
                   {{"shape", "4x8x32"}, {"experts", "6"}, {"grouped_k", "1"}, {"layout", "tn"}},
                   {{"shape", "32x4x8"}, {"experts", "5"}}},
                  "3"),
            (Texts{"12x8x4 f32 nn experts=6 a_rows=3", "12x4x8 f32 nn experts=6",
                   "4x8x12 f32 tn experts=6 grouped_k=true", "3x4x8 f32 nn experts=5"}));
  EXPECT_EQ(added({{{"shape", "8x9x4"}, {"experts", "2"}}}, "n=16"),
            Texts{"8x16x4 f32 nn experts=2"});
}

TEST(Tokens, BadRangesAreRefused) {
  for (const char* text :
       {"", "0-8", "8-4", "-8", "1-", "1-4k", "1,4096", "x=1-8", "1-9999999999"}) {
    EXPECT_THROW(parse_token_range(text), jit::InputError) << text;
  }
  EXPECT_THROW(added({{{"shape", "1x2x3"}, {"batch", "4"}}}, "1-8"), jit::InputError);
}

using TokensFlag = Program;

TEST_F(TokensFlag, IsCheckedBeforeAnyWork) {
  const std::string file = directory_.write("w.csv", "group,shape,calls\nup,37x8x4,900\n");
  const Json rows = run("workload --json --tokens 1-4096 " + file).json()["problems"];
  ASSERT_EQ(rows.size(), 1U + 13 + 15);
  EXPECT_EQ(rows.back()["m"], 4096);
  EXPECT_EQ(rows.back()["group"], "up");

  const Json sparse =
      run("workload --json --tokens 1-4096 --no-between " + file).json()["problems"];
  EXPECT_LT(sparse.size(), rows.size());
  const Ran tuned = run("tune --tokens 1-4096 " + file);
  EXPECT_EQ(tuned.status, 3);
  EXPECT_FALSE(has(tuned.err, "between the doubling"));
  EXPECT_EQ(run("tune --tokens many " + file).status, 2);
  const Ran ran = run("run --tune --tokens many -- echo started");
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(ran.out, "");
}

}  // namespace
}  // namespace tilesmith::tuner
