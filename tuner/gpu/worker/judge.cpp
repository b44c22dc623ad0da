#include "tuner/gpu/worker/judge.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "jit/base/hash.hpp"
#include "jit/strategy/launch.hpp"
#include "tuner/gpu/vendor/vendor_entry.hpp"
#include "tuner/gpu/verify/edge_shapes.hpp"
#include "tuner/gpu/worker/gpu_worker.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kMaxResidents = 16;
constexpr std::size_t kMaxEntrants = 4;
constexpr std::size_t kMaxImages = 512;
constexpr double kLoadUs = 1e6;
/// Left free, where older problems can make way, for workspace and edge problems.
constexpr std::int64_t kHeadroomBytes = std::int64_t{2} << 30;

/// Moves the first match to the front.
template <typename T, typename Predicate>
T* touch(std::list<T>& list, Predicate matches) {
  const auto found = std::ranges::find_if(list, matches);
  if (found == list.end()) return nullptr;
  list.splice(list.begin(), list, found);
  return &list.front();
}

/// An operation's reference may need a larger grid than its kernel does.
bool has_reference(const jit::Kernel& kernel, const jit::Problem& problem,
                   const jit::Device& device) {
  try {
    jit::resolve_reference(*kernel.strategy, problem, device);
    return true;
  } catch (const jit::Error&) {
    return false;
  }
}

Trial wrong_trial(const Verdict& verdict) {
  return {Outcome::wrong, 0, 0, verdict.wrong.value_or("")};
}

}  // namespace

std::int64_t tuning_bytes(const jit::Problem& problem, const jit::Device& device) {
  return CheckData::bytes_for(problem) + Timer::bytes_for(problem, device) +
         Invariance::bytes_for(problem) + 2 * device.l2_bytes;
}

Judge::Resident& Judge::resident_for(const jit::Problem& problem) {
  if (auto* known = touch(residents_, [&](const Resident& r) { return r.problem == problem; })) {
    return *known;
  }
  gpu_.blame(kNoSuspect, kPreparationUs);
  const std::int64_t bytes = tuning_bytes(problem, gpu_.device());
  while (!residents_.empty() &&
         (residents_.size() >= kMaxResidents || gpu_.free_bytes() < bytes + kHeadroomBytes)) {
    residents_.pop_back();
  }
  if (residents_.empty()) edge_memory_ = {};
  gpu_.require_bytes(problem, bytes);
  invariance_.prepare(problem);
  std::list<Resident> made;  // It joins the others only when it is whole.
  Resident& resident = made.emplace_front(gpu_, problem, seed_, timing_);
  resident.canonical = invariance_.canonical_bits(problem, resident.verifier);
  residents_.splice(residents_.begin(), made);
  return resident;
}

void Judge::release(const jit::Problem& problem) {
  residents_.remove_if([&](const Resident& resident) { return resident.problem == problem; });
}

Launcher Judge::plan(const jit::Kernel& kernel, const jit::Problem& problem, int suspect) {
  gpu_.blame(suspect, kLoadUs);
  const std::size_t hash = std::hash<std::string>{}(*kernel.image);
  if (touch(images_, [&](const LoadedImage& image) { return image.hash == hash; }) == nullptr) {
    images_.push_front({hash, jit::load_module(*kernel.image)});
    if (images_.size() > kMaxImages) images_.pop_back();
  }
  return launcher_of(kernel, images_.front().module, problem, gpu_.device());
}

void Judge::check_invariance(Verdict& verdict, const std::optional<CanonicalBits>& canonical,
                             const jit::Kernel& kernel, const jit::Problem& problem, int suspect) {
  if (!canonical) return;
  canonical->hold_to(verdict);
  if (!verdict.wrong) verdict.wrong = invariance_.check_rows(kernel, problem, *canonical, suspect);
}

Contender* Judge::find_or_verify_rival(Resident& resident, const jit::Kernel& rival) {
  constexpr int kRival = 1;
  Entrant* known = touch(resident.entrants, [&](const Entrant& entrant) {
    return entrant.kernel.strategy == rival.strategy && entrant.kernel.config == rival.config &&
           *entrant.kernel.image == *rival.image;
  });
  if (known == nullptr) {
    const Launcher launcher = plan(rival, resident.problem, kRival);
    const Verdict verdict = resident.verifier.verify(launcher);
    if (verdict.wrong) return nullptr;
    known = &resident.entrants.emplace_front(Entrant{rival, {launcher, verdict.launch_us}});
  }
  known->contender.suspect = kRival;
  return &known->contender;
}

Trial Judge::measure(const jit::Problem& problem, const std::vector<jit::Kernel>& kernels) {
  Resident& resident = resident_for(problem);
  const Launcher launcher = plan(kernels[0], problem, 0);
  Verdict verdict = resident.verifier.verify(launcher);
  if (resident.canonical) resident.canonical->hold_to(verdict);
  if (verdict.wrong) return wrong_trial(verdict);

  Contender* rival = kernels.size() > 1 ? find_or_verify_rival(resident, kernels[1]) : nullptr;
  Entrant candidate{kernels[0], {launcher, verdict.launch_us, 0}};
  resident.timer.duel(candidate.contender, rival);
  Trial trial{
      Outcome::ok, candidate.contender.launch_us, rival != nullptr ? rival->launch_us : 0, {}};

  if (rival == nullptr || trial.time_us < 1.04 * trial.rival_us) {
    resident.entrants.push_front(std::move(candidate));  // It may be the next rival.
  }
  while (resident.entrants.size() > kMaxEntrants) resident.entrants.pop_back();
  return trial;
}

void Judge::enter_vendor(const jit::Problem& problem) {
  Resident& resident = resident_for(problem);
  if (resident.vendors.empty()) {
    resident.vendors = vendor_shortlist(vendor_, problem, gpu_, resident.timer);
  }
}

std::vector<Trial> Judge::race(const jit::Problem& problem,
                               const std::vector<jit::Kernel>& finalists, bool with_vendor) {
  if (with_vendor) enter_vendor(problem);  // Again, if the data or the process is new.
  Resident& resident = resident_for(problem);
  std::vector<Trial> trials(finalists.size());
  std::list<Contender> verified;
  std::vector<Contender*> contenders;
  double quickest_us = kPreparationUs;
  // One for all, so that a stored winner from a source that computed something else cannot stay.
  std::shared_ptr<const Reference> reference;
  for (int i = 0; i < std::ssize(finalists); ++i) {
    Launcher launcher = plan(finalists[i], problem, i);
    if (i == 0) reference = launcher.reference;
    launcher.reference = reference;
    Verdict verdict = resident.verifier.verify(launcher);
    check_invariance(verdict, resident.canonical, finalists[i], problem, i);
    if (verdict.wrong) {
      trials[i] = wrong_trial(verdict);
    } else {
      contenders.push_back(&verified.emplace_back(launcher, verdict.launch_us, i));
      quickest_us = std::min(quickest_us, verdict.launch_us);
    }
  }
  if (contenders.empty()) return trials;
  if (with_vendor) {
    for (Contender& vendor : resident.vendors) contenders.push_back(&vendor);
  }
  resident.timer.race(contenders, race_method(quickest_us));
  const double vendor_us =
      with_vendor ? std::min(resident.vendors.front().launch_us, resident.vendors.back().launch_us)
                  : 0;
  for (const Contender& contender : verified) {
    trials[contender.suspect] = {Outcome::ok, contender.launch_us, vendor_us, {}};
  }
  return trials;
}

std::optional<std::string> Judge::check_edges(
    const jit::Problem& problem, const jit::Kernel& kernel,
    const std::function<void(const jit::Problem&)>& on_edge) {
  auto edges = edge_problems(problem, gpu_.device(), [&](const jit::Problem& edge) {
    return jit::can_serve(kernel, edge, gpu_.device()) &&
           has_reference(kernel, edge, gpu_.device());
  });
  if (edges.size() < kMinEdgeProblems) {
    return fmt::format("its conditions admit only {} of the edge problems", edges.size());
  }
  std::vector<jit::Problem>& passed =
      passed_edges_[kernel.strategy->source_hash + jit::hash_hex(*kernel.image) +
                    jit::to_text(kernel.config)];
  std::erase_if(edges,
                [&](const jit::Problem& edge) { return std::ranges::count(passed, edge) > 0; });

  invariance_.prepare(problem);
  std::int64_t bytes = 0;
  for (const jit::Problem& edge : edges) bytes = std::max(bytes, CheckData::bytes_for(edge));
  if (bytes > edge_memory_.bytes()) {
    edge_memory_ = {};
    while (!residents_.empty() && gpu_.free_bytes() < 2 * bytes) residents_.pop_back();
    if (gpu_.free_bytes() < bytes) return "its edge problems do not fit in the GPU's memory";
    edge_memory_.reserve(bytes);
  }

  for (const jit::Problem& edge : edges) {
    on_edge(edge);
    gpu_.blame(kNoSuspect, kPreparationUs);
    Verifier verifier(gpu_, edge, edge_memory_, seed_);
    const std::optional<CanonicalBits> canonical = invariance_.canonical_bits(edge, verifier);
    Verdict verdict = verifier.verify(plan(kernel, edge, 0));
    check_invariance(verdict, canonical, kernel, edge, 0);
    if (verdict.wrong) return fmt::format("on {}: {}", jit::describe(edge), *verdict.wrong);
    passed.push_back(edge);
  }
  return std::nullopt;
}

}  // namespace tilesmith::tuner
