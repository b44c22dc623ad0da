// Text in aligned columns and indented blocks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilesmith::cli {

using Table = std::vector<std::vector<std::string>>;

/// `alignment` has a `<` or a `>` for each column. A column that is empty below the first row is
/// left out, unless there is only one row.
void print_table(const Table& table, std::string_view alignment);

/// "-" for nothing.
std::string figure(const std::optional<double>& value, int decimals);

/// "1 binary", "2 binaries".
std::string counted(std::uint64_t count, std::string noun);

/// Leaves out empty lines.
void print_indented(const std::string& text, int most_lines);

}  // namespace tilesmith::cli
