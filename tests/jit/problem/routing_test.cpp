// Experts, gathered rows, the rows' factors and gates: their rules, operands and names.
#include "jit/problem/routing.hpp"

#include <nlohmann/json.hpp>

#include "jit/problem/operands.hpp"
#include "jit/strategy/json.hpp"
#include "tests/jit/fixture.hpp"

namespace tilesmith::jit {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;

/// 6 x 32 x 128 in bf16, but for these fields.
Problem with(const std::string& fields) {
  Json json{{"m", 6}, {"n", 32}, {"k", 128}, {"dtype", "bf16"}};
  json.update(Json::parse("{" + fields + "}"));
  return json.get<Problem>();
}

const std::string kGradient = R"("experts": 3, "grouped_k": true, "layout": "tn")";
const std::string kPacked = R"("experts": 3, "b_dtype": "i4", "layout": "nt")";

TEST(Routing, EachBrokenRuleIsNamed) {
  for (const auto& [fields, message] : std::vector<std::pair<std::string, std::string>>{
           {R"("experts": -1)", "experts is -1; it must be from 0 to 1024"},
           {R"("experts": 1025)", "experts is 1025"},
           {R"("experts": 2, "batch": 2)", "with experts it must be 1"},
           {R"("a_rows": -1)", "a_rows is -1"},
           {R"("a_rows": 2147483648)", "a_rows is 2147483648"},
           {R"("a_rows": 2, "batch": 0)", "with a_rows it must be 1"},
           {R"("a_rows": 2, "layout": "tt")", "needs nn or nt"},
           {R"("a_rows": 2, "dtype": "e4m3", "scale_a": "block128", "scale_b": "block128")",
            "use group128"},
           {R"("grouped_k": true)", "grouped_k needs experts"},
           {R"("experts": 2, "grouped_k": true)", "grouped_k needs tn"},
           {kGradient + R"(, "bias": true)", "grouped_k cannot be combined with a bias"},
           {kGradient + R"(, "gate": "silu")", "combined with a gate"},
           {kGradient + R"(, "scale_b": "row")", "combined with scale_b"},
           {kGradient + R"(, "scale_d": true)", "combined with scale_d"},
           {kGradient + R"(, "stride_d": 100)", "the outputs of the experts overlap; 192 packs"},
           {kPacked + R"(, "stride_b": 8192)", "must be n * k, 4096"},
           {R"("scale_d": true, "dtype": "f64")", "scale_d is worked out in f32"},
           {R"("gate": "silu", "dtype": "i8")", "out_dtype cannot be i32"},
           {R"("gate": "silu", "n": 33)", "must be even"},
           {R"("gate": "silu", "beta": 1)", "a beta other than 0"},
           {R"("gate": "silu", "device_scalars": true)", "device_scalars"},
           {R"("gate": "silu", "activation": "relu")", "an activation"},
           {R"("gate": "silu", "ldd": 15)", "at least 16"},
           {R"("interleaved": true)", "interleaved needs a gate"},
           {R"("gate": "function")", "must define `epilogue(x, y)`"},
           {R"("gate": "function", "function": "float epilogue(float x) { return x; }")",
            "must take both"},
           {R"("function": "float epilogue(float x, float y) { return x; }")",
            "gate must be function, not none"}}) {
    const std::string& given = fields;
    EXPECT_THAT(error_of([&] { with(given); }), HasSubstr(message)) << fields;
  }
}

TEST(Routing, ParametersThatTheTextDoesNotShowAreLeftToTheCompiler) {
  for (
      const char* fields :
      {R"("function": "float epilogue(float x, float s = 2) { return x * s; }")",
       R"("function": "float epilogue(Pair<float, 1> x) { return x; }")",
       R"("gate": "function", "function": "float epilogue(BOTH) { return x * y; }")",
       R"("gate": "function", "function": "float epilogue(float x) {} float epilogue(T x, T y) {}")"}) {
    EXPECT_NO_THROW(with(fields)) << fields;
  }
}

TEST(Routing, TheColumnMajorOrderIsRefused) {
  for (const char* fields :
       {R"("experts": 2)", R"("a_rows": 2)", R"("scale_d": true)", R"("gate": "gelu")"}) {
    EXPECT_THAT(error_of([&] { completed_as_given(with(fields), true); }),
                HasSubstr("needs the row-major order"));
  }
}

TEST(Routing, ExpertsArePackedAndNeverShared) {
  for (const std::int64_t stride : {std::int64_t{0}, kPackedStride}) {
    for (const std::string& fields : {kGradient, kPacked}) {
      Problem given = with(fields);
      for (const Operand operand : kOperands) given.placement(operand).stride = stride;
      EXPECT_EQ(completed_as_given(given, false), with(fields));
    }
  }
  EXPECT_EQ(with(kPacked).b.stride, 32 * 128);
  EXPECT_EQ(with(kGradient).b.stride, 0);
  EXPECT_EQ(with(kGradient).d.stride, 6 * 32);
  EXPECT_EQ(describe(with(kGradient + R"(, "ldd": 96, "stride_d": 32)")),
            "6x32x128 bf16 tn ldd=96 stride_d=32 experts=3 grouped_k=true");
}

TEST(Routing, OperandsFollowTheExpertsTheGatherAndTheGate) {
  const Problem problem =
      with(kPacked + R"(, "a_rows": 2, "gate": "silu", "bias": true, "scale_d": true,
                          "scale_a": "row", "scale_b": "group64", "zero_b": true)");
  const ByOperand<Buffer> buffers = buffers_of(problem);
  using enum Operand;
  for (const auto& [operand, elements] : {std::pair{a, 2 * 128},
                                          {b, 3 * 32 * 128},
                                          {d, 6 * 16},
                                          {bias, 3 * 32},
                                          {scale_a, 2},
                                          {scale_b, 3 * 32 * 2},
                                          {zero_b, 3 * 32 * 2},
                                          {offsets, 3},
                                          {a_indices, 6},
                                          {scale_d, 6}}) {
    EXPECT_EQ(buffers[operand].elements(), elements) << buffers[operand].name;
  }
  EXPECT_EQ(Json(problem).get<Problem>(), problem);
}

TEST(Routing, OnlyWhatTheRowsCanReachIsMoved) {
  EXPECT_EQ(moved_bytes(with(R"("experts": 100, "a_rows": 50)")),
            2 * (6 * 128 + 6 * 32 * 128 + 6 * 32) + 4 * (100 + 6));
  EXPECT_EQ(moved_bytes(with(kGradient)), 2 * (6 * 128 + 32 * 128 + 3 * 6 * 32) + 4 * 3);
  EXPECT_EQ(flops(with(kGradient)), 2 * 6 * 32 * 128);
}

TEST(Routing, ItsNamesYieldToAStrategysOwn) {
  const StrategyPtr strategy = strategy_of(
      "parameters: {interleaved: [1]}\nstructs: {gate: [a, m]}\n"
      "derived: {a_rows: experts + 1, experts: 3, grouped_k: 5, scale_d: 6, offsets_ptr: 2}\n"
      "workspace: {a_indices_ptr: {bytes: 4}, scale_d_ptr: {bytes: 4}}\n"
      "applies: [a_rows == 4, offsets_ptr == 2]");
  EXPECT_EQ(why_not_applicable(*strategy, gemm(8, 8, 8), h100()), std::nullopt);
  EXPECT_EQ(why_not_applicable(*strategy, with(R"("a_rows": 2)"), h100()),
            "its 'supports' does not list gather");
}

}  // namespace
}  // namespace tilesmith::jit
