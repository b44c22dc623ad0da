// Text in aligned columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilesmith::cli {

using Table = std::vector<std::vector<std::string>>;

/// `alignment` has a `<` or a `>` for each column. A column that is empty below the first row is
/// left out, unless there is only one row.
void print_table(const Table& table, std::string_view alignment);

}  // namespace tilesmith::cli
