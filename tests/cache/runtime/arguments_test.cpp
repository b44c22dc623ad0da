#include "cache/runtime/arguments.hpp"

#include <gtest/gtest.h>

#include <array>
#include <nlohmann/json.hpp>

#include "cache/choice/choice.hpp"
#include "cache/choice/generic.hpp"
#include "jit/base/error.hpp"
#include "jit/strategy/json.hpp"
#include "jit/strategy/launch.hpp"
#include "tests/cache/fixtures.hpp"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith::cache::testing {
namespace {

TEST(Arguments, TheDefaultsAreAPackedProblem) {
  EXPECT_EQ(row_major_problem(Problem(2, 3, 4, TILESMITH_F32)), f32_problem(2, 3, 4));
  const jit::Problem fp8 = row_major_problem(Problem(2, 3, 4, TILESMITH_E5M2));
  EXPECT_EQ(fp8.dtype, jit::DType::e5m2);
  EXPECT_EQ(fp8.out_dtype, jit::DType::bf16);
}

TEST(Arguments, EveryFieldSurvivesTheWayToTheApiAndBack) {
  const jit::Problem problem{
      .m = 2,
      .n = 3,
      .k = 4,
      .dtype = jit::DType::e4m3,
      .b_dtype = jit::DType::e5m2,
      .out_dtype = jit::DType::f16,
      .layout = jit::Layout::tn,
      .a = {5, 60, 1},
      .b = {6, 70, 2},
      .c = {7, 80, 4},
      .d = {8, 90, 8},
      .batch = 9,
      .alpha = 0.5,
      .beta = 2,
      .bias = true,
      .activation = jit::Activation::silu,
      .scale_a = jit::Scale::row,
      .scale_b = jit::Scale::tensor,
      .function = jit::function_from("float epilogue(float x) { return x; }")};
  tilesmith_problem api = api_problem(problem);
  EXPECT_EQ(api.b_dtype, TILESMITH_E5M2);
  EXPECT_EQ(row_major_problem(api), problem);
  api.b_dtype = jit::kTypes.size() + 1;
  EXPECT_THROW(row_major_problem(api), jit::InputError);
}

TEST(Arguments, TheGenericKernelIsToldEachTypeAndNoOtherServesMixedOnes) {
  const jit::Device device = jit::typical_device(90);
  for (std::size_t i = 0; i < jit::kTypes.size(); ++i) {
    if (jit::kTypes[i].only_stored) continue;
    Problem given(2, 3, 4, static_cast<tilesmith_dtype>(TILESMITH_F16 + i));
    if (given.dtype == TILESMITH_BF16) given.b_dtype = TILESMITH_E5M2;
    const jit::Problem problem = row_major_problem(given);
    const jit::LaunchStep step =
        jit::resolve_launch(*generic_kernel().strategy, {}, problem, device).steps.at(0);
    EXPECT_EQ(step.kernel, "generic_" + std::string(name_of(jit::kTypes[i].sums)));
    for (const jit::Operand operand : jit::kOperands) {
      const std::size_t type_at = step.arguments[static_cast<int>(operand)].offset + 24;
      EXPECT_EQ(static_cast<jit::DType>(step.argument_bytes[type_at]), dtype_of(problem, operand));
    }
    if (!problem.b_dtype) continue;
    EXPECT_EQ(choose(std::vector<Entry>(), problem, device).kernel.strategy->name, "generic");
    EXPECT_TRUE(entry_key(problem, device).ends_with(" b_dtype=e5m2"));
  }
}

TEST(Arguments, ColumnMajorSwapsTheOperands) {
  Problem given(2, 3, 4, TILESMITH_F32);
  given.order = TILESMITH_COLUMN_MAJOR;
  given.layout = TILESMITH_TN;
  given.lda = 10;
  const jit::Problem problem = row_major_problem(given);
  EXPECT_EQ(jit::describe(problem), "3x2x4 f32 nt ldb=10");

  float a = 0, b = 0, d = 0;
  const jit::Operands operands = row_major_operands(given, Operands(&a, &b, &d));
  EXPECT_EQ(operands.pointers[jit::Operand::a], &b);
  EXPECT_EQ(operands.pointers[jit::Operand::b], &a);
}

TEST(Arguments, ColumnMajorSwapsTheScalesAndTheirPointers) {
  Problem given(2, 3, 4, TILESMITH_E4M3);
  given.order = TILESMITH_COLUMN_MAJOR;
  given.scale_a = TILESMITH_SCALE_ROW;
  EXPECT_EQ(jit::describe(row_major_problem(given)), "3x2x4 e4m3 nn scale_b=row");

  float value = 0;
  Operands operands(&value, &value, &value);
  operands.scale_a = &value;
  EXPECT_EQ(row_major_operands(given, operands).pointers[jit::Operand::scale_a], nullptr);
  EXPECT_EQ(row_major_operands(given, operands).pointers[jit::Operand::scale_b], &value);
  operands.scale_b = &value;
  EXPECT_THROW(row_major_operands(given, operands), jit::InputError);
  given.scale_b = 3;
  EXPECT_THROW(row_major_problem(given), jit::InputError);
}

TEST(Arguments, StridesArePackedUnlessGiven) {
  Problem given(2, 3, 4, TILESMITH_F32);
  given.batch = 5;
  given.lda = 8;
  given.stride_b = 0;
  const jit::Problem problem = row_major_problem(given);
  EXPECT_EQ(problem.a.stride, 16);
  EXPECT_EQ(problem.b.stride, 0);
  EXPECT_EQ(problem.d.stride, 6);
  given.stride_a = given.stride_c = given.stride_d = 0;
  EXPECT_THROW(row_major_problem(given), jit::InputError);
}

TEST(Arguments, AlignmentsComeFromThePointersThatAreUsed) {
  alignas(64) std::array<char, 64> memory{};
  Problem given(4, 4, 4, TILESMITH_F32);
  Operands operands(&memory[4], &memory[32], &memory[8]);
  operands.c = &memory[1];
  take_alignments(given, operands);
  EXPECT_EQ(jit::describe(row_major_problem(given)),
            "4x4x4 f32 nn pointer_align_a=4 pointer_align_d=8");
  given.beta = 1;
  EXPECT_THROW(row_major_problem(given), jit::InputError);
}

TEST(Arguments, ALaterHeadersStructIsTakenUnlessItUsesNewFields) {
  struct {
    tilesmith_problem known;
    std::int64_t added;
  } later{tilesmith_problem_init(2, 3, 4, TILESMITH_F32), 0};
  later.known.struct_size = sizeof later;
  EXPECT_EQ(read_struct(&later.known).k, 4);
  later.added = 1;
  EXPECT_THROW(read_struct(&later.known), jit::InputError);
}

TEST(Arguments, AFunctionIsTheSameHoweverItsFileWasSaved) {
  const jit::Function* plain = jit::function_from("float epilogue(float x)\n{ return x; }");
  Problem given(2, 3, 4, TILESMITH_F32);
  given.function =
      "\xEF\xBB\xBF"
      "float epilogue(float x)\r\n{ return x; }\r\n";
  EXPECT_EQ(row_major_problem(given).function, plain);
  const char* stored = R"({"m": 1, "n": 1, "k": 1,
    "function": "float epilogue(float x)\r\n{ return x; }"})";
  EXPECT_EQ(nlohmann::json::parse(stored).get<jit::Problem>().function, plain);
}

TEST(Arguments, InPlaceCMustLieAsDDoes) {
  float input = 0, output = 0;
  Operands operands(&input, &input, &output);
  operands.c = &output;
  Problem given(2, 3, 4, TILESMITH_F32);
  given.ldd = 8;
  EXPECT_NO_THROW(row_major_operands(given, operands)) << "C is not read";
  given.beta = 1;
  EXPECT_THROW(row_major_operands(given, operands), jit::InputError);
  given.ldd = 3;
  EXPECT_NO_THROW(row_major_operands(given, operands)) << "3 is packed";
  given.batch = 2;
  given.stride_d = 16;
  EXPECT_THROW(row_major_operands(given, operands), jit::InputError);
}

TEST(Arguments, OnlyKnownFlagsAreTaken) {
  const Problem problem(1, 1, 1, TILESMITH_F32);
  float input = 0, output = 0;
  Operands operands(&input, &input, &output);
  EXPECT_FALSE(row_major_operands(problem, operands).early_start);
  operands.flags = TILESMITH_EARLY_START;
  EXPECT_TRUE(row_major_operands(problem, operands).early_start);
  operands.flags = 2;
  EXPECT_THROW(row_major_operands(problem, operands), jit::InputError);
}

TEST(Arguments, PointersThatWouldBeIgnoredAreRefused) {
  const Problem problem(1, 1, 1, TILESMITH_F32);
  float value = 0;
  Operands with_bias(&value, &value, &value);
  Operands with_alpha = with_bias;
  with_bias.bias = with_alpha.alpha = &value;
  EXPECT_THROW(row_major_operands(problem, with_bias), jit::InputError);
  EXPECT_THROW(row_major_operands(problem, with_alpha), jit::InputError);
  Operands with_zeros(&value, &value, &value);
  with_zeros.zero_b = &value;
  EXPECT_THROW(row_major_operands(problem, with_zeros), jit::InputError);
  const std::int32_t index = 0;
  std::vector routed(3, Operands(&value, &value, &value));
  routed[0].offsets = routed[1].a_indices = &index;
  routed[2].scale_d = &value;
  for (const Operands& operands : routed)
    EXPECT_THROW(row_major_operands(problem, operands), jit::InputError);
}

TEST(Arguments, ExpertsKeepTheirStrideWithoutABatch) {
  Problem given(6, 4, 8, TILESMITH_BF16);
  given.experts = 3;
  given.a_rows = 2;
  given.gate = TILESMITH_GATE_GELU;
  given.scale_d = given.interleaved = 1;
  given.stride_a = 5;
  EXPECT_EQ(row_major_problem(given).b.stride, 32);
  given.stride_b = 40;
  const jit::Problem problem = row_major_problem(given);
  EXPECT_EQ(jit::describe(problem),
            "6x4x8 bf16 nn stride_b=40 experts=3 a_rows=2 scale_d=true gate=gelu interleaved=true");
  EXPECT_EQ(row_major_problem(api_problem(problem)), problem);
  given.gate = TILESMITH_GATE_FUNCTION + 1;
  EXPECT_THROW(row_major_problem(given), jit::InputError);
}

}  // namespace
}  // namespace tilesmith::cache::testing
