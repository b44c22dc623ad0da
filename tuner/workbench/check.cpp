#include "tuner/workbench/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <random>

#include "jit/base/error.hpp"
#include "jit/compile/image.hpp"
#include "jit/strategy/launch.hpp"
#include "tuner/compile/binary_map.hpp"
#include "tuner/search/pins.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kLaunchPlansChecked = 2000;

std::optional<std::string> find_refused_launch(const CheckReport& report) {
  const jit::StrategyPtr& strategy = report.space.strategy;
  // At random: a fixed stride can fall in step with a parameter, and meet only one of its values.
  std::vector<jit::Point> points;
  std::ranges::sample(report.space.points, std::back_inserter(points), kLaunchPlansChecked,
                      std::mt19937_64());
  std::optional<std::string> refusal;
  for (const jit::Point point : points) {
    const jit::Configuration config = jit::config_at(*strategy, point);
    try {
      jit::resolve_launch(*strategy, config, report.problem, report.device);
    } catch (const jit::CudaError& error) {
      if (!refusal) refusal = fmt::format("{} (with {})", error.what(), jit::to_text(config));
    }
  }
  return refusal;
}

std::string key_of(const CheckReport& report, const jit::Configuration& config) {
  const jit::Strategy& strategy = *report.space.strategy;
  return jit::binary_key(strategy,
                         jit::specialization(strategy, config, report.problem, report.device));
}

jit::CompileJob job_of(const CheckReport& report, const jit::Configuration& config) {
  return jit::make_compile_job(*report.space.strategy, config, report.problem, report.device);
}

/// The keys of the sample's binaries, as it fills `report.candidates`.
std::vector<std::string> draw_sample(CheckReport& report, std::size_t count, std::uint64_t seed) {
  std::vector<jit::Point> points = report.space.points;
  if (count < points.size()) std::shuffle(points.begin(), points.end(), std::mt19937_64(seed));

  std::vector<std::string> keys{key_of(report, report.first)};
  report.candidates = {{.config = report.first}};
  std::unordered_set<std::string> seen{keys[0]};
  for (const jit::Point point : points) {
    if (keys.size() >= count) break;
    jit::Configuration config = jit::config_at(*report.space.strategy, point);
    std::string key = key_of(report, config);
    const bool is_new = seen.insert(key).second;
    if (config != report.first && (is_new || count > report.binaries)) {
      keys.push_back(std::move(key));
      report.candidates.push_back({.config = std::move(config)});
    }
  }
  return keys;
}

void examine_launch(CheckedCandidate& candidate, const std::string& image,
                    const CheckReport& report) {
  jit::Launch launch, reference;
  try {
    reference = jit::resolve_reference(*report.space.strategy, report.problem, report.device);
    launch = jit::resolve_launch(*report.space.strategy, candidate.config, report.problem,
                                 report.device);
  } catch (const jit::CudaError& error) {
    candidate.refusal = error.what();
    return;
  }
  candidate.refusal = jit::launch_mismatch(launch, image, report.device);
  if (!candidate.refusal && !reference.steps.empty()) {
    candidate.refusal = jit::launch_mismatch(reference, image, report.device);
  }
  const std::vector<jit::KernelTraits> kernels = jit::kernels_in(image);
  for (const jit::LaunchStep& step : launch.steps) {
    const auto kernel = std::ranges::find(kernels, step.kernel, &jit::KernelTraits::name);
    if (kernel == kernels.end() || kernel->registers == 0) continue;
    const Footprint footprint{step.block[0] * step.block[1] * step.block[2], kernel->registers,
                              kernel->static_shared_bytes, step.shared_bytes};
    candidate.steps.push_back(
        {step.kernel, footprint, estimate_occupancy(footprint, report.device)});
  }
}

/// `given`, completed in each common way.
std::vector<Fields> completions_of(const Fields& given) {
  std::vector<Fields> choices{given};
  const auto vary = [&](const std::string& name, const std::vector<std::string>& values) {
    if (given.contains(name)) return;
    std::vector<Fields> varied;
    for (const std::string& value : values) {
      for (const Fields& fields : choices) varied.emplace_back(fields)[name] = value;
    }
    choices = std::move(varied);
  };
  vary("dtype", {jit::kTypeNames.begin(), jit::kTypeNames.end()});
  vary("layout", {jit::kLayoutNames.begin(), jit::kLayoutNames.end()});
  vary("out_dtype", {"", "f32", "f16"});
  vary("shape", {"2048x2048x2048", "16x4096x4096", "1x4096x4096", "64x64x64", "1023x1025x1027"});
  const std::size_t plain = choices.size();
  for (const Fields& special :
       {Fields{{"b_dtype", "i4"}, {"scale_b", "group128"}},
        Fields{{"scale_a", "group128"}, {"scale_b", "block128"}}, Fields{{"experts", "8"}},
        Fields{{"experts", "8"}, {"grouped_k", "true"}}, Fields{{"gate", "silu"}}}) {
    for (std::size_t i = 0; i < plain; ++i)
      choices.emplace_back(choices[i]).insert(special.begin(), special.end());
  }
  return choices;
}

bool takes(const jit::Strategy& strategy, const Fields& fields, const jit::Device& device) {
  try {
    return !jit::why_not_applicable(strategy, problem_from_fields(fields), device);
  } catch (const jit::InputError&) {
    return false;  // Not every input type goes with every output type.
  }
}

}  // namespace

jit::Problem problem_taken_by(const jit::Strategy& strategy, const Fields& given,
                              const jit::Device& device) {
  // First comes what the strategy takes when nothing is given, so that a refusal blames what was.
  std::vector<Fields> choices = completions_of(given);
  for (Fields fields : completions_of({})) {
    if (!takes(strategy, fields, device)) continue;
    for (const auto& [name, text] : given) fields[name] = text;
    choices.insert(choices.begin(), std::move(fields));
    break;
  }

  std::string refusal;
  std::string invalid;
  for (const Fields& fields : choices) {
    try {
      const jit::Problem problem = problem_from_fields(fields);
      const auto why = jit::why_not_applicable(strategy, problem, device);
      if (!why) return problem;
      if (refusal.empty()) refusal = fmt::format("{}: {}", jit::describe(problem), *why);
    } catch (const jit::InputError& error) {
      if (invalid.empty()) invalid = error.what();
    }
  }
  if (refusal.empty()) throw jit::InputError(invalid);
  throw jit::InputError(fmt::format(
      "on {}, {} does not take {}. Name a problem that it takes with --shape, --dtype and "
      "--layout, or another --arch",
      jit::arch_name(device.arch), strategy.name, refusal));
}

std::size_t CheckReport::compiled() const {
  return static_cast<std::size_t>(std::ranges::count_if(candidates, &CheckedCandidate::compiled));
}

std::size_t CheckReport::failed() const {
  return static_cast<std::size_t>(std::ranges::count_if(
      candidates,
      [](const CheckedCandidate& candidate) { return !candidate.compiled || candidate.refusal; }));
}

CheckReport check_space(const jit::StrategyPtr& strategy, const std::vector<std::string>& pins,
                        const jit::Problem& problem, const jit::Device& device) {
  const jit::Configuration pinned = resolve_pins(*strategy, pins);
  CheckReport report;
  report.problem = problem;
  report.device = device;
  report.space = jit::enumerate_space(strategy, problem, device, {.pinned = pinned});
  report.binaries = map_binaries(report.space, problem, device).keys.size();
  report.refused_launch = find_refused_launch(report);

  report.first = jit::default_config(strategy, problem, device).value_or(jit::Configuration());
  for (const auto& [name, value] : pinned) report.first[name] = value;
  if (!jit::point_of(*strategy, report.first) ||
      !jit::is_valid(*strategy, report.first, problem, device)) {
    const Landscape landscape(report.space);
    report.first = landscape.config(landscape.nearest(report.first, 0));
  }
  return report;
}

void compile_sample(CheckReport& report, std::size_t count, std::uint64_t seed, CompilePool& pool,
                    const std::function<void(std::size_t, std::size_t)>& on_progress) {
  const std::vector<std::string> keys = draw_sample(report, count, seed);
  std::size_t requested = 0;
  for (std::size_t done = 0; done < keys.size();) {
    for (; requested < keys.size() && pool.compiling().size() < 2 * pool.workers(); ++requested) {
      if (pool.state(keys[requested]) == BinaryState::missing) {
        pool.request(keys[requested], job_of(report, report.candidates[requested].config),
                     binary_source(*report.space.strategy));
      }
    }
    const BinaryState state = pool.state(keys[done]);
    if (state == BinaryState::compiling) {
      on_progress(done, keys.size());
      pool.collect(std::chrono::seconds(1));
      continue;
    }
    CheckedCandidate& candidate = report.candidates[done];
    candidate.compiled = state == BinaryState::ready;
    if (candidate.compiled) {
      candidate.resources = resources_in(pool.log(keys[done]));
      examine_launch(candidate, *pool.image(keys[done]), report);
    } else {
      candidate.log = pool.log(keys[done]);
    }
    ++done;
  }
}

}  // namespace tilesmith::tuner
