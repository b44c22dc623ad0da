#include "tuner/workload/workload.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "jit/embedded.hpp"
#include "jit/error.hpp"
#include "jit/suggest.hpp"
#include "tuner/workload/csv_workload.hpp"
#include "tuner/workload/fields.hpp"
#include "tuner/workload/yaml_workload.hpp"

namespace tilesmith::tuner {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostCsvMib = 16;
constexpr std::size_t kMostYamlMib = 1;

bool is_yaml(const fs::path& file) {
  const std::string extension = canonical_name(file.extension().string());
  return extension == ".yaml" || extension == ".yml";
}

/// Asks for no size first, so that it reads pipes too.
std::string read_text(const std::string& file) {
  const std::size_t most_mib = is_yaml(file) ? kMostYamlMib : kMostCsvMib;
  std::string text((most_mib << 20) + 1, '\0');
  std::ifstream stream(file, std::ios::binary);
  stream.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (stream.good()) {
    throw jit::InputError(fmt::format("{}: larger than {} MiB; split it", file, most_mib));
  }
  if (!stream.eof()) {
    throw jit::InputError(
        fmt::format("{}: cannot be read: {}", file, std::generic_category().message(errno)));
  }
  text.resize(stream.gcount());
  return text;
}

std::vector<WorkloadRow> parse(const std::string& text, const std::string& file) {
  auto rows = is_yaml(file) ? parse_yaml_workload(text, file) : parse_csv_workload(text, file);
  if (rows.empty()) throw jit::InputError(fmt::format("{}: lists no problems; add one", file));
  return rows;
}

}  // namespace

std::vector<WorkloadRow> read_workload(const std::string& file_or_name) {
  std::error_code ignored;
  const fs::file_type type = fs::status(file_or_name, ignored).type();
  if (type != fs::file_type::not_found && type != fs::file_type::directory) {
    return parse(read_text(file_or_name), file_or_name);
  }
  std::vector<std::string> names;
  for (const jit::EmbeddedFile& file : jit::list_builtin_files("search_spaces/workloads")) {
    names.push_back(fs::path(file.path).stem().string());
    if (names.back() == file_or_name) return parse(std::string(file.text), std::string(file.path));
  }
  throw jit::InputError(fmt::format("{}: no such file or built-in workload; {}", file_or_name,
                                    jit::suggest(file_or_name, names)));
}

}  // namespace tilesmith::tuner
