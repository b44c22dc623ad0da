// Winners that come with tilesmith, as text without binaries: cache/tuned/.
#pragma once

#include <string>
#include <vector>

#include "jit/device.hpp"
#include "jit/problem.hpp"
#include "jit/value.hpp"

namespace tilesmith::cache {

struct ShippedWinner {
  jit::Problem problem;
  jit::Device device;
  std::string strategy;  ///< A built-in name.
  jit::Configuration config;
  double time_us = 0;
  bool general = false;
};

const std::vector<ShippedWinner>& shipped_winners(int arch);

}  // namespace tilesmith::cache
