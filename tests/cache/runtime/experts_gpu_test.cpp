// Experts, gathered rows and gates through the API: on `generic`, and on what an empty cache picks.
#include "tests/cache/runtime/api_fixture.hpp"
#include "tests/cache/runtime/routed_case.hpp"

namespace tilesmith::cache::testing {
namespace {

using Routings = std::vector<std::vector<std::int32_t>>;

/// Of 150 rows, or that much of k, among five experts.
const Routings kRoutings{{3, 3, 70, 137, 150},
                         {150, 150, 150, 150, 150},
                         {0, 0, 0, 0, 150},
                         {0, 0, 0, 0, 0},
                         {1, 2, 3, 4, 101},
                         {90, 20, -7, 95, 60},
                         {INT32_MIN, 65, 151, INT32_MAX, 3}};

Problem grouped(tilesmith_dtype dtype = TILESMITH_BF16, std::int64_t n = 96, std::int64_t k = 128) {
  Problem problem(150, n, k, dtype);
  problem.layout = TILESMITH_NT;
  problem.experts = 5;
  return problem;
}

class Experts : public Api {
 protected:
  template <typename In = __nv_bfloat16>
  void expect_right(const Problem& problem, const Routings& routings = kRoutings) {
    RoutedCase<In> test(problem);
    expect_right(problem, test, routings);
  }

  template <typename In>
  void expect_right(const Problem& problem, RoutedCase<In>& test, const Routings& routings) {
    const Handle generic = handle_with(generic_kernel(), problem);
    for (const Handle* served_by : {&generic, &handle}) {
      const Info info = served_by->query(problem);
      SCOPED_TRACE(jit::describe(row_major_problem(problem)) + " on " + info.strategy + " " +
                   info.config);
      EXPECT_EQ(info.warning, "");
      for (const auto& offsets : routings) {
        test.route(offsets);
        served_by->gemm(problem, test.operands());
        EXPECT_TRUE(test.is_right());
      }
    }
  }
};

TEST_F(Experts, AnyOffsetsWriteTheirRowsAndNothingElse) {
  Problem problem = grouped();
  problem.bias = 1;
  expect_right(problem);
  problem.alpha = 0;
  expect_right(problem, {kRoutings[4]});
}

TEST_F(Experts, AsManyAsTheLimitMostOfThemEmpty) {
  Problem problem = grouped(TILESMITH_BF16, 16, 64);
  problem.experts = 1024;
  Routings routings(1);
  for (int expert = 1; expert <= 1024; ++expert) routings[0].push_back(expert * 150 / 1024);
  expect_right(problem, routings);
}

TEST_F(Experts, OneCapturedGraphIsRightForEveryRouting) {
  Problem problem = grouped();
  problem.a_rows = 40;
  problem.scale_d = 1;
  problem.gate = TILESMITH_GATE_SILU;
  problem.alpha = 0.125;
  RoutedCase<> test(problem);
  const Stream stream;
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  EXPECT_NO_THROW(handle.gemm(problem, test.operands(), stream.get()));
  check(cudaStreamEndCapture(stream.get(), &graph));
  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph, 0));
  const Info info = handle.query(problem);
  for (const auto& offsets : kRoutings) {
    test.route(offsets);
    check(cudaGraphLaunch(replay, stream.get()));
    EXPECT_TRUE(test.is_right()) << info.strategy << " " << info.config;
  }
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_F(Experts, TheGradientOfTheInput) {
  Problem problem = grouped();
  problem.layout = TILESMITH_NN;
  expect_right(problem);
}

TEST_F(Experts, TheGradientOfTheWeightsIgnoresWhatLiesPastTheLastOffset) {
  Problem problem(72, 96, 150, TILESMITH_BF16);
  problem.layout = TILESMITH_TN;
  problem.experts = 5;
  problem.grouped_k = 1;
  problem.beta = 1;
  RoutedCase<> test(problem);
  expect_right(problem, test, kRoutings);
  test.spoil_from(101);
  expect_right(problem, test, {kRoutings[3], kRoutings[4]});
}

TEST_F(Experts, EachHasItsOwnScalesInFp8) {
  Problem problem = grouped(TILESMITH_E4M3, 144, 256);
  problem.a_rows = 40;
  for (const auto& [scale_a, scale_b] : {std::pair{TILESMITH_SCALE_ROW, TILESMITH_SCALE_ROW},
                                         {TILESMITH_SCALE_NONE, TILESMITH_SCALE_TENSOR},
                                         {TILESMITH_SCALE_GROUP128, TILESMITH_SCALE_BLOCK128}}) {
    problem.scale_a = scale_a;
    problem.scale_b = scale_b;
    expect_right<__nv_fp8_e4m3>(problem, {kRoutings[0]});
  }
}

TEST_F(Experts, PackedWeightsWithAGateOfEitherOrder) {
  Problem problem = grouped(TILESMITH_BF16, 96, 256);
  problem.b_dtype = TILESMITH_I4;
  problem.scale_b = TILESMITH_SCALE_GROUP128;
  problem.zero_b = problem.bias = 1;
  problem.gate = TILESMITH_GATE_SILU;
  problem.alpha = 1.0 / 128;
  for (const int interleaved : {0, 1}) {
    problem.interleaved = interleaved;
    expect_right(problem, {kRoutings[0]});
  }
}

TEST_F(Experts, GatesAndGatheredRowsNeedNoExperts) {
  Problem problem = grouped(TILESMITH_BF16, 80);
  problem.experts = 0;
  problem.alpha = 0.125;
  problem.bias = 1;
  problem.gate = TILESMITH_GATE_GELU;
  expect_right(problem, Routings(1));
  problem.gate = TILESMITH_GATE_GELU_TANH;
  problem.a_rows = 200;
  problem.interleaved = problem.scale_d = 1;
  expect_right(problem, Routings(1));
}

TEST_F(Experts, AFunctionOfBothHalvesIsAGate) {
  if (jit::detect_device().arch < 80) GTEST_SKIP() << "needs sm_80";
  Problem problem = grouped();
  problem.gate = TILESMITH_GATE_FUNCTION;
  problem.interleaved = problem.bias = 1;
  problem.function =
      "__device__ float epilogue(float x, float y) { return fminf(x, 7) * (y + 1); }";
  RoutedCase<> test(problem);
  test.route(kRoutings[0]);
  handle.gemm(problem, test.operands());
  EXPECT_TRUE(test.is_right([](double x, double y) { return std::min(x, 7.0) * (y + 1); }))
      << handle.query(problem).strategy << " " << handle.query(problem).config;
}

}  // namespace
}  // namespace tilesmith::cache::testing
