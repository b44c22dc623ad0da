#include "cache/runtime/ready_plan.hpp"

#include <fmt/core.h>

#include <mutex>
#include <set>

#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

/// One copy of each text, never freed, so that a query copies nothing and its strings outlive the
/// handle. There are only as many as there are kernels and faults.
const char* lasting(const std::string& text) {
  static auto& texts = *new std::set<std::string>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return texts.insert(text).first->c_str();
}

}  // namespace

tilesmith_info info_of(const Choice& choice, const std::string& warning,
                       std::size_t workspace_bytes) {
  tilesmith_info info = tilesmith_info_init();
  info.match = static_cast<std::int32_t>(choice.match);
  info.shipped = choice.shipped ? 1 : 0;
  info.strategy = lasting(choice.kernel.strategy->name);
  info.config = lasting(jit::to_text(choice.kernel.config));
  info.warning = lasting(warning);
  info.workspace_bytes = workspace_bytes;
  if (choice.match == Match::exact) {
    info.time_us = choice.time_us;
    // These were timed beside a stand-in, which does not compute what the caller asks for.
    const jit::Problem tuned = choice.tuned_for.value_or(jit::Problem{});
    if (!tuned.packed_b() && tuned.experts == 0 && tuned.a_rows == 0 && !tuned.scale_d &&
        !tuned.gated())
      info.vendor_us = choice.vendor_us;
  }
  return info;
}

ReadyPlan::ReadyPlan(jit::Plan bound, const jit::Problem& problem, const Choice& choice,
                     const std::string& warning, ContextId made_in,
                     std::shared_ptr<WorkspacePool> its_pool)
    : info(info_of(choice, warning, bound.workspace_bytes())),
      plan(std::move(bound)),
      context(made_in),
      pool(std::move(its_pool)) {
  const auto buffers = jit::buffers_of(problem);
  for (std::size_t in = 0; in < buffers.size(); ++in) {
    if (!buffers[in].apart || jit::has_empty_output(problem)) continue;
    for (std::size_t out = 0; out < buffers.size(); ++out) {
      if (!buffers[out].written()) continue;
      apart.push_back(
          {in, out, footprint_of(buffers[in]), footprint_of(buffers[out]), buffers[in].title});
    }
  }
}

void ReadyPlan::launch(const jit::Operands& operands, std::size_t workspace_bytes,
                       CUstream stream) const {
  for (const auto& [input, output, read, written, title] : apart) {
    const auto from = reinterpret_cast<std::uintptr_t>(operands.pointers[input]);
    const auto to = reinterpret_cast<std::uintptr_t>(operands.pointers[output]);
    if (from == 0 || !share_bytes(from, read, to, written)) continue;
    throw jit::InputError(fmt::format(
        "the output overlaps {}, which would be overwritten while it is read; give the output "
        "memory of its own",
        title));
  }
  if (info.workspace_bytes > 0 && operands.workspace == nullptr) {
    pool->launch(plan, operands, stream);
    return;
  }
  if (workspace_bytes < info.workspace_bytes) {
    throw jit::InputError(fmt::format(
        "the workspace has {} bytes and the plan needs {}; pass that many, or a null workspace",
        workspace_bytes, info.workspace_bytes));
  }
  plan.launch(operands, stream);
}

}  // namespace tilesmith::cache
