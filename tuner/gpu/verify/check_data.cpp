#include "tuner/gpu/verify/check_data.hpp"

#include <algorithm>

#include "tuner/compile/function_source.hpp"
#include "tuner/gpu/routing_data.hpp"

namespace tilesmith::tuner {
namespace {

Region region_for(const Matrix& matrix, Surroundings surroundings) {
  if (matrix.count == 0) return {};
  if (surroundings == Surroundings::bare) {
    return {nullptr, matrix.misalignment_bytes() + matrix.span_bytes(),
            matrix.misalignment_bytes()};
  }
  // A row too many lands in the band, wherever in that row it starts.
  const std::int64_t guard =
      round_up(std::max<std::int64_t>(matrix.ld * matrix.element_bytes, kGuardBytes), 256);
  const std::int64_t front =
      guard +
      (surroundings == Surroundings::strict ? matrix.pointer_align : matrix.misalignment_bytes());
  return {nullptr, round_up(front + matrix.span_bytes() + guard, 256), front};
}

std::vector<Check> checks_in(Scope scope, const jit::Problem& problem) {
  std::vector<Check> checks = checks_for(problem);
  if (scope == Scope::first_check) checks.resize(1);
  return checks;
}

}  // namespace

std::int64_t CheckData::bytes_for(const jit::Problem& problem, Scope scope) {
  const std::vector<Check> checks = checks_in(scope, problem);
  std::int64_t bytes = function_scratch_bytes(problem);
  for (const Matrix& matrix : matrices_of(problem)) {
    std::int64_t copies = matrix.written() ? 1 : 0;
    for (const Check& check : checks) copies += matrix.written() && !check.exact() ? 2 : 1;
    bytes += copies * region_for(matrix, Surroundings::strict).bytes;
  }
  return bytes;
}

CheckData::CheckData(Gpu& gpu, const jit::Problem& problem, DeviceBuffer& memory,
                     std::uint64_t seed, Surroundings surroundings, Scope scope)
    : gpu_(gpu), problem_(problem) {
  const bool bare = surroundings == Surroundings::bare;
  std::byte* next = bare ? nullptr : memory.reserve(bytes_for(problem, scope));
  const auto allocate = [&](std::int64_t bytes) {
    if (bare) return bare_allocations_.emplace_back().reserve(bytes);
    next += bytes;
    return next - bytes;
  };
  const auto place = [&](Matrix& matrix) {
    Region region = region_for(matrix, surroundings);
    if (matrix.count > 0) {
      region.data = allocate(region.bytes);
      matrix.data = region.data + region.front_bytes;
    }
    return region;
  };

  // The outputs come first: what runs past their guard bands then hits our own data, which can be
  // repaired.
  Case shared;
  shared.matrices = matrices_of(problem);
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (shared.matrices[i].written()) shared.arrays[i].region = place(shared.matrices[i]);
  }
  if (problem.function != nullptr) {
    function_.emplace(compile_function_alone(problem, gpu.device().arch), "apply_to_all");
    function_scratch_ = allocate(function_scratch_bytes(problem));
  }
  const std::vector<Check> checks = checks_in(scope, problem);
  for (const Check& check : checks) {
    Case& data = cases_.emplace_back(shared);
    data.check = check;
    data.routing = routing_values(problem, check.routing);
    data.seed = scramble(seed) + cases_.size() * kMaxOperands;
    for (std::size_t i = 0; i < kMaxOperands; ++i) {
      Matrix& matrix = data.matrices[i];
      Array& array = data.arrays[i];
      if (matrix.written()) {
        array.low = allocate(array.region.bytes);
        array.high = check.exact() ? array.low : allocate(array.region.bytes);
        continue;
      }
      // A caller may align it to an element only, and a kernel may have a path for each case.
      if (matrix.align_varies && surroundings == Surroundings::strict && &check == &checks.back())
        matrix.pointer_align = matrix.least_align;
      array.region = place(matrix);
    }
    if (!check.own_reference) generate(cases_.size() - 1);
  }
}

void CheckData::fill(const Case& data, std::size_t operand) const {
  const Matrix& matrix = data.matrices[operand];
  const Region& region = data.arrays[operand].region;
  fill_bytes(region.data, region.bytes, poison_byte(matrix.dtype), gpu_.stream());
  if (matrix.role != jit::Role::out)
    fill_matrix(matrix, data.check.patterns[operand], data.seed + operand, gpu_.stream());
}

void CheckData::reset_outputs(const Case& data) const {
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (data.matrices[i].written()) fill(data, i);
  }
}

void CheckData::generate(std::size_t index) {
  Case& data = cases_[index];
  cudaStream_t stream = gpu_.stream();
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    if (!data.matrices[i].written()) {
      fill(data, i);
      continue;
    }
    const auto& [region, low, high] = data.arrays[i];
    const int poison = poison_byte(data.matrices[i].dtype);
    fill_bytes(low, region.bytes, poison, stream);
    if (high != low) fill_bytes(high, region.bytes, poison, stream);
  }
  write_routing(problem_, data.routing, data.matrices, stream);
  if (!data.check.own_reference) {
    const auto& [region, low, high] = data.arrays[Operand::d];
    compute_reference(problem_, data.matrices, data.check.scalars, data.check.tolerance,
                      {function_ ? &*function_ : nullptr, function_scratch_},
                      low + region.front_bytes, high + region.front_bytes, stream);
  }
  data.pristine = checksums(data);
}

void CheckData::sum_inputs(const Case& data, Findings* findings) const {
  for (std::size_t i = 0; i < kMaxOperands; ++i) {
    const Region& region = data.arrays[i].region;
    if (!data.matrices[i].written())
      add_checksum(region.data, region.bytes, &findings->input_sums[i], gpu_.stream());
  }
}

Findings CheckData::checksums(const Case& data) const {
  Findings* findings = gpu_.begin_findings();
  sum_inputs(data, findings);
  for (const auto& [region, low, high] : data.arrays) {
    if (low != nullptr) add_checksum(low, region.bytes, &findings->expected_sum, gpu_.stream());
    if (high != low) add_checksum(high, region.bytes, &findings->expected_sum, gpu_.stream());
  }
  return gpu_.read_findings();
}

bool CheckData::repair() {
  gpu_.expect(kPreparationUs);
  bool damaged = false;
  for (std::size_t index = 0; index < cases_.size(); ++index) {
    const Findings now = checksums(cases_[index]);
    const Findings& pristine = cases_[index].pristine;
    if (now.expected_sum != pristine.expected_sum ||
        !std::ranges::equal(now.input_sums, pristine.input_sums)) {
      generate(index);
      damaged = true;
    }
  }
  return damaged;
}

}  // namespace tilesmith::tuner
