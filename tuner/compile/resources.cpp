#include "tuner/compile/resources.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>
#include <string_view>

namespace tilesmith::tuner {
namespace {

/// 0 if the words are not there.
int number_before(std::string_view line, std::string_view words) {
  const std::size_t end = line.find(words);
  if (end == std::string_view::npos || end == 0) return 0;
  const std::size_t begin = line.find_last_not_of("0123456789", end - 1) + 1;
  int number = 0;
  std::from_chars(line.data() + begin, line.data() + end, number);
  return number;
}

}  // namespace

Resources resources_in(const std::string& log) {
  Resources found;
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    const auto has = [&](const char* words) { return line.find(words) != std::string::npos; };
    if (has(": warning") || has("ptxas warning") || has("Performance Loss") || has(": (C")) {
      if (std::ranges::find(found.warnings, line) == found.warnings.end()) {
        found.warnings.push_back(line);
      }
      continue;
    }
    found.registers = std::max(found.registers, number_before(line, " registers"));
    found.spill_bytes = std::max(found.spill_bytes, number_before(line, " bytes spill stores"));
    found.stack_bytes = std::max(found.stack_bytes, number_before(line, " bytes stack frame"));
  }
  return found;
}

}  // namespace tilesmith::tuner
