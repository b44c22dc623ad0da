// The report as one HTML page that needs no other file.
#pragma once

#include <filesystem>
#include <string>

#include "tuner/report/study.hpp"

namespace tilesmith::report {

std::string render_page(const Study& study);

/// Replaces only an HTML page or an empty file, so that a slip cannot cost a recording or a cache.
/// Throws InputError.
void write_page(const std::filesystem::path& file, const std::string& page);

}  // namespace tilesmith::report
