#include "tests/tuner/gpu/gpu_test.hpp"

#include <fmt/core.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "jit/base/error.hpp"
#include "tuner/gpu/verify/verifier.hpp"

namespace tilesmith::tuner {
namespace {

int setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoi(text) : static_cast<int>(otherwise);
}

/// A hung kernel cannot be stopped from within its process, except by ending that.
class Watchdog {
 public:
  Watchdog(const std::string& name, std::chrono::seconds limit)
      : thread_([name, limit](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, stop, limit, [] { return false; });
          if (stop.stop_requested()) return;
          fmt::print("[  FAILED  ] {}\n  still running after {} s\n", name, limit.count());
          std::fflush(stdout);
          std::_Exit(1);
        }) {}

 private:
  std::jthread thread_;
};

struct Build {
  std::optional<jit::Kernel> kernel;
  std::string error;
};

std::vector<Build> build_all(const jit::StrategyPtr& strategy,
                             const std::vector<RandomBinary>& binaries, const jit::Device& device) {
  std::vector<Build> builds(binaries.size());
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> threads(std::max(1U, std::thread::hardware_concurrency()));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (std::size_t i = next++; i < builds.size(); i = next++) {
        const RandomRun& run = binaries[i].front();
        try {
          builds[i].kernel = jit::build_kernel(strategy, run.config, run.problem, device);
        } catch (const jit::Error& error) {
          builds[i].error = error.what();
        }
      }
    });
  }
  threads.clear();
  return builds;
}

}  // namespace

Gpu& GpuTest::gpu() {
  static Gpu* const shared = new Gpu(0);  // Never destroyed: the CUDA runtime may go first.
  return *shared;
}

void GpuTest::SetUp() {
  try {
    ASSERT_FALSE(gpu().is_lost()) << "an earlier test's kernel crashed; run this one without it";
  } catch (const jit::NoGpuError& error) {
    GTEST_SKIP() << error.what();
  }
}

void GpuTest::TearDown() { std::fflush(stdout); }

bool GpuTest::under_sanitizer() { return setting("TILESMITH_TEST_SANITIZER", 0) != 0; }

Surroundings GpuTest::surroundings() {
  return under_sanitizer() ? Surroundings::bare : Surroundings::strict;
}

CaseOptions GpuTest::case_options() {
  CaseOptions options;
  options.binaries = setting("TILESMITH_TEST_CASES", options.binaries);
  options.seed = setting("TILESMITH_TEST_SEED", 1);
  options.largest = setting("TILESMITH_TEST_LARGEST", under_sanitizer() ? 600 : options.largest);
  if (const int quantised = setting("TILESMITH_TEST_QUANTISED", -1); quantised >= 0)
    options.kinds = quantised == 0 ? Kinds::unquantised : Kinds::quantised;
  if (const int routed = setting("TILESMITH_TEST_ROUTED", -1); routed >= 0)
    options.routed = routed != 0;
  return options;
}

bool GpuTest::try_case(const std::string& name,
                       const std::function<std::optional<std::string>()>& attempt) {
  const Watchdog watchdog(name, std::chrono::seconds(under_sanitizer() ? 120 : 15));
  std::optional<std::string> cause;
  try {
    cause = attempt();
  } catch (const jit::Error& error) {
    cause = error.what();
  }
  if (cause) ADD_FAILURE() << name << "\n  " << *cause;
  return !gpu().is_lost();
}

void GpuTest::expect_verdicts(const jit::StrategyPtr& strategy, const jit::Problem& problem,
                              const std::vector<std::string>& flaws,
                              const testing::Matcher<std::string>& verdict) {
  SCOPED_TRACE(jit::describe(problem) + ' ' + (problem.function ? problem.function->source : ""));
  const jit::Device& device = gpu().device();
  DeviceBuffer memory;
  Verifier verifier(gpu(), problem, memory, 7);
  const auto verdict_on = [&](const std::string& flaw) {
    const jit::Kernel kernel = jit::build_kernel(strategy, {{"FLAW", flaw}}, problem, device);
    const jit::Plan plan(kernel, jit::load_module(*kernel.image), problem, device);
    return verifier.verify(launcher_of(plan)).wrong.value_or("right");
  };
  EXPECT_EQ(verdict_on("no_flaw"), "right");
  for (const std::string& flaw : flaws) EXPECT_THAT(verdict_on(flaw), verdict) << flaw;
}

void GpuTest::try_runs(const jit::StrategyPtr& strategy, const CaseOptions& options,
                       const std::function<std::optional<std::string>(const jit::Problem&,
                                                                      const Launcher&)>& attempt) {
  const jit::Device& device = gpu().device();
  const std::vector<RandomBinary> binaries = random_binaries(strategy, device, options);
  if (binaries.empty()) GTEST_SKIP() << strategy->name << " takes no such problem on this GPU";
  const std::vector<Build> builds = build_all(strategy, binaries, device);

  int tried = 0;
  for (std::size_t i = 0; i < binaries.size(); ++i) {
    const Build& build = builds[i];
    std::shared_ptr<jit::Module> module;
    for (const RandomRun& run : binaries[i]) {
      const std::string name = fmt::format("{} {}\n  on {}", strategy->name,
                                           jit::to_text(run.config), jit::describe(run.problem));
      const bool alive = try_case(name, [&]() -> std::optional<std::string> {
        if (!build.kernel) return build.error;
        jit::Kernel kernel = *build.kernel;
        kernel.config = run.config;
        if (!module) module = jit::load_module(*kernel.image);
        return attempt(run.problem, launcher_of(jit::Plan(kernel, module, run.problem, device)));
      });
      ASSERT_TRUE(alive) << "the context is lost, at binary " << i + 1 << " of " << binaries.size();
      ++tried;
      if (!build.kernel) break;
    }
  }
  fmt::print("{}: {} runs of {} binaries, seed {}\n", strategy->name, tried, binaries.size(),
             options.seed);
}

}  // namespace tilesmith::tuner
