#include "cache/planner.hpp"

#include <fmt/core.h>

#include <optional>

#include "cache/compiled.hpp"
#include "jit/error.hpp"
#include "jit/hash.hpp"

namespace tilesmith::cache {
namespace {

/// Past this, the kept plans are forgotten and made again as needed.
constexpr std::size_t kMostPlans = 65536;
/// After this many kernels have failed to build or load, the rest would too: there is no NVRTC,
/// say.
constexpr int kMostFailedBuilds = 4;

/// 0 and 1 matter to the choice of kernel; all other values are alike.
jit::Problem with_typical_scalars(jit::Problem problem) {
  if (problem.alpha != 1) problem.alpha = 2;
  if (problem.beta != 0 && problem.beta != 1) problem.beta = 2;
  return problem;
}

}  // namespace

void ReadyPlan::launch(const jit::Operands& operands, std::size_t workspace_bytes,
                       CUstream stream) const {
  const std::size_t needed_bytes = plan.workspace_bytes();
  if (needed_bytes > 0 && operands.workspace == nullptr) {
    pool->launch(plan, operands, stream);
    return;
  }
  if (workspace_bytes < needed_bytes) {
    throw jit::InputError(fmt::format(
        "the workspace has {} bytes and the plan needs {}; pass that many, or a null workspace",
        workspace_bytes, needed_bytes));
  }
  plan.launch(operands, stream);
}

std::size_t Planner::KeyHash::operator()(const Key& key) const {
  const jit::Problem& p = key.problem;
  std::size_t hash = key.context;
  for (const std::int64_t field :
       {p.m, p.n, p.k, p.batch, p.a.ld, p.b.ld, p.d.ld, p.a.stride,
        static_cast<std::int64_t>(p.dtype), static_cast<std::int64_t>(p.layout),
        static_cast<std::int64_t>(p.activation), static_cast<std::int64_t>(p.scale_a),
        static_cast<std::int64_t>(p.scale_b), reinterpret_cast<std::int64_t>(p.function)}) {
    hash = (hash ^ static_cast<std::size_t>(field)) * 0x9E3779B97F4A7C15;
  }
  return hash;
}

std::shared_ptr<const ReadyPlan> Planner::plan_for(const jit::Problem& problem) {
  const Key key{current_context(), with_typical_scalars(problem)};
  if (auto plan = find(key)) return plan;

  const std::lock_guard making(making_);
  if (auto plan = find(key)) return plan;  // Another thread made it meanwhile.
  auto plan = std::make_shared<const ReadyPlan>(make(key));

  const std::lock_guard lock(plans_mutex_);
  if (plans_.size() >= kMostPlans) plans_.clear();
  plans_.emplace(key, plan);
  return plan;
}

std::shared_ptr<const ReadyPlan> Planner::find(const Key& key) {
  const std::shared_lock lock(plans_mutex_);
  const auto found = plans_.find(key);
  return found == plans_.end() ? nullptr : found->second;
}

ReadyPlan Planner::make(const Key& key) {
  const RelaxedCapture relaxed;
  Context& context = context_for(key.context);
  const jit::Device& device = context.device;
  const Winners& winners = winners_for(device.arch);

  const auto plan_with = [&](const jit::Kernel& kernel) {
    std::shared_ptr<jit::Module>& module = context.modules[jit::hash_hex(*kernel.image)];
    if (!module) module = jit::load_module(*kernel.image);
    return jit::Plan(kernel, module, key.problem, device);
  };

  std::optional<jit::Plan> plan;
  std::string warning = winners.warning;
  int failed_builds = 0;
  const auto try_choice = [&](const Choice& choice) {
    const bool stored = choice.kernel.image != nullptr;
    if (!stored && failed_builds >= kMostFailedBuilds) return false;
    try {
      plan = plan_with(stored ? choice.kernel : built(choice.kernel, key.problem, device));
    } catch (const jit::Error& error) {
      if (!stored) ++failed_builds;
      if (warning.empty()) {
        warning = fmt::format("passed over {}: {}", choice.kernel.strategy->name, error.what());
      }
    }
    return plan.has_value();
  };
  const Choice choice =
      choose({winners.entries, shipped_winners(device.arch)}, key.problem, device, try_choice);
  if (!plan && !jit::can_serve(choice.kernel, key.problem, device)) {
    throw jit::Error(fmt::format("no kernel could be built for {}: {}", jit::describe(key.problem),
                                 warning.empty() ? "no built-in strategy takes it" : warning));
  }
  try {
    misses_.note(key.problem, choice.match);
  } catch (const jit::InputError& error) {
    if (warning.empty()) warning = error.what();
  }

  return {plan ? *plan : plan_with(choice.kernel),
          key.context,
          context.pool,
          choice.match,
          choice.shipped,
          choice.kernel.strategy->name,
          jit::to_text(choice.kernel.config),
          warning,
          choice.match == Match::exact ? choice.time_us : 0,
          choice.match == Match::exact ? choice.vendor_us : 0};
}

const Planner::Winners& Planner::winners_for(int arch) {
  const auto [place, first_use] = winners_.try_emplace(arch);
  if (first_use) {
    try {
      place->second.entries = read_entries(directory_, arch);
    } catch (const jit::Error& error) {
      place->second.warning = error.what();
    }
  }
  return place->second;
}

Planner::Context& Planner::context_for(ContextId id) {
  if (const auto known = contexts_.find(id); known != contexts_.end()) return known->second;
  const CUdevice device = current_device();
  return contexts_[id] = {jit::detect_device(device), std::make_shared<WorkspacePool>(device), {}};
}

jit::Kernel Planner::built(const jit::Kernel& kernel, const jit::Problem& problem,
                           const jit::Device& device) {
  auto& image = built_images_[kernel.strategy->source_hash + kernel.specialization];
  if (!image) image = with_image(kernel, problem, device, directory_).image;
  return {kernel.strategy, kernel.config, kernel.specialization, image};
}

}  // namespace tilesmith::cache
