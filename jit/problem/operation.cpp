#include "jit/problem/operation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "jit/base/error.hpp"

namespace tilesmith::jit {
namespace {

constexpr std::int64_t kLargestSize = std::int64_t{1} << 56;

bool follows_dtype(const Operation& operation) {
  return std::ranges::any_of(operation.buffers, [](const auto& buffer) { return !buffer.dtype; });
}

}  // namespace

DType Operation::default_dtype() const {
  return follows_dtype(*this) ? DType::f32 : buffers.front().dtype.value_or(DType::f32);
}

const Operation& names_of(const Operation* operation) {
  // Never destroyed: plans may be made while the process exits.
  static const auto& gemm = *new Operation{"gemm", "gemm", {}, {}, {}, {}};
  return operation != nullptr ? *operation : gemm;
}

Buffer declared_buffer(const Problem& problem, std::size_t index) {
  if (index >= problem.operation->buffers.size()) return {};
  const auto& [name, role, fixed_dtype, content, count, limit_of] =
      problem.operation->buffers[index];
  const DType dtype = fixed_dtype.value_or(problem.dtype);
  const std::int64_t elements = count(problem);
  const std::int64_t limit = limit_of ? limit_of(problem) : 0;
  const std::int64_t least_limit = content == Content::distinct_indices          ? elements
                                   : content == Content::indices && elements > 0 ? 1
                                                                                 : 0;
  if (elements < 0 || elements > kLargestSize || limit < least_limit || limit > INT32_MAX) {
    throw InputError(fmt::format("with {}, the buffer {} of {} has {} elements{}; check the sizes",
                                 sizes_text(problem), name, problem.operation->name, elements,
                                 limit_of ? fmt::format(" and the limit {}", limit) : ""));
  }
  const int align = std::max(problem.buffer_align, size_bytes(dtype));
  return {.name = name,
          .title = name,
          .role = role,
          .dtype = dtype,
          .count = 1,
          .cols = elements,
          .pointer_align = align,
          .least_align = align,
          .content = content,
          .limit = limit};
}

Problem problem_of(const Operation& operation, const Sizes& sizes, std::optional<DType> dtype,
                   int buffer_align) {
  Problem problem;
  problem.operation = &operation;
  problem.dtype = problem.out_dtype = dtype.value_or(operation.default_dtype());
  if (problem.dtype != stored_dtype(problem.dtype))
    throw InputError(fmt::format("{} is a type of GEMM alone; use f32", name_of(problem.dtype)));
  check_computable(problem.dtype, "dtype");
  if (!follows_dtype(operation) && problem.dtype != operation.default_dtype()) {
    throw InputError(fmt::format("the buffers of {} have fixed types, so it cannot take {}",
                                 operation.name, name_of(problem.dtype)));
  }
  for (std::size_t i = 0; i < operation.size_names.size(); ++i) {
    if (sizes[i] < 0 || sizes[i] > kLargestSize) {
      throw InputError(fmt::format("{} is {}; it must be from 0 to {}", operation.size_names[i],
                                   sizes[i], kLargestSize));
    }
    problem.sizes[i] = sizes[i];
  }
  if (buffer_align < 1 || !std::has_single_bit(static_cast<unsigned>(buffer_align))) {
    throw InputError(fmt::format("align is {}; it must be a power of two", buffer_align));
  }
  problem.buffer_align = std::min(buffer_align, 16);
  problem.buffer_align =
      std::ranges::min(buffers_of(problem), {}, &Buffer::pointer_align).pointer_align;
  return problem;
}

std::string sizes_text(const Problem& problem) {
  std::string text;
  for (std::size_t i = 0; i < problem.operation->size_names.size(); ++i) {
    text += fmt::format("{}{}={}", i == 0 ? "" : " ", problem.operation->size_names[i],
                        problem.sizes[i]);
  }
  return text;
}

}  // namespace tilesmith::jit
