// Calls of a stand-in cuBLAS, with a stand-in driver that shows what tilesmith launches.
#pragma once

#include <gmock/gmock.h>

#include <initializer_list>
#include <string>
#include <thread>

#include "cache/runtime/arguments.hpp"
#include "tests/cache/cublas/products.hpp"
#include "tests/cache/cublas/serving.hpp"
#include "tests/cache/cublas/stand_in_cublas.hpp"
#include "tests/cache/fake_driver.hpp"
#include "tests/cache/fixtures.hpp"
#include "tilesmith/tilesmith.hpp"

namespace tilesmith::cublas::testing {

using cache::testing::FakeDriver;

inline void* address(std::uintptr_t number) {
  return reinterpret_cast<void*>(number);  // NOLINT(performance-no-int-to-ptr)
}

class Dispatch : public ::testing::Test {
 protected:
  static constexpr std::uintptr_t kA = 0x1000'0000, kB = 0x2000'0000, kD = 0x3000'0000;
  static constexpr const char* kEx = "cublasGemmEx";
  static constexpr const char* kLt = "cublasLtMatmul";

  Dispatch() {
    tilesmith_cublas_open_cache(folder.path().c_str());
    cublasCreate(&handle);
    *stand_in_cublas() = {};
    product.transa = CUBLAS_OP_T;
    product.m = 48;
    product.n = 32;
    product.k = 64;
    product.a = {address(kA), CUDA_R_32F, 80, 8000};
    product.b = {address(kB), CUDA_R_32F, 96, 9600};
    product.d = {address(kD), CUDA_R_32F, 112, 11200};
    product.alpha = &alpha;
    product.beta = &beta;
  }
  ~Dispatch() override { cublasDestroy(handle); }

  /// What `product` is to tilesmith: row-major, so that A and B have changed places.
  static Problem row_major(tilesmith_dtype dtype = TILESMITH_F32) {
    Problem problem(32, 48, 64, dtype);
    problem.layout = TILESMITH_NT;
    problem.lda = 96;
    problem.ldb = 80;
    problem.ldc = problem.ldd = 112;
    return problem;
  }

  /// Stores a winner whose kernel takes one argument. Unless `general`, it serves no other problem.
  void tune(const Problem& problem, const std::string& argument = "a", double vendor_us = 0,
            bool general = false) {
    const std::string workspace =
        argument == "scratch" ? "workspace: {scratch: {bytes: 4096}}\n" : "";
    const auto strategy = jit::strategy_from_text(
        "name: fake\noperation: gemm\n"
        "supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, "
        "group_scales]\n" +
            workspace + "launch: {kernel: multiply, grid: [1], block: [32], args: [" + argument +
            "]}",
        "fake.yaml");
    cache::Entry entry = cache::testing::entry_of(
        strategy, {}, "tuned", cache::row_major_problem(problem), jit::typical_device(90));
    entry.general = general;
    entry.vendor_us = vendor_us;
    cache::store_entries(folder.path(), {entry});
    tilesmith_cublas_open_cache(folder.path().c_str());
  }

  /// Empties the cache, and stores winners for `row_major()` with these values of m.
  void tune_lengths(std::initializer_list<int> lengths, double vendor_us = 0, bool general = true) {
    std::filesystem::remove_all(folder.path());
    for (const int m : lengths) {
      Problem problem = row_major();
      problem.m = m;
      tune(problem, "a", vendor_us, general);
    }
  }

  /// The outcome of a call, once its kernel is ready. Exactly one side must have made the product.
  std::string call(const std::string& name) {
    for (;; std::this_thread::yield()) {
      FakeDriver::last_launch = {};
      stand_in_cublas()->products = 0;
      std::string outcome = outcome_of([&] { status = entry_point(name).call(handle, product); });
      EXPECT_EQ(stand_in_cublas()->products, outcome == "served" ? 0 : 1) << outcome;
      EXPECT_EQ(FakeDriver::last_launch.image, outcome == "served" ? "tuned" : "") << outcome;
      if (outcome != "preparing") return outcome;
    }
  }

  void set_types(cudaDataType in, cudaDataType out) {
    product.a.type = product.b.type = in;
    product.c.type = product.d.type = out;
  }

  ScratchDirectory folder;
  cublasHandle_t handle = nullptr;
  float alpha = 1, beta = 0;
  Product product;
  cublasStatus_t status = CUBLAS_STATUS_SUCCESS;
};

}  // namespace tilesmith::cublas::testing
