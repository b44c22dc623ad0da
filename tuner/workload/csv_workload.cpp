#include "tuner/workload/csv_workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "jit/base/error.hpp"
#include "jit/base/limits.hpp"
#include "jit/base/suggest.hpp"
#include "tuner/files/left_out.hpp"
#include "tuner/workload/csv_rows.hpp"
#include "tuner/workload/fields.hpp"

namespace tilesmith::tuner {
namespace {

using jit::InputError;

/// A spreadsheet's error value, such as #DIV/0!, begins a row that must not be passed over.
bool is_comment(std::string_view line) {
  constexpr std::array kErrors{"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"};
  return line.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](const char* error) { return line.starts_with(error); });
}

bool has(const Cells& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

struct Header {
  char separator = ',';
  Cells written;
  Cells names;                      ///< Canonical.
  std::vector<std::size_t> fields;  ///< The columns that are read.
};

/// If the next row is a header, with any separator, moves past it.
std::optional<Header> take_header(CsvRows& rows) {
  const std::string_view line = CsvRows(rows).take_line();
  for (const char separator : {',', ';', '\t', '|'}) {
    // A header may start with a column called `#`.
    if (is_comment(line) && !line.starts_with(std::string{'#', separator})) continue;
    CsvRows after = rows;
    Header header{separator, after.take_row(separator).value_or(Cells()), {}, {}};
    Cells& names = header.names;
    for (const std::string& cell : header.written) {
      names.push_back(canonical_name(cell));
      if (has(field_names(), names.back())) header.fields.push_back(names.size() - 1);
    }
    if (has(names, "shape") || (has(names, "m") && has(names, "n") && has(names, "k"))) {
      rows = after;
      return header;
    }
  }
  return std::nullopt;
}

/// Refuses a column that stands for fields of other names, unless one of those is there too.
void check_not_a_summary(const std::string& name, const Cells& header) {
  const auto refuse = [&](const Cells& spellings, const Cells& fields) {
    const auto is_column = [&](const std::string& field) { return has(header, field); };
    if (!has(spellings, name) || std::ranges::any_of(fields, is_column)) return;
    throw InputError(
        fmt::format("unknown column '{0}'; use {1}. To have it ignored, name it note_{0}", name,
                    fmt::join(fields, ", ")));
  };
  refuse({"scale", "scales", "scaling"}, {"scale_a", "scale_b"});
  refuse({"stride", "strides", "batch_stride"}, {"stride_a", "stride_b", "stride_c", "stride_d"});
  refuse({"epilogue", "epilog", "act"}, {"bias", "activation", "function"});
  refuse({"a_t", "b_t", "ta", "tb", "op_a", "op_b", "opa", "opb"}, {"layout"});
  refuse({"b", "bs"}, {"batch"});
}

/// A column of notes is ignored, but one that was meant to describe the problem must not be.
void check_header(const Cells& header) {
  if (header.size() > limits::kCsvColumns) {
    throw InputError(fmt::format("more than {} columns", limits::kCsvColumns));
  }
  for (const std::string& name : header) {
    check_not_a_summary(name, header);
    if (has(field_names(), name)) {
      if (std::ranges::count(header, name) > 1) {
        throw InputError(fmt::format("there are two columns named {}; keep one", name));
      }
      continue;
    }
    // These are words of their own, however close to `gate`, `experts` or `invariant`.
    const bool is_word = has({"date", "rate", "state", "expected", "export", "variant"}, name);
    const auto nearest =
        name.size() >= 4 && !is_word ? jit::nearest_name(name, field_names()) : std::nullopt;
    if (nearest && !has(header, *nearest) && !has({"shape", "group", "calls"}, *nearest)) {
      throw InputError(
          fmt::format("unknown column '{}'; did you mean '{}'? To have it ignored, name it note_{}",
                      name, *nearest, name));
    }
    if (name.starts_with("trans") && !has(header, "layout")) {
      throw InputError(fmt::format("unknown column '{}'; use layout: nn, nt, tn or tt", name));
    }
    if (!name.empty() && !has(header, "dtype")) {
      throw InputError(fmt::format(
          "there is an unknown column '{}' and no dtype column; rename it, or add one", name));
    }
  }
}

bool is_called_a_note(const std::string& name) {
  return name == "#" || name.starts_with("note") || name.starts_with("comment");
}

WorkloadRow row_of(const Header& header, const Cells& cells, const std::filesystem::path& folder) {
  const Cells& names = header.names;
  if (cells.size() > names.size()) {
    throw InputError(
        fmt::format("the row has {} cells and the header {}; quote a cell that holds the separator",
                    cells.size(), names.size()));
  }
  Fields fields;
  for (const std::size_t i : header.fields) {
    fields[names[i]] = i < cells.size() ? cells[i] : "";
    if (header.separator == ',' && names[i] != "group" && i + 1 < cells.size()) {
      refuse_split_number(names[i], cells[i], cells[i + 1]);
    }
  }
  return row_from_fields(std::move(fields), folder);
}

/// The text is a title, then one table or several that were joined.
class Reader {
 public:
  Reader(std::string_view text, const std::string& file_name)
      : rows_(text),
        folder_(std::filesystem::path(file_name).parent_path()),
        left_out_(file_name) {}

  /// Where the row that is being read began.
  [[nodiscard]] int line() const { return line_; }

  std::vector<WorkloadRow> read(std::ostream& warnings) {
    while (!start_table()) {
      left_out_.note_if_data(line_, rows_.take_line(), "above the header");
      if (rows_.at_end() || line_ == limits::kCsvTitleLines) fail_without_header();
      line_ = rows_.line();
    }
    while (!rows_.at_end()) {
      line_ = rows_.line();
      const std::string_view text = CsvRows(rows_).take_line();
      if (!text.empty() && !is_comment(text)) {
        read_row();
      } else if (!text.starts_with(std::string{'#', header_.separator}) || !start_table()) {
        left_out_.note_if_data(line_, rows_.take_line(),
                               "# starts a comment; put a label that starts with it in quotes");
      }
    }
    left_out_.say(warnings);
    return std::move(workload_);
  }

 private:
  [[noreturn]] void fail_without_header() {
    line_ = 1;
    throw InputError(fmt::format(
        "no header in the first {} lines, and no recorded call. A table needs the columns m, n and "
        "k (or shape), separated by commas, semicolons or tabs. YAML needs a name that ends in "
        ".yaml. A record is a TunableOp file, a file of misses, or cuBLASLt's log (not cuBLAS's): "
        "run the program with CUBLASLT_LOG_LEVEL=2 CUBLASLT_LOG_FILE=gemms.log",
        limits::kCsvTitleLines));
  }

  bool start_table() {
    std::optional<Header> header = take_header(rows_);
    if (!header) return false;
    if (header->names != header_.names) {
      check_header(header->names);
      note_other_columns(*header);
    }
    header_ = std::move(*header);
    return true;
  }

  void note_other_columns(const Header& header) {
    Cells others;
    for (std::size_t i = 0; i < header.names.size(); ++i) {
      const std::string& name = header.names[i];
      if (name.empty() || has(field_names(), name) || is_called_a_note(name)) continue;
      others.push_back(header.written[i]);
    }
    if (others.empty()) return;
    left_out_.note(line_, "column",
                   fmt::format("no field is called '{}'", fmt::join(others, "', '")),
                   std::ssize(others));
  }

  void read_row() {
    const CsvRows start = rows_;
    try {
      const std::optional<Cells> cells = rows_.take_row(header_.separator);
      if (!cells)
        throw InputError("a quote is never closed at the end of its cell; add or remove one");
      if (cells->empty()) return;
      workload_.push_back(row_of(header_, *cells, folder_));
      for (std::size_t i = 0; i < cells->size(); ++i) {
        if (!header_.names[i].empty() || (*cells)[i].empty()) continue;
        left_out_.note(line_, "cell", fmt::format("column {} has no name", i + 1));
      }
    } catch (const InputError&) {
      rows_ = start;
      if (!start_table()) throw;
    }
    if (workload_.size() > limits::kProblems) {
      throw InputError(fmt::format("more than {} problems; split the file", limits::kProblems));
    }
  }

  CsvRows rows_;
  std::filesystem::path folder_;
  LeftOut left_out_;
  int line_ = 1;
  Header header_;
  std::vector<WorkloadRow> workload_;
};

}  // namespace

std::vector<WorkloadRow> parse_csv_workload(std::string_view text, const std::string& file_name,
                                            std::ostream& warnings) {
  Reader reader(text, file_name);
  try {
    return reader.read(warnings);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", file_name, reader.line(), error.what()));
  }
}

}  // namespace tilesmith::tuner
