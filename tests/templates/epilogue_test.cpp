// Scales, biases, functions and batches: what the verifier accepts and catches, and the vendor's.
#include <fmt/core.h>

#include "jit/base/error.hpp"
#include "jit/strategy/space.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/timing/timer.hpp"
#include "tuner/gpu/vendor/separate_epilogue.hpp"
#include "tuner/gpu/vendor/vendor.hpp"
#include "tuner/gpu/verify/verifier.hpp"
#include "tuner/workload/workload.hpp"

namespace tilesmith::tuner {
namespace {

std::string function_of(const std::string& expression) {
  return "__device__ float epilogue(float x) { return " + expression + "; }";
}

/// The first of two fields of one name counts.
jit::Problem problem_of(Fields fields, const Fields& others = {}) {
  fields.insert(others.begin(), others.end());
  return problem_from_fields(fields);
}

class EpilogueTest : public GpuTest {
 protected:
  void expect_caught(const jit::Problem& problem, const std::vector<std::string>& flaws) {
    expect_verdicts(careless_, problem, flaws, testing::Ne("right"));
  }

  jit::StrategyPtr careless_ = jit::load_strategy("tests/tuner/gpu/cases/careless.yaml");
  DeviceBuffer memory_;
};

TEST_F(EpilogueTest, CatchesSlipsInScalesAndBiases) {
  const Fields base{{"shape", "37x37x50"}, {"alpha", "0.5"}, {"beta", "2"}, {"bias", "true"}};
  expect_caught(
      problem_of({{"scale_a", "row"}, {"scale_b", "row"}}, base),
      {"no_scale_a", "no_scale_b", "scales_swapped", "first_scale_only", "scale_by_column",
       "scaled_bias", "writes_scale", "no_bias", "bias_by_row", "bias_in_pairs"});
  expect_caught(problem_of({{"scale_a", "tensor"}, {"scale_b", "tensor"}}, base),
                {"no_scale_a", "no_scale_b"});
  expect_caught(problem_of({{"shape", "1x1x1"}, {"scale_a", "row"}}), {"no_scale_a"});
}

TEST_F(EpilogueTest, CatchesSlipsInActivationsAndFunctions) {
  const Fields base{{"shape", "70x130x300"}, {"bias", "true"}};
  expect_caught(problem_of({{"activation", "relu"}}, base), {"no_activation", "lost_term"});
  expect_caught(problem_of({{"activation", "silu"}, {"function", function_of("x * x - 1")}}, base),
                {"no_activation", "no_function", "function_first", "function_twice"});
}

TEST_F(EpilogueTest, BoundsAwkwardFunctionsWithoutLettingSlipsThrough) {
  // More tiles than the reference takes at once.
  const Fields base{{"shape", "1100x1000x200"}, {"alpha", "0.3"}};
  for (const char* expression :
       {"expf(4 * x)", "floorf(x)", "x - floorf(x)", "x > 0.3f ? 1 : -1", "1 / (x - 0.7f)",
        "logf(x)", "-sqrtf(x)", "__sinf(50 * x)", "tanhf(x)", "x == 2 ? 9 : x * 1.0001f"}) {
    expect_caught(problem_of({{"function", function_of(expression)}}, base),
                  {"no_function", "lost_term"});
  }
}

TEST_F(EpilogueTest, CatchesSlipsInBatches) {
  const Fields base{{"shape", "5x7x9"}, {"batch", "3"}, {"beta", "1"}};
  expect_caught(problem_of({{"stride_b", "65"}, {"stride_d", "37"}}, base),
                {"first_a_only", "first_c_only", "packed_b", "packed_d"});
  expect_caught(problem_of({{"stride_b", "0"}, {"stride_c", "0"}}, base), {"packed_b"});
  expect_caught(problem_of({{"batch", "70000"}}, base), {"short_member"});
  // A's matrices overlap, and D's lie side by side.
  expect_caught(problem_of({{"stride_a", "9"}, {"ldd", "21"}, {"stride_d", "7"}}, base),
                {"first_a_only"});
}

TEST_F(EpilogueTest, EveryStrategyForI8ToF32IsRight) {
  const jit::Device& device = gpu().device();
  const Fields base{{"dtype", "i8"}, {"out_dtype", "f32"}, {"layout", "nt"}, {"alpha", "0.3"}};
  int tried = 0;
  for (const Fields& fields :
       {Fields{{"shape", "1024x2048x256"}}, Fields{{"shape", "9x131x4096"},
                                                   {"beta", "-0.7"},
                                                   {"bias", "true"},
                                                   {"scale_a", "row"},
                                                   {"activation", "silu"},
                                                   {"function", function_of("x / 3")}}}) {
    const jit::Problem problem = problem_of(fields, base);
    Verifier verifier(gpu(), problem, memory_, 7);
    for (const jit::StrategyPtr& strategy : jit::builtin_strategies()) {
      if (jit::why_not_applicable(*strategy, problem, device)) continue;
      const auto config = jit::default_config(strategy, problem, device);
      ASSERT_TRUE(config) << strategy->name << " has no default for " << jit::describe(problem);
      const jit::Kernel kernel = jit::build_kernel(strategy, *config, problem, device);
      const jit::Plan plan(kernel, jit::load_module(*kernel.image), problem, device);
      EXPECT_EQ(verifier.verify(launcher_of(plan)).wrong, std::nullopt)
          << strategy->name << " on " << jit::describe(problem);
      ++tried;
    }
  }
  EXPECT_GE(tried, 2);
}

class VendorTest : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
  }

  /// Every check where `whole`; otherwise the one that a result rounded twice can pass.
  void expect_right(const Fields& fields, bool adds_kernel, bool whole = false) {
    const jit::Problem problem =
        problem_of(fields, {{"shape", "256x384x128"}, {"dtype", "bf16"}, {"layout", "nt"}});
    try_case(jit::describe(problem), [&] {
      Verifier verifier(gpu(), problem, memory_, 7, Surroundings::as_timed);
      EXPECT_EQ(vendor_.adds_kernel(problem), adds_kernel) << jit::describe(problem);
      const Launcher first = vendor_.candidates(problem).front();
      return (whole ? verifier.verify(first) : verifier.spot_check(first)).wrong;
    });
  }

  Vendor vendor_;
  DeviceBuffer memory_;
};

TEST_F(VendorTest, UsesItsOwnEpiloguesAndBatches) {
  expect_right({{"bias", "true"}}, false);
  expect_right({{"bias", "true"}, {"activation", "relu"}, {"beta", "1"}}, false);
  expect_right({{"bias", "true"}, {"activation", "gelu_tanh"}}, false);
  expect_right({{"batch", "5"}, {"stride_b", "0"}, {"stride_d", "98400"}}, false);
  expect_right({{"shape", "32x32x32"}, {"batch", "4096"}, {"dtype", "f16"}}, false);
}

TEST_F(VendorTest, MultipliesI8ToF32) {
  expect_right({{"dtype", "i8"}, {"out_dtype", "f32"}, {"alpha", "0.3"}, {"beta", "0.5"}}, false,
               true);
}

TEST_F(VendorTest, UsesItsOwnScales) {
  if (gpu().device().arch != 90) GTEST_SKIP() << "cuBLASLt has both kinds of scale on sm_90";
  expect_right({{"dtype", "e4m3"}, {"scale_a", "tensor"}}, false);
  for (const char* kind : {"tensor", "row"}) {
    expect_right({{"dtype", "e4m3"}, {"scale_a", kind}, {"scale_b", kind}}, false);
    expect_right({{"dtype", "e4m3"}, {"scale_a", kind}, {"scale_b", kind}, {"bias", "1"}}, false);
  }
  EXPECT_THROW(vendor_.candidates(problem_of({{"shape", "64x64x64"}, {"scale_a", "tensor"}})),
               jit::Error);
}

TEST_F(VendorTest, AddsAKernelForWhatItLacks) {
  const std::string square = function_of("x * x + 1");
  expect_right({{"activation", "silu"}, {"bias", "true"}}, true);
  expect_right({{"activation", "gelu"}, {"shape", "33x35x64"}}, true);
  expect_right({{"function", square}, {"activation", "gelu_tanh"}}, true);
  expect_right({{"function", square}, {"shape", "33x36x64"}, {"ldd", "40"}, {"batch", "3"}}, true);
  expect_right({{"function", square}, {"dtype", "f32"}}, true, true);
  expect_right({{"function", "__device__ int epilogue(int x) { return x / 3; }"}, {"dtype", "i8"}},
               true, true);
  expect_right({{"function", "__device__ double epilogue(double x) { return log(x); }"},
                {"dtype", "f64"},
                {"activation", "gelu"}},
               true);
}

TEST_F(VendorTest, TheAddedKernelRunsNearTheMemorysSpeed) {
  const jit::Problem problem = problem_of({{"shape", "8192x3072x16"},
                                           {"dtype", "bf16"},
                                           {"function", "examples/functions/capped_square.cu"}});
  Timer timer(gpu(), problem, memory_, 7);
  const Launcher launcher = separate_epilogue(problem, gpu().device().arch);
  Contender contender(launcher, timer.time_once(launcher));
  timer.race(std::array{&contender}, race_method(contender.launch_us));
  const double gbs = 2.0 * 8192 * 3072 * 2 / contender.launch_us / 1e3;
  fmt::print("{:.1f} us, {:.0f} GB/s\n", contender.launch_us, gbs);
  EXPECT_GT(gbs, 0.6 * static_cast<double>(gpu().device().memory_bandwidth_gbs));
}

}  // namespace
}  // namespace tilesmith::tuner
