// The JSON that the report hands to its page's scripts, and to `report --json`.
#pragma once

#include <filesystem>
#include <string>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

std::string page_data(const Study& study);

/// The headline figures, and where the page is.
std::string summary_json(const Study& study, const std::filesystem::path& page);

}  // namespace tilesmith::report
