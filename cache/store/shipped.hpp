// Winners that come with tilesmith, as text without binaries: cache/tuned/.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cache/store/store.hpp"
#include "jit/expression/value.hpp"
#include "jit/problem/device.hpp"
#include "jit/problem/problem.hpp"

namespace tilesmith::cache {

struct ShippedWinner {
  jit::Problem problem;
  jit::Device device;
  std::string strategy;  ///< A built-in name.
  jit::Configuration config;
  double time_us = 0;
  bool general = false;
  double vendor_us = 0;
};

const std::vector<ShippedWinner>& shipped_winners(int arch);

/// An entry as one line of cache/tuned/sm_XX.jsonl, without the newline.
std::string shipped_line(const Entry& entry);

/// Reads such lines, which end in their device. Throws InputError with `file_name` and the line.
std::vector<ShippedWinner> parse_shipped(std::string_view text, const std::string& file_name);

}  // namespace tilesmith::cache
