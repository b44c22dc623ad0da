#include "jit/problem/routing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <limits>
#include <utility>

#include "jit/base/error.hpp"

namespace tilesmith::jit {
namespace {

/// A feature's name, and whether the problem has it.
using Uses = std::initializer_list<std::pair<std::string_view, bool>>;

void refuse_with(std::string_view field, Uses others) {
  for (const auto& [other, used] : others) {
    if (used) throw InputError(fmt::format("{} cannot be combined with {}", field, other));
  }
}

void require_count(std::string_view name, std::int64_t count, std::int64_t most) {
  if (count < 0 || count > most)
    throw InputError(fmt::format("{} is {}; it must be from 0 to {}", name, count, most));
}

void require_no_batch(const Problem& p, std::string_view with) {
  if (p.batch != 1)
    throw InputError(fmt::format("batch is {}; with {} it must be 1", p.batch, with));
}

void require_f32_epilogue(const Problem& p, std::string_view field) {
  if (epilogue_dtype(p) == DType::f32) return;
  throw InputError(fmt::format("{} is worked out in f32, so out_dtype cannot be {}", field,
                               name_of(p.out_dtype)));
}

void check_grouped_k(const Problem& p) {
  if (p.experts == 0) throw InputError("grouped_k needs experts, among which it divides k");
  refuse_with("grouped_k", {{"a gate", p.gated()},
                            {"a_rows", p.a_rows > 0},
                            {"scale_d", p.scale_d},
                            {"packed weights", p.packed_b()},
                            {"scale_a", p.scale_a != Scale::none},
                            {"scale_b", p.scale_b != Scale::none},
                            {"a bias", p.bias}});
  if (p.layout != Layout::tn) {
    throw InputError(fmt::format(
        "layout is {}; grouped_k needs tn, in which k counts the stored rows of both A and B",
        name_of(p.layout)));
  }
}

void check_gather(const Problem& p) {
  require_no_batch(p, "a_rows");
  if (p.transposed_a()) {
    throw InputError(fmt::format(
        "layout is {}; a_rows picks stored rows of A, so it needs nn or nt", name_of(p.layout)));
  }
  if (p.scale_a == Scale::block128) {
    throw InputError(
        "scale_a is block128; with a_rows each row of A needs its own scales, so use group128");
  }
}

void check_gate(const Problem& p) {
  if (p.n % 2 != 0) {
    throw InputError(
        fmt::format("n is {}; with a gate it counts both halves, so it must be even", p.n));
  }
  refuse_with("a gate", {{"device_scalars, which read C", p.device_scalars},
                         {"a beta other than 0", p.beta != 0},
                         {"an activation", p.activation != Activation::none}});
  require_f32_epilogue(p, "a gate");
  if (p.gate == Gate::function && p.function == nullptr)
    throw InputError("gate is function, so `function` must define `epilogue(x, y)`");
}

/// Whether each mention of `epilogue` is followed by just that many plain parameters. Whatever a
/// comment, a macro or a default value obscures is left to the compiler.
bool plainly_takes(std::string_view source, int parameters) {
  constexpr std::string_view kName = "epilogue";
  for (auto at = source.find(kName); at != std::string_view::npos;
       at = source.find(kName, at + 1)) {
    const std::string_view rest = source.substr(at + kName.size());
    const std::size_t end = rest.find_first_of("()=<./", 1);
    if (!rest.starts_with('(') || end == std::string_view::npos || rest[end] != ')') return false;
    const std::string_view list = rest.substr(0, end);
    if (list.find(' ') == std::string_view::npos || std::ranges::count(list, ',') + 1 != parameters)
      return false;
  }
  return true;
}

void check_parameters(const Function& function, Gate gate) {
  if (gate == Gate::function && plainly_takes(function.source, 1)) {
    throw InputError(
        "gate is function, so `epilogue` must take both halves' values, as in "
        "`__device__ float epilogue(float x, float y)`");
  }
  if (gate != Gate::function && plainly_takes(function.source, 2)) {
    throw InputError(fmt::format("`epilogue` takes two values, so gate must be function, not {}",
                                 name_of(gate)));
  }
}

}  // namespace

void check_routing(const Problem& p) {
  require_count("experts", p.experts, kMostExperts);
  require_count("a_rows", p.a_rows, std::numeric_limits<std::int32_t>::max());
  if (p.experts > 0) require_no_batch(p, "experts");
  if (p.grouped_k) check_grouped_k(p);
  if (p.a_rows > 0) check_gather(p);
  if (p.scale_d) require_f32_epilogue(p, "scale_d");
  if (p.gated()) check_gate(p);
  if (p.interleaved && !p.gated())
    throw InputError("interleaved needs a gate, whose halves it places");
  if (p.function != nullptr) check_parameters(*p.function, p.gate);
}

void check_no_routing_in_column_major(const Problem& p) {
  for (const auto& [field, used] : Uses{{"experts", p.experts != 0},
                                        {"a_rows", p.a_rows != 0},
                                        {"scale_d", p.scale_d},
                                        {"gate", p.gated()}}) {
    if (used) throw InputError(fmt::format("{} needs the row-major order", field));
  }
}

}  // namespace tilesmith::jit
