#include "cache/runtime/misses.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>

#include "jit/base/error.hpp"
#include "jit/strategy/json.hpp"

namespace tilesmith::cache {

MissRecord MissRecord::from_environment() {
  MissRecord record;
  const char* name = std::getenv("TILESMITH_MISSES");
  if (name == nullptr || *name == '\0') return record;
  record.file_ = std::filesystem::absolute(name);  // The process may change folders.
  record.append("");
  return record;
}

void MissRecord::note(const jit::Problem& problem, Match match) const {
  if (file_.empty() || match == Match::exact) return;
  if (jit::has_empty_output(problem)) return;
  try {
    append(fmt::format("{{\"tilesmith_miss\":\"{}\",\"problem\":{}}}\n", name_of(match),
                       nlohmann::json(problem).dump()));
  } catch (const nlohmann::json::type_error&) {
    throw jit::InputError(fmt::format("{}: {} is left out; save its function as UTF-8 text",
                                      file_.string(), jit::describe(problem)));
  }
}

// One write for each line, so that the lines of several processes do not mix.
void MissRecord::append(std::string_view text) const {
  const int file = open(file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  const ssize_t written = file < 0 ? -1 : write(file, text.data(), text.size());
  const int cause = written < 0 ? errno : ENOSPC;
  if (file >= 0) close(file);
  if (written != std::ssize(text)) {
    throw jit::InputError(
        fmt::format("{}: cannot be written: {}. Set TILESMITH_MISSES to another file, or unset it.",
                    file_.string(), std::generic_category().message(cause)));
  }
}

}  // namespace tilesmith::cache
