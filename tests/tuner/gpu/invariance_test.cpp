// The built-in orders of sums hold bit for bit, and a strategy that only claims one is caught.
#include "tuner/gpu/verify/invariance.hpp"

#include <gmock/gmock.h>

#include <future>
#include <random>
#include <regex>

#include "jit/strategy/space.hpp"
#include "jit/strategy/sum_order.hpp"
#include "tests/scratch_directory.hpp"
#include "tests/tuner/gpu/gpu_test.hpp"
#include "tuner/gpu/worker/gpu_worker.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

jit::Problem invariant(Fields fields) {
  fields.insert({{"shape", "72x528x2304"}, {"dtype", "bf16"}, {"layout", "nt"}});
  fields["invariant"] = "true";
  return problem_from_fields(fields);
}

std::vector<jit::Problem> problems() {
  return {
      invariant({}),
      invariant({{"shape", "37x301x1031"},
                 {"dtype", "f16"},
                 {"out_dtype", "f32"},
                 {"layout", "tn"},
                 {"batch", "3"},
                 {"alpha", "0.3"},
                 {"beta", "0.7"},
                 {"bias", "true"},
                 {"activation", "gelu"}}),
      invariant({{"dtype", "e4m3"},
                 {"out_dtype", "f32"},
                 {"scale_a", "row"},
                 {"scale_b", "row"},
                 {"bias", "true"}}),
      invariant({{"dtype", "e4m3"}, {"scale_a", "group128"}, {"scale_b", "block128"}}),
      invariant({{"b_dtype", "i4"}, {"scale_b", "group128"}, {"out_dtype", "f32"}}),
      invariant({{"experts", "5"}, {"a_rows", "40"}, {"gate", "silu"}, {"scale_d", "true"}}),
  };
}

/// The parameter is an architecture to pose as, or 0 for the GPU's own.
class OrderTest : public GpuTest, public testing::WithParamInterface<int> {
 protected:
  static constexpr int kSamples = 4;

  static void try_samples(const jit::Problem& problem, const jit::Device& device,
                          Invariance& invariance, std::vector<std::future<jit::Kernel>>& samples) {
    DeviceBuffer memory;
    Verifier verifier(gpu(), problem, memory, 1);
    std::optional<CanonicalBits> canonical;
    try_case(jit::describe(problem), [&] {
      canonical = invariance.canonical_bits(problem, verifier);
      return canonical && !canonical->probes.empty() ? std::nullopt
                                                     : std::optional<std::string>("no probes");
    });
    if (!canonical) return;
    for (std::future<jit::Kernel>& sample : samples) {
      const jit::Kernel kernel = sample.get();
      try_case(jit::describe(problem) + " with " + jit::to_text(kernel.config), [&] {
        Verdict verdict =
            verifier.verify(launcher_of(kernel, jit::load_module(*kernel.image), problem, device));
        canonical->hold_to(verdict);
        return verdict.wrong ? verdict.wrong
                             : invariance.check_rows(kernel, problem, *canonical, 0);
      });
    }
  }
};

TEST_P(OrderTest, EveryConfigurationGivesTheCanonicalBits) {
  if (GetParam() >= gpu().device().arch) GTEST_SKIP() << "the GPU is no newer than that";
  const jit::Device device =
      GetParam() == 0 ? gpu().device() : jit::posing_as(GetParam(), gpu().device());
  std::mt19937_64 random(case_options().seed);
  int tried = 0;
  for (const jit::Problem& problem : problems()) {
    const jit::StrategyPtr strategy = jit::canonical_strategy(problem, device);
    if (!strategy || jit::why_not_applicable(*strategy, problem, device)) continue;
    const std::vector<jit::Point> points = jit::enumerate_space(strategy, problem, device).points;
    std::vector<std::future<jit::Kernel>> samples(kSamples);
    for (std::future<jit::Kernel>& sample : samples) {
      sample =
          std::async(std::launch::async, jit::build_kernel, strategy,
                     jit::config_at(*strategy, points[random() % points.size()]), problem, device);
    }
    Invariance invariance(gpu(), device, 1, [&](const auto& kernel, const auto& asked, int) {
      return launcher_of(kernel, jit::load_module(*kernel.image), asked, device);
    });
    invariance.prepare(problem);
    try_samples(problem, device, invariance, samples);
    ++tried;
  }
  EXPECT_GT(tried, 0);
}
INSTANTIATE_TEST_SUITE_P(Invariance, OrderTest, testing::Values(0, 89));

/// A copy of a built-in strategy that keeps its `sum_order`, but not the constraints behind it.
jit::StrategyPtr without_scruples(const std::string& name, const ScratchDirectory& folder) {
  for (const jit::EmbeddedFile& file : jit::builtin_files()) {
    if (file.text.find("\nsum_order:") == std::string_view::npos) continue;
    folder.write(
        std::filesystem::path(file.path).lexically_relative("search_spaces"),
        std::regex_replace(std::string(file.text), std::regex("not invariant or"), "true or"));
  }
  return jit::load_strategy(
      folder.write("planted.yaml", std::string(jit::builtin_strategy_file(name).value().text)));
}

class InvarianceTest : public GpuTest {};

TEST_F(InvarianceTest, AStrategyThatDeclaresTheOrderButSplitsKIsCaught) {
  const jit::Device& device = gpu().device();
  const jit::Problem problem = invariant({{"shape", "16x2048x8192"}, {"dtype", "f16"}});
  jit::Problem plain = problem;
  plain.invariant = false;
  const jit::StrategyPtr honest = jit::canonical_strategy(problem, device);
  const jit::Configuration split = jit::default_config(honest, plain, device).value();
  ASSERT_FALSE(jit::is_valid(*honest, split, problem, device)) << jit::to_text(split);

  const ScratchDirectory folder;
  auto planting = std::async(std::launch::async, jit::build_kernel,
                             without_scruples(honest->name, folder), split, problem, device);
  const jit::Kernel right = jit::build_kernel(
      honest, jit::default_config(honest, invariant({{"shape", "512x2048x8192"}}), device).value(),
      problem, device);
  const jit::Kernel planted = planting.get();

  GpuWorker worker{0, 5s, 1};
  const Trial trial = worker.measure(problem, planted, std::nullopt);
  EXPECT_EQ(name_of(trial.outcome), "wrong");
  EXPECT_THAT(trial.cause, HasSubstr("whose 'sum_order' it declares"));
  const std::vector<Trial> finals = worker.race(problem, {planted, right});
  EXPECT_EQ(name_of(finals.at(0).outcome), "wrong");
  EXPECT_EQ(name_of(finals.at(1).outcome), "ok") << finals.at(1).cause;
  EXPECT_EQ(worker.check_edges(problem, right), std::nullopt);

  // Where random data rounds alike in either order, the rows that cancel do not.
  const jit::Problem small = invariant({{"shape", "1x64x1024"}, {"dtype", "f16"}});
  ASSERT_TRUE(jit::can_serve(planted, small, device));
  Invariance invariance(gpu(), device, 1, [&](const auto& kernel, const auto& asked, int) {
    return launcher_of(kernel, jit::load_module(*kernel.image), asked, device);
  });
  invariance.prepare(small);
  DeviceBuffer memory;
  Verifier verifier(gpu(), small, memory, 1);
  EXPECT_THAT(
      invariance.check_rows(planted, small, invariance.canonical_bits(small, verifier).value(), 0)
          .value_or("passed"),
      HasSubstr("expected row 0 of 1 to have the bits"));
}

}  // namespace
}  // namespace tilesmith::tuner
