// The winners' files, one for each architecture: what applications read.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "jit/compile/kernel.hpp"

namespace tilesmith::cache {

struct RunnerUp {
  std::string strategy;
  jit::Configuration config;
  double time_us = 0;
};

struct Entry {
  jit::Problem problem;
  jit::Device device;
  jit::Kernel kernel;
  double time_us = 0;
  bool general = false;  ///< It passed the edge shapes, so it may serve other problems.
  std::vector<RunnerUp> runners_up;
  /// The source hash of each strategy that has been searched for this problem, by name.
  std::map<std::string, std::string> searched;
  std::string driver_version;
  std::string nvrtc_version;
  std::string timing_method;
  double vendor_us = 0;     ///< cuBLASLt's time in the same race as `time_us`; 0 if it did not run.
  std::string disturbance;  ///< What may have skewed the times, such as throttling; or empty.
};

/// `chosen`, else $TILESMITH_CACHE, else $XDG_CACHE_HOME/tilesmith, else ~/.cache/tilesmith.
std::filesystem::path cache_directory(const std::optional<std::filesystem::path>& chosen);

/// Equal for problems and devices that share an entry.
std::string entry_key(const jit::Problem& problem, const jit::Device& device);

/// Whether the entry's kernel is known to be wrong: it cuts its tf32 inputs. Such an entry stays in
/// its file, but serves nothing, and neither its time nor its searches count.
bool is_outdated(const Entry& entry);

/// Empty if there is no file. Throws jit::Error for a damaged file or a newer format.
std::vector<Entry> read_entries(const std::filesystem::path& directory, int arch);
using EntriesByKey = std::map<std::string, Entry>;
EntriesByKey entries_by_key(const std::filesystem::path& directory, int arch);

/// Merges one architecture's entries under a lock and replaces the file whole. An entry displaces
/// the stored one if that is slower, or is `timed_against`: the kernel that the caller raced it
/// with, or found unusable. `searched` becomes the union, unless another kernel displaces
/// `timed_against`.
void store_entries(const std::filesystem::path& directory, const std::vector<Entry>& entries,
                   const std::optional<jit::Kernel>& timed_against = std::nullopt);
inline void store_entry(const std::filesystem::path& directory, const Entry& entry,
                        const std::optional<jit::Kernel>& timed_against) {
  store_entries(directory, {entry}, timed_against);
}

/// Removes a stored entry, unless another kernel has taken its place since it was read.
void withdraw_entry(const std::filesystem::path& directory, const Entry& entry);

}  // namespace tilesmith::cache
