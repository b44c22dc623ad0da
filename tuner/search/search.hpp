// Decides what to try next, among all the strategies of one problem. It knows no GPU and no clock.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tuner/search/landscape.hpp"

namespace tilesmith::tuner {

enum class SearchKind { exhaustive, random, local };

std::string_view name_of(SearchKind kind);
/// Throws InputError.
SearchKind parse_search_kind(std::string_view text);

struct Candidate {
  std::uint32_t strategy = 0;  ///< A position among the landscapes.
  Index index = 0;

  bool operator==(const Candidate&) const = default;
};

enum class BinaryState : std::uint8_t { missing, compiling, ready, failed };

/// Who is waiting for the candidate.
enum class Need {
  any,
  gpu,       ///< Its binary should exist.
  compiler,  ///< Its binary should not.
};

/// Any number of candidates may be outstanding, and none is proposed twice. Exhaustive and random
/// search keep to their order, and ignore needs, hints and binaries.
class Search {
 public:
  virtual ~Search() = default;

  /// For `Need::any`, nothing only when every point that can be built has been proposed.
  virtual std::optional<Candidate> ask(Need need) = 0;

  /// Nothing for a failed trial. Also takes candidates that were tried in an earlier run.
  virtual void tell(Candidate candidate, std::optional<double> time_us) = 0;

  /// A point to try early. With `Need::gpu` it is not worth a compile of its own.
  virtual void hint(Candidate /*candidate*/, Need /*need*/) {}

  /// Every binary is missing at first. Keys of other spaces are ignored.
  virtual void note_binary(const std::string& /*key*/, BinaryState /*state*/) {}
};

/// The landscapes must outlive the search. The same seed and answers give the same proposals.
std::unique_ptr<Search> make_search(SearchKind kind, std::span<const Landscape> landscapes,
                                    std::uint64_t seed);

}  // namespace tilesmith::tuner
