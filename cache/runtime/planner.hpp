// From a problem to a loaded, launchable kernel in the caller's context: what a handle is.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <string>
#include <unordered_map>

#include "cache/runtime/arguments.hpp"
#include "cache/runtime/catalogue.hpp"
#include "cache/runtime/misses.hpp"
#include "cache/runtime/operations.hpp"
#include "cache/runtime/plan_index.hpp"
#include "cache/store/compiled.hpp"

namespace tilesmith::cache {

/// Safe across threads. Making one plan does not hold up the look-up of others.
class Planner {
 public:
  /// Sees each choice before it is loaded, with the reason why a better one was passed over, if
  /// any. It may give an unbuilt kernel its image, so that the planner does not compile it.
  /// Throwing anything but a jit::Error abandons the plan.
  using Review = std::function<void(Choice&, const std::string& warning, const LoadImage&)>;

  /// Calls its argument, which has the driver load a binary, at a time that suits the program.
  using Loading = std::function<void(const std::function<void()>&)>;

  explicit Planner(std::filesystem::path directory, MissRecord misses = {}, Review review = {},
                   Loading loading = {})
      : directory_(std::move(directory)),
        misses_(std::move(misses)),
        review_(std::move(review)),
        loading_(std::move(loading)) {}

  /// For the current context. Problems that differ only in their scalars' values share a plan.
  /// A limit of 0 is none.
  ReadyPlan plan_for(const jit::Problem& problem, std::size_t max_workspace_bytes = 0);

  /// What that plan says of itself, or would if it were made. Nothing is compiled or loaded.
  tilesmith_info look_up(const jit::Problem& problem, std::size_t max_workspace_bytes);

  /// These enqueue the problem's plan; or, where its workspace cannot be allocated, that of a
  /// kernel that needs less. `multiply` takes the alignments from the pointers.
  void multiply(tilesmith_problem asked, const tilesmith_operands& given, CUstream stream);
  void run(const jit::Problem& problem, const jit::Operands& operands, CUstream stream);

  /// Calls `use` with the same plan. This is the quick way: copying a plan, as `plan_for` does,
  /// counts references in memory that all threads write.
  template <typename Use>
  void with_plan(const tilesmith_problem& asked, const Use& use) {
    if (const ReadyPlan* known = index_.find(asked)) return use(*known);
    const ReadyPlan plan = plan_for(row_major_problem(asked), asked.max_workspace_bytes);
    index_.add(asked, plan);
    use(plan);
  }

  /// Of the built-in operations and those in the cache for the current context's GPU. The list
  /// lives as long as the planner. Throws InputError if there is none.
  const Operations& operations_called(const std::string& name);

 private:
  struct Key {
    ContextId context = 0;
    jit::Problem problem;
    std::size_t max_workspace_bytes = 0;
    bool operator==(const Key&) const = default;
  };
  struct KeyHash {
    std::size_t operator()(const Key& key) const;
  };

  struct Winners {
    std::optional<Catalogue> catalogue;
    std::string warning;  ///< Why there is none.
  };
  struct Context {
    jit::Device device;
    std::shared_ptr<WorkspacePool> pool;
    /// By the image's hash. Never dropped: a captured graph may still use a plan's code.
    std::map<std::string, std::shared_ptr<jit::Module>> modules;
    std::set<std::string> planned_binaries;  ///< By their sources and specializations.
  };
  class Making;

  std::optional<ReadyPlan> find(const Key& key);
  Winners& winners_for(int arch);
  Context& context_for(ContextId id);
  jit::StrategyPtr builtin_named(const std::string& name);

  const std::filesystem::path directory_;
  const MissRecord misses_;
  const Review review_;
  const Loading loading_;

  std::mutex making_;  ///< Guards the next five. Taken before `plans_mutex_`.
  std::map<int, Winners> winners_;
  std::map<ContextId, Context> contexts_;
  std::map<std::string, jit::StrategyPtr> builtins_;
  std::map<std::string, std::shared_ptr<const std::string>> built_images_;
  std::unordered_map<Key, tilesmith_info, KeyHash> looked_up_;

  /// Behind the index: one plan for all the spellings of a problem, and the plans past its limit.
  std::shared_mutex plans_mutex_;
  std::unordered_map<Key, ReadyPlan, KeyHash> plans_;
  std::map<std::pair<ContextId, std::string>, Operations> operations_;

  PlanIndex index_;
};

}  // namespace tilesmith::cache
