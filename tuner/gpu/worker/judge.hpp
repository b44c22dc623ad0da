// Verifies and times candidates in this process, and keeps what the next trial can use again.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/gpu/timing/timer.hpp"
#include "tuner/gpu/vendor/vendor.hpp"
#include "tuner/gpu/verify/invariance.hpp"
#include "tuner/gpu/verify/verifier.hpp"
#include "tuner/trials/trial.hpp"

namespace tilesmith::tuner {

/// A refused launch or a fault is thrown; the Gpu's suspect is then the index of the kernel.
class Judge {
 public:
  Judge(Gpu& gpu, std::uint64_t seed, Timing timing = Timing::between)
      : gpu_(gpu), seed_(seed), timing_(timing) {}

  /// `kernels` is the candidate, then the rival if there is one.
  Trial measure(const jit::Problem& problem, const std::vector<jit::Kernel>& kernels);
  void enter_vendor(const jit::Problem& problem);
  std::vector<Trial> race(const jit::Problem& problem, const std::vector<jit::Kernel>& finalists,
                          bool with_vendor = false);
  std::optional<std::string> check_edges(const jit::Problem& problem, const jit::Kernel& kernel,
                                         const std::function<void(const jit::Problem&)>& on_edge);
  void release(const jit::Problem& problem);

 private:
  /// A kernel that has passed verification.
  struct Entrant {
    jit::Kernel kernel;
    Contender contender;
  };

  struct Resident {
    Resident(Gpu& gpu, const jit::Problem& problem, std::uint64_t seed, Timing timing)
        : problem(problem),
          verifier(gpu, problem, check_memory, seed),
          timer(gpu, problem, timing_memory, seed, timing) {}

    jit::Problem problem;
    DeviceBuffer check_memory, timing_memory;
    Verifier verifier;
    Timer timer;
    std::optional<CanonicalBits> canonical;  ///< Of an invariant problem.
    std::list<Entrant> entrants;             ///< The rival and the latest candidates, newest first.
    std::list<Contender> vendors;
  };

  struct LoadedImage {
    std::size_t hash;
    std::shared_ptr<jit::Module> module;
  };

  Resident& resident_for(const jit::Problem& problem);
  Launcher plan(const jit::Kernel& kernel, const jit::Problem& problem, int suspect);
  /// For an invariant problem, holds a finalist's verdict to all that it promises.
  void check_invariance(Verdict& verdict, const std::optional<CanonicalBits>& canonical,
                        const jit::Kernel& kernel, const jit::Problem& problem, int suspect);
  Contender* find_or_verify_rival(Resident& resident, const jit::Kernel& rival);

  Gpu& gpu_;
  std::uint64_t seed_;
  Timing timing_;
  Vendor vendor_;
  Invariance invariance_{gpu_, gpu_.device(), seed_, std::bind_front(&Judge::plan, this)};
  std::list<Resident> residents_;  ///< The latest used first, like `images_`.
  std::list<LoadedImage> images_;
  DeviceBuffer edge_memory_;
  /// What each kernel has passed. Neighbouring problems often have one winner, and the same edges.
  std::map<std::string, std::vector<jit::Problem>> passed_edges_;
};

}  // namespace tilesmith::tuner
