#include "cache/plan_index.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <cstring>

#include "jit/function.hpp"

namespace tilesmith::cache {
namespace {

static_assert(sizeof(tilesmith_problem) == 184, "keys are compared as bytes: add no padding");

/// 0 and 1 matter to the choice of kernel, and other values are alike. A value that could be wrong
/// stays, so that it finds nothing and is checked.
void make_scalars_typical(tilesmith_problem& problem) {
  if (problem.device_scalars != 0) {
    problem.alpha = problem.beta = 0;
  } else if (problem.dtype != TILESMITH_I8 && problem.dtype != TILESMITH_I32) {
    if (problem.alpha != 1 && std::isfinite(problem.alpha)) problem.alpha = 2;
    if (problem.beta != 0 && problem.beta != 1 && std::isfinite(problem.beta)) problem.beta = 2;
  }
}

}  // namespace

PlanIndex::Key::Key(const tilesmith_problem& asked, ContextId asked_in)
    : context(asked_in), problem(asked) {
  make_scalars_typical(problem);
  // By its text: the caller may put another at the same address.
  problem.function = nullptr;
  hash = XXH3_64bits(&problem, sizeof problem) + context;
  if (asked.function != nullptr) {
    function = asked.function;
    hash += XXH3_64bits(function.data(), function.size());
  }
}

const ReadyPlan* PlanIndex::find(const tilesmith_problem& asked) const {
  // So that a wrong argument is reported as such on a machine without a GPU too.
  if (empty_.load(std::memory_order_relaxed)) return nullptr;
  return find(Key(asked, current_context()));
}

const ReadyPlan* PlanIndex::find(const Key& key) const {
  const Node* node = buckets_[key.hash % kBuckets].load(std::memory_order_acquire);
  for (; node != nullptr; node = node->next) {
    const Key& other = node->key;
    if (other.hash == key.hash && other.context == key.context && other.function == key.function &&
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): equal bytes are what is meant.
        std::memcmp(&other.problem, &key.problem, sizeof key.problem) == 0) {
      return &node->plan;
    }
  }
  return nullptr;
}

void PlanIndex::add(const tilesmith_problem& asked, const ReadyPlan& plan) {
  Key key(asked, plan.context);
  const jit::Function* lasting = jit::function_from(key.function);
  key.function = lasting == nullptr ? std::string_view() : lasting->source;

  const std::lock_guard lock(adding_);
  if (nodes_.size() >= kMostPlans || find(key) != nullptr) return;
  std::atomic<const Node*>& bucket = buckets_[key.hash % kBuckets];
  nodes_.push_back({bucket.load(), key, plan});
  bucket = &nodes_.back();
  empty_ = false;
}

}  // namespace tilesmith::cache
