#include "tuner/bench/bench.hpp"

#include <unistd.h>

#include "jit/error.hpp"
#include "tests/gpu/gpu_test.hpp"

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
  EXPECT_TRUE(results[1].config.starts_with("BLOCK_X=32")) << results[1].config;
}

}  // namespace
}  // namespace tilesmith::tuner
