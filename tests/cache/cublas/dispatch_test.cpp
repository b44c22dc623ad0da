// Which calls are served, and as what. serving_gpu_test.cpp checks their results.
#include <algorithm>
#include <chrono>
#include <fstream>
#include <functional>
#include <vector>

#include "cache/runtime/gemm_ex.hpp"
#include "cache/store/format.hpp"
#include "tests/cache/cublas/dispatch_fixture.hpp"

namespace tilesmith::cublas::testing {
namespace {

using ::testing::ElementsAreArray;
using ::testing::HasSubstr;

TEST_F(Dispatch, EveryEntryPointIsPassedOnUntilItsProblemIsTuned) {
  const double f64[] = {1, 0};        // NOLINT(*-c-arrays)
  const __half f16[] = {1.0F, 0.0F};  // NOLINT(*-c-arrays)
  for (const EntryPoint& entry : entry_points()) {
    SCOPED_TRACE(entry.name);
    std::filesystem::remove_all(folder.path());
    tilesmith_cublas_open_cache(folder.path().c_str());
    const bool is_f64 = entry.types == EntryPoint::Types::f64;
    const bool is_f16 = entry.types == EntryPoint::Types::f16;
    product.alpha = is_f64   ? static_cast<const void*>(&f64[0])
                    : is_f16 ? static_cast<const void*>(&f16[0])
                             : &alpha;
    product.beta = is_f64   ? static_cast<const void*>(&f64[1])
                   : is_f16 ? static_cast<const void*>(&f16[1])
                            : &beta;
    product.batch = entry.batched ? 3 : 1;
    EXPECT_EQ(call(entry.name), "untuned");
    EXPECT_EQ(stand_in_cublas()->last_name, entry.name);

    Problem problem = row_major(is_f64 ? TILESMITH_F64 : is_f16 ? TILESMITH_F16 : TILESMITH_F32);
    problem.batch = product.batch;
    problem.stride_a = 9600;
    problem.stride_b = 8000;
    problem.stride_d = 11200;
    tune(problem);
    EXPECT_EQ(call(entry.name), "served");
    EXPECT_EQ(FakeDriver::last_launch.pointer, kB);
    EXPECT_EQ(status, CUBLAS_STATUS_SUCCESS);
  }
}

TEST_F(Dispatch, ACallThatIsPassedOnKeepsItsArgumentsAndItsStatus) {
  set_types(CUDA_R_16F, CUDA_R_16BF);
  product.batch = 3;
  product.algo = CUBLAS_GEMM_ALGO7;
  stand_in_cublas()->status = CUBLAS_STATUS_NOT_SUPPORTED;
  const auto low = [](const void* pointer) {
    return static_cast<int>(reinterpret_cast<std::intptr_t>(pointer));
  };
  const std::vector<int> expected{0,
                                  CUBLAS_OP_T,
                                  CUBLAS_OP_N,
                                  48,
                                  32,
                                  64,
                                  low(&alpha),
                                  kA,
                                  CUDA_R_16F,
                                  80,
                                  8000,
                                  kB,
                                  CUDA_R_16F,
                                  96,
                                  9600,
                                  low(&beta),
                                  kD,
                                  CUDA_R_16BF,
                                  112,
                                  11200,
                                  3,
                                  CUBLAS_COMPUTE_32F,
                                  7};
  for (const char* name : {"cublasGemmStridedBatchedEx", "cublasGemmStridedBatchedEx_64"}) {
    EXPECT_EQ(call(name), "options");
    EXPECT_EQ(status, CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT_THAT(stand_in_cublas()->last_arguments, ElementsAreArray(expected));
  }
}

TEST_F(Dispatch, AWinnerThatTheVendorBeatIsNotServed) {
  tune(row_major(), "a", 9);
  EXPECT_EQ(call(kEx), "vendor_faster");
  std::filesystem::remove_all(folder.path());
  tune(row_major(), "a", 12);
  const double saved_us = summary()["saved_gpu_us"];
  EXPECT_EQ(call(kEx), "served");
  EXPECT_EQ(summary()["saved_gpu_us"], saved_us + 2);
}

TEST_F(Dispatch, ALengthBetweenTwoWinnersOfItsWeightIsServed) {
  tune_lengths({16, 64});
  EXPECT_EQ(call(kEx), "served");
  EXPECT_EQ(call(kLt), "served");
  for (const int outside : {15, 31, 33, 65}) {
    product.n = outside;
    EXPECT_EQ(call(kEx), "untuned") << outside;
  }
  product.n = 32;
  product.m = 44;
  EXPECT_EQ(call(kEx), "untuned");
  product.m = 48;

  tune_lengths({16, 64}, 9);
  EXPECT_EQ(call(kEx), "vendor_faster");
  tune_lengths({16, 64}, 0, /*general=*/false);
  EXPECT_EQ(call(kEx), "untuned");
}

TEST_F(Dispatch, ALengthBetweenWinnersDoesNotWaitForItsKernel) {
  tune_lengths({16, 64});
  product.n = 1000;
  ASSERT_EQ(call(kEx), "untuned");  // The cache has been read.
  product.n = 32;
  EXPECT_EQ(outcome_of([&] { entry_point(kEx).call(handle, product); }), "preparing");
  EXPECT_EQ(call(kEx), "served");
}

TEST_F(Dispatch, ACallWaitsForALoadButNotForTheChoicesBehindIt) {
  using Clock = std::chrono::steady_clock;
  const auto multiply = [&](int length) {
    product.n = length;
    FakeDriver::last_launch = {};
    const Clock::time_point start = Clock::now();
    entry_point(kEx).call(handle, product);
    return Clock::now() - start;
  };
  // A wait for the held choice would last for the limit of 12 ms in every round.
  auto shortest = Clock::duration::max();
  for (int round = 0; round < 5; ++round) {
    tune_lengths({32, 64});
    product.n = 1000;
    ASSERT_EQ(call(kEx), "untuned");  // The cache has been read.
    const int pushes = FakeDriver::pushes;
    multiply(40);
    while (FakeDriver::pushes == pushes) std::this_thread::yield();
    FakeDriver::holds_pushes = true;
    multiply(41);
    auto longest = Clock::duration::zero();
    while (FakeDriver::last_launch.image.empty()) longest = std::max(longest, multiply(40));
    shortest = std::min(shortest, longest);
    FakeDriver::holds_pushes = false;
    FakeDriver::holds_pushes.notify_all();
    product.n = 41;
    EXPECT_EQ(call(kEx), "served");
  }
  EXPECT_LT(shortest, std::chrono::milliseconds(12));
}

TEST_F(Dispatch, OnlyALengthInAWideGapWantsTuning) {
  tune_lengths({256, 320, 512});
  for (const auto& [m, wanted] : {std::pair{301, false}, {401, true}}) {
    product.n = m;
    EXPECT_EQ(call(kEx), "served");
    const nlohmann::json problems = summary()["problems"];
    std::vector<bool> wants;
    for (const auto& row : problems) {
      if (row["problem"]["m"] == m) wants.push_back(row["wants_tuning"]);
    }
    EXPECT_EQ(wants, std::vector<bool>{wanted}) << m;
  }
}

TEST_F(Dispatch, TheHandlesStreamAndSmTargetHold) {
  tune(row_major());
  cache::testing::FakeStream stream;
  cublasSetStream(handle, stream.get());
  for (const char* name : {kEx, kLt}) {
    EXPECT_EQ(call(name), "served");
    EXPECT_EQ(FakeDriver::last_launch.stream, stream.get());
  }
  for (const auto& [sms, outcome] : {std::pair{100, "options"}, {132, "served"}}) {
    cublasSetSmCountTarget(handle, sms);
    product.set(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, sms);
    EXPECT_EQ(call(kEx), outcome);
    EXPECT_EQ(call(kLt), outcome);
  }
}

TEST_F(Dispatch, TheMathModeDecidesOnTf32) {
  tune(row_major(TILESMITH_TF32));
  EXPECT_EQ(call("cublasSgemm_v2"), "untuned");
  cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH);
  EXPECT_EQ(call("cublasSgemm_v2"), "served");
  product.algo = CUBLAS_GEMM_DEFAULT_TENSOR_OP;
  EXPECT_EQ(call(kEx), "served");
  EXPECT_EQ(call(kLt), "untuned");
  product.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  EXPECT_EQ(call(kLt), "served");
  cublasSetMathMode(handle, CUBLAS_PEDANTIC_MATH);
  EXPECT_EQ(call(kEx), "options");
  product.compute = CUBLAS_COMPUTE_32F_PEDANTIC;
  EXPECT_EQ(call(kLt), "options");
}

TEST_F(Dispatch, TheTf32OverrideKeepsF32) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which reads the variable.
  tune(row_major(TILESMITH_F32));
  product.compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
  const auto call_and_exit = [&] {
    const bool served = call(kEx) == "served";
    std::filesystem::remove_all(folder.path());
    std::exit(served ? 0 : 1);
  };
  EXPECT_EXIT(call_and_exit(), ::testing::ExitedWithCode(0), "");
  unsetenv("NVIDIA_TF32_OVERRIDE");
}

TEST_F(Dispatch, F32IsEmulatedWhereCublasIsAskedForThat) {
  tune(row_major(TILESMITH_F32_EMULATED));
  EXPECT_EQ(call("cublasSgemm_v2"), "untuned");
  cublasSetMathMode(handle, static_cast<cublasMath_t>(cache::kEmulatedMath));
  EXPECT_EQ(call("cublasSgemm_v2"), "served");
  EXPECT_EQ(call(kLt), "untuned");
  cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);
  product.compute = static_cast<cublasComputeType_t>(cache::kEmulatedCompute);
  for (const char* name : {kEx, kLt}) EXPECT_EQ(call(name), "served");
  set_types(CUDA_R_16F, CUDA_R_16F);
  EXPECT_EQ(call(kEx), "types");
}

TEST_F(Dispatch, AVariableHasPlainF32Emulated) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which reads the variable.
  tune(row_major(TILESMITH_F32_EMULATED));
  const auto call_and_exit = [&](const char* variable, const char* value) {
    setenv(variable, value, 1);
    std::string outcomes = call("cublasSgemm_v2");
    for (const auto compute :
         {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_32F_PEDANTIC}) {
      product.compute = compute;
      outcomes += ' ' + call(kLt);
    }
    std::filesystem::remove_all(folder.path());
    std::fputs(outcomes.c_str(), stderr);
    std::exit(0);
  };
  constexpr const char* kOutcomes = "served served untuned options";
  EXPECT_EXIT(call_and_exit("TILESMITH_F32", "emulated"), ::testing::ExitedWithCode(0), kOutcomes);
  EXPECT_EXIT(call_and_exit("CUBLAS_EMULATE_SINGLE_PRECISION", "1"), ::testing::ExitedWithCode(0),
              kOutcomes);
}

TEST_F(Dispatch, ScalarsOnTheDeviceAreNotReadOnTheHost) {
  Problem problem = row_major();
  problem.device_scalars = 1;
  tune(problem, "beta_ptr");
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  product.alpha = address(0x100);
  product.beta = address(0x200);
  for (const char* name : {kEx, kLt}) {
    EXPECT_EQ(call(name), "served");
    EXPECT_EQ(FakeDriver::last_launch.pointer, 0x200);
  }
}

TEST_F(Dispatch, EmptyAndBadCallsAreTheVendors) {
  tune(row_major());
  const Product good = product;
  const float zero = 0;
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { product.alpha = &zero; }, "trivial"},
      {[&] { product.k = 0; }, "trivial"},
      {[&] { product.alpha = nullptr; }, "invalid"},
      {[&] { product.m = -1; }, "invalid"},
      {[&] { product.a.ld = 0; }, "invalid"},
      {[&] { product.a.ld = 63; }, "invalid"},
      {[&] { product.a.data = nullptr; }, "invalid"},
      {[&] { product.a.data = address(kA + 1); }, "invalid"},
      {[&] { product.d.data = address(kB); }, "invalid"},
      {[&] { product.b.type = CUDA_R_16F; }, "types"},
      {[&] { set_types(CUDA_C_32F, CUDA_C_32F); }, "types"},
      {[&] { set_types(CUDA_R_32F, CUDA_R_16F); }, "types"},
  };
  for (const char* name : {kEx, kLt}) {
    for (std::size_t i = 0; i < cases.size(); ++i) {
      product = good;
      cases[i].first();
      EXPECT_EQ(call(name), cases[i].second) << name << " case " << i;
    }
    product = good;
    EXPECT_EQ(call(name), "served");
  }
  EXPECT_EQ(entry_point(kEx).call(nullptr, product), CUBLAS_STATUS_NOT_INITIALIZED);
}

TEST_F(Dispatch, LtHasItsEpiloguesScalesAndOrders) {
  Problem problem = row_major();
  problem.bias = 1;
  problem.activation = TILESMITH_GELU_TANH;
  tune(problem, "bias");
  const Product plain = product;
  product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
  product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, address(0x500));
  EXPECT_EQ(call(kLt), "served");
  EXPECT_EQ(FakeDriver::last_launch.pointer, 0x500);

  const Product fused = product;
  const std::vector<std::function<void()>> lacking{
      [&] { product.set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_AUX_BIAS); },
      [&] { product.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, CUDA_R_16F); },
      [&] { product.set(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, std::int64_t{48}); },
      [&] { product.set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, address(0x600)); },
      [&] { product.set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER, address(0x600)); },
      [&] { product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, address(0x600)); },
      [&] { product.d.order = CUBLASLT_ORDER_ROW; },
      [&] { product.b.order = CUBLASLT_ORDER_COL32; },
      [&] {
        product.c = {address(0x4000'0000), CUDA_R_16F, 112};
      },
  };
  for (std::size_t i = 0; i < lacking.size(); ++i) {
    product = fused;
    lacking[i]();
    EXPECT_EQ(call(kLt), "types") << i;
  }

  // A row-major A is the column-major one's transpose.
  product = fused;
  product.transa = CUBLAS_OP_N;
  product.a.order = CUBLASLT_ORDER_ROW;
  EXPECT_EQ(call(kLt), "served");

  problem = row_major(TILESMITH_E4M3);
  problem.scale_b = TILESMITH_SCALE_TENSOR;
  tune(problem, "scale_b_ptr");
  product = plain;
  set_types(CUDA_R_8F_E4M3, CUDA_R_16BF);
  product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, address(0x700));
  EXPECT_EQ(call(kLt), "served");
  EXPECT_EQ(FakeDriver::last_launch.pointer, 0x700);
  product.set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
  EXPECT_EQ(call(kLt), "options");
}

#if CUBLAS_VERSION >= 120900
TEST_F(Dispatch, LtHasBlockScalesWhereItsOrdersAreOurs) {
  Problem problem = row_major(TILESMITH_E4M3);
  problem.k = problem.lda = problem.ldb = product.k = product.a.ld = product.b.ld = 512;
  problem.scale_a = TILESMITH_SCALE_GROUP128;
  problem.scale_b = TILESMITH_SCALE_BLOCK128;
  tune(problem, "scale_b_ptr");
  set_types(CUDA_R_8F_E4M3, CUDA_R_16BF);
  product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, address(0x700));
  product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, address(0x800));
  product.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
  product.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
  EXPECT_EQ(call(kLt), "served");
  EXPECT_EQ(FakeDriver::last_launch.pointer, 0x700);

  const Product served = product;
  const std::vector<void (*)(Product&)> others{
      [](Product& p) { p.k = 384; },
      [](Product& p) { p.n = 30; },
      [](Product& p) { p.batch = 2; },
      [](Product& p) { p.transb = CUBLAS_OP_T; },
      [](Product& p) { p.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, address(0)); },
      [](Product& p) {
        p.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F);
      },
      [](Product& p) {
        p.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0);
      }};
  for (std::size_t i = 0; i < others.size(); ++i) {
    product = served;
    others[i](product);
    EXPECT_EQ(call(kLt), "types") << i;
  }
}
#endif

TEST_F(Dispatch, AnAttributeThatWeDoNotKnowMustHaveItsDefault) {
  tune(row_major());
  ASSERT_EQ(call(kLt), "served");
  stand_in_cublas()->newer_attribute = 1;
  EXPECT_EQ(call(kLt), "types");
  *stand_in_cublas() = {};

  const Product plain = product;
  for (const auto attribute : {CUBLASLT_MATMUL_DESC_TRANSC, CUBLASLT_MATMUL_DESC_FILL_MODE}) {
    product = plain;
    product.set(attribute, 1);
    EXPECT_EQ(call(kLt), "types") << attribute;
  }
  product = plain;
  product.set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, std::int64_t{128});  // With no such epilogue.
  EXPECT_EQ(call(kLt), "served");
}

TEST_F(Dispatch, IntegerSumsThatMightOverflowAreTheVendors) {
  tune(row_major(TILESMITH_I8));
  const std::int32_t one = 1;
  set_types(CUDA_R_8I, CUDA_R_32I);
  product.compute = CUBLAS_COMPUTE_32I;
  product.alpha = &one;
  EXPECT_EQ(call(kEx), "served");
  product.k = product.a.ld = product.b.ld = 1 << 17;
  EXPECT_EQ(call(kEx), "types");
}

TEST_F(Dispatch, WhatLtWouldRefuseIsNotServed) {
  tune(row_major());
  stand_in_cublas()->status = CUBLAS_STATUS_NOT_SUPPORTED;
  EXPECT_EQ(call(kLt), "invalid");
  EXPECT_EQ(status, CUBLAS_STATUS_NOT_SUPPORTED);
  stand_in_cublas()->status = CUBLAS_STATUS_SUCCESS;
  EXPECT_EQ(call(kLt), "served");
  product.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, address(0x500));  // With no epilogue to use it.
  EXPECT_EQ(call(kLt), "invalid");
}

TEST_F(Dispatch, AKernelIsLoadedOnlyWhenAStreamRests) {
  tune(row_major());
  cache::testing::FakeStream stream{.busy = true};
  cublasSetStream(handle, stream.get());
  const auto multiply = [&] { entry_point(kEx).call(handle, product); };
  for (int i = 0; i < 3; ++i) EXPECT_EQ(outcome_of(multiply), "preparing");
  stream.busy = false;
  EXPECT_EQ(call(kEx), "served");
}

TEST_F(Dispatch, TheCallersWorkspaceIsUsedAndAGraphGetsNoOther) {
  tune(row_major(), "scratch");
  cache::testing::FakeStream stream{.id = 7, .capturing = true};
  cublasSetStream(handle, stream.get());
  const int allocations = FakeDriver::allocations;
  EXPECT_EQ(call(kEx), "workspace");
  EXPECT_EQ(call(kLt), "workspace");

  cublasSetWorkspace(handle, address(0x5000'0000), 4096);
  EXPECT_EQ(call(kEx), "served");
  EXPECT_EQ(FakeDriver::last_launch.pointer, 0x5000'0000);
  product.workspace = address(0x6000'0000);
  product.workspace_bytes = 4096;
  EXPECT_EQ(call(kLt), "served");
  EXPECT_EQ(FakeDriver::last_launch.pointer, 0x6000'0000);
  product.workspace_bytes = 4095;
  EXPECT_EQ(call(kLt), "workspace");
  cublasSetStream(handle, stream.get());
  EXPECT_EQ(call(kEx), "workspace");
  EXPECT_EQ(FakeDriver::allocations, allocations);

  stream.capturing = false;
  EXPECT_EQ(call(kEx), "served");
  EXPECT_EQ(FakeDriver::allocations, allocations + 1);
}

TEST_F(Dispatch, WithoutMemoryOrWithADamagedCacheTheVendorAnswers) {
  tune(row_major(), "scratch");
  FakeDriver::free_bytes = 100;
  EXPECT_EQ(call(kEx), "workspace");
  FakeDriver::free_bytes = SIZE_MAX;

  std::ofstream(cache::winners_file(folder.path(), 90)) << std::string(5000, 'x');
  tilesmith_cublas_open_cache(folder.path().c_str());
  EXPECT_EQ(call(kEx), "failed");
  EXPECT_EQ(status, CUBLAS_STATUS_SUCCESS);
  EXPECT_THAT(summary()["warning"].get<std::string>(), HasSubstr("damaged"));
}

TEST_F(Dispatch, PausesNestAndThreadsAreAllCounted) {
  tune(row_major());
  tilesmith_cublas_pause();
  EXPECT_EQ(paused([&] { return call(kEx); }), "");
  EXPECT_EQ(call(kEx), "");
  tilesmith_cublas_resume();
  ASSERT_EQ(call(kEx), "served");

  const int served = summary()["served"];
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      cublasHandle_t own = nullptr;
      cublasCreate(&own);
      for (int i = 0; i < 1000; ++i) entry_point(kEx).call(own, product);
      cublasDestroy(own);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(summary()["served"], served + 4000);
}

}  // namespace
}  // namespace tilesmith::cublas::testing
