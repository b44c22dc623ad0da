#include "cache/store/shipped.hpp"

#include <fmt/core.h>

#include <cmath>
#include <mutex>
#include <nlohmann/json.hpp>
#include <sstream>

#include "jit/base/embedded.hpp"
#include "jit/base/error.hpp"
#include "jit/strategy/json.hpp"

namespace tilesmith::cache {

using nlohmann::json;

/// cache/tuned/*.jsonl. CMakeLists.txt defines it.
std::span<const jit::EmbeddedFile> tuned_files();

const std::vector<ShippedWinner>& shipped_winners(int arch) {
  static std::mutex mutex;
  static std::map<int, std::vector<ShippedWinner>> by_arch;
  const std::lock_guard lock(mutex);
  if (const auto known = by_arch.find(arch); known != by_arch.end()) return known->second;

  const std::string name = jit::arch_name(arch) + ".jsonl";
  std::vector<ShippedWinner> winners;
  for (const jit::EmbeddedFile& file : tuned_files()) {
    if (file.path == name) winners = parse_shipped(file.text, "cache/tuned/" + name);
  }
  return by_arch[arch] = std::move(winners);
}

std::string shipped_line(const Entry& entry) {
  // Put together by hand so that a line starts with what a reviewer looks for.
  return fmt::format(
      R"({{"about":{},"time_us":{},"vendor_us":{},"strategy":{},"general":{},"config":{},"problem":{},"device":{}}})",
      json(jit::describe(entry.problem)).dump(), std::round(entry.time_us * 1000) / 1000,
      std::round(entry.vendor_us * 1000) / 1000, json(entry.kernel.strategy->name).dump(),
      entry.general, jit::config_to_json(entry.kernel.config).dump(), json(entry.problem).dump(),
      json(entry.device).dump());
}

std::vector<ShippedWinner> parse_shipped(std::string_view text, const std::string& file_name) {
  std::vector<ShippedWinner> winners;
  std::istringstream lines{std::string(text)};
  std::map<std::string, jit::Device>
      devices;  // By their text: a quarter of each line, and its end.
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      const std::size_t end = line.rfind(',', line.rfind("\"device\""));
      const auto [device, is_new] = devices.try_emplace('{' + line.substr(end + 1));
      if (is_new) json::parse(device->first).at("device").get_to(device->second);
      const json object = json::parse(line.substr(0, end) + '}');
      winners.push_back({object.at("problem").get<jit::Problem>(), device->second,
                         object.at("strategy").get<std::string>(),
                         jit::config_from_json(object.at("config")),
                         object.at("time_us").get<double>(), object.value("general", false),
                         object.value("vendor_us", 0.0)});
    } catch (const std::exception& error) {
      throw jit::InputError(fmt::format("{}:{}: {}", file_name, number, error.what()));
    }
  }
  return winners;
}

}  // namespace tilesmith::cache
