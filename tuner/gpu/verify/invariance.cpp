#include "tuner/gpu/verify/invariance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "jit/base/error.hpp"
#include "jit/strategy/space.hpp"
#include "jit/strategy/sum_order.hpp"
#include "tuner/gpu/probe_rows.hpp"
#include "tuner/gpu/routing_data.hpp"

namespace tilesmith::tuner {
namespace {

using Kind = Pattern::Kind;

/// One row, and odd numbers past one and two of the usual tiles.
std::set<std::int64_t> lengths_for(const jit::Problem& problem) { return {problem.m, 1, 67, 261}; }

std::int64_t room_for(const Matrix& matrix) {
  return round_up(matrix.misalignment_bytes() + matrix.span_bytes() + 1, 256);
}

std::int64_t operand_bytes(const jit::Problem& problem) {
  std::int64_t bytes = 0;
  for (const Matrix& matrix : matrices_of(problem)) bytes += room_for(matrix);
  return bytes;
}

/// Nothing else may tell one row from another, add to a sum that cancels, or upset it along k.
jit::ByOperand<Pattern> patterns_beside_probes(const jit::Problem& problem) {
  jit::ByOperand<Pattern> patterns = normal_check(problem).patterns;
  patterns[Operand::c] = patterns[Operand::bias] = {.kind = Kind::constant, .value = 0};
  patterns[Operand::scale_a] = {.kind = Kind::constant, .value = 0.3};
  patterns[Operand::scale_d] = {.kind = Kind::constant, .value = 1.3};
  if (problem.block_scaled()) patterns[Operand::scale_b] = {.kind = Kind::constant, .value = 1.7};
  return patterns;
}

/// The expert and the probe of each row of D, up to the last that is written.
std::vector<std::pair<std::int64_t, int>> probes_of_rows(const jit::Problem& problem) {
  const RoutingValues routing = routing_values(problem);
  const std::vector<Share> shares =
      problem.experts > 0 ? shares_of(problem, routing.offsets) : std::vector{Share{0, problem.m}};
  std::vector<std::pair<std::int64_t, int>> rows;
  for (std::int64_t expert = 0; expert < std::ssize(shares); ++expert) {
    for (std::int64_t row = shares[expert].begin; row < shares[expert].end; ++row)
      rows.emplace_back(expert,
                        probe_of(problem.a_rows > 0 ? routing.indices[row] : row, problem.m));
  }
  return rows;
}

}  // namespace

jit::Problem with_rows(jit::Problem problem, std::int64_t m) {
  if (m != problem.m) problem.batch = std::min<std::int64_t>(problem.batch, 2);
  if (problem.transposed_a() && m > problem.a.ld) problem.a.ld += round_up(m, 16);
  problem.m = m;
  for (const Operand operand : jit::kOperands) {
    jit::Placement& place = problem.placement(operand);
    if (place.stride == 0 || (operand == Operand::b && problem.packed_b())) continue;
    const std::int64_t rows = std::max<std::int64_t>(jit::stored_extent(problem, operand).rows, 1);
    place.stride = round_up(rows * place.ld, 16) + place.stride % 16;
  }
  return jit::completed(problem);
}

void CanonicalBits::hold_to(Verdict& verdict) const {
  if (verdict.wrong || verdict.output_sum == output_sum) return;
  verdict.wrong = fmt::format(
      "invariance: expected the same bits in D as from {}, whose 'sum_order' it declares, got "
      "others",
      strategy);
}

std::int64_t Invariance::bytes_for(const jit::Problem& problem) {
  std::int64_t bytes = 0;
  if (!problem.invariant) return bytes;
  for (const std::int64_t m : lengths_for(problem))
    bytes = std::max(bytes, operand_bytes(with_rows(problem, m)));
  return bytes;
}

const jit::Kernel* Invariance::prepared_for(const jit::Problem& problem) const {
  const auto found = std::ranges::find_if(prepared_, [&](const jit::Kernel& kernel) {
    return jit::can_serve(kernel, problem, device_);
  });
  return found == prepared_.end() ? nullptr : &*found;
}

void Invariance::prepare(const jit::Problem& problem) {
  if (!problem.invariant || prepared_for(problem) != nullptr) return;
  const jit::StrategyPtr strategy = jit::canonical_strategy(problem, device_);
  const auto config = strategy ? jit::default_config(strategy, problem, device_) : std::nullopt;
  if (!config) {
    throw jit::Error(fmt::format("no built-in strategy takes {}, so nothing says what its bits are",
                                 jit::describe(problem)));
  }
  gpu_.blame(kNoSuspect, kPreparationUs);
  prepared_.push_back(jit::build_kernel(strategy, *config, problem, device_));
}

std::optional<CanonicalBits> Invariance::canonical_bits(const jit::Problem& problem,
                                                        Verifier& verifier) {
  const jit::Kernel* kernel = prepared_for(problem);
  if (kernel == nullptr) return std::nullopt;
  Verdict verdict = verifier.verify(plan_(*kernel, problem, kNoSuspect));
  CanonicalBits bits{kernel->strategy->name, verdict.output_sum, {}};
  if (!verdict.wrong) verdict.wrong = follow_probes(*kernel, problem, bits, kNoSuspect);
  if (!verdict.wrong) return bits;
  throw jit::Error(fmt::format("the canonical kernel, {} with {}, is wrong on {}: {}",
                               bits.strategy, jit::to_text(kernel->config), jit::describe(problem),
                               *verdict.wrong));
}

Matrices Invariance::filled_operands(const jit::Problem& problem) {
  cudaStream_t stream = gpu_.stream();
  const jit::ByOperand<Pattern> patterns = patterns_beside_probes(problem);
  Matrices matrices = matrices_of(problem);
  std::byte* next = memory_.reserve(operand_bytes(problem));
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    Matrix& matrix = matrices[i];
    matrix.data = next + matrix.misalignment_bytes();
    next += room_for(matrix);
    const auto operand = static_cast<Operand>(i);
    if (operand == Operand::a) {
      // A user's function might not end on a NaN.
      fill_probes(matrix, problem.transposed_a(), seed_, problem.m, problem.function == nullptr,
                  stream);
    } else if (operand == Operand::b && !problem.packed_b()) {
      fill_mirrored(matrix, !problem.transposed_b(), ~seed_, stream);
    } else {
      fill_matrix(matrix, matrix.written() ? Pattern{.kind = Kind::poison} : patterns[i], seed_ + i,
                  stream);
    }
  }
  write_routing(problem, routing_values(problem), matrices, stream);
  return matrices;
}

std::optional<std::string> Invariance::follow_probes(const jit::Kernel& kernel,
                                                     const jit::Problem& problem,
                                                     CanonicalBits& seen, int suspect) {
  for (const std::int64_t m : lengths_for(problem)) {
    const jit::Problem variant = with_rows(problem, m);
    if (!jit::can_serve(kernel, variant, device_)) continue;
    gpu_.blame(kNoSuspect, kPreparationUs);
    const Matrices matrices = filled_operands(variant);
    std::byte* on_gpu = hashes_.reserve(variant.batch * m * std::int64_t{sizeof(Counter)});
    gpu_.synchronize();

    const Launcher launcher = plan_(kernel, variant, suspect);
    launcher.launch(operands_of(matrices, normal_check(variant).arguments,
                                gpu_.workspace(launcher.workspace_bytes)),
                    gpu_.stream());
    hash_rows(matrices[Operand::d], reinterpret_cast<Counter*>(on_gpu), gpu_.stream());
    gpu_.synchronize();
    std::vector<Counter> hashes(variant.batch * m);
    check_cuda(
        cudaMemcpy(hashes.data(), on_gpu, hashes.size() * sizeof(Counter), cudaMemcpyDeviceToHost),
        "reading the rows' hashes");

    const auto rows = probes_of_rows(variant);
    for (std::int64_t i = 0; i < std::ssize(hashes); ++i) {
      const std::int64_t row = i % m;
      if (row >= std::ssize(rows) || rows[row].second >= kProbes) continue;
      const auto& first = seen.probes.insert({rows[row], {m, row, hashes[i]}}).first->second;
      if (first.hash == hashes[i]) continue;
      return fmt::format(
          "invariance: expected row {} of {} to have the bits that {} gave the same row of A as "
          "row {} of {}, got others",
          row, m, seen.strategy, first.row, first.m);
    }
  }
  return std::nullopt;
}

}  // namespace tilesmith::tuner
