// From a problem to a loaded, launchable kernel in the caller's context: what a handle is.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cache/choice.hpp"
#include "cache/context.hpp"
#include "cache/misses.hpp"
#include "jit/plan.hpp"

namespace tilesmith::cache {

struct ReadyPlan {
  jit::Plan plan;
  ContextId context = 0;
  std::shared_ptr<WorkspacePool> pool;
  Match match = Match::untuned;
  bool shipped = false;
  std::string strategy;
  std::string config;
  std::string warning;
  double time_us = 0;  ///< Of an exact match; otherwise 0.
  double vendor_us = 0;

  /// A null `operands.workspace` asks for managed workspace; otherwise it has `workspace_bytes`.
  void launch(const jit::Operands& operands, std::size_t workspace_bytes, CUstream stream) const;
};

/// Safe across threads. Making one plan does not hold up the look-up of others.
class Planner {
 public:
  explicit Planner(std::filesystem::path directory, MissRecord misses = {})
      : directory_(std::move(directory)), misses_(std::move(misses)) {}

  /// For the current context. Problems that differ only in their scalars' values share a plan.
  std::shared_ptr<const ReadyPlan> plan_for(const jit::Problem& problem);

 private:
  struct Key {
    ContextId context = 0;
    jit::Problem problem;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  struct Winners {
    std::vector<Entry> entries;
    std::string warning;  ///< Why there are none.
  };
  struct Context {
    jit::Device device;
    std::shared_ptr<WorkspacePool> pool;
    /// By the image's hash. Never dropped: a captured graph may still use a plan's code.
    std::map<std::string, std::shared_ptr<jit::Module>> modules;
  };

  std::shared_ptr<const ReadyPlan> find(const Key& key);
  ReadyPlan make(const Key& key);
  const Winners& winners_for(int arch);
  Context& context_for(ContextId id);
  jit::Kernel built(const jit::Kernel& kernel, const jit::Problem& problem,
                    const jit::Device& device);

  const std::filesystem::path directory_;
  const MissRecord misses_;

  std::mutex making_;  ///< Guards the next three. Taken before `plans_mutex_`.
  std::map<int, Winners> winners_;
  std::map<ContextId, Context> contexts_;
  std::map<std::string, std::shared_ptr<const std::string>> built_images_;

  std::shared_mutex plans_mutex_;
  std::unordered_map<Key, std::shared_ptr<const ReadyPlan>, KeyHash> plans_;
};

}  // namespace tilesmith::cache
