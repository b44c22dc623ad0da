// The built-in strategies, as far as they can be tested without a GPU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <random>

#include "jit/base/error.hpp"
#include "jit/compile/compiler.hpp"
#include "jit/strategy/launch.hpp"
#include "jit/strategy/space.hpp"

namespace tilesmith::jit {
namespace {

using testing::HasSubstr;
using testing::Not;

struct Claim {
  std::string strategy;
  int arch;
  std::vector<DType> dtypes;
  int samples;
  bool quantised = false;
};

void PrintTo(const Claim& claim, std::ostream* out) { *out << claim.strategy; }

std::vector<Claim> claims() {
  using enum DType;
  std::vector<Claim> all{{"wgmma", 90, {f16, bf16, tf32, e4m3, f16, bf16, e5m2, i8}, 32},
                         {"wgmma", 90, {f16, bf16, e4m3}, 24, true},
                         {"emulated_wgmma", 90, {f32_emulated}, 4}};
  for (const int arch : {75, 80, 86, 89, 90, 100, 120}) {
    all.push_back({"tiled", arch, {f32, f64, i32}, 3});
    all.push_back({"sliced", arch, {f32, i32}, 2});
    if (arch >= 80) all.push_back({"dmma", arch, {f64}, 2});
    all.push_back({"wmma", arch, arch < 80 ? std::vector{f16} : std::vector{f16, bf16}, 2});
    std::vector tensor_types{f16, i8};
    if (arch >= 80) tensor_types.insert(tensor_types.end(), {bf16, tf32});
    if (arch >= 89) tensor_types.insert(tensor_types.end(), {e4m3, e5m2});
    all.push_back({"mma", arch, tensor_types, static_cast<int>(tensor_types.size())});
    if (arch >= 80) all.push_back({"unpack", arch, {f16, bf16}, 2, true});
    if (arch >= 80) all.push_back({"emulated_mma", arch, {f32_emulated}, 1});
    if (arch >= 89) all.push_back({"mma", arch, {e4m3}, 1, true});
    const int samples = static_cast<int>(tensor_types.size());
    tensor_types.insert(tensor_types.begin() + 1, f32);
    all.push_back({"lean", arch, tensor_types, samples + 1});
  }
  return all;
}

Problem random_problem(DType dtype, std::mt19937_64& random) {
  constexpr std::array<std::int64_t, 12> kSizes{1,   8,    17,   64,   127,  256,
                                                520, 1024, 1031, 4096, 8191, 40000};
  const auto size = [&] { return kSizes.at(random() % kSizes.size()); };
  Problem problem;
  problem.m = size();
  problem.n = size();
  problem.k = random() % 16 == 0 ? 0 : size();
  problem.dtype = dtype;
  problem.out_dtype = default_out_dtype(dtype);
  if (accumulator_dtype(dtype) == DType::f32 && random() % 2 == 0) {
    problem.out_dtype = std::array{DType::f32, DType::f16, DType::e4m3}.at(random() % 3);
    problem.scale_a = static_cast<Scale>(random() % 3);
    problem.scale_b = static_cast<Scale>(random() % 3);
  }
  if (dtype == DType::i8 && problem.m > problem.n) problem.out_dtype = DType::f32;
  if (random() % 3 == 0) {
    problem.bias = true;
    const bool integers = is_integer(problem.out_dtype);
    problem.activation = static_cast<Activation>(random() % (integers ? 2 : 5));
    problem.function = function_from("template <class T> T epilogue(T x) { return x * x; }");
  }
  if (random() % 3 == 0) problem.batch = 5;
  problem.layout = static_cast<Layout>(random() % 4);
  problem.beta = static_cast<double>(random() % 2);
  return completed(problem);
}

Problem quantised(Problem problem, std::mt19937_64& random) {
  const auto one_of = [&](auto... all) { return std::array{all...}.at(random() % sizeof...(all)); };
  problem.a = problem.b = problem.c = problem.d = {};
  problem.k = (problem.k + 127) / 128 * 128;
  if (problem.dtype == DType::e4m3) {
    problem.scale_a = one_of(Scale::group128, Scale::block128);
    problem.scale_b = one_of(Scale::group128, Scale::block128);
    return completed(problem);
  }
  problem.n = (problem.n + 15) / 16 * 16;
  problem.layout = Layout::nt;
  problem.batch = 1;
  problem.b_dtype = one_of(DType::i4, DType::i4, DType::e2m1, DType::i8, DType::e4m3);
  problem.scale_b = problem.b_dtype == DType::e2m1
                        ? Scale::group32
                        : one_of(Scale::row, Scale::group32, Scale::group64, Scale::group128);
  problem.zero_b = problem.b_dtype == DType::i4 && one_of(false, true);
  return completed(problem);
}

Configuration random_config(const Strategy& strategy, const Problem& problem, const Device& device,
                            std::mt19937_64& random) {
  Configuration config;
  do {
    for (const Parameter& parameter : strategy.parameters) {
      config[parameter.name] = parameter.values[random() % parameter.values.size()];
    }
  } while (!is_valid(strategy, config, problem, device));
  return config;
}

class Templates : public testing::TestWithParam<Claim> {
 protected:
  const StrategyPtr strategy_ = load_strategy(GetParam().strategy);
  const Device device_ = typical_device(GetParam().arch);
  std::mt19937_64 random_{static_cast<std::uint64_t>(GetParam().arch)};

  Problem problem(int sample) {
    const DType dtype = GetParam().dtypes[sample % GetParam().dtypes.size()];
    // The others take every problem of their types.
    const bool is_choosy =
        strategy_->name == "lean" || strategy_->name == "unpack" || dtype == DType::f32_emulated;
    for (;;) {
      Problem drawn = random_problem(dtype, random_);
      if (GetParam().quantised) drawn = quantised(drawn, random_);
      if (!is_choosy || !why_not_applicable(*strategy_, drawn, device_)) return drawn;
    }
  }
};

TEST_P(Templates, SamplesCompile) {
  if (device_.arch >= 100 && std::stod(nvrtc_version()) < 12.8) {
    GTEST_SKIP() << "this NVRTC is older than the architecture";
  }
  for (int sample = 0; sample < GetParam().samples; ++sample) {
    const Problem p = problem(sample);
    const Configuration config = random_config(*strategy_, p, device_, random_);
    SCOPED_TRACE(describe(p) + ": " + to_text(config));
    const Compiled compiled = compile(make_compile_job(*strategy_, config, p, device_));
    EXPECT_THAT(compiled.log, Not(HasSubstr("warning")));
    EXPECT_THAT(compiled.log, Not(HasSubstr("instructions are serialized")));
    for (const LaunchStep& step : resolve_launch(*strategy_, config, p, device_).steps) {
      EXPECT_THAT(compiled.log, HasSubstr("entry function '" + step.kernel + "'"));
    }
  }
}

TEST_P(Templates, EveryProblemHasADefaultThatFitsTheCard) {
  for (int sample = 0; sample < 200; ++sample) {
    const Problem p = problem(sample);
    const Configuration config = default_config(strategy_, p, device_).value_or(Configuration{});
    ASSERT_TRUE(is_valid(*strategy_, config, p, device_)) << describe(p);
    EXPECT_FALSE(resolve_launch(*strategy_, config, p, device_).steps.empty()) << describe(p);
  }
}

TEST_P(Templates, EveryProblemHasASpaceToSearch) {
  for (int sample = 0; sample < 12; ++sample) {
    const Problem p = problem(sample);
    const Space space = enumerate_space(strategy_, p, device_);
    EXPECT_EQ(space.estimate_ns.size(), space.points.size()) << describe(p);
    EXPECT_GT(space.estimate_ns.at(0), 0) << describe(p);
  }
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, Templates, testing::ValuesIn(claims()), [](const auto& info) {
  return info.param.strategy + (info.param.quantised ? "_quantised_" : "_") +
         arch_name(info.param.arch);
});

TEST(BuiltIn, EveryTypeThatACardHasGetsAStrategy) {
  using enum DType;
  const std::map<DType, int> first_arch{{f16, 75}, {bf16, 80},        {f32, 75},  {tf32, 80},
                                        {f64, 75}, {e4m3, 89},        {e5m2, 89}, {i8, 75},
                                        {i32, 75}, {f32_emulated, 75}};
  std::mt19937_64 random(1);
  for (const int arch : {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121}) {
    for (const auto& [dtype, first] : first_arch) {
      const Problem problem = random_problem(dtype, random);
      const auto takes_it = [&](const StrategyPtr& strategy) {
        const Device device = typical_device(arch);
        return !why_not_applicable(*strategy, problem, device) &&
               default_config(strategy, problem, device);
      };
      EXPECT_EQ(std::ranges::any_of(builtin_strategies(), takes_it), arch >= first)
          << describe(problem) << " on " << arch_name(arch);
    }
  }
}

Problem bf16_cube(std::int64_t side) {
  Problem problem;
  problem.m = problem.n = problem.k = side;
  problem.dtype = problem.out_dtype = DType::bf16;
  return completed(problem);
}

// ptxas reports these with a mere line of information, and the kernel runs at half its speed.
TEST(Wgmma, LargeTilesNeitherSpillNorSerialise) {
  const StrategyPtr wgmma = load_strategy("wgmma");
  const Device device = typical_device(90);
  const Problem problem = bf16_cube(6144);
  for (const auto& [x, y, consumers] :
       {std::array<std::int64_t, 3>{128, 256, 2}, {256, 192, 2}, {192, 192, 3}}) {
    Configuration config = default_config(wgmma, problem, device).value_or(Configuration{});
    config["TILE_X"] = x;
    config["TILE_Y"] = y;
    config["CONSUMERS"] = consumers;
    const std::string log = compile(make_compile_job(*wgmma, config, problem, device)).log;
    EXPECT_THAT(log, HasSubstr(" 0 bytes spill stores")) << to_text(config);
    EXPECT_THAT(log, Not(HasSubstr("Performance Loss"))) << to_text(config);
  }
}

TEST(EmulatedWgmma, TheWidestTilesNeitherSpillNorSerialise) {
  const StrategyPtr strategy = load_strategy("emulated_wgmma");
  const Device device = typical_device(90);
  Problem problem = bf16_cube(4096);
  problem.dtype = DType::f32_emulated;
  problem.out_dtype = DType::f32;
  for (const auto& [rows, columns] : {std::array<std::int64_t, 2>{128, 112}, {64, 112}}) {
    Configuration config = default_config(strategy, problem, device).value_or(Configuration{});
    config["BLOCK_M"] = rows;
    config["TILE_N"] = columns;
    const std::string log = compile(make_compile_job(*strategy, config, problem, device)).log;
    EXPECT_THAT(log, Not(testing::ContainsRegex("[1-9][0-9]* bytes spill"))) << to_text(config);
    EXPECT_THAT(log, Not(HasSubstr("Performance Loss"))) << to_text(config);
  }
}

// Offsets in `Arguments`, of wgmma/arguments.cuh.
enum class Setting : std::uint8_t { stages = 80, streams_x = 100, streams_y = 104 };

int wgmma_setting(Setting setting, const Configuration& config, const Problem& problem) {
  const LaunchStep step =
      resolve_launch(*load_strategy("wgmma"), config, problem, typical_device(90)).steps.back();
  int value = 0;
  std::memcpy(&value, &step.argument_bytes.at(static_cast<std::size_t>(setting)), sizeof value);
  return value;
}

// Otherwise a producer could take an earlier lap's phase of a barrier for the one that it awaits.
TEST(Wgmma, WhereTeamsAlternateEachStageHasOneProducer) {
  const StrategyPtr wgmma = load_strategy("wgmma");
  const Device device = typical_device(90);
  const Problem problem = bf16_cube(6145);
  Configuration config = default_config(wgmma, problem, device).value_or(Configuration{});
  config["TILE_Y"] = 64;
  config["CLUSTER_X"] = config["STORE_BUFFERS"] = 1;
  config["DIRECT_X"] = true;
  const auto stages = [&](bool alternate, std::int64_t producers) {
    config["ALTERNATE"] = alternate;
    config["TILE_X"] = alternate ? 64 : 128;
    config["PRODUCERS"] = producers;
    return wgmma_setting(Setting::stages, config, problem);
  };
  EXPECT_EQ(stages(true, 1), 13);
  EXPECT_EQ(stages(true, 2), 12);
  EXPECT_EQ(stages(true, 3), 12);
  EXPECT_EQ(stages(false, 3), 8);
}

TEST(Wgmma, LargeWeightsStreamWhereFewBlocksReadThemSideBySide) {
  Problem problem = bf16_cube(4096);
  Configuration config =
      default_config(load_strategy("wgmma"), problem, typical_device(90)).value_or(Configuration{});
  config["TILE_X"] = config["TILE_Y"] = 128;
  config["CLUSTER_X"] = 1;
  const auto streamed = [&](std::int64_t m, std::int64_t k, bool swap, std::int64_t group) {
    problem.m = m;
    problem.k = problem.a.ld = k;
    config["SWAP"] = swap;
    config["GROUP"] = group;
    const auto streams = [&](bool x) {
      return wgmma_setting(x ? Setting::streams_x : Setting::streams_y, config, problem) != 0;
    };
    return std::string(streams(!swap) ? "A" : "") + (streams(swap) ? "B" : "");
  };
  for (const bool swap : {false, true}) {
    EXPECT_EQ(streamed(128, 1024, swap, 8), "B");
    EXPECT_EQ(streamed(512, 1024, swap, 8), "") << "too small to share";
    EXPECT_EQ(streamed(512, 4096, swap, 1), "B");
    EXPECT_EQ(streamed(1024, 4096, swap, 8), "B");
    EXPECT_EQ(streamed(1024, 4096, swap, swap ? 32 : 1), "") << "its readers are in two waves";
    EXPECT_EQ(streamed(2048, 4096, swap, 8), "") << "too many readers";
    EXPECT_EQ(streamed(128, 32768, swap, 8), "B");
    EXPECT_EQ(streamed(512, 32768, swap, 8), "") << "its readers drift apart";
  }
}

}  // namespace
}  // namespace tilesmith::jit
