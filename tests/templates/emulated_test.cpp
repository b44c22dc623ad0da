// What f32_emulated promises beyond the verifier's bound: no more error than cuBLAS's f32, and the
// infinities, NaN and range of f32.
#include <fmt/core.h>

#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "jit/strategy/space.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/vendor/vendor.hpp"

namespace tilesmith::tuner {
namespace {

using Values = std::vector<float>;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

/// In the layout nt, so each line of both operands lies along k.
struct Inputs {
  std::int64_t side, k;
  Values a = Values(side * k), b = Values(side * k);

  [[nodiscard]] jit::Problem problem() const {
    jit::Problem made;
    made.m = made.n = side;
    made.k = k;
    made.dtype = jit::DType::f32_emulated;
    made.layout = jit::Layout::nt;
    return jit::completed(made);
  }

  /// An element of D in f64, and the root of its terms' squares.
  [[nodiscard]] std::pair<double, double> exact(std::int64_t index) const {
    double sum = 0, squares = 0;
    for (std::int64_t i = 0; i < k; ++i) {
      const double term = double{a[index / side * k + i]} * b[index % side * k + i];
      sum += term;
      squares += term * term;
    }
    return {sum, std::sqrt(squares)};
  }
};

enum class Data { normal, positive, cancelling, wide };
constexpr std::array kDataNames{"normal", "positive", "cancelling", "spanning 2^60"};

Inputs drawn(std::int64_t side, std::int64_t k, Data data) {
  Inputs inputs{side, k};
  std::minstd_rand random(1);
  std::normal_distribution<float> normal;
  for (Values* values : {&inputs.a, &inputs.b}) {
    for (float& x : *values) {
      x = normal(random);
      if (data == Data::positive) x = std::abs(x);
      if (data == Data::wide) x = std::ldexp(x, static_cast<int>(random() % 61) - 30);
    }
  }
  // The second half of each sum undoes the first, but for a thousandth.
  for (std::int64_t i = 0; data == Data::cancelling && i < side * k; ++i) {
    if (i % k < k / 2) continue;
    inputs.a[i] = -inputs.a[i - k / 2] * (1 + inputs.a[i] / 1000);
    inputs.b[i] = inputs.b[i - k / 2];
  }
  return inputs;
}

class Emulated : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    if (gpu().device().arch < 80) GTEST_SKIP() << "this card multiplies f32_emulated in true f32";
  }

  /// Each strategy's default, with the longest run of k that it allows, since that errs the most.
  static std::map<std::string, Launcher> kernels_for(const Inputs& inputs) {
    const jit::Problem problem = inputs.problem();
    const jit::Device& device = gpu().device();
    std::map<std::string, Launcher> kernels;
    for (const char* name : {"emulated_mma", "emulated_wgmma"}) {
      const jit::StrategyPtr strategy = jit::load_strategy(name);
      auto config = jit::default_config(strategy, problem, device);
      if (jit::why_not_applicable(*strategy, problem, device) || !config) continue;
      jit::Configuration longer = *config;
      longer["TILE_K"] = std::int64_t{64};
      if (config->contains("TILE_K") && is_valid(*strategy, longer, problem, device))
        config = longer;
      const jit::Kernel kernel = jit::build_kernel(strategy, *config, problem, device);
      kernels[fmt::format("{} {}", name, jit::to_text(*config))] =
          launcher_of(jit::Plan(kernel, jit::load_module(*kernel.image), problem, device));
    }
    EXPECT_FALSE(kernels.empty());
    return kernels;
  }

  Values product(const Launcher& launcher, const Inputs& inputs) {
    const auto on_gpu = [](DeviceBuffer& buffer, const Values& values) {
      std::byte* place = buffer.reserve(std::ssize(values) * 4);
      check_cuda(cudaMemcpyAsync(place, values.data(), values.size() * 4, cudaMemcpyDefault,
                                 gpu().stream()),
                 "copying an operand");
      return place;
    };
    Values d(inputs.side * inputs.side, 12345);
    jit::Operands operands{.workspace = gpu().workspace(launcher.workspace_bytes)};
    operands.pointers[Operand::a] = on_gpu(a_, inputs.a);
    operands.pointers[Operand::b] = on_gpu(b_, inputs.b);
    operands.pointers[Operand::d] = on_gpu(d_, d);
    launcher.launch(operands, gpu().stream());
    gpu().synchronize();
    check_cuda(cudaMemcpy(d.data(), d_.data(), d.size() * 4, cudaMemcpyDefault), "reading D");
    return d;
  }

  /// The error is the root mean square over a sample of D, as a share of each element's terms.
  void expect_no_worse_than_cublas(std::int64_t side, std::int64_t k, std::int64_t samples) {
    if (under_sanitizer()) GTEST_SKIP() << "too slow under compute-sanitizer";
    const Inputs shape{side, k, {}, {}};
    const auto kernels = kernels_for(shape);
    const Launcher cublas = Vendor().candidates(shape.problem()).front();
    for (const Data data : {Data::normal, Data::positive, Data::cancelling, Data::wide}) {
      const Inputs inputs = drawn(side, k, data);
      std::map<std::int64_t, std::pair<double, double>> exact;
      for (std::int64_t i = 0; i < samples; ++i) {
        const std::int64_t index = i * 7919 % (side * side);
        exact[index] = inputs.exact(index);
      }
      const auto error_of = [&](const Launcher& launcher) {
        const Values d = product(launcher, inputs);
        double squares = 0;
        for (const auto& [index, value] : exact)
          squares += std::pow((d[index] - value.first) / value.second, 2);
        return std::sqrt(squares / static_cast<double>(exact.size()));
      };
      const double theirs = error_of(cublas);
      for (const auto& [name, launcher] : kernels) {
        const double ours = error_of(launcher);
        fmt::print("{}x{}x{} {}: {:.2e}, {:.2f} of cuBLAS's error, {}\n", side, side, k,
                   kDataNames.at(static_cast<int>(data)), ours, ours / theirs, name);
        EXPECT_LE(ours, theirs);
      }
    }
  }

  /// `is_right(got, exact sum, size of the terms)` for every element, from every kernel.
  template <class IsRight>
  void expect_each(const Inputs& inputs, const IsRight& is_right) {
    if (kernels_.empty()) kernels_ = kernels_for(inputs);
    for (const auto& [name, launcher] : kernels_) {
      const Values d = product(launcher, inputs);
      for (std::int64_t i = 0; i < std::ssize(d); ++i) {
        const auto [sum, size] = inputs.exact(i);
        if (is_right(d[i], sum, size)) continue;
        ADD_FAILURE() << fmt::format("{}: D[{}, {}] is {:a}, and {:a} in f64", name,
                                     i / inputs.side, i % inputs.side, d[i], sum);
        break;
      }
    }
  }

 private:
  DeviceBuffer a_, b_, d_;
  std::map<std::string, Launcher> kernels_;
};

TEST_F(Emulated, ErrsNoMoreThanCublasOverTheShortestK) {
  expect_no_worse_than_cublas(1536, 256, 16384);
}

TEST_F(Emulated, ErrsNoMoreThanCublasOnOneWave) { expect_no_worse_than_cublas(1024, 1024, 8192); }

TEST_F(Emulated, ErrsNoMoreThanCublasOnALargeProduct) {
  expect_no_worse_than_cublas(1536, 4096, 4096);
}

TEST_F(Emulated, ErrsNoMoreThanCublasOverAMillionTerms) {
  expect_no_worse_than_cublas(20, 1'000'000, 400);
}

constexpr std::int64_t kSide = 96, kDepth = 256;

/// As f32 would have it, whatever the order of its sums.
bool is_near(float got, double sum, double size) {
  if (std::isnan(sum)) return std::isnan(got);
  const auto rounded = static_cast<float>(sum);
  return std::isinf(rounded) ? got == rounded : std::abs(got - sum) <= 0x1p-19 * size;
}

TEST_F(Emulated, InfinitiesAndNanReachWhatTheyReachInF32) {
  Inputs inputs = drawn(kSide, kDepth, Data::normal);
  // Every pair of these meets in some output. 1 has no lower parts, and the least f32 no high one.
  const Values special{kInfinity, -kInfinity, NAN, 0, 1, -1, FLT_TRUE_MIN, -FLT_TRUE_MIN};
  for (std::size_t line = 0; line < special.size(); ++line)
    inputs.a[line * kDepth + 70] = inputs.b[line * kDepth + 70] = special[line];
  // Infinities of both signs in one sum, and a NaN whose payload lies below a bf16's bits.
  inputs.a[20 * kDepth] = inputs.a[21 * kDepth - 1] = kInfinity;
  inputs.b[30 * kDepth + 5] = std::bit_cast<float>(0x7F800001U);
  expect_each(inputs, is_near);

  // A product that overflows by far keeps its sign.
  inputs = drawn(kSide, kDepth, Data::normal);
  for (std::int64_t line = 0; line < kSide; ++line) {
    inputs.a[line * kDepth + 9] *= 0x1p90F;
    inputs.b[line * kDepth + 9] *= 0x1p90F;
  }
  expect_each(inputs, is_near);
}

TEST_F(Emulated, HasTheRangeOfF32) {
  // D is a copy of A's first columns.
  Inputs inputs{kSide, kDepth};
  for (std::int64_t line = 0; line < kSide; ++line) inputs.b[line * kDepth + line] = 1;
  const auto fill_a = [&](float least, float largest) {
    std::minstd_rand random(1);
    std::uniform_int_distribution bits(std::bit_cast<int>(least), std::bit_cast<int>(largest));
    for (float& x : inputs.a)
      x = std::bit_cast<float>(bits(random)) * (random() % 2 == 0 ? 1.F : -1.F);
    inputs.a[0] = least;
    inputs.a[1] = largest;
  };
  const auto is_equal = [](float got, double sum, double) { return got == sum; };
  fill_a(FLT_MAX * 0.98F, FLT_MAX);
  expect_each(inputs, is_equal);
  fill_a(0x1p-110F, FLT_MAX);
  expect_each(inputs, is_equal);
  // The one difference: smaller inputs keep no bits below the least bf16.
  fill_a(FLT_TRUE_MIN, 0x1p-110F);
  expect_each(inputs,
              [](float got, double sum, double) { return std::abs(got - sum) <= 0x1p-134; });

  // The largest values times the smallest that keep all their bits.
  inputs = drawn(kSide, kDepth, Data::normal);
  for (float& x : inputs.a) x *= 0x1p125F;
  for (float& x : inputs.b) x = (x + std::copysign(1.F, x)) * 0x1p-110F;
  expect_each(inputs, is_near);

  // Products that f32 holds only as subnormal numbers. It rounds each of them, too.
  inputs = drawn(kSide, kDepth, Data::normal);
  for (float& x : inputs.a) x *= 0x1p-66F;
  for (float& x : inputs.b) x *= 0x1p-66F;
  expect_each(inputs, [](float got, double sum, double) {
    return std::abs(got - sum) <= kDepth / 2.0 * FLT_TRUE_MIN;
  });
}

}  // namespace
}  // namespace tilesmith::tuner
