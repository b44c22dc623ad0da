// The record of the problems that an application ran without a kernel tuned for them. It has one
// JSON object a line and no header, so that any number of processes can append to one file.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "cache/choice/choice.hpp"

namespace tilesmith::cache {

class MissRecord {
 public:
  /// Records nothing.
  MissRecord() = default;

  /// Appends to the file that $TILESMITH_MISSES names, if it does. Creates it, so that a bad name
  /// is an InputError now and not a lost record later.
  static MissRecord from_environment();

  /// Leaves out exact matches and empty outputs. Throws InputError if the line cannot be written.
  void note(const jit::Problem& problem, Match match) const;

 private:
  void append(std::string_view text) const;

  std::filesystem::path file_;
};

}  // namespace tilesmith::cache
