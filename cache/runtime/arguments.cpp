#include "cache/runtime/arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <tuple>
#include <type_traits>
#include <utility>

#include "jit/base/error.hpp"

namespace tilesmith::cache {
namespace {

// The sizes in version 0.1, which every later header exceeds.
constexpr std::size_t kFirstProblemBytes = 168;
constexpr std::size_t kFirstOperandsBytes = 80;
constexpr std::size_t kFirstOperationBytes = 48;
constexpr std::size_t kMostStructBytes = 4096;
static_assert(sizeof(tilesmith_problem) >= kFirstProblemBytes);
static_assert(sizeof(tilesmith_operands) >= kFirstOperandsBytes);
static_assert(sizeof(tilesmith_operation) >= kFirstOperationBytes);

template <typename Struct>
Struct read_other_size(const Struct* given, const char* name, std::size_t first_bytes) {
  if (given == nullptr) throw jit::InputError(fmt::format("{} is null", name));
  const std::size_t size = given->struct_size;
  if (size < first_bytes || size > kMostStructBytes) {
    throw jit::InputError(
        fmt::format("{0}.struct_size is {1}; start from tilesmith_{0}_init()", name, size));
  }
  const auto* bytes = reinterpret_cast<const char*>(given);
  const std::size_t known = std::min(size, sizeof(Struct));
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; })) {
    throw jit::InputError(
        fmt::format("{} sets a field that is newer than this libtilesmith; upgrade it", name));
  }
  Struct copy{};
  std::memcpy(&copy, given, known);
  return copy;
}

template <typename Struct>
Struct read_sized(const Struct* given, const char* name, std::size_t first_bytes) {
  if (given != nullptr && given->struct_size == sizeof(Struct)) return *given;
  return read_other_size(given, name, first_bytes);
}

[[noreturn]] void refuse_constant(const char* owner, const char* field, std::int64_t value) {
  throw jit::InputError(
      fmt::format("{}.{} is {}; it must be one of tilesmith.h's constants", owner, field, value));
}

template <jit::Named T>
jit::ChoiceIn<T> choice_of(std::int64_t constant, const char* owner, const char* field) {
  constexpr std::int64_t kCount = names_of(jit::ChoiceIn<T>{}).size();
  if (constant < kFirstConstant<T> || constant >= kFirstConstant<T> + kCount)
    refuse_constant(owner, field, constant);
  return static_cast<jit::ChoiceIn<T>>(constant - kFirstConstant<T>);
}

/// Whether each element of C lies where that of D does, if both start at one address.
bool places_c_as_d(const tilesmith_problem& given) {
  if (given.ldc == given.ldd && given.stride_c == given.stride_d) return true;
  const jit::Problem problem = row_major_problem(given);
  return jit::has_empty_output(problem) ||
         ((problem.m == 1 || problem.c.ld == problem.d.ld) && problem.c.stride == problem.d.stride);
}

}  // namespace

tilesmith_problem read_struct(const tilesmith_problem* given) {
  return read_sized(given, "problem", kFirstProblemBytes);
}

tilesmith_operands read_struct(const tilesmith_operands* given) {
  return read_sized(given, "operands", kFirstOperandsBytes);
}

tilesmith_operation read_struct(const tilesmith_operation* given) {
  const tilesmith_operation operation = read_sized(given, "operation", kFirstOperationBytes);
  if (operation.name == nullptr) throw jit::InputError("operation.name is null");
  return operation;
}

std::optional<jit::DType> dtype_of(const tilesmith_operation& operation) {
  if (operation.dtype == TILESMITH_DTYPE_DEFAULT) return std::nullopt;
  return choice_of<jit::DType>(operation.dtype, "operation", "dtype");
}

tilesmith_layout layout_of(bool transposed_a, bool transposed_b) {
  if (transposed_a) return transposed_b ? TILESMITH_TT : TILESMITH_TN;
  return transposed_b ? TILESMITH_NT : TILESMITH_NN;
}

jit::Problem row_major_problem(const tilesmith_problem& given) {
  if (given.reserved != 0) throw jit::InputError("problem.reserved must be 0");
  jit::Problem problem;
  visit_api_fields(
      []<typename T>(const char* name, const auto& member, T& field) {
        if constexpr (jit::Named<T>) {
          if (member != 0) field = choice_of<T>(member, "problem", name);
        } else if constexpr (std::is_pointer_v<T>) {
          if (member != nullptr) field = jit::function_from(member);
        } else {
          field = static_cast<T>(member);
        }
      },
      given, problem);
  if (given.dtype == TILESMITH_DTYPE_DEFAULT) refuse_constant("problem", "dtype", given.dtype);
  if (given.out_dtype == TILESMITH_DTYPE_DEFAULT)
    problem.out_dtype = default_out_dtype(problem.dtype);
  if (problem.device_scalars) std::tie(problem.alpha, problem.beta) = std::pair(1, 0);
  if (!problem.reads_c()) problem.c = {0, TILESMITH_PACKED};
  for (const jit::Operand operand : jit::kOperands) {
    auto& [ld, stride, align] = problem.placement(operand);
    if (stride == TILESMITH_PACKED || matrix_count(problem, operand) <= 1)
      stride = jit::kPackedStride;
    if (align == 0) align = 16;
  }
  if (given.order != TILESMITH_ROW_MAJOR && given.order != TILESMITH_COLUMN_MAJOR)
    refuse_constant("problem", "order", given.order);
  return jit::completed_as_given(problem, given.order == TILESMITH_COLUMN_MAJOR);
}

jit::Operands row_major_operands(const tilesmith_problem& problem,
                                 const tilesmith_operands& given) {
  using enum jit::Operand;
  jit::Operands operands;
  auto& pointers = operands.pointers;
  for (std::size_t i = 0; i < pointers.size(); ++i)
    std::memcpy(&pointers[i], reinterpret_cast<const char*>(&given) + kPointerOffsets[i],
                sizeof(void*));
  if (problem.order == TILESMITH_COLUMN_MAJOR) {
    std::swap(pointers[a], pointers[b]);
    std::swap(pointers[scale_a], pointers[scale_b]);
  }
  if (problem.device_scalars == 0) operands.scalars = {problem.alpha, problem.beta};
  operands.workspace = given.workspace;
  operands.early_start = (given.flags & TILESMITH_EARLY_START) != 0;
  if ((given.flags & ~std::uint64_t{TILESMITH_EARLY_START}) != 0) {
    throw jit::InputError(
        fmt::format("operands.flags is {}; it must be 0 or TILESMITH_EARLY_START", given.flags));
  }

  // Ignoring these would give a wrong answer in silence.
  if (problem.bias == 0 && given.bias != nullptr) {
    throw jit::InputError("operands.bias is set but problem.bias is 0");
  }
  if (problem.device_scalars == 0 && (given.alpha != nullptr || given.beta != nullptr)) {
    throw jit::InputError("operands.alpha or beta is set but problem.device_scalars is 0");
  }
  if (problem.scale_a == TILESMITH_SCALE_NONE && given.scale_a != nullptr) {
    throw jit::InputError("operands.scale_a is set but problem.scale_a is TILESMITH_SCALE_NONE");
  }
  if (problem.scale_b == TILESMITH_SCALE_NONE && given.scale_b != nullptr) {
    throw jit::InputError("operands.scale_b is set but problem.scale_b is TILESMITH_SCALE_NONE");
  }
  if (problem.zero_b == 0 && given.zero_b != nullptr) {
    throw jit::InputError("operands.zero_b is set but problem.zero_b is 0");
  }
  if (problem.experts == 0 && given.offsets != nullptr) {
    throw jit::InputError("operands.offsets is set but problem.experts is 0");
  }
  if (problem.a_rows == 0 && given.a_indices != nullptr) {
    throw jit::InputError("operands.a_indices is set but problem.a_rows is 0");
  }
  if (problem.scale_d == 0 && given.scale_d != nullptr) {
    throw jit::InputError("operands.scale_d is set but problem.scale_d is 0");
  }
  // A beta on the device may be 0, and C is then only a placeholder.
  if (problem.device_scalars == 0 && problem.beta != 0 && given.c == given.d &&
      !places_c_as_d(problem)) {
    throw jit::InputError("operands.c is operands.d, so ldc must be ldd, and stride_c stride_d");
  }
  return operands;
}

tilesmith_problem api_problem(const jit::Problem& problem) {
  tilesmith_problem api = tilesmith_problem_init(0, 0, 0, TILESMITH_F32);
  visit_api_fields(
      []<typename T>(const char*, auto& member, const T& field) {
        if constexpr (jit::Named<T>) {
          if (const std::optional choice(field); choice)
            member = static_cast<int>(*choice) + kFirstConstant<T>;
        } else if constexpr (std::is_pointer_v<T>) {
          if (field != nullptr) member = field->source.c_str();
        } else {
          member = field;
        }
      },
      api, problem);
  return api;
}

tilesmith_operands api_operands(const jit::Operands& operands) {
  tilesmith_operands api = tilesmith_operands_init(nullptr, nullptr, nullptr);
  for (std::size_t i = 0; i < jit::kMaxOperands; ++i)
    std::memcpy(reinterpret_cast<char*>(&api) + kPointerOffsets[i], &operands.pointers[i],
                sizeof(void*));
  api.workspace = operands.workspace;
  return api;
}

}  // namespace tilesmith::cache
