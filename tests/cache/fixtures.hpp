// Scratch folders, problems and made-up entries for the cache's tests.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

#include "cache/store.hpp"
#include "jit/compiler.hpp"

namespace tilesmith::cache::testing {

class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "tilesmith-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& bytes) {
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return (path_ / name).string();
  }

  [[nodiscard]] std::string read(const std::filesystem::path& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(path_ / name, std::ios::binary).rdbuf();
    return bytes.str();
  }

 private:
  std::filesystem::path path_;
};

inline jit::Problem f32_problem(std::int64_t m, std::int64_t n, std::int64_t k) {
  jit::Problem problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  return jit::completed(problem);
}

/// Has a parameter TILE of 8, 16 or 32 that must divide k, and whatever `more` adds.
inline jit::StrategyPtr made_up_strategy(const std::string& name, const std::string& more = "") {
  return jit::strategy_from_text("name: " + name + R"(
operation: gemm
supports: [alpha_beta, strides]
parameters: {TILE: [8, 16, 32]}
constraints: [k % TILE == 0]
launch: {kernel: multiply, grid: [m], block: [TILE], args: [a, b, d]}
)" + more,
                                 name + ".yaml");
}

inline Entry entry_of(const jit::StrategyPtr& strategy, const jit::Configuration& config,
                      const std::string& image, const jit::Problem& problem,
                      const jit::Device& device) {
  Entry entry;
  entry.problem = problem;
  entry.device = device;
  entry.kernel = {strategy, config, jit::specialization(*strategy, config, problem, device),
                  std::make_shared<const std::string>(image)};
  entry.time_us = 10;
  entry.general = true;
  return entry;
}

/// On an H100, with an image that is only text.
inline Entry made_up_entry(const jit::Problem& problem, std::int64_t tile = 8) {
  return entry_of(made_up_strategy("made_up"), {{"TILE", tile}},
                  "image of tile " + std::to_string(tile), problem, jit::typical_device(90));
}

}  // namespace tilesmith::cache::testing
