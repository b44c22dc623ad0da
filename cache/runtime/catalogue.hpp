// The few entries of a winners' file that matter to one problem, found without reading the others.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cache/runtime/operations.hpp"
#include "cache/store/key_parts.hpp"
#include "cache/store/snapshot.hpp"

namespace tilesmith::cache {

/// Entries come without their images. For one thread at a time; throws as Snapshot does, but
/// `near` and `operations` go on without an entry that cannot be read.
class Catalogue {
 public:
  Catalogue(const std::filesystem::path& directory, int arch) : snapshot_(directory, arch) {}

  /// The entry with this problem's key.
  std::optional<Entry> exact(const jit::Problem& problem, const jit::Device& device);

  /// The closest entries that may serve the problem: as many as `choose` compares. For an m
  /// between two of its weight's winners it compares only that weight's, so only those are read.
  std::vector<Entry> near(const jit::Problem& problem, const jit::Device& device);

  /// Those other than GEMM that have an entry.
  Operations operations();

  /// Why the latest call of those two left an entry out; or empty.
  [[nodiscard]] const std::string& damage() const { return damage_; }

  std::shared_ptr<const std::string> image_of(const Entry& entry) {
    return snapshot_.image_of(entry);
  }

 private:
  /// Entries whose keys differ only in their sizes, by the rest of the key.
  using Families = std::map<std::string, std::vector<KeySizes>>;

  const Families& families();
  std::optional<Entry> readable(const std::string& key, bool with_strategy);
  /// The entries that differ from the problem in m alone; none unless it lies between two of them.
  std::vector<Entry> around(const jit::Problem& problem, const jit::Device& device,
                            const KeySizes& asked, const std::string& family);

  Snapshot snapshot_;
  std::optional<Families> families_;
  std::string damage_;
};

}  // namespace tilesmith::cache
