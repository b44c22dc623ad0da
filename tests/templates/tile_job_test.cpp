// Experts, gathered rows and gates in `mma` and `unpack`, as far as they can be tested without a
// GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <random>

#include "jit/base/rounding.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/compile/image.hpp"
#include "jit/strategy/launch.hpp"
#include "jit/strategy/space.hpp"

namespace tilesmith::jit {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

struct Case {
  std::string name;
  std::string strategy;
  int arch;
  void (*change)(Problem&);
};

void PrintTo(const Case& c, std::ostream* out) { *out << c.name; }

Problem layer(std::int64_t m, std::int64_t experts) {
  Problem p;
  p.m = m;
  p.n = 1536;
  p.k = 2048;
  p.dtype = p.out_dtype = DType::bf16;
  p.layout = Layout::nt;
  p.experts = experts;
  return p;
}

std::vector<Case> cases() {
  return {{"gathered_stacked", "mma", 80,
           [](Problem& p) {
             p.a_rows = 500;
             p.gate = Gate::silu;
           }},
          {"function_of_two", "mma", 90,
           [](Problem& p) {
             p.layout = Layout::nn;
             p.bias = p.scale_d = p.interleaved = true;
             p.gate = Gate::function;
             p.function = function_from("float epilogue(float x, float y) { return x * (y + 1); }");
           }},
          {"grouped_k", "mma", 80,
           [](Problem& p) {
             p.layout = Layout::tn;
             p.grouped_k = true;
           }},
          {"block_scaled", "mma", 89,
           [](Problem& p) {
             p.dtype = DType::e4m3;
             p.scale_a = Scale::group128;
             p.scale_b = Scale::block128;
             p.a_rows = 500;
             p.gate = Gate::gelu_tanh;
           }},
          {"mxfp4", "unpack", 80, [](Problem& p) {
             p.b_dtype = DType::e2m1;
             p.scale_b = Scale::group32;
             p.a_rows = 500;
             p.bias = p.scale_d = true;
             p.gate = Gate::silu;
           }}};
}

class Routed : public testing::TestWithParam<Case> {
 protected:
  const StrategyPtr strategy_ = load_strategy(GetParam().strategy);
  const Device device_ = typical_device(GetParam().arch);

  static Problem problem(std::int64_t m, std::int64_t experts) {
    Problem p = layer(m, experts);
    GetParam().change(p);
    return completed(p);
  }
};

TEST_P(Routed, TheDefaultCompilesWithoutSpillsAndFitsItsLaunchPlan) {
  const Problem p = problem(4096, 8);
  const Configuration config = default_config(strategy_, p, device_).value_or(Configuration{});
  const Compiled compiled = compile(make_compile_job(*strategy_, config, p, device_));
  EXPECT_THAT(compiled.log, Not(HasSubstr("warning")));
  EXPECT_THAT(compiled.log, Not(ContainsRegex("[1-9][0-9]* bytes spill")));
  const Launch launch = resolve_launch(*strategy_, config, p, device_);
  EXPECT_EQ(launch_mismatch(launch, compiled.image, device_), std::nullopt);
}

TEST_P(Routed, AnyNumberOfExpertsAndRowsTakesOneLaunch) {
  for (const auto& [m, experts] :
       {std::array<std::int64_t, 2>{8, 1}, {8, 256}, {512, 32}, {32768, 128}}) {
    const Problem p = problem(m, experts);
    const Configuration config = default_config(strategy_, p, device_).value_or(Configuration{});
    EXPECT_EQ(resolve_launch(*strategy_, config, p, device_).steps.size(), 1) << describe(p);
    EXPECT_GT(enumerate_space(strategy_, p, device_).estimate_ns.at(0), 0) << describe(p);
  }
}

INSTANTIATE_TEST_SUITE_P(, Routed, testing::ValuesIn(cases()),
                         [](const auto& info) { return info.param.name; });

TEST(Experts, TheGridHasJustTheTilesOfTheWorstRouting) {
  const StrategyPtr mma = load_strategy("mma");
  const Device device = typical_device(80);
  std::mt19937_64 random(1);
  for (int sample = 0; sample < 100; ++sample) {
    const auto up_to = [&](std::int64_t most) {
      return std::uniform_int_distribution<std::int64_t>(1, most)(random);
    };
    const std::int64_t m = up_to(sample % 2 == 0 ? 100 : 20000);
    const Problem p = completed(layer(m, up_to(200)));
    const Configuration config = default_config(mma, p, device).value_or(Configuration{});
    const auto tile = [&](const char* name) { return std::get<std::int64_t>(config.at(name)); };

    // One row for each expert but the last, which takes the rest.
    const std::int64_t singles = std::min(p.experts, m) - 1;
    const std::int64_t rows_of_tiles = singles + ceil_div(m - singles, tile("TILE_M"));
    EXPECT_EQ(resolve_launch(*mma, config, p, device).steps.at(0).grid[0],
              rows_of_tiles * ceil_div(p.n, tile("TILE_N")))
        << describe(p);
  }
}

TEST(Experts, APartThatWouldStartWithinAChunkIsRefused) {
  const Device device = typical_device(90);
  const auto refuses = [&](const char* strategy, const Problem& p) {
    return why_not_applicable(*load_strategy(strategy), completed(p), device).has_value();
  };
  Problem p = layer(64, 4);
  p.gate = Gate::silu;
  p.n = 1528;
  EXPECT_FALSE(refuses("mma", p));
  p.layout = Layout::nn;
  EXPECT_TRUE(refuses("mma", p));
  p.interleaved = true;
  EXPECT_FALSE(refuses("mma", p));
  p.layout = Layout::tn;
  EXPECT_TRUE(refuses("mma", p));

  p.layout = Layout::nt;
  p.b_dtype = DType::i4;
  p.n = 1520;
  EXPECT_FALSE(refuses("unpack", p));
  p.interleaved = false;
  EXPECT_TRUE(refuses("unpack", p));
}

}  // namespace
}  // namespace tilesmith::jit
