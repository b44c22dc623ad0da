// Plans by the bytes of the caller's own struct. A look-up validates nothing, takes no lock and
// writes no shared memory, so threads do not slow each other.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "cache/ready_plan.hpp"

namespace tilesmith::cache {

/// Safe across threads. Nothing is ever removed, which is what lets readers go unannounced.
class PlanIndex {
 public:
  static constexpr std::size_t kMostPlans = 65536;

  /// For the current context, or null. The plan lives as long as the index.
  [[nodiscard]] const ReadyPlan* find(const tilesmith_problem& asked) const;

  /// The problem must be valid. Does nothing once the index is full.
  void add(const tilesmith_problem& asked, const ReadyPlan& plan);

 private:
  static constexpr std::size_t kBuckets = 16384;

  struct Key {
    Key(const tilesmith_problem& asked, ContextId asked_in);

    std::uint64_t hash = 0;
    ContextId context;
    std::string_view function;
    tilesmith_problem problem;  ///< Without the function.
  };
  struct Node {
    const Node* next;
    Key key;
    ReadyPlan plan;
  };

  [[nodiscard]] const ReadyPlan* find(const Key& key) const;

  std::vector<std::atomic<const Node*>> buckets_{kBuckets};
  std::atomic<bool> empty_ = true;
  std::mutex adding_;
  std::deque<Node> nodes_;
};

}  // namespace tilesmith::cache
