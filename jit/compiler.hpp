// From a strategy and a configuration to a CUBIN, through NVRTC. No GPU is needed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/strategy.hpp"

namespace tilesmith::jit {

/// Everything that NVRTC is given, as plain text that can be sent to another process.
struct CompileJob {
  std::string name;
  std::string source;
  std::map<std::string, std::string> headers;
  std::vector<std::string> options;
};

struct Compiled {
  std::string image;  ///< The CUBIN.
  std::string log;    ///< Warnings, and ptxas's report of registers and spills.
};

/// The target, the prelude and the compiled-in macros, as text. Two problems that give the same
/// text share a binary. Works on a restored strategy.
std::string specialization(const Strategy& strategy, const Configuration& config,
                           const Problem& problem, const Device& device);

/// Names a binary: a hash of the sources (not the YAML), the specialization, the options and
/// NVRTC's version. Takes microseconds.
std::string binary_key(const Strategy& strategy, const std::string& specialization);

CompileJob make_compile_job(const Strategy& strategy, const Configuration& config,
                            const Problem& problem, const Device& device);

/// Loads NVRTC on first use (Error if there is none). Throws CompileError.
Compiled compile(const CompileJob& job);

/// "13.0". Loads NVRTC.
std::string nvrtc_version();

}  // namespace tilesmith::jit
