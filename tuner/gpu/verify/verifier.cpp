#include "tuner/gpu/verify/verifier.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "jit/base/error.hpp"
#include "tuner/gpu/element.hpp"

namespace tilesmith::tuner {
namespace {

constexpr int kWorkspacePoison = 0xFF;
/// A strategy's reference is written to be plain, not fast.
constexpr double kReferenceUs = 30e6;

/// An allowance for the passes around a launch, at a rate that any card reaches.
double inspection_us(const CheckData::Case& data) {
  constexpr double kBytesPerUs = 10e3;
  std::int64_t bytes = 0;
  for (const CheckData::Array& array : data.arrays) bytes += array.region.bytes;
  return static_cast<double>(bytes) / kBytesPerUs;
}

/// `at` counts elements from the first of the matrix.
std::string describe_place(const Matrix& d, std::int64_t at) {
  const std::int64_t end = d.span_bytes() / d.element_bytes;
  if (at < 0) return fmt::format("the guard band, {} element(s) before {}", -at, d.title);
  if (at >= end)
    return fmt::format("the guard band, {} element(s) past the end of {}", at - end + 1, d.title);
  if (d.ld == 0) return fmt::format("{}[{}]", d.title, at);
  const std::int64_t along = d.stride < d.ld ? at % d.ld : at;  // They may lie side by side.
  const std::int64_t member = d.count > 1 ? std::min(along / d.stride, d.count - 1) : 0;
  const std::int64_t row = (at - member * d.stride) / d.ld;
  const std::int64_t col = (at - member * d.stride) % d.ld;
  return fmt::format("{}{}[{}, {}]{}", row < d.rows && col < d.cols ? "" : "the padding at ",
                     d.title, row, col, d.count > 1 ? fmt::format(" of matrix {}", member) : "");
}

std::string explain_output(const Matrix& d, const CheckData::Array& array,
                           const Mismatches& found) {
  const auto bits_in = [&](const std::byte* region) {
    std::uint64_t bits = 0;
    check_cuda(cudaMemcpy(&bits, region + found.first() * d.element_bytes, d.element_bytes,
                          cudaMemcpyDeviceToHost),
               "reading a wrong element");
    return bits;
  };
  const auto text_of = [&](std::uint64_t bits) {
    return fmt::format("{:.{}g}", decode_element(bits, d.dtype), d.element_bytes == 8 ? 17 : 10);
  };
  const std::uint64_t got = bits_in(array.region.data);
  const std::uint64_t low = bits_in(array.low);
  const std::uint64_t high = bits_in(array.high);
  const std::uint64_t poison = poison_bits(d.dtype);

  std::string expected = low == poison ? "no write" : text_of(low);
  if (high != low) expected += " to " + text_of(high);
  return fmt::format("at {}: expected {}, got {}{}; {} element(s) wrong",
                     describe_place(d, found.first() - array.region.front_bytes / d.element_bytes),
                     expected, text_of(got),
                     got == poison && d.role == jit::Role::out ? " (as before the launch)" : "",
                     found.count);
}

std::string describe_routing(const CheckData::Case& data) {
  constexpr std::ptrdiff_t kMostShown = 16;
  const auto listed = [&](std::string_view name, const std::vector<std::int32_t>& values) {
    if (values.empty()) return std::string();
    const auto end = values.begin() + std::min(std::ssize(values), kMostShown);
    return fmt::format(", {} {}{}", name, fmt::join(values.begin(), end, " "),
                       end == values.end() ? "" : " ...");
  };
  const std::string lists =
      listed("offsets", data.routing.offsets) + listed("indices", data.routing.indices);
  return lists.empty() ? "" : fmt::format("; routing: {}{}", name_of(data.check.routing), lists);
}

std::optional<std::string> explain(const CheckData::Case& data, const Findings& findings) {
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (findings.outputs[i].count > 0)
      return explain_output(data.matrices[i], data.arrays[i], findings.outputs[i]);
  }
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (findings.input_sums[i] != data.pristine.input_sums[i]) {
      return fmt::format("the kernel wrote to the input {}: expected checksum {:016x}, got {:016x}",
                         data.matrices[i].title, data.pristine.input_sums[i],
                         findings.input_sums[i]);
    }
  }
  if (findings.before_workspace.count > 0) {
    return fmt::format(
        "in the guard band, {} byte(s) before the workspace: expected no write, got one",
        kGuardBytes - findings.before_workspace.first());
  }
  if (findings.after_workspace.count > 0) {
    return fmt::format(
        "in the guard band, {} byte(s) past the workspace: expected no write, got one",
        findings.after_workspace.first() + 1);
  }
  return std::nullopt;
}

std::optional<std::string> explain_poison(const CheckData::Case& data, const Findings& findings) {
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    const Matrix& matrix = data.matrices[i];
    const Mismatches& poisoned = findings.outputs[i];
    // One byte of poison is a likely result, unless all the elements have it.
    const bool by_chance = matrix.dtype == jit::DType::i8 &&
                           (matrix.cols < 8 || poisoned.count < static_cast<Counter>(matrix.cols));
    if (poisoned.count == 0 || by_chance) continue;
    return fmt::format(
        "it left {} element(s) unwritten or took them from outside a buffer, first {}[{}]; check "
        "its "
        "grid and `elements`, or give the buffer the role inout",
        poisoned.count, matrix.title, poisoned.first());
  }
  return std::nullopt;
}

}  // namespace

Verifier::Verifier(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory, std::uint64_t seed,
                   Surroundings surroundings, Scope scope)
    : gpu_(gpu),
      data_(gpu, problem, memory, seed, surroundings, scope),
      bare_(surroundings == Surroundings::bare) {}

// Damage to the data may be an earlier kernel's, so only a run on sound data can fail.
Verdict Verifier::judge(const Launcher& launcher, bool whole) {
  if (!data_.cases().front().check.own_reference) {
    Verdict verdict = run_checks(launcher, whole);
    if (verdict.wrong && data_.repair()) {
      verdict = run_checks(launcher, whole);
      if (verdict.wrong) data_.repair();
    }
    return verdict;
  }

  if (!launcher.reference) throw jit::Error("a kernel came without its operation's reference");
  const jit::Strategy& strategy = *launcher.reference->strategy;
  if (followed_ == strategy.source_hash) {
    if (Verdict verdict = run_checks(launcher, whole); !verdict.wrong) return verdict;
  }
  followed_.reset();
  if (const Complaint complaint = follow(*launcher.reference))
    return {fmt::format("the reference of {} is wrong: {}", strategy.name, *complaint)};
  Verdict verdict = run_checks(launcher, whole);
  if (!verdict.wrong) followed_ = strategy.source_hash;
  return verdict;
}

Verifier::Complaint Verifier::follow(const Reference& reference) {
  const auto [absolute, relative] = reference.strategy->tolerance.value();
  for (std::size_t index = 0; index < data_.cases().size(); ++index) {
    gpu_.expect(kReferenceUs);
    data_.generate(index);
    const Case& data = data_.cases()[index];
    data_.reset_outputs(data);
    reference.plan.launch(operands_of(data.matrices, data.check.arguments, nullptr), gpu_.stream());

    Findings* on_gpu = gpu_.begin_findings();
    for (std::size_t i = 0; i < kMaxOperands; ++i) {
      if (!data.matrices[i].written()) continue;
      const auto& [region, low, high] = data.arrays[i];
      bound_elements(data.matrices[i], absolute, relative, low + region.front_bytes,
                     high + region.front_bytes, &on_gpu->outputs[i], gpu_.stream());
    }
    if (Complaint complaint = explain_poison(data, gpu_.read_findings())) return complaint;
    // Its elements are within their own bounds, so this finds only stray writes.
    if (Complaint complaint = explain(data, inspect(data, {}))) return complaint;
  }
  return std::nullopt;
}

Verdict Verifier::run_checks(const Launcher& launcher, bool whole) {
  Verdict last;
  Region workspace;
  double quickest_us = kPreparationUs;
  for (const Case& data : data_.cases()) {
    workspace = poisoned_workspace(launcher.workspace_bytes);
    last = run(data, launcher, workspace);
    if (last.wrong || !whole) return last;
    if (data.check.routing == Routing::usual) quickest_us = std::min(quickest_us, last.launch_us);
  }

  // Once more, on the workspace as the last launch left it.
  const Case& data = data_.cases().back();
  const Verdict again = run(data, launcher, workspace);
  if (again.wrong) return {"second launch, " + *again.wrong};
  if (again.output_sum != last.output_sum && !data.check.own_reference) {
    return {"second launch: expected the same bits in D as from the first, got others"};
  }
  return {std::nullopt, std::min(quickest_us, again.launch_us), again.output_sum};
}

Region Verifier::poisoned_workspace(std::int64_t bytes) {
  if (bytes == 0) return {};
  const std::int64_t guard = bare_ ? 0 : kGuardBytes;
  Region region{nullptr, bytes + 2 * guard, guard};
  if (bare_ && bare_workspace_.bytes() != bytes) bare_workspace_ = {};
  region.data = bare_ ? bare_workspace_.reserve(bytes) : gpu_.workspace(region.bytes);
  fill_bytes(region.data, region.bytes, kWorkspacePoison, gpu_.stream());
  return region;
}

Verdict Verifier::run(const Case& data, const Launcher& launcher, const Region& workspace) {
  cudaStream_t stream = gpu_.stream();
  gpu_.expect(inspection_us(data));
  data_.reset_outputs(data);
  stopwatch_.start(stream);
  launcher.launch(
      operands_of(data.matrices, data.check.arguments, workspace.data + workspace.front_bytes),
      stream);
  stopwatch_.stop(stream);

  const Findings& findings = inspect(data, workspace);
  Verdict result{explain(data, findings), stopwatch_.elapsed_us(), findings.output_sum};
  if (result.wrong) {
    const std::string whose = launcher.reference ? " of " + launcher.reference->strategy->name : "";
    result.wrong =
        fmt::format("{}{}: {}{}", data.check.name, whose, *result.wrong, describe_routing(data));
  }
  return result;
}

const Findings& Verifier::inspect(const Case& data, const Region& workspace) {
  cudaStream_t stream = gpu_.stream();
  Findings* on_gpu = gpu_.begin_findings();
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (!data.matrices[i].written()) continue;
    const auto& [region, low, high] = data.arrays[i];
    compare_output(region.data, low, high, region.bytes, data.matrices[i].dtype,
                   &on_gpu->outputs[i], &on_gpu->output_sum, stream);
  }
  data_.sum_inputs(data, on_gpu);
  const std::int64_t guard = workspace.front_bytes;
  find_other_bytes(workspace.data, guard, kWorkspacePoison, &on_gpu->before_workspace, stream);
  find_other_bytes(workspace.data + workspace.bytes - guard, guard, kWorkspacePoison,
                   &on_gpu->after_workspace, stream);
  return gpu_.read_findings();
}

}  // namespace tilesmith::tuner
