// Packed weights and block-scaled fp8 through the API, against sums on the CPU that are exact.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <bit>
#include <cmath>

#include "jit/problem/packing.hpp"
#include "jit/strategy/space.hpp"
#include "tests/cache/runtime/api_fixture.hpp"

namespace tilesmith::cache::testing {
namespace {

/// From `least` on, `count` whole numbers.
template <typename T>
std::vector<T> random_integers(std::int64_t size, int least, int count) {
  std::mt19937 random(size);
  std::vector<T> values(size);
  for (T& value : values) value = T(static_cast<float>(least + static_cast<int>(random() % count)));
  return values;
}

/// `term(row, col, depth)` summed along k.
template <typename Term>
std::vector<float> sums_of(const Problem& p, const Term& term) {
  std::vector<float> sums(p.m * p.n);
  for (std::int64_t at = 0; at < p.m * p.n; ++at) {
    for (std::int64_t depth = 0; depth < p.k; ++depth) sums[at] += term(at / p.n, at % p.n, depth);
  }
  return sums;
}

TEST_F(Api, QuantisedWeightsInFourBitsWithGroupScalesAndZeroPoints) {
  for (const std::int64_t m : {1, 70}) {
    Problem p(m, 48, 192, TILESMITH_F16);
    p.b_dtype = TILESMITH_I4;
    p.out_dtype = TILESMITH_F32;
    p.layout = TILESMITH_NT;
    p.scale_b = TILESMITH_SCALE_GROUP64;
    p.zero_b = 1;
    const auto a = random_integers<__half>(m * p.k, -2, 5);
    const auto codes = random_integers<std::uint8_t>(p.n * p.k / 2, 0, 256);
    const auto scales = random_integers<__half>(p.n * 3, -3, 7);
    const auto zeros = random_integers<std::uint8_t>(p.n * 3, 0, 17);
    const auto expected = sums_of(p, [&](std::int64_t row, std::int64_t col, std::int64_t depth) {
      const auto code =
          static_cast<int>(jit::code_at(codes.data(), jit::code_index(col, depth, p.k, 4), 4));
      const std::int64_t group = jit::group_index(col, depth / 64, 3);
      return __half2float(a[row * p.k + depth]) * static_cast<float>(code - zeros[group]) *
             __half2float(scales[group]);
    });

    const DeviceVector<__half> gpu_a(a), gpu_scales(scales);
    const DeviceVector<std::uint8_t> gpu_codes(codes), gpu_zeros(zeros);
    const Handle generic = handle_with(generic_kernel(), p);
    for (const Handle* served_by : {&handle, &generic}) {
      const DeviceVector<float> d(std::vector<float>(expected.size(), -1));
      Operands operands(gpu_a.data(), gpu_codes.data(), d.data());
      operands.scale_b = reinterpret_cast<const float*>(gpu_scales.data());
      operands.zero_b = gpu_zeros.data();
      served_by->gemm(p, operands);
      EXPECT_EQ(d.download(), expected) << served_by->query(p).strategy;
    }
  }
}

TEST_F(Api, QuantisedMxfp4TakesEveryScale) {
  Problem p(64, 256, 64, TILESMITH_BF16);
  p.b_dtype = TILESMITH_E2M1;
  p.out_dtype = TILESMITH_F32;
  p.layout = TILESMITH_NT;
  p.scale_b = TILESMITH_SCALE_GROUP32;
  // A is the identity, and a column's scale is its number. Codes whose weight bf16 lacks stay 0.
  std::vector<__nv_bfloat16> a(p.m * p.k, __nv_bfloat16(0.F));
  std::vector<std::uint8_t> codes(p.n * p.k / 2), scales(p.n * 2);
  std::vector<float> expected(p.m * p.n);
  for (std::int64_t at = 0; at < p.m * p.n; ++at) {
    const std::int64_t depth = at / p.n, col = at % p.n;
    a[depth * p.k + depth] = __nv_bfloat16(1.F);
    scales[jit::group_index(col, depth / 32, 2)] = col;
    const float weight =
        jit::e2m1_value(depth % 16) * std::bit_cast<float>(jit::e8m0_as_f32_bits(col));
    if (!std::isnormal(weight) && !std::isnan(weight)) continue;
    const std::int64_t index = jit::code_index(col, depth, p.k, 4);
    codes[index / 2] |= depth % 16 << index % 2 * 4;
    expected[at] = weight;
  }

  const DeviceVector<__nv_bfloat16> gpu_a(a);
  const DeviceVector<std::uint8_t> gpu_codes(codes), gpu_scales(scales);
  const jit::Problem problem = row_major_problem(p);
  const jit::Device device = jit::detect_device();
  int strategies = 0;
  for (const jit::StrategyPtr& strategy : jit::builtin_strategies()) {
    if (jit::why_not_applicable(*strategy, problem, device)) continue;
    const auto config = jit::default_config(strategy, problem, device);
    if (!config) FAIL() << strategy->name << " applies, but has no valid configuration";
    const DeviceVector<float> d(std::vector<float>(expected.size(), -1));
    Operands operands(gpu_a.data(), gpu_codes.data(), d.data());
    operands.scale_b = reinterpret_cast<const float*>(gpu_scales.data());
    handle_with(jit::build_kernel(strategy, *config, problem, device), p).gemm(p, operands);
    const std::vector<float> got = d.download();
    const auto same = [](float x, float y) { return x == y || (std::isnan(x) && std::isnan(y)); };
    const auto wrong = std::ranges::mismatch(got, expected, same).in1;
    EXPECT_TRUE(wrong == got.end()) << strategy->name << ", scale " << (wrong - got.begin()) % p.n;
    ++strategies;
  }
  EXPECT_GT(strategies, 0);
}

TEST_F(Api, QuantisedFp8WithBlockScalesInEitherOrder) {
  Problem p(5, 130, 384, TILESMITH_E4M3);
  p.out_dtype = TILESMITH_F32;
  p.layout = TILESMITH_NT;
  p.scale_a = TILESMITH_SCALE_GROUP128;
  p.scale_b = TILESMITH_SCALE_BLOCK128;
  const auto a = random_integers<__nv_fp8_e4m3>(p.m * p.k, -2, 5);
  const auto b = random_integers<__nv_fp8_e4m3>(p.n * p.k, -2, 5);
  const auto scale_a = random_integers<float>(3 * p.m, 1, 9);
  const std::vector<float> scale_b{1, 2, 3, -4, 5, 6};
  const auto expected = sums_of(p, [&](std::int64_t row, std::int64_t col, std::int64_t depth) {
    return static_cast<float>(a[row * p.k + depth]) * scale_a[depth / 128 * p.m + row] *
           static_cast<float>(b[col * p.k + depth]) * scale_b[col / 128 * 3 + depth / 128];
  });

  const DeviceVector<__nv_fp8_e4m3> gpu_a(a), gpu_b(b);
  const DeviceVector<float> gpu_scale_a(scale_a, 1), gpu_scale_b(scale_b, 1);
  Operands operands(gpu_a.data(), gpu_b.data(), nullptr);
  operands.scale_a = gpu_scale_a.data();
  operands.scale_b = gpu_scale_b.data();
  const auto product = [&] {
    const DeviceVector<float> d(std::vector<float>(expected.size(), -1));
    operands.d = d.data();
    handle.gemm(p, operands);
    return d.download();
  };
  EXPECT_EQ(product(), expected);

  // The transpose of all, as a caller of cuBLASLt has it.
  p.order = TILESMITH_COLUMN_MAJOR;
  p.layout = TILESMITH_TN;
  std::swap(p.m, p.n);
  std::swap(p.scale_a, p.scale_b);
  std::swap(operands.a, operands.b);
  operands.scale_a = gpu_scale_b.data();
  operands.scale_b = gpu_scale_a.data();
  EXPECT_EQ(product(), expected);
}

}  // namespace
}  // namespace tilesmith::cache::testing
