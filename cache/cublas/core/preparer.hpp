// Settles what each problem's calls get. The cache is read, kernels are loaded and compilers are
// awaited in the background, and cuBLAS answers meanwhile.
#pragma once

#include <atomic>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>
#include <vector>

#include "cache/cublas/core/background.hpp"
#include "cache/cublas/core/compiler.hpp"
#include "cache/cublas/core/lull.hpp"
#include "cache/cublas/core/policy.hpp"
#include "cache/cublas/core/sites.hpp"
#include "cache/runtime/planner.hpp"

namespace tilesmith::cublas {

struct Threads {
  Background loading{1};  ///< Its jobs are short, and use the driver.
  Background compiling{4};
  Lull lull;
};

/// Safe across threads. It must outlive its jobs.
class Preparer {
 public:
  Preparer(const std::filesystem::path& directory, Tally& tally, Threads& threads);

  /// Begins to read the cache for the current context's GPU, ahead of the first call.
  void warm_up(cache::ContextId context);

  /// Whether a call on this site has anything to do in `advance`.
  [[nodiscard]] bool needs(const Site& site) const {
    return (site.outcome == Outcome::preparing && !site.in_hand) ||
           threads_.lull.is_wanted(site.key.context());
  }

  /// Moves this site on, and any that waits for a lull, from a call on this stream. That takes some
  /// milliseconds at most, in which even a first call, or a capture, usually gets a tuned kernel.
  void advance(Site& site, CUstream stream);

  /// The same, but returns only when the site's outcome is final.
  void finish(Site& site, CUstream stream);

 private:
  struct Gpu {
    jit::Device device;
    std::unordered_set<std::string> tuned;  ///< The keys of the stored and shipped winners.
    TunedLengths lengths;                   ///< Of the stored ones alone, which need no compile.
    bool damaged = false;
  };
  struct Binary {
    std::shared_ptr<const std::string> image;
    bool failed = false;
    std::vector<Site*> waiting;
  };
  /// A kernel that was not tuned for the problem itself is not worth a wait: a length may be seen
  /// only once.
  enum class Prospect { none, other_kernel, winner };

  static Prospect prospect_of(const Site& site, const Gpu& gpu);
  const Gpu* known_gpu(cache::ContextId context);
  bool begin(Site& site);

  // These run on the loading thread.
  const Gpu& gpu_of(cache::ContextId context, CUdevice device);
  void load(Site& site, CUcontext context, CUdevice device);
  Outcome plan(Site& site, const Gpu& gpu);
  void review(cache::Choice& choice, const std::string& warning, const cache::LoadImage& load);

  void compile(Binary& binary, const std::string& request);

  const std::filesystem::path directory_;
  Tally& tally_;
  Threads& threads_;
  const Compiler compiler_;

  // The loading thread's alone.
  cache::Planner planner_;
  Site* planned_site_ = nullptr;
  const Gpu* planned_gpu_ = nullptr;

  /// Counts of the loading thread's jobs, which end in the order of their posting.
  std::atomic<std::uint64_t> posted_ = 0, ended_ = 0;

  std::mutex mutex_;  ///< Guards the maps, and is never held for long.
  std::map<cache::ContextId, Gpu> gpus_;
  std::map<std::string, Binary> binaries_;
};

}  // namespace tilesmith::cublas
