#include "cache/cublas/core/server.hpp"

#include <chrono>
#include <optional>
#include <string>

#include "cache/cublas/core/check.hpp"
#include "jit/base/error.hpp"
#include "jit/launch/driver.hpp"
#include "jit/strategy/launch.hpp"

namespace tilesmith::cublas {
namespace {

constexpr std::uint32_t kChecksOfAProblem = 3;

void enqueue(const Call& call, const cache::ReadyPlan& plan) {
  plan.launch(cache::row_major_operands(call.problem, call.operands), call.operands.workspace_bytes,
              call.stream);
}

}  // namespace

bool Server::serve(Call& call) noexcept {
  Site* site = nullptr;
  Outcome outcome = Outcome::failed;
  try {
    outcome = attempt(call, site);
  } catch (const jit::InputError&) {
    outcome = Outcome::invalid;  // A null pointer, say, or an output that overlaps an input.
  } catch (const cache::NoWorkspace&) {
    // For good: memory is short, and the program needs it more than we do.
    outcome = Outcome::workspace;
    if (site != nullptr) site->outcome = outcome;
  } catch (const std::exception& error) {
    tally_.warn(error.what());
    // It would fail as slowly on every call.
    if (site != nullptr) site->outcome = Outcome::failed;
  }
  (site != nullptr && site->row != nullptr ? site->row->counts : tally_.without_row).add(outcome);
  return outcome == Outcome::served;
}

void Server::warm_up() {
  // With no context current, cuBLAS is about to make one.
  if (unsigned long long context = 0; jit::driver().cuCtxGetId(nullptr, &context) == CUDA_SUCCESS) {
    preparer_.warm_up(context);
  }
}

Outcome Server::attempt(Call& call, Site*& site) {
  using enum Outcome;
  if (const Outcome outcome = call.identify(); outcome != served) return outcome;
  const SiteKey key(call.problem, cache::current_context());
  site = sites_.find(key);
  if (site != nullptr && !has_work(*site)) {
    if (const Outcome outcome = site->outcome; outcome != served) return outcome;
  }

  // Before a site is added, so that nothing is tuned for calls that could never be served.
  if (const Outcome outcome = call.complete(); outcome != served) return outcome;
  if (site == nullptr) site = sites_.add(key);
  if (site == nullptr) return untuned;
  if (has_work(*site)) prepare(*site, call.stream);
  const Outcome outcome = site->outcome;
  return outcome == served ? launch(call, *site) : outcome;
}

bool Server::has_work(const Site& site) const {
  return mode_ == Mode::eager ? preparer_.needs(site) : site.outcome == Outcome::preparing;
}

void Server::prepare(Site& site, CUstream stream) {
  const auto start = std::chrono::steady_clock::now();
  mode_ == Mode::eager ? preparer_.advance(site, stream) : preparer_.finish(site, stream);
  const std::chrono::duration<float, std::milli> waited = std::chrono::steady_clock::now() - start;
  raise_to(tally_.longest_wait_ms, waited.count());
}

Outcome Server::launch(Call& call, Site& site) {
  const bool wants_fewer_sms = call.sm_target != 0 && call.sm_target < site.sm_count;
  if (wants_fewer_sms && call.problem.invariant == 0) return Outcome::options;
  if (!call.is_acceptable(site.approval)) return Outcome::invalid;

  const cache::ReadyPlan& plan = *site.plan;
  tilesmith_operands& operands = call.operands;
  if (operands.workspace_bytes < plan.info.workspace_bytes ||
      reinterpret_cast<std::uintptr_t>(operands.workspace) % jit::kWorkspaceAlignment != 0) {
    operands.workspace = nullptr;
  }
  // Our own workspace would give a graph memory nodes, and such a graph cannot be cloned, nested or
  // instantiated twice.
  if (plan.info.workspace_bytes > 0 && operands.workspace == nullptr && mode_ == Mode::eager &&
      is_capturing(call.stream)) {
    return Outcome::workspace;
  }
  if (mode_ == Mode::check && site.row != nullptr && site.row->checks < kChecksOfAProblem &&
      !is_capturing(call.stream)) {
    launch_checked(call, site);
  } else {
    enqueue(call, plan);
  }
  return Outcome::served;
}

// Once our product is enqueued nothing may throw, or cuBLAS would add to C a second time.
void Server::launch_checked(Call& call, Site& site) {
  const auto give_up = [&](const std::exception& error) {
    tally_.warn(std::string("a call could not be checked: ") + error.what());
  };
  std::optional<Check> check;
  try {
    check.emplace(call);
  } catch (const jit::Error& error) {
    give_up(error);
  }
  enqueue(call, *site.plan);
  if (!check) return;
  try {
    raise_to(site.row->difference, static_cast<float>(check->difference()));
    ++site.row->checks;
  } catch (const std::exception& error) {
    give_up(error);
  }
}

}  // namespace tilesmith::cublas
