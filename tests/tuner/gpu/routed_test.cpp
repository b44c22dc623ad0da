// Experts, gathered rows and gates: what the verifier accepts and catches, and their yardsticks.
#include <gmock/gmock.h>

#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/vendor/vendor_entry.hpp"
#include "tuner/gpu/verify/verifier.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

constexpr const char* kClamped =
    "__device__ float epilogue(float x, float y) {\n"
    "  x = fminf(x, 7);\n"
    "  return x / (1 + expf(-1.702F * x)) * (fminf(fmaxf(y, -7), 7) + 1);\n"
    "}";

/// `fields` overrule the shape, the type and the layout.
jit::Problem problem_of(Fields fields) {
  fields.insert({{"shape", "203x140x77"}, {"dtype", "f32"}, {"layout", "nt"}});
  return problem_from_fields(fields);
}

jit::Problem with_function(jit::Problem problem, jit::Gate gate, const char* source) {
  problem.gate = gate;
  problem.function = jit::function_from(source);
  return jit::completed(problem);
}

class RoutedTest : public GpuTest {
 protected:
  void expect_caught(const jit::Problem& problem, const std::vector<std::string>& flaws) {
    expect_verdicts(misrouted_, problem, flaws, testing::HasSubstr("element(s) wrong"));
  }

  jit::StrategyPtr misrouted_ = jit::load_strategy("tests/tuner/gpu/cases/misrouted.yaml");
  DeviceBuffer memory_;
};

TEST_F(RoutedTest, CatchesAnotherExpertsDataAndMisreadOffsets) {
  expect_caught(problem_of({{"experts", "8"}, {"bias", "1"}, {"scale_b", "tensor"}}),
                {"first_experts_weights", "first_experts_bias", "first_experts_scale",
                 "row_past_the_end", "last_offset_is_the_end"});
  expect_caught(problem_of({{"experts", "8"}, {"grouped_k", "1"}, {"layout", "tn"}}),
                {"falling_offsets", "empty_expert_unwritten", "zero_times_neighbour"});
}

TEST_F(RoutedTest, ALargeProblemMeetsTheExtremesToo) {
  const jit::Problem large = problem_of({{"shape", "64x1024x1024"}, {"experts", "32"}});
  ASSERT_EQ(checks_for(large).size(), 4U);
  expect_caught(large, {"row_past_the_end", "last_offset_is_the_end"});
}

TEST_F(RoutedTest, CatchesMisreadIndicesAndFactorsOfRows) {
  expect_caught(problem_of({{"a_rows", "50"}, {"scale_a", "row"}, {"scale_d", "1"}}),
                {"ignored_index", "clamped_index", "zero_times_clamped", "scale_of_the_row_of_d",
                 "no_scale_d"});
}

TEST_F(RoutedTest, CatchesAWrongGate) {
  const jit::Problem gated = problem_of({{"gate", "gelu"}, {"bias", "1"}, {"scale_d", "1"}});
  expect_caught(gated, {"swapped_halves", "other_interleaving", "first_halfs_bias", "other_gelu",
                        "rounded_halves", "scale_d_first"});
  expect_caught(with_function(gated, jit::Gate::silu, "float epilogue(float x) { return x * x; }"),
                {"swapped_halves"});
  const jit::Problem all = problem_of({{"dtype", "bf16"},
                                       {"experts", "5"},
                                       {"a_rows", "102"},
                                       {"gate", "silu"},
                                       {"interleaved", "1"},
                                       {"bias", "1"},
                                       {"scale_d", "1"}});
  expect_caught(with_function(all, jit::Gate::function, kClamped),
                {"swapped_halves", "first_halfs_bias"});
}

TEST_F(RoutedTest, ARightKernelPassesOnRandomProblems) {
  CaseOptions options = case_options();
  options.binaries = (options.binaries + 3) / 4;
  options.largest = 300;
  options.routed = true;
  const auto right = std::make_shared<jit::Strategy>(*misrouted_);
  right->parameters.front().values.resize(1);
  try_runs(right, options, [&](const jit::Problem& problem, const Launcher& launcher) {
    return Verifier(gpu(), problem, memory_, options.seed, surroundings()).verify(launcher).wrong;
  });
}

TEST_F(RoutedTest, TheVendorsLoopIsRightAndIsTimed) {
  if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
  Vendor vendor;
  for (Fields fields : {Fields{{"experts", "32"}, {"beta", "1"}},
                        Fields{{"experts", "32"}, {"grouped_k", "1"}, {"layout", "tn"}},
                        Fields{{"experts", "3"}, {"b_dtype", "e2m1"}, {"scale_b", "group32"}},
                        Fields{{"gate", "silu"}, {"a_rows", "9"}, {"scale_d", "1"}}}) {
    fields.insert({{"shape", "40x128x64"}, {"dtype", "f16"}});
    const jit::Problem problem = problem_of(fields);
    SCOPED_TRACE(jit::describe(problem));
    Verifier verifier(gpu(), yardstick_problem(problem), memory_, 7, Surroundings::as_timed,
                      Scope::first_check);
    DeviceBuffer timing_memory;
    Timer timer(gpu(), problem, timing_memory, 7);
    Contender first = std::move(vendor_shortlist(vendor, problem, gpu(), timer).front());
    EXPECT_EQ(verifier.spot_check(first.launcher).wrong, std::nullopt);
    timer.duel(first, nullptr);
    EXPECT_GT(first.launch_us, 0.5);
  }
}

}  // namespace
}  // namespace tilesmith::tuner
