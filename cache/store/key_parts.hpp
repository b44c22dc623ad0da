// An entry's key, taken apart so that a problem's neighbours are found without reading their rows.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace tilesmith::cache {

/// m, n, k, the batch and a_rows. Those that a key lacks are 0: all, in another operation's.
using KeySizes = std::array<std::int64_t, 5>;

/// Sets `family` to the key without the sizes' digits.
KeySizes split_key(const std::string& key, std::string& family);
std::string join_key(const KeySizes& sizes, std::string family);

/// What the keys of all that may serve a family start with: GEMM's types and layout, or an
/// operation's name.
std::string_view kind_of(std::string_view family);

}  // namespace tilesmith::cache
