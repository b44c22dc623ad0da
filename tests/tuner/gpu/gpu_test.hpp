// The fixture of the tests that need a GPU.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/templates/random_cases.hpp"
#include "tuner/gpu/verify/check_data.hpp"

namespace tilesmith::tuner {

/// Skips without a GPU. Ends the program, naming the case in hand, if a kernel hangs.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static Gpu& gpu();

  /// From the variables TILESMITH_TEST_*, which docs/verification.md lists.
  static CaseOptions case_options();
  static bool under_sanitizer();
  static Surroundings surroundings();

  /// Reports what `attempt` returns or throws as a failure of that case. False once the context is
  /// lost.
  static bool try_case(const std::string& name,
                       const std::function<std::optional<std::string>()>& attempt);

  /// What the verifier says of a strategy with each value of its FLAW: "right", or what is wrong.
  /// It first checks that `no_flaw` is right.
  static void expect_verdicts(const jit::StrategyPtr& strategy, const jit::Problem& problem,
                              const std::vector<std::string>& flaws,
                              const testing::Matcher<std::string>& verdict);

  /// Compiles on all cores, then tries each run of each binary.
  static void try_runs(const jit::StrategyPtr& strategy, const CaseOptions& options,
                       const std::function<std::optional<std::string>(const jit::Problem&,
                                                                      const Launcher&)>& attempt);
};

/// One test for each built-in strategy, named after it.
class StrategyTest : public GpuTest, public testing::WithParamInterface<std::string> {};
std::vector<std::string> builtin_names();

}  // namespace tilesmith::tuner
