// One array of a weight, as a table with a line for each output: where its entries lie.
#pragma once

#include <cstdint>

#include "jit/problem/packing.hpp"

namespace tilesmith::cache {

/// A `place` is one of k in a table of codes, and a group in one of scales or zero points.
enum class Order {
  by_line,          ///< [lines][width]
  by_place,         ///< [width][lines]
  words_of_places,  ///< [width / 8][lines][8]
  words_of_lines,   ///< [lines / 8][width][8]
  awq,              ///< `by_place`, with each eight lines in the order 0, 2, 4, 6, 1, 3, 5, 7.
  packed_codes,
  packed_groups,
  group128_scales,
  block128_scales,  ///< A line of the table stands for 128 outputs.
};

struct Table {
  std::int64_t lines = 0, width = 0;
  Order order = Order::by_line;
  int bits = 8;  ///< Of an entry: 4, 8, 16 or 32.
  jit::DType type = jit::DType::u8;
  /// What was added to each entry. A byte wraps round; a nibble borrows from the next in its word.
  int offset = 0;

  [[nodiscard]] TILESMITH_HOST_DEVICE constexpr bool borrows() const {
    return bits == 4 && offset != 0;
  }

  [[nodiscard]] constexpr std::int64_t bytes() const { return lines * width * (bits / 4) / 2; }

  /// Counted in entries.
  [[nodiscard]] TILESMITH_HOST_DEVICE constexpr std::int64_t index(std::int64_t line,
                                                                   std::int64_t place) const {
    switch (order) {
      case Order::by_line:
        return line * width + place;
      case Order::by_place:
        return place * lines + line;
      case Order::words_of_places:
        return (place / 8 * lines + line) * 8 + place % 8;
      case Order::words_of_lines:
        return (line / 8 * width + place) * 8 + line % 8;
      case Order::awq:
        return place * lines + line / 8 * 8 + line % 2 * 4 + line % 8 / 2;
      case Order::packed_codes:
        return jit::code_index(line, place, width, bits);
      case Order::packed_groups:
        return jit::group_index(line, place, width);
      case Order::group128_scales:
        return jit::block_scale_index(jit::Scale::group128, line, place, lines, width);
      case Order::block128_scales:
        return jit::block_scale_index(jit::Scale::block128, line * jit::kBlockLines, place,
                                      lines * jit::kBlockLines, width);
    }
    return 0;
  }
};

}  // namespace tilesmith::cache
