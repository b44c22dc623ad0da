#include "tuner/bench/bench.hpp"

#include <unistd.h>

#include "jit/base/error.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/verify/verifier.hpp"

namespace tilesmith::tuner {
namespace {

using Status = BenchResult::Status;

BenchCase row(jit::DType dtype, jit::Layout layout, double beta = 0) {
  jit::Problem problem;
  problem.m = 200;
  problem.n = 328;
  problem.k = 136;
  problem.dtype = dtype;
  problem.out_dtype = jit::default_out_dtype(dtype);
  problem.layout = layout;
  problem.beta = beta;
  return {"test", jit::completed(problem)};
}

TEST(BenchFlags, BadOnesAreRefusedBeforeAGpuIsNeeded) {
  for (const char* flag :
       {"--benchmark_nope=1", "--benchmark_out_format=xml", "--benchmark_format=json"}) {
    BenchOptions options;
    options.benchmark_flags = {flag};
    EXPECT_THROW(run_bench({}, options), jit::InputError) << flag;
  }
}

class BenchTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
    options.cache_directory = testing::TempDir() + "tilesmith-bench-" + std::to_string(getpid());
  }
  void TearDown() override { std::filesystem::remove_all(options.cache_directory); }

  BenchOptions options;
};

TEST_F(BenchTest, TimesTheLibraryBesideTheVendor) {
  const auto results =
      run_bench({row(jit::DType::i32, jit::Layout::nn), row(jit::DType::f16, jit::Layout::nt),
                 row(jit::DType::f32, jit::Layout::tn, 0.5)},
                options);
  ASSERT_EQ(results.size(), 3U);
  for (const BenchResult& result : results) {
    EXPECT_EQ(result.status, Status::ok) << result.note;
    EXPECT_GT(result.time_us.value_or(0), 0.5);
    const bool vendor_has_it = result.problem.dtype != jit::DType::i32;
    EXPECT_EQ(result.speed.has_value(), vendor_has_it) << result.note;
    EXPECT_LE(result.vendor_us, result.vendor_first_us);
    EXPECT_FALSE(result.config.empty());
  }
}

TEST_F(BenchTest, TimesAPinnedStrategyAndReportsWhatItDoesNotServe) {
  options.strategies = {jit::load_strategy("tests/cases/naive.yaml")};
  options.pinned = {{"BLOCK_X", std::int64_t{32}}};
  const auto results = run_bench(
      {row(jit::DType::f16, jit::Layout::nn), row(jit::DType::f32, jit::Layout::nn)}, options);
  ASSERT_EQ(results.size(), 2U);
  EXPECT_EQ(results[0].status, Status::not_served);
  EXPECT_EQ(results[0].time_us, std::nullopt);
  EXPECT_EQ(results[1].status, Status::ok) << results[1].note;
  EXPECT_EQ(results[1].match, "pinned");
  EXPECT_EQ(results[1].config.at("BLOCK_X"), jit::Value(std::int64_t{32}));
}

TEST_F(BenchTest, RacesCacheFoldersWithoutTheVendor) {
  options.against = {options.cache_directory};
  options.vendor = false;
  const auto results = run_bench({row(jit::DType::f16, jit::Layout::nt)}, options);
  ASSERT_EQ(results.size(), 2U);
  ASSERT_EQ(results[0].versus.size(), 1U) << results[0].note;
  EXPECT_EQ(results[0].versus[0].rival, results[1].contender);
  EXPECT_NE(results[0].contender, results[1].contender);
  EXPECT_NEAR(results[0].versus[0].speed.median, 1, 0.05) << "a kernel against itself";
  EXPECT_EQ(results[0].vendor_us, std::nullopt);
}

TEST_F(BenchTest, ChainingHidesTheStartOfASmallProblem) {
  options.vendor = false;
  const auto time_us = [&](Timing timing) {
    options.timing = timing;
    return run_bench({row(jit::DType::f16, jit::Layout::nt)}, options).at(0).time_us.value_or(0);
  };
  const double chained_us = time_us(Timing::chained);
  EXPECT_GT(chained_us, 0.5);
  if (gpu().device().arch >= 90) {
    EXPECT_GT(time_us(Timing::between), chained_us);
  }
}

TEST_F(BenchTest, SustainsOnlyLongRows) {
  options.sustained = true;
  jit::Problem large;
  large.m = large.n = large.k = 2048;
  const auto results =
      run_bench({row(jit::DType::f16, jit::Layout::nt), {"test", jit::completed(large)}}, options);
  EXPECT_FALSE(results.at(0).sustained.has_value());
  const Sustained sustained = results.at(1).sustained.value_or(Sustained{});
  EXPECT_NEAR(sustained.time_us / results[1].time_us.value_or(0), 1, 0.2);
  EXPECT_NEAR(sustained.speed().value_or(0) / results[1].speed.value_or(0), 1, 0.2);
}

TEST_F(BenchTest, SaysWhenTheVendorNeedsASecondKernel) {
  BenchCase fused = row(jit::DType::f16, jit::Layout::nt);
  fused.problem.activation = jit::Activation::silu;
  const BenchResult result = run_bench({fused}, options).at(0);
  EXPECT_TRUE(result.speed.has_value()) << result.note;
  EXPECT_NE(result.note.find("separate kernel"), std::string::npos) << result.note;
}

TEST_F(BenchTest, QuantisedRowsSayWhatTheVendorRan) {
  BenchCase packed = row(jit::DType::bf16, jit::Layout::nt);
  jit::Problem& problem = packed.problem;
  problem.n = problem.k = 256;
  problem.a = problem.b = problem.c = problem.d = {};
  problem.b_dtype = jit::DType::i4;
  problem.scale_b = jit::Scale::group128;
  problem = jit::completed(problem);
  const BenchResult result = run_bench({packed}, options).at(0);
  EXPECT_TRUE(result.speed.has_value()) << result.note;
  EXPECT_NE(result.note.find("cuBLASLt with B in bf16"), std::string::npos) << result.note;
}

TEST_F(GpuTest, TheStarterAndTheTutorialAreRightOnRandomProblems) {
  CaseOptions options = case_options();
  options.largest = 300;
  DeviceBuffer memory;
  for (const auto& [file, binaries] :
       {std::pair{"tuner/workbench/starter/starter.yaml", 16},
        std::pair{"examples/tutorial/naive.yaml", 3}, std::pair{"examples/tutorial/staged.yaml", 3},
        std::pair{"examples/tutorial/blocked.yaml", 8}}) {
    options.binaries = binaries;
    try_runs(jit::load_strategy(file), options,
             [&](const jit::Problem& problem, const Launcher& launcher) {
               return Verifier(gpu(), problem, memory, options.seed, surroundings())
                   .verify(launcher)
                   .wrong;
             });
  }
}

}  // namespace
}  // namespace tilesmith::tuner
