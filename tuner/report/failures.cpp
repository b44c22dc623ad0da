#include "tuner/report/failures.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace tilesmith::report {
namespace {

constexpr std::size_t kLongestHeadline = 300;

/// Signs, points and exponents go with the digits, so that -1.5e+03 and 2 are alike.
std::string without_numbers(std::string_view text) {
  std::string rest;
  bool in_number = false;
  for (const char letter : text) {
    const bool punctuation = letter == '-' || letter == '+' || letter == '.';
    in_number = (letter >= '0' && letter <= '9') || (in_number && (punctuation || letter == 'e'));
    if (!in_number && !punctuation) rest += letter;
  }
  return rest;
}

}  // namespace

std::string_view headline(std::string_view cause) {
  std::size_t place = cause.find("error");
  if (place == std::string_view::npos) place = cause.find_first_not_of(" \t\r\n");
  if (place == std::string_view::npos) return {};
  const std::size_t before = cause.rfind('\n', place);
  if (before != std::string_view::npos) cause.remove_prefix(before + 1);
  return cause.substr(0, std::min(cause.find_first_of("\r\n"), kLongestHeadline));
}

std::vector<FailureGroup> failure_groups(const GpuStudy& gpu) {
  std::vector<FailureGroup> groups;
  std::map<std::tuple<std::string, tuner::Outcome, std::string>, std::size_t> places;
  for (const ProblemStudy& problem : gpu.problems) {
    for (const Trial& trial : problem.trials) {
      if (trial.outcome == tuner::Outcome::ok) continue;
      const auto [place, is_new] = places.try_emplace(
          {trial.strategy, trial.outcome, without_numbers(headline(trial.cause))}, groups.size());
      if (is_new) groups.emplace_back();
      groups[place->second].members.push_back({&problem, &trial});
    }
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const FailureGroup& group) { return group.members.size(); });
  return groups;
}

}  // namespace tilesmith::report
