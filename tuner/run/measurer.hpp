// Where the tuner's measurements come from: a GPU, or a stand-in for one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/compile/kernel.hpp"
#include "tuner/trials/conditions.hpp"
#include "tuner/trials/trial.hpp"

namespace tilesmith::tuner {

/// The calls mean what GpuWorker's do.
class Measurer {
 public:
  virtual ~Measurer() = default;

  virtual Trial measure(const jit::Problem& problem, const jit::Kernel& kernel,
                        const std::optional<jit::Kernel>& rival) = 0;
  virtual std::vector<Trial> race(const jit::Problem& problem,
                                  const std::vector<jit::Kernel>& finalists) = 0;
  virtual std::optional<std::string> check_edges(const jit::Problem& problem,
                                                 const jit::Kernel& kernel) = 0;
  virtual void release(const jit::Problem& problem) = 0;

  virtual std::optional<std::string> enter_vendor(const jit::Problem& /*problem*/) {
    return "there is no GPU to run it on";
  }
  /// What has gone on since the last call.
  virtual Conditions conditions() { return 0; }
};

}  // namespace tilesmith::tuner
