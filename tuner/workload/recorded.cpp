#include "tuner/workload/recorded.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <unordered_map>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/text_file.hpp"
#include "jit/problem/operation.hpp"
#include "tuner/compile/function_source.hpp"
#include "tuner/files/json_file.hpp"
#include "tuner/files/json_object.hpp"
#include "tuner/files/left_out.hpp"
#include "tuner/workload/cublaslt_log.hpp"
#include "tuner/workload/tunableop.hpp"

namespace tilesmith::tuner {
namespace {

constexpr std::size_t kChunkBytes = 1 << 20;

/// Calls `visit` on each line that has its end, and returns the rest.
template <typename Visit>
std::string_view for_each_line(std::string_view text, const Visit& visit) {
  for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    visit(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return text;
}

/// A carriage return or the start of another also ends an entry, though lines are numbered by their
/// line feeds.
template <typename Visit>
void for_each_entry(std::string_view line, const Visit& visit) {
  while (!line.empty()) {
    std::string_view entry = line.substr(0, line.find('\r'));
    line.remove_prefix(std::min(entry.size() + 1, line.size()));
    while (!entry.empty()) {
      const std::string_view first = entry.substr(0, second_cublaslt_entry(entry));
      visit(jit::without_byte_order_mark(first));
      entry.remove_prefix(first.size());
    }
  }
}

/// As `cache::MissRecord` writes it.
bool is_miss_line(std::string_view line) {
  return line.find("\"tilesmith_miss\"") != std::string_view::npos;
}

/// Its memory grows with the number of different calls, which is bounded, not with the file.
class Tally {
 public:
  explicit Tally(const std::string& file_name) : left_out_(file_name) {}

  /// Only the file's last line can lack its end.
  void add_line(std::string_view line, bool has_end = true) {
    ++line_;
    for_each_entry(line, [&](std::string_view entry) {
      try {
        if (!has_end && entry.data() + entry.size() == line.data() + line.size())
          check_tunableop_is_whole(entry);
        add_entry(entry);
      } catch (const jit::InputError& error) {
        left_out_.note(line_, "call", error.what());
      }
    });
    if (rows_.size() > limits::kProblems) {
      throw jit::InputError(fmt::format("{}:{}: more than {} different problems; split the file",
                                        left_out_.file_name(), line_, limits::kProblems));
    }
  }

  /// Of a line that is too long only the end is read: a log's entry may follow much other output.
  void drop_start_of_line(std::string_view start) {
    if (start.empty()) return;
    left_out_.note_if_data(line_ + 1, start,
                           fmt::format("all but the last {} MiB, which is the limit for a line",
                                       limits::kLineBytes / limits::kMiB));
  }

  std::vector<WorkloadRow> take_rows(std::ostream& warnings) {
    left_out_.say(warnings);
    if (!rows_.empty()) return std::move(rows_);
    throw jit::InputError(fmt::format(
        "{}: {}", left_out_.file_name(),
        !left_out_.has("call") ? "the log has no multiplications; record with CUBLASLT_LOG_LEVEL=2"
                               : "none of its calls can be served"));
  }

 private:
  void add_entry(std::string_view entry) {
    if (is_cublaslt_line(entry)) {
      if (const auto problem = problem_of_cublaslt(entry)) count(*problem);
    } else if (is_miss_line(entry)) {
      add_miss(entry);
    } else if (const auto problem = problem_of_tunableop(entry)) {
      count(*problem);
    } else {
      left_out_.note_if_data(line_, entry, "not the record of a call");
    }
  }

  void add_miss(std::string_view entry) {
    const JsonOutline outline = outline_of_json(entry);
    if (!outline.excess.empty()) throw jit::InputError(outline.excess);
    const auto json = nlohmann::json::parse(entry, nullptr, /*allow_exceptions=*/false);
    if (!json.contains("problem")) throw jit::InputError("the line is cut short or damaged");
    outline.note_repeated_keys(left_out_, line_);
    JsonObject miss(json, "a miss", left_out_, line_);
    const jit::Problem problem = miss.problem("problem");
    check_function(problem);
    count(problem);
    miss.note_unread({"tilesmith_miss"});
  }

  void count(const jit::Problem& problem) {
    const std::string name = jit::describe(problem) + names_of(problem.operation).full_name;
    const auto [place, is_new] = row_of_.try_emplace(name, rows_.size());
    if (is_new) rows_.push_back({"", problem, 0});
    ++rows_[place->second].calls;
  }

  std::int64_t line_ = 0;
  std::vector<WorkloadRow> rows_;
  std::unordered_map<std::string, std::size_t> row_of_;
  LeftOut left_out_;
};

}  // namespace

bool has_recorded_lines(std::string_view text) {
  bool found = false;
  const auto look_at = [&](std::string_view line) {
    for_each_entry(line, [&](std::string_view entry) {
      found = found || is_cublaslt_line(entry) || is_miss_line(entry) || is_tunableop_line(entry);
    });
  };
  look_at(for_each_line(text, look_at));
  return found;
}

std::vector<WorkloadRow> read_recorded(std::string start, InputFile& file, std::ostream& warnings) {
  Tally tally(file.name());
  std::string pending = std::move(start);
  do {
    std::string_view rest =
        for_each_line(pending, [&](std::string_view line) { tally.add_line(line); });
    if (rest.size() > limits::kLineBytes) {
      // With no line feeds in sight, the carriage returns must serve.
      if (const auto end = rest.rfind('\r'); end != std::string_view::npos) {
        tally.add_line(rest.substr(0, end));
        rest.remove_prefix(end + 1);
      }
    }
    const std::size_t kept = std::min(rest.size(), limits::kLineBytes);
    tally.drop_start_of_line(rest.substr(0, rest.size() - kept));
    pending.erase(0, pending.size() - kept);
  } while (file.append_to(pending, kChunkBytes));
  tally.add_line(pending, /*has_end=*/false);
  return tally.take_rows(warnings);
}

}  // namespace tilesmith::tuner
