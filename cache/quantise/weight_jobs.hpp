// What one thread does to pack or unpack a weight. queue.hpp says what a job is.
#pragma once

#include <cstdint>

#include "cache/quantise/bits.hpp"
#include "cache/quantise/table.hpp"

namespace tilesmith::cache {

/// A table in memory.
struct TableAt {
  Table table;
  void* data = nullptr;
  /// If not null, the job's place `i` is this table's `places[i]`.
  const std::int32_t* places = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::uint32_t read(std::int64_t line,
                                                         std::int64_t place) const {
    const std::int64_t at = index(line, place);
    if (table.bits == 32) return static_cast<const std::uint32_t*>(data)[at];
    if (table.bits == 16) return static_cast<const std::uint16_t*>(data)[at];
    if (!table.borrows()) return jit::code_at(data, at, table.bits) - table.offset;
    const std::uint32_t word = static_cast<const std::uint32_t*>(data)[at / 8];
    return (word - table.offset * 0x11111111U) >> (at % 8 * 4) & 15U;
  }

  /// A table of 4-bit entries must start as zeros: other threads fill the rest of each byte.
  TILESMITH_HOST_DEVICE void write(std::int64_t line, std::int64_t place,
                                   std::uint32_t entry) const {
    const std::int64_t at = index(line, place);
    if (table.bits == 32) {
      static_cast<std::uint32_t*>(data)[at] = entry;
    } else if (table.bits == 16) {
      static_cast<std::uint16_t*>(data)[at] = entry;
    } else if (table.bits == 8) {
      static_cast<std::uint8_t*>(data)[at] = entry + table.offset;
    } else {
      std::uint32_t* const word = static_cast<std::uint32_t*>(data) + at / 8;
      const std::uint32_t nibble = ((entry & 15U) + table.offset) << (at % 8 * 4);
#ifdef __CUDA_ARCH__
      atomicAdd(word, nibble);
#else
      *word += nibble;
#endif
    }
  }

 private:
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t index(std::int64_t line,
                                                         std::int64_t place) const {
    return table.index(line, places == nullptr ? place : places[place]);
  }
};

/// Copies each entry of a table to another order. Packing and unpacking differ only in direction.
struct Reorder {
  static constexpr const char* kKernel = "reorder";
  TableAt from, to;

  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t lines() const { return to.table.lines; }
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t width() const { return to.table.width; }

  TILESMITH_HOST_DEVICE void operator()(std::int64_t line, std::int64_t place) const {
    std::uint32_t entry = from.read(line, place);
    if (from.table.type != to.table.type)
      entry = bits_of(value_of(entry, from.table.type), to.table.type);
    to.write(line, place, entry);
  }
};

/// Writes the g_idx that a permutation was made from.
struct NameGroups {
  static constexpr const char* kKernel = "name_groups";
  std::int64_t k = 0;
  jit::Scale scale = jit::Scale::none;
  const std::int32_t* permutation = nullptr;  ///< Null for none.
  std::int32_t* g_idx = nullptr;

  [[nodiscard]] TILESMITH_HOST_DEVICE static std::int64_t lines() { return 1; }
  [[nodiscard]] TILESMITH_HOST_DEVICE std::int64_t width() const { return k; }

  TILESMITH_HOST_DEVICE void operator()(std::int64_t /*line*/, std::int64_t depth) const {
    g_idx[permutation == nullptr ? depth : permutation[depth]] =
        static_cast<std::int32_t>(jit::group_of(scale, depth));
  }
};

}  // namespace tilesmith::cache
