// The counts of a run's calls. They lie in a file that every process of the run maps, so that a
// process which is killed, or leaves by _exit, has been counted too.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "cache/cublas/outcome.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::cublas {

/// Set to "emulated", it makes every call in f32 one in f32_emulated.
inline constexpr const char* kF32Variable = "TILESMITH_F32";

/// Names the file to the processes of a run.
inline constexpr const char* kTallyVariable = "TILESMITH_TALLY";
/// Set to anything but 0, it asks for every call to be invariant.
inline constexpr const char* kInvariantVariable = "TILESMITH_INVARIANT";

struct Counts {
  std::array<std::atomic<std::uint64_t>, kOutcomes.size()> calls;

  void add(Outcome outcome) {
    calls[static_cast<std::size_t>(outcome)].fetch_add(1, std::memory_order_relaxed);
  }
};

/// One problem in one process.
struct alignas(64) TallyRow {
  Counts counts;
  tilesmith_problem problem;
  std::atomic<bool> has_problem;
  std::atomic<bool> tuned;
  std::atomic<float> saving_us;  ///< Of one served call, by tuning's times; 0 if they are unknown.
  std::atomic<std::uint32_t> checks;
  std::atomic<float> difference;  ///< The largest that they found.
};

/// Safe across threads and processes. All zeros, but for the signature, is an empty one.
class Tally {
 public:
  static constexpr std::size_t kMostRows = 32768;

  /// These stay mapped until the process ends, and throw jit::Error. `create` takes an empty file.
  static Tally& create(const std::filesystem::path& file);
  static Tally& open(const std::filesystem::path& file);
  /// One that only this process sees.
  static Tally& create();

  /// Null once the rows are used up.
  TallyRow* add_row(const tilesmith_problem& problem);
  [[nodiscard]] std::span<const TallyRow> rows() const;

  /// Keeps the first.
  void warn(std::string_view warning);
  [[nodiscard]] std::string warning() const;

  Counts without_row;
  std::atomic<std::uint32_t> processes;
  std::atomic<float> longest_wait_ms;
  std::atomic<bool> invariant;  ///< A process has asked for that.

 private:
  static Tally& map(int file, bool is_new);

  std::uint64_t signature_;
  std::atomic<std::uint64_t> used_rows_;
  std::atomic<bool> warned_;
  std::array<char, 1024> warning_;
  std::array<TallyRow, kMostRows> rows_;
};

void raise_to(std::atomic<float>& largest, float value);

}  // namespace tilesmith::cublas
