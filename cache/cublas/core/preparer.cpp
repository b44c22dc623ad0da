#include "cache/cublas/core/preparer.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <thread>
#include <utility>

#include "cache/choice/generic.hpp"
#include "cache/store/compiled.hpp"
#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/launch/driver.hpp"

namespace tilesmith::cublas {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestWait = 12ms;

/// Ends the making of a plan.
struct Declined {
  Outcome outcome;
};

jit::Problem problem_of(const Site& site) { return cache::row_major_problem(site.key.problem()); }

/// Such a call goes on to cuBLAS only if no kernel can be had, whatever is amiss with the cache.
bool is_invariant(const Site& site) { return site.key.problem().invariant != 0; }

/// Makes the caller's context current on a thread of ours.
class Borrowed {
 public:
  Borrowed(CUcontext context, cache::ContextId id) {
    unsigned long long present = 0;
    if (jit::driver().cuCtxGetId(context, &present) != CUDA_SUCCESS || present != id) {
      throw Declined{Outcome::preparing};  // It has been destroyed, so no call will come.
    }
    jit::check(jit::driver().cuCtxPushCurrent(context), "entering the program's context");
  }
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    CUcontext context = nullptr;
    jit::driver().cuCtxPopCurrent(&context);
  }
};

/// The program may need its free memory later, and then could not fall back as we can.
bool can_spare(std::size_t bytes) {
  if (bytes <= cache::WorkspacePool::kMostKeptBytes) return true;
  const cache::RelaxedCapture relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  jit::check(jit::driver().cuMemGetInfo(&free, &total), "asking for the free memory");
  return bytes <= free / 8;
}

}  // namespace

Preparer::Preparer(const std::filesystem::path& directory, Tally& tally, Threads& threads)
    : directory_(directory),
      tally_(tally),
      threads_(threads),
      compiler_(directory),
      planner_(directory, {}, std::bind_front(&Preparer::review, this), [this](const auto& load) {
        threads_.lull.during(planned_site_->key.context(), load);
      }) {}

Preparer::Prospect Preparer::prospect_of(const Site& site, const Gpu& gpu) {
  const jit::Problem problem = problem_of(site);
  if (problem.invariant) return Prospect::winner;
  const std::string key = cache::entry_key(problem, gpu.device);
  // First, since the planner too prefers a near entry to a shipped winner.
  if (gpu.lengths.gap_around(key) != Gap::none) return Prospect::other_kernel;
  if (gpu.tuned.contains(key)) return Prospect::winner;
  return pays_untuned(problem, gpu.device) ? Prospect::other_kernel : Prospect::none;
}

const Preparer::Gpu* Preparer::known_gpu(cache::ContextId context) {
  const std::lock_guard lock(mutex_);
  const auto found = gpus_.find(context);
  return found == gpus_.end() ? nullptr : &found->second;
}

void Preparer::warm_up(cache::ContextId context) {
  if (known_gpu(context) != nullptr) return;
  threads_.loading.post([this, context, device = cache::current_device()] {
    try {
      gpu_of(context, device);
    } catch (const std::exception& error) {
      tally_.warn(error.what());
    }
  });
}

/// Settles the site or posts its job, unless that has been done. True if the job is worth a wait.
bool Preparer::begin(Site& site) {
  if (site.outcome != Outcome::preparing || site.in_hand.exchange(true)) return false;
  const Gpu* gpu = known_gpu(site.key.context());
  const Prospect prospect = gpu == nullptr ? Prospect::winner : prospect_of(site, *gpu);
  if (gpu != nullptr && !is_invariant(site) && (gpu->damaged || prospect == Prospect::none)) {
    site.outcome = gpu->damaged ? Outcome::failed : Outcome::untuned;
    return false;
  }
  CUcontext context = nullptr;
  jit::check(jit::driver().cuCtxGetCurrent(&context), "finding the current context");
  const auto job = [this, &site, context, device = cache::current_device()] {
    load(site, context, device);
  };
  ++posted_;
  if (threads_.loading.post(job)) return prospect == Prospect::winner;
  ++ended_;
  site.outcome = Outcome::failed;
  return false;
}

// It polls, since it waits for the GPU and for the loading thread at once.
void Preparer::advance(Site& site, CUstream stream) {
  const Deadline deadline = std::chrono::steady_clock::now() + kLongestWait;
  const bool is_first = site.outcome == Outcome::preparing && !site.in_hand;
  const std::uint64_t awaited = begin(site) ? posted_.load() : 0;
  if (is_first && awaited == 0) return;  // Not for a lull either: a later call makes that.
  do {
    if (threads_.lull.is_wanted(site.key.context())) threads_.lull.offer(stream, deadline);
    std::this_thread::yield();
  } while (ended_ < awaited && std::chrono::steady_clock::now() < deadline);
}

void Preparer::finish(Site& site, CUstream stream) {
  while (site.outcome == Outcome::preparing) {
    advance(site, stream);
    if (site.outcome == Outcome::preparing) std::this_thread::sleep_for(1ms);
    // At exit the jobs are dropped, and another thread may be waiting to be joined.
    if (site.outcome == Outcome::preparing && threads_.loading.is_closed()) {
      site.outcome = Outcome::failed;
    }
  }
}

const Preparer::Gpu& Preparer::gpu_of(cache::ContextId context, CUdevice device) {
  if (const Gpu* known = known_gpu(context)) return *known;
  Gpu gpu{jit::detect_device(device), {}, {}};
  for (const cache::ShippedWinner& winner : cache::shipped_winners(gpu.device.arch)) {
    gpu.tuned.insert(cache::entry_key(winner.problem, winner.device));
  }
  try {
    cache::Snapshot(directory_, gpu.device.arch).for_each_key([&](const std::string& key) {
      gpu.tuned.insert(key);
      gpu.lengths.add(key);
    });
  } catch (const jit::Error& error) {
    tally_.warn(error.what());
    gpu.damaged = true;
  }
  const std::lock_guard lock(mutex_);
  return gpus_[context] = std::move(gpu);
}

void Preparer::load(Site& site, CUcontext context, CUdevice device) {
  Outcome outcome = Outcome::failed;
  try {
    const Gpu& gpu = gpu_of(site.key.context(), device);
    if (gpu.damaged && !is_invariant(site)) throw Declined{Outcome::failed};
    if (prospect_of(site, gpu) == Prospect::none) throw Declined{Outcome::untuned};
    const Borrowed borrowed(context, site.key.context());
    outcome = plan(site, gpu);
  } catch (const Declined& declined) {
    outcome = declined.outcome;
  } catch (const std::exception& error) {
    tally_.warn(error.what());
  }
  if (outcome != Outcome::preparing) site.outcome = outcome;
  ++ended_;
}

Outcome Preparer::plan(Site& site, const Gpu& gpu) {
  planned_site_ = &site;
  planned_gpu_ = &gpu;
  const cache::ReadyPlan plan = planner_.plan_for(problem_of(site));
  const tilesmith_info& info = plan.info;
  // The generic kernel is not reviewed.
  if (info.strategy == cache::generic_kernel().strategy->name) return Outcome::untuned;
  if (site.row != nullptr && info.match == TILESMITH_MATCH_EXACT) {
    site.row->tuned = true;
    if (info.vendor_us > 0) site.row->saving_us = static_cast<float>(info.vendor_us - info.time_us);
  }
  if (!is_invariant(site) && !can_spare(info.workspace_bytes)) return Outcome::workspace;
  site.plan = plan;
  site.sm_count = gpu.device.sm_count;
  return Outcome::served;
}

void Preparer::review(cache::Choice& choice, const std::string& warning,
                      const cache::LoadImage& load) {
  Site& site = *planned_site_;
  if (!warning.empty()) {
    tally_.warn(warning);
    if (!is_invariant(site)) throw Declined{Outcome::failed};
  }
  const jit::Problem problem = problem_of(site);
  const jit::Device& device = planned_gpu_->device;
  const Gap gap = planned_gpu_->lengths.gap_around(cache::entry_key(problem, device));
  if (site.row != nullptr) {
    site.row->tuned = choice.match == cache::Match::exact ||
                      (gap == Gap::narrow && is_same_weights_entry(choice, problem, device));
  }
  if (const Outcome verdict = verdict_on(choice, problem, device, gap);
      verdict != Outcome::served) {
    throw Declined{verdict};
  }
  jit::Kernel& kernel = choice.kernel;
  if (choice.tuned_for && !choice.shipped) return;  // The cache has its image.
  std::vector<std::string> refused;
  kernel.image = cache::kept_image(kernel, directory_, [&](const std::string& image) {
    refused.push_back(jit::hash_hex(image));
    load(image);
  });
  if (kernel.image) return;

  const std::string request = Compiler::request_for(kernel, problem, device, refused);
  const std::lock_guard lock(mutex_);
  const auto [place, is_new] = binaries_.try_emplace(kernel.strategy->name + kernel.specialization);
  Binary& binary = place->second;
  if (is_new) {
    binary.failed =
        !threads_.compiling.post([this, &binary, request] { compile(binary, request); });
  }
  kernel.image = binary.image;  // Where the cache cannot be written, this is the only copy.
  if (kernel.image) return;
  if (binary.failed) throw Declined{Outcome::failed};
  binary.waiting.push_back(&site);
  throw Declined{Outcome::preparing};
}

// It loads nothing: by now the context may be gone. The next call on each site asks again.
void Preparer::compile(Binary& binary, const std::string& request) {
  std::shared_ptr<const std::string> image;
  try {
    image = std::make_shared<const std::string>(compiler_.compile(request));
  } catch (const std::exception& error) {
    tally_.warn(error.what());
  }
  const std::lock_guard lock(mutex_);
  binary.image = image;
  binary.failed = image == nullptr;
  for (Site* site : std::exchange(binary.waiting, {})) site->in_hand = false;
}

}  // namespace tilesmith::cublas
