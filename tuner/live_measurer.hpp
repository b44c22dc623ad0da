// Measurements from the GPU.
#pragma once

#include "tuner/gpu/gpu_worker.hpp"
#include "tuner/measurer.hpp"

namespace tilesmith::tuner {

class LiveMeasurer final : public Measurer {
 public:
  explicit LiveMeasurer(GpuWorker& worker) : worker_(worker) {}

  Trial measure(const jit::Problem& problem, const jit::Kernel& kernel,
                const std::optional<jit::Kernel>& rival) override {
    return worker_.measure(problem, kernel, rival);
  }
  std::vector<Trial> race(const jit::Problem& problem,
                          const std::vector<jit::Kernel>& finalists) override {
    return worker_.race(problem, finalists);
  }
  std::optional<std::string> check_edges(const jit::Problem& problem,
                                         const jit::Kernel& kernel) override {
    return worker_.check_edges(problem, kernel);
  }
  void release(const jit::Problem& problem) override { worker_.release(problem); }

 private:
  GpuWorker& worker_;
};

}  // namespace tilesmith::tuner
