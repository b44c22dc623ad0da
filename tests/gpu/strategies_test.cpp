#include "jit/space.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tuner/gpu/verifier.hpp"

namespace tilesmith::tuner {
namespace {

TEST_P(StrategyTest, RandomProblemsOnRandomConfigurations) {
  const CaseOptions options = case_options();
  DeviceBuffer memory;
  try_runs(jit::load_strategy(GetParam()), options,
           [&](const jit::Problem& problem, const Launcher& launcher) {
             return Verifier(gpu(), problem, memory, options.seed, surroundings())
                 .verify(launcher)
                 .wrong;
           });
}

// A TMA store writes whole 16-byte units, also past the last column.
TEST_P(StrategyTest, DefaultsLeaveThePaddingOfAlignedRowsAlone) {
  const jit::StrategyPtr strategy = jit::load_strategy(GetParam());
  const jit::Device& device = gpu().device();
  jit::Problem problem;
  problem.m = 33;
  problem.n = 47;
  problem.k = 64;
  problem.b.ld = problem.d.ld = 48;
  problem.dtype = problem.out_dtype = jit::DType::f16;
  if (jit::why_not_applicable(*strategy, jit::completed(problem), device)) {
    problem.dtype = problem.out_dtype = jit::DType::f32;
  }
  problem = jit::completed(problem);
  const auto config = jit::default_config(strategy, problem, device);
  if (!config) GTEST_SKIP() << strategy->name << " takes no such problem on this GPU";

  const jit::Kernel kernel = jit::build_kernel(strategy, *config, problem, device);
  const jit::Plan plan(kernel, jit::load_module(*kernel.image), problem, device);
  DeviceBuffer memory;
  EXPECT_EQ(Verifier(gpu(), problem, memory, 1).verify(launcher_of(plan)).wrong, std::nullopt);
}

TEST_F(GpuTest, DefaultsAreRightOnTwoToThe32Outputs) {
  jit::Problem problem;
  problem.m = 32768;
  problem.n = 131072;
  problem.k = 1024;
  problem.dtype = problem.out_dtype = jit::DType::bf16;
  problem = jit::completed(problem);
  if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
  if (CheckData::bytes_for(problem) + (1 << 30) > gpu().free_bytes())
    GTEST_SKIP() << "too little GPU memory";

  DeviceBuffer memory;
  Verifier verifier(gpu(), problem, memory, 1);
  const jit::Device& device = gpu().device();
  int tried = 0;
  for (const jit::StrategyPtr& strategy : jit::builtin_strategies()) {
    if (jit::why_not_applicable(*strategy, problem, device)) continue;
    const auto config = jit::default_config(strategy, problem, device);
    if (!config) continue;
    const jit::Kernel kernel = jit::build_kernel(strategy, *config, problem, device);
    ASSERT_TRUE(try_case(strategy->name + ' ' + jit::to_text(*config), [&] {
      const jit::Plan plan(kernel, jit::load_module(*kernel.image), problem, device);
      return verifier.verify(launcher_of(plan)).wrong;
    }));
    ++tried;
  }
  EXPECT_GT(tried, 0);
}

}  // namespace
}  // namespace tilesmith::tuner
