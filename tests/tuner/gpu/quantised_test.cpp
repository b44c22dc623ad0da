// Packed weights and block scales: what the verifier accepts and catches, and their yardsticks.
#include <gmock/gmock.h>

#include "cache/choice/generic.hpp"
#include "jit/base/error.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/vendor/vendor_entry.hpp"
#include "tuner/gpu/verify/edge_shapes.hpp"
#include "tuner/gpu/verify/verifier.hpp"
#include "tuner/trials/figures.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

/// `fields` overrule the shape, A's type and the layout.
jit::Problem problem_of(Fields fields) {
  fields.insert({{"shape", "3x272x384"}, {"dtype", "bf16"}, {"layout", "nt"}});
  return problem_from_fields(fields);
}

jit::Problem block_scaled(const char* shape, const char* scale_a, const char* scale_b) {
  return problem_of(
      {{"shape", shape}, {"dtype", "e4m3"}, {"scale_a", scale_a}, {"scale_b", scale_b}});
}

class QuantisedTest : public GpuTest {
 protected:
  /// Each flaw must fail a check that asks for equality, and the right kernels none.
  void expect_caught(const jit::Problem& problem, const std::vector<std::string>& flaws) {
    expect_verdicts(misread_, problem, flaws,
                    testing::ContainsRegex("^(exact|full|one-hot|every)"));
    if (problem.packed_b()) expect_verdicts(misread_, problem, {"rounded_weights"}, "right");
  }

  jit::StrategyPtr misread_ = jit::load_strategy("tests/tuner/gpu/cases/misread.yaml");
  DeviceBuffer memory_;
};

TEST_F(QuantisedTest, CatchesMisreadCodesScalesAndZeroPoints) {
  for (const char* shape : {"3x272x384", "1x256x14336"}) {
    expect_caught(
        problem_of({{"shape", shape}, {"b_dtype", "i4"}, {"scale_b", "group128"}, {"zero_b", "1"}}),
        {"swapped_nibbles", "swapped_pairs", "swapped_groups", "swapped_columns", "swapped_zeros",
         "no_zero", "zero_in_four_bits", "one_wrong_code"});
  }
  expect_caught(problem_of({{"dtype", "f16"}, {"b_dtype", "i4"}, {"scale_b", "group32"}}),
                {"swapped_nibbles", "swapped_groups", "one_wrong_code"});
  expect_caught(problem_of({{"b_dtype", "i4"}, {"scale_b", "row"}, {"zero_b", "1"}}),
                {"no_zero", "zero_in_four_bits"});
  expect_caught(problem_of({{"b_dtype", "e2m1"}, {"scale_b", "group32"}}),
                {"swapped_nibbles", "swapped_groups", "swapped_columns", "one_wrong_code"});
  expect_caught(problem_of({{"b_dtype", "i8"}, {"scale_b", "group64"}, {"out_dtype", "f32"}}),
                {"swapped_pairs", "swapped_groups", "unsigned_codes"});
  expect_caught(problem_of({{"dtype", "f16"}, {"b_dtype", "e4m3"}, {"scale_b", "group128"}}),
                {"swapped_pairs", "swapped_groups", "flushed_subnormals"});
}

TEST_F(QuantisedTest, CatchesMisreadBlockScales) {
  expect_caught(block_scaled("3x272x384", "group128", "block128"),
                {"swapped_groups", "swapped_groups_of_a", "first_block_only"});
  expect_caught(block_scaled("131x7x256", "block128", "group128"),
                {"swapped_groups", "swapped_groups_of_a", "first_block_only"});
}

TEST_F(QuantisedTest, TheGenericKernelIsRightOnRandomAndEdgeProblems) {
  const jit::Kernel& generic = cache::generic_kernel();
  const jit::Device& device = gpu().device();
  const auto module = jit::load_module(*generic.image);
  CaseOptions options = case_options();
  options.kinds = Kinds::quantised;
  options.runs = 4;
  options.largest = 300;
  std::vector<jit::Problem> problems =
      edge_problems(problem_of({{"b_dtype", "i4"}, {"scale_b", "group64"}, {"zero_b", "1"}}),
                    device, [](const jit::Problem& edge) { return edge.m < 1000; });
  // The drawing needs a parameter, which the generic kernel lacks.
  const auto takes_the_same = jit::strategy_from_text(R"(
name: any
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, b_dtype, group_scales, zero_b]
parameters: {X: 1}
launch: {kernel: f, grid: 1, block: 1, args: []})",
                                                      "any.yaml");
  for (const RandomBinary& runs : random_binaries(takes_the_same, device, options)) {
    for (const RandomRun& run : runs) problems.push_back(run.problem);
  }
  EXPECT_GT(problems.size(), 3U * options.binaries);
  for (const jit::Problem& problem : problems) {
    ASSERT_TRUE(try_case(jit::describe(problem), [&] {
      return Verifier(gpu(), problem, memory_, options.seed, surroundings())
          .verify(launcher_of(generic, module, problem, device))
          .wrong;
    }));
  }
}

TEST_F(QuantisedTest, TheVendorIsRightAndIsTimedOnOperandsOfItsOwn) {
  if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
  std::vector problems{problem_of({{"b_dtype", "i4"}, {"scale_b", "group128"}, {"bias", "1"}})};
  if (gpu().device().arch == 90 && CUDART_VERSION >= 12090) {
    problems.push_back(block_scaled("1x272x512", "group128", "block128"));
    problems.push_back(block_scaled("132x272x384", "group128", "group128"));
  }
  Vendor vendor;
  for (const jit::Problem& problem : problems) {
    SCOPED_TRACE(jit::describe(problem));
    Verifier verifier(gpu(), yardstick_problem(problem), memory_, 7, Surroundings::as_timed);
    DeviceBuffer timing_memory;
    Timer timer(gpu(), problem, timing_memory, 7);
    for (const Contender& contender : vendor_shortlist(vendor, problem, gpu(), timer)) {
      EXPECT_EQ(contender.launcher.stands_in, problem.m != 132);
      EXPECT_EQ(verifier.spot_check(contender.launcher).wrong, std::nullopt);
    }
  }
  EXPECT_THROW(vendor.candidates(block_scaled("4x272x384", "group128", "block128")), jit::Error);
}

}  // namespace
}  // namespace tilesmith::tuner
