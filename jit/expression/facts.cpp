#include "jit/expression/facts.hpp"

#include <algorithm>
#include <array>
#include <type_traits>

#include "jit/problem/fields.hpp"

namespace tilesmith::jit {
namespace {

/// Calls `visit(name, value, yields)` for each fact.
template <typename Visit>
void visit_facts(const Problem& p, const Device& d, const Visit& visit) {
  visit_fields(
      [&]<typename T>(const Field& field, const T& value) {
        if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
          if (field.fact) visit(field.name, value, field.stored != Field::Stored::always);
        }
      },
      p);
  visit("b_dtype", dtype_of(p, Operand::b), true);
  visit("b_bits", info_of(dtype_of(p, Operand::b)).bits, true);
  visit("packed_b", p.packed_b(), true);
  visit("block_scaled", p.block_scaled(), true);

  const auto first = [&](std::string_view name, auto value) { visit(name, value, false); };
  first("trans_a", p.transposed_a());
  first("trans_b", p.transposed_b());
  first("reads_c", p.reads_c());
  first("has_bias", p.bias);
  first("has_function", p.function != nullptr);
  first("scaled_a", p.scale_a != Scale::none);
  first("scaled_b", p.scale_b != Scale::none);
  first("row_scaled_a", p.scale_a == Scale::row);
  first("row_scaled_b", p.scale_b == Scale::row);
  first("in_bytes", size_bytes(p.dtype));
  first("out_bytes", size_bytes(p.out_dtype));
  first("align_a", alignment(p, Operand::a));
  first("align_b", alignment(p, Operand::b));
  first("align_c", alignment(p, Operand::c));
  first("align_d", alignment(p, Operand::d));
  first("device.arch", d.arch);
  first("device.sm_count", d.sm_count);
  first("device.l2_bytes", d.l2_bytes);
  first("device.memory_bandwidth_gbs", d.memory_bandwidth_gbs);
  first("device.shared_memory_per_block", d.shared_memory_per_block);
  first("device.shared_memory_per_sm", d.shared_memory_per_sm);
  first("device.max_threads_per_block", d.max_threads_per_block);
  first("device.max_threads_per_sm", d.max_threads_per_sm);
  first("device.registers_per_sm", d.registers_per_sm);
  for (const std::int64_t size : p.sizes) first("", size);
  first("", p.buffer_align);
}

template <typename Choice>
std::int64_t string_index(Choice choice) {
  static const auto indices = [] {
    const std::vector<std::string> strings = fact_strings();
    std::array<std::int64_t, names_of(Choice{}).size()> found{};
    for (std::size_t i = 0; i < found.size(); ++i)
      found[i] = std::ranges::find(strings, names_of(Choice{})[i]) - strings.begin();
    return found;
  }();
  return indices[static_cast<std::size_t>(choice)];
}

}  // namespace

std::span<const Fact> facts() {
  // Never destroyed: plans may be made while the process exits.
  static const auto& all = *[] {
    auto* list = new std::vector<Fact>;
    visit_facts({}, {}, [&]<typename T>(std::string_view name, T value, bool yields) {
      if constexpr (std::is_enum_v<T>) {
        list->push_back({name, Type::string, names_of(value), yields});
      } else {
        list->push_back({name, Count<T> ? Type::integer : Type::boolean, {}, yields});
      }
    });
    return list;
  }();
  return all;
}

void read_facts(const Problem& problem, const Device& device, std::vector<std::int64_t>& values) {
  visit_facts(problem, device, [&]<typename T>(std::string_view, T value, bool) {
    if constexpr (std::is_enum_v<T>) {
      values.push_back(string_index(value));
    } else {
      values.push_back(value);
    }
  });
}

std::vector<std::string> fact_strings() {
  std::vector<std::string> strings;
  for (const Fact& fact : facts())
    strings.insert(strings.end(), fact.strings.begin(), fact.strings.end());
  return strings;
}

}  // namespace tilesmith::jit
