#include "tuner/workload/fields.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"
#include "jit/problem/fields.hpp"
#include "tuner/workload/function_field.hpp"

namespace tilesmith::tuner {
namespace {

using jit::InputError;

/// In lower case, without the spaces around it. Text that was pasted has some that do not break.
std::string folded(std::string_view text) {
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view space : {" ", "\t", "\u00A0", "\u202F"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

template <typename Number>
bool read_number(std::string_view text, Number& number) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end;
}

bool parse_flag(std::string_view name, const std::string& text) {
  if (text == "true" || text == "yes" || text == "1") return true;
  if (text == "false" || text == "no" || text == "0") return false;
  throw InputError(fmt::format("{} is '{}'; write true or false", name, text));
}

bool parse_is_column_major(const std::string& text) {
  const std::string order = canonical_name(text);
  if (order == "row" || order == "row_major") return false;
  if (order == "col" || order == "column" || order == "col_major" || order == "column_major") {
    return true;
  }
  throw InputError(fmt::format("order is '{}'; write row or col", text));
}

/// Replaces `shape` by `m`, `n` and `k`.
void split_shape(Fields& fields) {
  const auto shape = fields.extract("shape");
  if (!shape) return;
  std::string rest = shape.mapped();
  constexpr std::string_view kTimesSign = "×";
  for (auto at = rest.find(kTimesSign); at != std::string::npos; at = rest.find(kTimesSign)) {
    rest.replace(at, kTimesSign.size(), 1, 'x');
  }
  if (std::ranges::count(rest, 'x') != 2) {
    throw InputError(
        fmt::format("shape is '{}'; write MxNxK, such as 4096x4096x1024", shape.mapped()));
  }
  for (const char* name : {"m", "n", "k"}) {
    const auto x = rest.find('x');
    if (!fields.emplace(name, folded(rest.substr(0, x))).second) {
      throw InputError(fmt::format("both shape and {} are given; keep one", name));
    }
    rest.erase(0, x + 1);
  }
}

/// Canonical names and folded values (but for the function), without the empty ones.
Fields tidied(const Fields& given) {
  Fields fields;
  for (const auto& [given_name, value] : given) {
    const std::string name = canonical_name(given_name);
    if (std::ranges::count(field_names(), name) == 0) {
      throw InputError(
          fmt::format("unknown field '{}'; {}", given_name, jit::suggest(name, field_names())));
    }
    std::string text = folded(value);
    if (text.starts_with("torch.")) text.erase(0, text.find('.') + 1);  // As PyTorch prints a type.
    if (!text.empty() && !fields.emplace(name, name == "function" ? value : text).second) {
      throw InputError(fmt::format("{} is given twice; keep one", name));
    }
  }
  split_shape(fields);
  return fields;
}

}  // namespace

const std::vector<std::string>& field_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all{"group", "calls", "shape", "m", "n", "k", "order"};
    jit::visit_fields(
        [&](const jit::Field& field, const auto&) {
          if (!field.help.empty()) all.emplace_back(field.name);
        },
        jit::kDefaultProblem);
    return all;
  }();
  return names;
}

std::string canonical_name(std::string_view name) {
  std::string result = folded(name);
  std::ranges::replace(result, '-', '_');
  std::ranges::replace(result, ' ', '_');
  if (result == "type" || result == "data_type") return "dtype";
  if (result == "outdtype" || result == "out_type" || result == "output_type" ||
      result == "output_dtype") {
    return "out_dtype";
  }
  if (result == "num_experts" || result == "n_experts" || result == "expert_count")
    return "experts";
  return result == "batch_size" || result == "batch_count" ? "batch" : result;
}

std::int64_t parse_whole_number(std::string_view name, std::string_view text) {
  // A spreadsheet may write 4096.00. Three zeros could be a thousand, and are refused.
  std::string_view digits = text;
  for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
    if (text.ends_with(zeros)) digits.remove_suffix(zeros.size());
  }
  std::int64_t number = 0;
  if (!read_number(digits, number)) {
    throw InputError(fmt::format("{} is '{}'; write a whole number in plain digits, such as 4096",
                                 name, text.substr(0, 40)));
  }
  return number;
}

double parse_scalar(std::string_view name, const std::string& text) {
  // A decimal comma is clear, unless three digits follow it: "1,500" could also be 1500.
  const auto comma = text.find(',');
  const bool could_be_thousands =
      text.size() - comma == 4 && text.find_first_not_of("+-0") != comma;
  std::string with_point = text;
  if (comma != std::string::npos && !could_be_thousands) with_point[comma] = '.';
  double number = 0;
  if (!read_number(with_point, number)) {
    throw InputError(fmt::format("{} is '{}'; write a number such as 1 or 0.5", name, text));
  }
  return number;
}

void refuse_split_number(std::string_view name, std::string_view first, std::string_view second) {
  const auto is_digits = [](std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
  };
  if (first.size() <= 3 && is_digits(first) && first[0] != '0' && second.size() == 3 &&
      is_digits(second) && second[0] == '0') {
    throw InputError(fmt::format("{} has '{},{}'; write numbers in plain digits, such as 4096",
                                 name, first, second));
  }
}

jit::Problem problem_from_fields(const Fields& given, const std::filesystem::path& folder) {
  const Fields fields = tidied(given);
  const auto text = [&](const char* name, std::string_view absent) {
    const auto found = fields.find(name);
    return found == fields.end() ? std::string(absent) : found->second;
  };
  for (const char* name : {"m", "n", "k"}) {
    if (!fields.contains(name)) {
      throw InputError(fmt::format("{} is missing; give m, n and k, or a shape MxNxK", name));
    }
  }

  jit::Problem problem;
  for (const jit::Operand operand : jit::kOperands)
    problem.placement(operand).stride = jit::kPackedStride;
  jit::visit_fields(
      [&]<typename T>(const jit::Field& field, T& value) {
        const auto found = fields.find(std::string(field.name));
        if (found == fields.end()) return;
        if constexpr (std::is_same_v<T, bool>) {
          value = parse_flag(field.name, found->second);
        } else if constexpr (jit::Count<T>) {
          value = static_cast<T>(parse_whole_number(field.name, found->second));
        } else if constexpr (jit::Named<T>) {
          jit::parse_into(value, found->second);
        } else if constexpr (!std::is_pointer_v<T>) {
          value = parse_scalar(field.name, found->second);
        }
      },
      problem);
  if (!fields.contains("out_dtype")) problem.out_dtype = default_out_dtype(problem.dtype);
  // Last, since it is compiled for the types.
  problem.function = function_of_field(text("function", "none"), folder, problem);
  return jit::completed_as_given(problem, parse_is_column_major(text("order", "row")));
}

void require_utf8(std::string_view what, const std::string& text) {
  try {
    static_cast<void>(nlohmann::json(text).dump());
  } catch (const nlohmann::json::type_error&) {
    throw InputError(fmt::format("{} is not UTF-8; save the file as UTF-8", what));
  }
}

WorkloadRow row_from_fields(Fields fields, const std::filesystem::path& folder) {
  const auto group = fields.extract("group");
  WorkloadRow row{group ? group.mapped() : "", problem_from_fields(fields, folder)};
  if (fields.contains("dtype") && folded(fields["dtype"]).empty()) {
    throw InputError("dtype is empty; give each row its type");
  }
  if (const std::string calls = folded(fields["calls"]); !calls.empty()) {
    row.calls = parse_whole_number("calls", calls);
    if (row.calls < 1) throw InputError(fmt::format("calls is {}; it must be 1 or more", calls));
  }
  if (row.group.size() > limits::kGroupNameBytes) {
    throw InputError(fmt::format("the group's name is longer than the limit of {} bytes",
                                 limits::kGroupNameBytes));
  }
  require_utf8("the group's name", row.group);
  return row;
}

}  // namespace tilesmith::tuner
