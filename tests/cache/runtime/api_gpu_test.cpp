// The API as an application uses it. Inputs are small integers, so that sums are exact.
#include <cublas_v2.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "jit/launch/driver.hpp"
#include "jit/strategy/json.hpp"
#include "tests/cache/runtime/api_fixture.hpp"
#include "tests/cache/stand_ins.hpp"

namespace tilesmith::cache::testing {
namespace {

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
  const auto miss = nlohmann::json::parse(folder.read("misses"));
  EXPECT_EQ(miss.at("problem").get<jit::Problem>(), f32_problem(3, 5, 7));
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

TEST_F(Api, PaddedRowsAtOddOffsetsInPlace) {
  for (const int offset : {1, 8}) {
    Problem problem(72, 88, 104, TILESMITH_F16);
    problem.layout = TILESMITH_NT;
    problem.lda = problem.ldb = problem.ldc = problem.ldd = 104 + offset;
    problem.beta = -1;
    const Case<__half, __half> test(problem, 1, offset);
    Operands operands = test.operands();
    operands.c = operands.d;
    handle.gemm(problem, operands);
    EXPECT_TRUE(test.is_right()) << "offset " << offset;
  }
}

TEST_F(Api, ScalesBiasAndBatchInBothOrders) {
  for (const int order : {TILESMITH_ROW_MAJOR, TILESMITH_COLUMN_MAJOR}) {
    SCOPED_TRACE(order == TILESMITH_ROW_MAJOR ? "row-major" : "column-major");
    Problem problem(48, 80, 96, TILESMITH_E4M3);
    problem.out_dtype = TILESMITH_F32;
    problem.order = order;
    problem.layout = order == TILESMITH_ROW_MAJOR ? TILESMITH_NT : TILESMITH_TN;
    problem.batch = 3;
    problem.scale_a = TILESMITH_SCALE_ROW;
    problem.scale_b = TILESMITH_SCALE_TENSOR;
    problem.bias = 1;
    problem.activation = TILESMITH_RELU;
    const Case<__nv_fp8_e4m3, float> test(problem);
    handle.gemm(problem, test.operands());
    const Info info = handle.query(problem);
    EXPECT_TRUE(test.is_right()) << info.strategy << " " << info.config;
    EXPECT_EQ(info.warning, "");
    expect_generic_is_right<__nv_fp8_e4m3, float>(problem);
  }
}

TEST_F(Api, AFunctionIsAppliedLast) {
  Problem problem(40, 72, 64, TILESMITH_F16);
  problem.out_dtype = TILESMITH_F32;
  problem.bias = 1;
  problem.activation = TILESMITH_RELU;
  problem.function = "__device__ float epilogue(float x) { return 3 - x * x; }";
  const Case<__half, float> test(problem);
  handle.gemm(problem, test.operands());
  const Info info = handle.query(problem);
  EXPECT_TRUE(test.is_right(0, [](double x) { return 3 - x * x; }))
      << info.strategy << " " << info.config;
}

/// Exits with 0 if the answer is right and no library of the toolkit has been loaded.
[[noreturn]] void multiply_from(const char* cache, const Problem& problem) {
  const Handle handle(cache);
  const Case<__half, __half> test(problem);
  handle.gemm(problem, test.operands());
  const bool right = test.is_right();
  std::string faults = right ? "" : "a wrong answer\n";
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    for (const char* library : {"libnvrtc", "libcublas", "libcurand", "libcudart"}) {
      if (line.find(library) != std::string::npos) faults += line + '\n';
    }
  }
  if (handle.query(problem).match != "nearest") faults += "not the stored kernel\n";
  std::fputs(faults.c_str(), stderr);
  std::_Exit(faults.empty() ? 0 : 1);
}

TEST_F(Api, ATunedCacheNeedsOnlyTheDriver) {
  // This style runs the test again in a new process, which finds the folder in its environment.
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  constexpr const char* kVariable = "TILESMITH_TEST_FOLDER";
  if (std::getenv(kVariable) == nullptr) {
    setenv(kVariable, folder.path().c_str(), 1);
    const jit::Problem tuned = row_major_problem(Problem(128, 128, 128, TILESMITH_F16));
    store_entries(folder.path(),
                  stand_in_entries({tuned}, jit::detect_device(), ScratchDirectory().path()));
  } else {
    std::filesystem::remove(folder.path());  // The new process runs no destructor.
  }
  EXPECT_EXIT(multiply_from(std::getenv(kVariable), Problem(100, 128, 128, TILESMITH_F16)),
              ::testing::ExitedWithCode(0), "");
  unsetenv(kVariable);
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

TEST_F(Api, WithAnAlphaOfZeroNothingOfAOrBReachesD) {
  const DeviceVector<float> poison(std::vector<float>(64, NAN)), d(std::vector<float>(64, 3));
  Problem problem(8, 8, 8, TILESMITH_F32);
  problem.alpha = 0;
  problem.beta = 2;
  Operands operands(poison.data(), nullptr, d.data());
  operands.c = d.data();
  handle.gemm(problem, operands);
  EXPECT_EQ(d.download(), std::vector<float>(64, 6));
}

TEST_F(Api, AKernelThatNeedsMoreWorkspaceThanTheGpuHasGivesWay) {
  const Problem problem(33, 65, 17, TILESMITH_F32);
  folder.write("greedy.cu", R"(extern "C" __global__ void greedy(char* all) { *all = 0; })");
  const jit::StrategyPtr greedy = jit::load_strategy(folder.write("greedy.yaml", R"(
      name: greedy
      operation: gemm
      source: greedy.cu
      workspace: {all: {bytes: 512 * 1024 * 1024 * 1024}}
      launch: {kernel: greedy, grid: 1, block: 1, args: [all]})"));
  const Handle server = handle_with(
      jit::build_kernel(greedy, {}, row_major_problem(problem), jit::detect_device()), problem);
  ASSERT_EQ(server.query(problem).strategy, "greedy");
  const FloatCase test(problem);
  server.gemm(problem, test.operands());
  EXPECT_TRUE(test.is_right());
}

TEST_F(Api, I8ToF32TakesScalarsThatAreNotIntegers) {
  Problem problem(70, 48, 96, TILESMITH_I8);
  problem.out_dtype = TILESMITH_F32;
  problem.layout = TILESMITH_NT;
  problem.alpha = 0.25;
  problem.beta = -1.5;
  problem.bias = 1;
  problem.scale_a = TILESMITH_SCALE_ROW;
  expect_generic_is_right<signed char, float>(problem);
  EXPECT_NE(handle.query(problem).strategy, "generic") << handle.query(problem).warning;
  const Case<signed char, float> test(problem);
  handle.gemm(problem, test.operands());
  EXPECT_TRUE(test.is_right());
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

TEST_F(Api, GenericKernelRoundsTf32ToTheNearest) {
  const Problem problem(3, 1, 1, TILESMITH_TF32);
  const DeviceVector<float> a({1 + 0x1p-11F + 0x1p-12F, -1 - 0x1p-12F, INFINITY});
  const DeviceVector<float> b(std::vector{1 + 0x1p-12F}), d({0, 0, 0});
  const Handle generic = handle_with(generic_kernel(), problem);
  generic.gemm(problem, Operands(a.data(), b.data(), d.data()));
  EXPECT_EQ(d.download(), (std::vector<float>{1 + 0x1p-10F, -1, INFINITY}));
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
