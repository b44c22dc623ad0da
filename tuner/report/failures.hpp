// Failed trials, gathered by what went wrong.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

/// The line of a cause that says most: the first that names an error, else the first.
std::string_view headline(std::string_view cause);

/// Trials of one strategy with one outcome, whose headlines differ at most in their numbers. It
/// points into the study.
struct FailureGroup {
  struct Member {
    const ProblemStudy* problem;
    const Trial* trial;
  };
  std::vector<Member> members;
};

/// The largest first.
std::vector<FailureGroup> failure_groups(const GpuStudy& gpu);

}  // namespace tilesmith::report
