#include "cache/runtime/planner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/launch/driver.hpp"
#include "jit/strategy/launch.hpp"
#include "jit/strategy/sum_order.hpp"

namespace tilesmith::cache {
namespace {

/// Past this, the kept plans are forgotten and made again as needed.
constexpr std::size_t kMostPlans = 65536;
/// After this many kernels have failed to build or load, the rest would too: there is no NVRTC,
/// say.
constexpr int kMostFailedBuilds = 4;

/// 0 and 1 matter to the choice of kernel; all other values are alike.
jit::Problem with_typical_scalars(jit::Problem problem) {
  if (problem.alpha == 0 && !problem.device_scalars) {
    // As in BLAS, A and B are not read: they may be null, or hold NaNs.
    problem.k = 0;
    problem.a = problem.b = {};
    problem = jit::completed(problem);
  }
  if (problem.alpha != 1) problem.alpha = 2;
  if (problem.beta != 0 && problem.beta != 1) problem.beta = 2;
  return problem;
}

std::string binary_name(const jit::Kernel& kernel) {
  return kernel.strategy->source_hash + kernel.specialization;
}

/// Calls `launch` with lower and lower limits until it gets its workspace. Each try may cost a
/// compile, so the limit is halved. The next call starts anew, since memory may be free by then.
template <typename Launch>
void within_free_memory(std::size_t max_workspace_bytes, const Launch& launch) {
  for (;;) {
    try {
      return launch(max_workspace_bytes);
    } catch (const NoWorkspace& lack) {
      max_workspace_bytes = lack.bytes / 2;
    }
  }
}

}  // namespace

/// The making of one plan: kernels are tried, best first, until one loads.
class Planner::Making {
 public:
  Making(Planner& planner, const Key& key)
      : planner_(planner),
        key_(key),
        context_(planner.context_for(key.context)),
        device_(context_.device),
        winners_(planner.winners_for(device_.arch)),
        warning_(winners_.warning),
        damage_(winners_.warning) {}

  ReadyPlan run() {
    const Choice choice = best_choice();
    const jit::Plan plan = plan_ ? *plan_ : generic_plan(choice.kernel);
    if (!planner_.looked_up_.contains(key_)) note_miss(choice);
    return {plan, key_.problem, choice, warning_, key_.context, context_.pool};
  }

  /// Supposes that every kernel would build and load.
  tilesmith_info look_up() {
    loads_ = false;
    const Choice choice = best_choice();
    note_miss(choice);
    const jit::Kernel& kernel = choice.kernel;
    return info_of(choice, warning_,
                   jit::resolve_launch(*kernel.strategy, kernel.config, key_.problem, device_)
                       .workspace_bytes);
  }

 private:
  Choice best_choice() {
    const std::optional<Choice> exact = exact_choice();
    return exact ? *exact : other_choice();
  }

  void note_miss(const Choice& choice) {
    try {
      planner_.misses_.note(key_.problem, choice.match);
    } catch (const jit::InputError& error) {
      warn(error.what());
    }
  }

  void warn(const std::string& warning) {
    if (warning_.empty()) warning_ = warning;
  }

  void note_damage(const std::string& damage) {
    warn(damage);
    if (damage_.empty()) damage_ = damage;
  }

  /// Damage costs the entries and gives a warning.
  template <typename Read>
  void read_catalogue(const Read& read) {
    try {
      if (winners_.catalogue) read(*winners_.catalogue);
    } catch (const jit::Error& error) {
      note_damage(error.what());
    }
  }

  std::optional<Choice> exact_choice() {
    read_catalogue([&](Catalogue& catalogue) {
      if (auto entry = catalogue.exact(key_.problem, device_))
        entries_.push_back(std::move(*entry));
    });
    if (entries_.empty()) return std::nullopt;
    const auto choice = choice_of(entries_.front(), key_.problem, device_);
    return choice && load(*choice) ? choice : std::nullopt;
  }

  Choice other_choice() {
    read_catalogue([&](Catalogue& catalogue) {
      entries_ = catalogue.near(key_.problem, device_);
      note_damage(catalogue.damage());
    });
    Sources sources{entries_};
    sources.strategy_named = [&](const std::string& name) { return planner_.builtin_named(name); };
    if (planner_.loading_) {
      sources.is_loaded = [&](const jit::Kernel& kernel) {
        return context_.planned_binaries.contains(binary_name(kernel));
      };
    }
    return choose(sources, key_.problem, device_,
                  [&](const Choice& choice) { return load(choice); });
  }

  bool load(Choice choice) {
    const bool stored = choice.tuned_for && !choice.shipped;
    if (!stored && failed_builds_ >= kMostFailedBuilds) return false;
    if (!fits_workspace(choice.kernel)) return false;
    if (!loads_) return true;
    try {
      if (planner_.review_) planner_.review_(choice, warning_, load_image_);
      jit::Kernel& kernel = choice.kernel;
      if (!kernel.image) kernel.image = stored ? stored_image(choice) : built_image(kernel);
      plan_ = plan_with(kernel);
      context_.planned_binaries.insert(binary_name(kernel));
    } catch (const jit::Error& error) {
      if (!stored && failed_builds_++ == 0) {
        build_failure_ = error.what();
        refused_by_compiler_ = dynamic_cast<const jit::CompileError*>(&error) != nullptr;
      }
      warn(fmt::format("passed over {}: {}", choice.kernel.strategy->name, error.what()));
      if (stored) note_damage(error.what());
    }
    return plan_.has_value();
  }

  bool fits_workspace(const jit::Kernel& kernel) {
    if (key_.max_workspace_bytes == 0) return true;
    const std::size_t bytes =
        jit::resolve_launch(*kernel.strategy, kernel.config, key_.problem, device_).workspace_bytes;
    if (bytes <= key_.max_workspace_bytes) return true;
    too_much_workspace_ = fmt::format("{} needs {} bytes of workspace, and at most {} can be had",
                                      kernel.strategy->name, bytes, key_.max_workspace_bytes);
    warn(too_much_workspace_);
    return false;
  }

  std::shared_ptr<const std::string> stored_image(const Choice& choice) {
    const auto entry = std::ranges::find_if(entries_, [&](const Entry& one) {
      return one.problem == choice.tuned_for && one.kernel.strategy == choice.kernel.strategy &&
             one.kernel.specialization == choice.kernel.specialization;
    });
    return winners_.catalogue->image_of(*entry);
  }

  std::shared_ptr<const std::string> built_image(const jit::Kernel& kernel) {
    auto& image = planner_.built_images_[binary_name(kernel)];
    if (!image)
      image = with_image(kernel, key_.problem, device_, planner_.directory_, load_image_).image;
    return image;
  }

  std::shared_ptr<jit::Module> module_of(const std::string& image) {
    std::shared_ptr<jit::Module>& module = context_.modules[jit::hash_hex(image)];
    const auto load = [&] { module = jit::load_module(image); };
    if (!module) planner_.loading_ ? planner_.loading_(load) : load();
    return module;
  }

  jit::Plan plan_with(const jit::Kernel& kernel) {
    return {kernel, module_of(*kernel.image), key_.problem, device_};
  }

  /// Other strategies may take the same problem without invariance, so the cause is worth naming.
  void explain_lack_of_order() const {
    const jit::StrategyPtr canonical = jit::canonical_strategy(key_.problem, device_);
    if (!canonical) return;
    if (const auto why = jit::why_not_applicable(*canonical, key_.problem, device_)) {
      throw jit::Error(fmt::format("only {}'s order of sums can serve {}, and {}", canonical->name,
                                   jit::describe(key_.problem), *why));
    }
  }

  /// The generic kernel was compiled ahead of time, so it would leave a user's function out.
  jit::Plan generic_plan(const jit::Kernel& generic) {
    const auto lack = jit::why_not_applicable(*generic.strategy, key_.problem, device_);
    if (!lack) return plan_with(generic);
    if (key_.problem.invariant) explain_lack_of_order();
    if (refused_by_compiler_ && key_.problem.function != nullptr) {
      throw jit::InputError("problem.function does not compile:\n" + build_failure_);
    }
    if (build_failure_.empty() && !too_much_workspace_.empty())
      throw jit::Error(too_much_workspace_);
    throw jit::Error(fmt::format(
        "{} needs a kernel compiled for it, and the cache has none{}: {}",
        jit::describe(key_.problem), damage_.empty() ? "" : " (" + damage_ + ")",
        build_failure_.empty() ? "no built-in strategy takes it; tune it with one of your own"
                               : build_failure_));
  }

  Planner& planner_;
  const Key& key_;
  Context& context_;
  const jit::Device& device_;
  Winners& winners_;
  const LoadImage load_image_ = [this](const std::string& bytes) { module_of(bytes); };
  std::string warning_;
  std::string damage_;  ///< The first reason why the cache, or a kernel in it, could not be used.
  std::vector<Entry> entries_;
  std::optional<jit::Plan> plan_;
  std::string too_much_workspace_;
  bool loads_ = true;
  int failed_builds_ = 0;
  std::string build_failure_;  ///< The first.
  bool refused_by_compiler_ = false;
};

std::size_t Planner::KeyHash::operator()(const Key& key) const {
  const jit::Problem& p = key.problem;
  std::size_t hash = key.context;
  for (const std::int64_t field :
       {p.m, p.n, p.k, p.batch, p.a.ld, p.b.ld, p.d.ld, p.a.stride, p.experts, p.a_rows,
        static_cast<std::int64_t>(p.dtype), static_cast<std::int64_t>(p.layout),
        static_cast<std::int64_t>(p.activation), static_cast<std::int64_t>(p.scale_a),
        static_cast<std::int64_t>(p.scale_b), reinterpret_cast<std::int64_t>(p.function)}) {
    hash = (hash ^ static_cast<std::size_t>(field)) * 0x9E3779B97F4A7C15;
  }
  for (const std::int64_t size : p.sizes) hash = hash * 31 + static_cast<std::size_t>(size);
  return hash;
}

ReadyPlan Planner::plan_for(const jit::Problem& problem, std::size_t max_workspace_bytes) {
  const Key key{current_context(), with_typical_scalars(problem), max_workspace_bytes};
  if (auto plan = find(key)) return std::move(*plan);

  const std::lock_guard making(making_);
  if (auto plan = find(key)) return std::move(*plan);  // Another thread made it meanwhile.
  const RelaxedCapture relaxed;
  ReadyPlan plan = Making(*this, key).run();

  const std::lock_guard lock(plans_mutex_);
  if (plans_.size() >= kMostPlans) plans_.clear();
  plans_.emplace(key, plan);
  return plan;
}

tilesmith_info Planner::look_up(const jit::Problem& problem, std::size_t max_workspace_bytes) {
  const Key key{current_context(), with_typical_scalars(problem), max_workspace_bytes};
  if (const std::shared_lock lock(plans_mutex_); plans_.contains(key)) return plans_.at(key).info;

  const std::lock_guard making(making_);
  if (const auto known = looked_up_.find(key); known != looked_up_.end()) return known->second;
  if (looked_up_.size() >= kMostPlans) looked_up_.clear();
  const RelaxedCapture relaxed;
  return looked_up_.emplace(key, Making(*this, key).look_up()).first->second;
}

void Planner::multiply(tilesmith_problem asked, const tilesmith_operands& given, CUstream stream) {
  take_alignments(asked, given);
  const jit::Operands pointers = row_major_operands(asked, given);
  within_free_memory(asked.max_workspace_bytes, [&](std::size_t limit) {
    asked.max_workspace_bytes = limit;
    with_plan(asked, [&](const ReadyPlan& ready) {
      ready.launch(pointers, given.workspace_bytes, stream);
    });
  });
}

void Planner::run(const jit::Problem& problem, const jit::Operands& operands, CUstream stream) {
  within_free_memory(
      0, [&](std::size_t limit) { plan_for(problem, limit).launch(operands, 0, stream); });
}

const Operations& Planner::operations_called(const std::string& name) {
  const std::pair key(current_context(), name);
  if (const std::shared_lock lock(plans_mutex_); operations_.contains(key)) {
    return operations_.at(key);
  }
  const std::lock_guard making(making_);
  const RelaxedCapture relaxed;
  Winners& winners = winners_for(context_for(key.first).device.arch);
  std::string damage = winners.warning;
  Operations found;
  try {
    if (winners.catalogue) {
      found = winners.catalogue->operations();
      damage = winners.catalogue->damage();
    }
  } catch (const jit::Error& error) {
    damage = error.what();
  }
  try {
    found = cache::operations_called(name, std::move(found));
  } catch (const jit::InputError&) {
    if (damage.empty()) throw;
    throw jit::Error(fmt::format("{} is not built in, and {}", name, damage));
  }
  const std::lock_guard lock(plans_mutex_);
  return operations_.try_emplace(key, std::move(found)).first->second;
}

std::optional<ReadyPlan> Planner::find(const Key& key) {
  const std::shared_lock lock(plans_mutex_);
  const auto found = plans_.find(key);
  return found == plans_.end() ? std::nullopt : std::optional(found->second);
}

Planner::Winners& Planner::winners_for(int arch) {
  const auto [place, first_use] = winners_.try_emplace(arch);
  if (first_use) {
    try {
      place->second.catalogue.emplace(directory_, arch);
    } catch (const jit::Error& error) {
      place->second.warning = error.what();
    }
  }
  return place->second;
}

Planner::Context& Planner::context_for(ContextId id) {
  if (const auto known = contexts_.find(id); known != contexts_.end()) return known->second;
  return contexts_[id] = {
             jit::detect_device(current_device()), std::make_shared<WorkspacePool>(), {}, {}};
}

/// Parsing all the built-in strategies would take longer than the rest of a first call.
jit::StrategyPtr Planner::builtin_named(const std::string& name) {
  jit::StrategyPtr& strategy = builtins_[name];
  if (!strategy && jit::builtin_strategy_file(name)) strategy = jit::load_strategy(name);
  return strategy;
}

}  // namespace tilesmith::cache
