// What the compiler's log says about a binary.
#pragma once

#include <string>
#include <vector>

namespace tilesmith::tuner {

/// Each number is the largest among the binary's kernels.
struct Resources {
  int registers = 0;
  int spill_bytes = 0;  ///< Stored.
  int stack_bytes = 0;
  std::vector<std::string> warnings;  ///< With ptxas's notes of lost performance.
};

Resources resources_in(const std::string& log);

}  // namespace tilesmith::tuner
