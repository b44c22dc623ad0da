// The API as an application uses it. Inputs are small integers, so that sums are exact.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <thread>

#include "cache/arguments.hpp"
#include "cache/generic.hpp"
#include "cache/misses.hpp"
#include "tests/cache/fixtures.hpp"
#include "tests/cache/gpu_fixtures.hpp"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith::cache::testing {
namespace {

class Api : public ::testing::Test {
 protected:
  void SetUp() override {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) GTEST_SKIP() << "no GPU";
  }

  /// A handle whose cache holds this kernel as the problem's winner.
  Handle handle_with(const jit::Kernel& kernel, const Problem& problem) {
    const auto directory = folder.path() / std::to_string(++caches);
    store_entry(directory,
                entry_of(kernel.strategy, kernel.config, *kernel.image, row_major_problem(problem),
                         jit::detect_device()),
                {});
    return Handle(directory.string());
  }

  /// Its winner multiplies into workspace, then copies to D.
  Handle handle_with_workspace(const Problem& problem) {
    folder.write("staged.cu", R"(
      extern "C" __global__ void multiply(const float* a, const float* b, float* out, int n, int k) {
        float sum = 0;
        for (int i = 0; i < k; ++i) sum += a[blockIdx.x * k + i] * b[i * n + threadIdx.x];
        out[blockIdx.x * n + threadIdx.x] = sum;
      }
      extern "C" __global__ void copy_out(const float* from, float* to, int n) {
        to[blockIdx.x * n + threadIdx.x] = from[blockIdx.x * n + threadIdx.x];
      })");
    const jit::StrategyPtr staged = jit::load_strategy(folder.write("staged.yaml", R"(
      name: staged
      operation: gemm
      source: staged.cu
      workspace: {product: {bytes: m * n * 4}}
      launch:
        - {kernel: multiply, grid: [m], block: [n], args: [a, b, product, n, k]}
        - {kernel: copy_out, grid: [m], block: [n], args: [product, d, n]})"));
    return handle_with(
        jit::build_kernel(staged, {}, row_major_problem(problem), jit::detect_device()), problem);
  }

  template <typename In, typename Out>
  void expect_generic_is_right(const Problem& problem, double tolerance = 0) {
    SCOPED_TRACE(jit::describe(row_major_problem(problem)));
    const Handle generic = handle_with(generic_kernel(), problem);
    EXPECT_EQ(generic.query(problem).strategy, "generic");
    const Case<In, Out> test(problem);
    generic.gemm(problem, test.operands());
    EXPECT_TRUE(test.is_right(tolerance));
  }

  ScratchDirectory folder;
  const Handle handle{folder.path().string()};
  int caches = 0;
};

TEST_F(Api, MultipliesTwoByTwoInF64) {
  const DeviceVector<double> a({1, 2, 3, 4}), b({5, 6, 7, 8}), d({0, 0, 0, 0});
  Problem problem(2, 2, 2, TILESMITH_F64);
  handle.gemm(problem, Operands(a.data(), b.data(), d.data()));
  EXPECT_EQ(d.download(), (std::vector<double>{19, 22, 43, 50}));
  EXPECT_EQ(handle.query(problem).warning, "");

  problem.order = TILESMITH_COLUMN_MAJOR;
  handle.gemm(problem, Operands(a.data(), b.data(), d.data()));
  EXPECT_EQ(d.download(), (std::vector<double>{23, 34, 31, 46}));
}

TEST_F(Api, GemmExTakesCublasArguments) {
  setenv("TILESMITH_CACHE", folder.path().c_str(), 1);
  const DeviceVector<double> a({1, 2, 3, 4}), b({5, 6, 7, 8}), c({1, 1, 1, 1});
  const double alpha = 2, beta = -1;
  EXPECT_EQ(tilesmith_gemm_ex(nullptr, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 2, &alpha, a.data(),
                              CUDA_R_64F, 2, b.data(), CUDA_R_64F, 2, &beta, c.data(), CUDA_R_64F,
                              2, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT),
            TILESMITH_OK);
  unsetenv("TILESMITH_CACHE");
  EXPECT_EQ(c.download(), (std::vector<double>{33, 77, 45, 105}));
}

TEST_F(Api, RecordsEachUntunedProblemOnce) {
  const Problem tuned(8, 8, 8, TILESMITH_F32), untuned(3, 5, 7, TILESMITH_F32);
  setenv("TILESMITH_MISSES", (folder.path() / "misses").c_str(), 1);
  const Handle recording = handle_with(generic_kernel(), tuned);
  unsetenv("TILESMITH_MISSES");
  for (const Problem& problem : {untuned, tuned, untuned}) {
    EXPECT_EQ(recording.query(problem).warning, "");
  }
  // A second line would not parse.
  EXPECT_EQ(problem_of_miss(folder.read("misses")), f32_problem(3, 5, 7));
}

TEST_F(Api, I32EqualsACpuLoop) {
  const Problem problem(64, 64, 64, TILESMITH_I32);
  const Case<int, int> test(problem);
  handle.gemm(problem, test.operands());
  EXPECT_TRUE(test.is_right());
}

TEST_F(Api, ColumnMajorInEveryLayoutWithPaddedColumns) {
  for (const int layout : {TILESMITH_NN, TILESMITH_NT, TILESMITH_TN, TILESMITH_TT}) {
    Problem problem(40, 24, 56, TILESMITH_F16);
    problem.out_dtype = TILESMITH_F32;
    problem.order = TILESMITH_COLUMN_MAJOR;
    problem.layout = layout;
    problem.lda = problem.ldb = problem.ldc = problem.ldd = 64;
    problem.beta = 1;
    const Case<__half, float> test(problem);
    handle.gemm(problem, test.operands());
    EXPECT_TRUE(test.is_right()) << "layout " << layout;
  }
}

TEST_F(Api, CMayBeDAndEachCallUsesItsOwnScalars) {
  for (const double scalar : {2, -3}) {
    Problem problem(33, 65, 17, TILESMITH_F32);
    problem.alpha = problem.beta = scalar;
    const FloatCase test(problem);
    Operands operands = test.operands();
    operands.c = operands.d;  // Case starts D as a copy of C.
    handle.gemm(problem, operands);
    EXPECT_TRUE(test.is_right());
  }
}

TEST_F(Api, ScalarsComeFromTheDevice) {
  Problem problem(33, 65, 17, TILESMITH_F32);
  problem.alpha = 3;
  problem.beta = -2;
  const FloatCase first(problem), second(problem);
  problem.device_scalars = 1;
  problem.alpha = problem.beta = 99;
  const DeviceVector<float> scalars({3, -2});
  const Handle generic = handle_with(generic_kernel(), problem);
  for (const auto& [server, test] : {std::pair{&handle, &first}, {&generic, &second}}) {
    Operands operands = test->operands();
    operands.alpha = scalars.data();
    operands.beta = scalars.data() + 1;
    server->gemm(problem, operands);
    EXPECT_TRUE(test->is_right());
  }
}

TEST_F(Api, GemmTakesAnOffsetPointerThatAPlanRefuses) {
  const DeviceVector<float> a({0, 1, 2, 3, 4}), b({5, 6, 7, 8}), d({0});
  const Problem problem(1, 1, 4, TILESMITH_F32);
  const Operands operands(a.data() + 1, b.data(), d.data());
  EXPECT_EQ(tilesmith_plan_launch(handle.plan(problem).get(), &operands, nullptr),
            TILESMITH_BAD_ARGUMENT);
  handle.gemm(problem, operands);
  EXPECT_EQ(d.download().at(0), 70);
}

TEST_F(Api, WorkspaceMayBeTheCallersAndAPlanOutlivesItsHandle) {
  const Problem problem(32, 64, 16, TILESMITH_F32);
  const Plan plan = handle_with_workspace(problem).plan(problem);
  EXPECT_EQ(plan.info().match, "exact");
  ASSERT_EQ(plan.workspace_bytes(), 32U * 64 * 4);

  const FloatCase test(problem);
  const DeviceVector<char> workspace{std::vector<char>(plan.workspace_bytes())};
  Operands operands = test.operands();
  operands.workspace = workspace.data();
  operands.workspace_bytes = plan.workspace_bytes() - 1;
  EXPECT_THROW(plan.launch(operands), Error);
  ++operands.workspace_bytes;
  plan.launch(operands);
  EXPECT_TRUE(test.is_right());
}

TEST_F(Api, AFirstCallWithManagedWorkspaceCanBeCaptured) {
  const Problem problem(32, 64, 16, TILESMITH_F32);
  const Handle staged = handle_with_workspace(problem);
  const FloatCase test(problem);
  const Stream stream;

  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  EXPECT_NO_THROW(staged.gemm(problem, test.operands(), stream.get()));
  check(cudaStreamEndCapture(stream.get(), &graph));
  EXPECT_EQ(staged.query(problem).strategy, "staged");
  EXPECT_FALSE(test.is_right()) << "capturing must not run it";

  cudaGraphExec_t replay = nullptr;
  check(cudaGraphInstantiate(&replay, graph, 0));
  for (int i = 0; i < 3; ++i) check(cudaGraphLaunch(replay, stream.get()));
  EXPECT_TRUE(test.is_right());
  check(cudaGraphExecDestroy(replay));
  check(cudaGraphDestroy(graph));
}

TEST_F(Api, ThreadsShareAHandleOnSeparateStreams) {
  const Handle staged = handle_with_workspace(Problem(32, 64, 16, TILESMITH_F32));
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&staged, i] {
      EXPECT_NO_THROW({
        const Problem problem(32 + i / 2, 64, 16, TILESMITH_F32);
        EXPECT_EQ(staged.query(problem).strategy, "staged");  // With no context current yet.
        const Stream stream;
        const FloatCase test(problem, i);
        for (int call = 0; call < 50; ++call) staged.gemm(problem, test.operands(), stream.get());
        EXPECT_TRUE(test.is_right());
      });
    });
  }
}

TEST_F(Api, ADamagedCacheOrBinaryGivesAWarningAndARightAnswer) {
  const Problem problem(33, 65, 17, TILESMITH_F32);
  folder.write("sm_" + std::to_string(jit::detect_device().arch) + ".db", "garbage");
  jit::Kernel unloadable = generic_kernel();
  unloadable.image = std::make_shared<const std::string>("not code");
  const Handle with_bad_binary = handle_with(unloadable, problem);
  for (const Handle* server : {&handle, &with_bad_binary}) {
    const FloatCase test(problem);
    server->gemm(problem, test.operands());
    EXPECT_TRUE(test.is_right());
    EXPECT_NE(server->query(problem).warning, "");
  }
}

TEST_F(Api, GenericKernelInEveryType) {
  const auto problem = [](tilesmith_dtype dtype, int layout) {
    Problem result(19, 23, 29, dtype);
    result.layout = layout;
    result.alpha = 2;
    result.beta = -1;
    return result;
  };
  expect_generic_is_right<__half, __half>(problem(TILESMITH_F16, TILESMITH_NN));
  expect_generic_is_right<__nv_bfloat16, __nv_bfloat16>(problem(TILESMITH_BF16, TILESMITH_NT));
  expect_generic_is_right<float, float>(problem(TILESMITH_F32, TILESMITH_TN));
  expect_generic_is_right<float, float>(problem(TILESMITH_TF32, TILESMITH_TT));
  expect_generic_is_right<double, double>(problem(TILESMITH_F64, TILESMITH_NN));
  expect_generic_is_right<__nv_fp8_e4m3, __nv_bfloat16>(problem(TILESMITH_E4M3, TILESMITH_NT));
  expect_generic_is_right<__nv_fp8_e5m2, __nv_bfloat16>(problem(TILESMITH_E5M2, TILESMITH_TN));
  expect_generic_is_right<signed char, int>(problem(TILESMITH_I8, TILESMITH_TT));
  expect_generic_is_right<int, int>(problem(TILESMITH_I32, TILESMITH_NN));
}

TEST_F(Api, GenericKernelWithBatchBiasAndEveryActivation) {
  for (const int activation :
       {TILESMITH_RELU, TILESMITH_GELU, TILESMITH_GELU_TANH, TILESMITH_SILU}) {
    Problem problem(7, 9, 5, TILESMITH_F32);
    problem.batch = 3;
    problem.stride_b = 0;
    problem.alpha = 0.25;
    problem.bias = 1;
    problem.activation = activation;
    expect_generic_is_right<float, float>(problem, 1e-5);
  }
}

TEST_F(Api, GenericKernelWithEmptyDimensions) {
  for (const auto& [m, k] : {std::pair{5, 0}, {0, 5}}) {
    Problem problem(m, 3, k, TILESMITH_F32);
    problem.beta = 2;
    expect_generic_is_right<float, float>(problem);
  }
}

TEST_F(Api, GenericKernelPastTwoBillionOutputs) {
  constexpr std::int64_t kSide = 47'000;
  Problem problem(kSide, kSide, 1, TILESMITH_I8);
  problem.out_dtype = TILESMITH_I8;
  void* memory = nullptr;
  if (cudaMalloc(&memory, kSide * kSide) != cudaSuccess) GTEST_SKIP() << "needs 2.3 GB";
  const std::unique_ptr<void, decltype(&cudaFree)> d(memory, cudaFree);

  std::vector<signed char> counting(kSide);
  for (std::int64_t i = 0; i < kSide; ++i) counting[i] = static_cast<signed char>(i % 101);
  std::vector<signed char> last_only(kSide);
  last_only.back() = 1;
  const DeviceVector<signed char> a(last_only), b(counting);
  const Handle generic = handle_with(generic_kernel(), problem);
  generic.gemm(problem, Operands(a.data(), b.data(), memory));

  std::vector<signed char> last_row(kSide);
  check(cudaMemcpy(last_row.data(), static_cast<char*>(memory) + (kSide - 1) * kSide, kSide,
                   cudaMemcpyDeviceToHost));
  EXPECT_TRUE(last_row == counting);
}

}  // namespace
}  // namespace tilesmith::cache::testing
