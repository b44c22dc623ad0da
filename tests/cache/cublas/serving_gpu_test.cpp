// Served calls beside the real cuBLAS's.
#include <cuda_fp8.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <set>

#include "jit/launch/driver.hpp"
#include "jit/strategy/json.hpp"
#include "tests/cache/cublas/random_product.hpp"
#include "tests/cache/cublas/serving.hpp"
#include "tests/cache/stand_ins.hpp"
#include "tests/scratch_directory.hpp"

namespace tilesmith::cublas::testing {
namespace {

using cache::testing::check;
using cache::testing::DeviceVector;

class ServedOnGpu : public ::testing::Test {
 protected:
  void SetUp() override {
    if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess) GTEST_SKIP() << "no GPU";
    setenv("TILESMITH_CUBLAS", "check", 1);
    tilesmith_cublas_open_cache(folder.path().c_str());
    ASSERT_EQ(cublasCreate(&handle), CUBLAS_STATUS_SUCCESS);
    stream.emplace();
    cublasSetStream(handle, stream->get());
  }
  void TearDown() override {
    if (handle == nullptr) return;
    cublasDestroy(handle);
    EXPECT_EQ(summary()["warning"], "");
  }

  /// Gives each problem that `work` asks for a winner, as `run --tune` would.
  void tune_for(const std::function<void()>& work) {
    const auto calls_by_problem = [] {
      std::map<nlohmann::json, int> calls;
      const nlohmann::json all = summary();
      for (const auto& row : all["problems"]) calls[row["problem"]] = row["calls"];
      return calls;
    };
    auto before = calls_by_problem();
    work();
    std::vector<jit::Problem> problems;
    for (const auto& [problem, calls] : calls_by_problem()) {
      if (calls > before[problem]) problems.push_back(problem.get<jit::Problem>());
    }
    constexpr std::ptrdiff_t kAtOnce = 32;
    for (auto first = problems.begin(); first != problems.end();) {
      const auto last = first + std::min(kAtOnce, problems.end() - first);
      cache::store_entries(folder.path(), cache::testing::stand_in_entries(
                                              {first, last}, jit::detect_device(), folder.path()));
      first = last;
    }
    tilesmith_cublas_open_cache(folder.path().c_str());
  }

  /// In f32, with every element of A equal to `a_value` and B's first row all ones.
  struct Square {
    static constexpr std::int64_t kSize = 512;

    explicit Square(float a_value)
        : a(std::vector(kSize * kSize, a_value)),
          b(first_row()),
          d(std::vector(kSize * kSize, 3.0F)) {
      product.m = product.n = product.k = product.a.ld = product.b.ld = product.d.ld = kSize;
      product.a.data = a.data();
      product.b.data = b.data();
      product.d.data = d.data();
      product.alpha = &alpha;
      product.beta = &beta;
    }
    static std::vector<float> first_row() {
      std::vector<float> values(kSize * kSize);
      for (std::int64_t col = 0; col < kSize; ++col) values[col * kSize] = 1;
      return values;
    }

    DeviceVector<float> a, b, d;
    float alpha = 1, beta = 0;
    Product product;
  };

  ScratchDirectory folder;
  cublasHandle_t handle = nullptr;
  std::optional<cache::testing::Stream> stream;
};

TEST_F(ServedOnGpu, RandomCallsOfEveryEntryPointGiveTheVendorsResults) {
  std::deque<RandomProduct> products;
  unsigned seed = 0;
  for (const EntryPoint& entry : entry_points()) {
    const int count = &entry == &entry_points().back()        ? 44
                      : entry.types == EntryPoint::Types::any ? 5
                                                              : 2;
    for (int i = 0; i < count; ++i) products.emplace_back(entry, seed++);
  }
  tune_for([&] {
    for (RandomProduct& product : products) product.run(handle);
  });

  std::set<std::string> served_entries;
  for (RandomProduct& product : products) {
    SCOPED_TRACE(product.description());
    const RandomProduct::Result theirs = paused([&] { return product.run(handle); });
    RandomProduct::Result ours;
    const std::string outcome = outcome_of([&] { ours = product.run(handle); });
    EXPECT_EQ(ours.status, theirs.status) << outcome;
    if (theirs.status != CUBLAS_STATUS_SUCCESS) continue;
    EXPECT_EQ(outcome, "served");
    if (outcome == "served") served_entries.insert(product.entry.name);
    double largest = 0;
    for (const double value : theirs.d) largest = std::max(largest, std::abs(value));
    const auto [mine, other] = std::ranges::mismatch(ours.d, theirs.d, [&](double x, double y) {
      return std::abs(x - y) <= product.tolerance() * largest;
    });
    EXPECT_TRUE(mine == ours.d.end())
        << "element " << mine - ours.d.begin() << " is " << *mine << ", not " << *other;
  }
  EXPECT_EQ(served_entries.size(), entry_points().size());
  EXPECT_GT(summary()["checked"], products.size() / 2);
  EXPECT_LE(summary()["largest_difference"], 0x1p-7);
}

#if CUBLAS_VERSION >= 120900
TEST_F(ServedOnGpu, QuantisedCallsWithBlockScalesGiveTheVendorsResults) {
  if (jit::detect_device().arch != 90) GTEST_SKIP() << "cuBLASLt has these scales on sm_90 only";
  std::mt19937 random(1);
  // Their sums are exact in f32, in any order.
  const auto integers = [&]<typename T>(T, std::int64_t count) {
    std::vector<T> values(count);
    for (T& value : values) value = T(static_cast<float>(random() % 5) - 2);
    return values;
  };
  constexpr auto kVector = CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F;
  constexpr auto kBlock = CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F;
  constexpr std::int64_t kM = 272, kN = 132;
  const float alpha = 1, beta = 0;
  for (const auto& [mode_a, mode_b, k] :
       {std::tuple(kBlock, kVector, 1024), {kVector, kBlock, 512}, {kVector, kVector, 384}}) {
    const DeviceVector<__nv_fp8_e4m3> a(integers(__nv_fp8_e4m3(), kM * k)),
        b(integers(__nv_fp8_e4m3(), kN * k));
    const DeviceVector<float> scale_a(integers(0.0F, kM * k / 128)),
        scale_b(integers(0.0F, kN * k / 128));
    Product product;
    product.transa = CUBLAS_OP_T;
    product.m = kM;
    product.n = kN;
    product.k = k;
    product.alpha = &alpha;
    product.beta = &beta;
    product.a = {a.data(), CUDA_R_8F_E4M3, k};
    product.b = {b.data(), CUDA_R_8F_E4M3, k};
    product.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale_a.data());
    product.set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scale_b.data());
    product.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode_a);
    product.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode_b);
    const auto multiply = [&] {
      const DeviceVector<float> d(std::vector(kM * kN, 0.5F));
      product.d = {d.data(), CUDA_R_32F, kM};
      EXPECT_EQ(entry_point("cublasLtMatmul").call(handle, product), CUBLAS_STATUS_SUCCESS);
      return d.download();
    };
    tune_for(multiply);
    const std::vector<float> theirs = paused(multiply);
    EXPECT_EQ(outcome_of([&] { EXPECT_EQ(multiply(), theirs); }), "served") << k;
  }
}
#endif

TEST_F(ServedOnGpu, F32IsRoundedToTf32WhereTheVendorDoesSo) {
  Square square(1 + 0x1p-11F + 0x1p-12F);
  const auto for_each_setting = [&](const auto& visit) {
    for (const char* name : {"cublasSgemm_v2", "cublasSgemmEx", "cublasGemmEx", "cublasLtMatmul"}) {
      for (const auto mode : {CUBLAS_DEFAULT_MATH, CUBLAS_TF32_TENSOR_OP_MATH}) {
        for (const auto compute : {CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32}) {
          SCOPED_TRACE(::testing::Message() << name << " math " << mode << " compute " << compute);
          cublasSetMathMode(handle, mode);
          square.product.compute = compute;
          square.product.algo = CUBLAS_GEMM_DEFAULT_TENSOR_OP;  // As PyTorch and CuPy have it.
          visit([&] {
            EXPECT_EQ(entry_point(name).call(handle, square.product), CUBLAS_STATUS_SUCCESS);
            return square.d.download()[0];
          });
        }
      }
    }
  };
  tune_for([&] { for_each_setting([](const auto& multiply) { multiply(); }); });
  for_each_setting([](const auto& multiply) {
    const float theirs = paused(multiply);
    EXPECT_EQ(outcome_of([&] { EXPECT_EQ(multiply(), theirs); }), "served");
  });
}

TEST_F(ServedOnGpu, AnAlphaOfZeroGivesWhatTheVendorGives) {
  Square square(std::numeric_limits<float>::quiet_NaN());
  square.alpha = 0;
  square.beta = 1;
  const DeviceVector<float> scalars{0, 1};
  for (const bool on_device : {false, true}) {
    if (on_device) {
      cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
      square.product.alpha = scalars.data();
      square.product.beta = scalars.data() + 1;
    }
    for (const char* name : {"cublasSgemm_v2", "cublasLtMatmul"}) {
      const auto multiply = [&] {
        const DeviceVector<float> d(std::vector(Square::kSize * Square::kSize, 3.0F));
        square.product.d.data = d.data();
        entry_point(name).call(handle, square.product);
        return d.download()[0];
      };
      tune_for(multiply);
      EXPECT_THAT(multiply(), ::testing::NanSensitiveFloatEq(paused(multiply)))
          << name << on_device;
    }
  }
}

TEST_F(ServedOnGpu, AKernelIsLoadedAndCapturedDuringACapture) {
  Square square(2);
  square.beta = 1;
  const auto multiply = [&] { entry_point("cublasSgemm_v2").call(handle, square.product); };
  tune_for(multiply);
  ASSERT_EQ(square.d.download()[0], 5);

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(stream->get(), cudaStreamCaptureModeGlobal));
  EXPECT_EQ(outcome_of(multiply), "served");
  check(cudaStreamEndCapture(stream->get(), &graph));
  EXPECT_EQ(square.d.download()[0], 5);
  check(cudaGraphInstantiate(&replay, graph, 0));
  for (int i = 0; i < 2; ++i) check(cudaGraphLaunch(replay, stream->get()));
  EXPECT_EQ(square.d.download()[0], 9);
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
}

TEST_F(ServedOnGpu, BadArgumentsGetTheVendorsStatus) {
  Square square(1);
  const std::vector<void (*)(Product&)> mistakes{
      [](Product& p) { p.a.ld = 0; }, [](Product& p) { p.d.ld = 511; },
      [](Product& p) { p.k = -1; }, [](Product& p) { p.b.type = CUDA_R_16F; },
      [](Product& p) { p.compute = CUBLAS_COMPUTE_32I; }};
  for (const char* name : {"cublasGemmEx", "cublasLtMatmul"}) {
    tune_for([&] { entry_point(name).call(handle, square.product); });
    for (std::size_t i = 0; i < mistakes.size(); ++i) {
      Product wrong = square.product;
      mistakes[i](wrong);
      const auto multiply = [&] { return entry_point(name).call(handle, wrong); };
      const cublasStatus_t theirs = paused(multiply);
      EXPECT_NE(outcome_of([&] { EXPECT_EQ(multiply(), theirs); }), "served") << name << i;
    }
  }
}

}  // namespace
}  // namespace tilesmith::cublas::testing
