#include "python/native/block_scales.hpp"

#include <fmt/core.h>

#include <optional>
#include <stdexcept>

#include "jit/base/rounding.hpp"
#include "jit/problem/packing.hpp"
#include "tilesmith/tilesmith.h"

namespace tilesmith::python {
namespace {

constexpr int kGroup = jit::group_size(jit::Scale::group128);

/// Whether the array has `groups` along one dimension and `lines` in all the others, with these
/// strides between neighbours.
bool has_form(const Array& array, std::size_t k_dim, std::int64_t lines, std::int64_t line_stride,
              std::int64_t groups, std::int64_t group_stride) {
  const bool empty = array.size() == 0;
  std::int64_t count = 1;
  for (std::size_t i = array.ndim(); i-- > 0;) {
    const std::int64_t size = shape_of(array)[i];
    const std::int64_t stride = i == k_dim ? group_stride : count * line_stride;
    if (!empty && size > 1 && array.stride(i) != stride) return false;
    if (i != k_dim) count *= size;
  }
  return count == lines && shape_of(array)[k_dim] == groups;
}

std::optional<std::int32_t> block_scale_of(const Array& scales, std::size_t k_dim,
                                           std::int64_t lines, std::int64_t k) {
  const std::int64_t groups = k / kGroup;
  if (has_form(scales, k_dim, lines, 1, groups, lines)) return TILESMITH_SCALE_GROUP128;
  if (has_form(scales, k_dim, jit::ceil_div(lines, jit::kBlockLines), groups, groups, 1))
    return TILESMITH_SCALE_BLOCK128;
  return std::nullopt;
}

[[noreturn]] void refuse(const char* name, const Array& scales, std::int64_t k,
                         const std::string& forms) {
  if (k % kGroup != 0) {
    throw std::invalid_argument(
        fmt::format("k is {}; with block scales it must be a multiple of {}", k, kGroup));
  }
  const std::string given =
      scales.is_valid() ? fmt::format("has shape {} and strides {}", to_text(shape_of(scales)),
                                      to_text({scales.stride_ptr(), scales.ndim()}))
                        : "is missing";
  throw std::invalid_argument(
      fmt::format("{} {}; in block-scaled fp8 it must be {}", name, given, forms));
}

}  // namespace

bool are_block_scales(const Array& scale_a, const Array& scale_b, std::int64_t n, std::int64_t k) {
  const auto is_table = [k](std::int64_t groups, std::int64_t others) {
    return groups > 1 && (others > 1 || groups * kGroup == k);
  };
  if (scale_a.is_valid() && scale_a.ndim() > 1) {
    const std::int64_t groups = shape_of(scale_a).back();
    if (groups > 1 && is_table(groups, static_cast<std::int64_t>(scale_a.size()) / groups))
      return true;
  }
  if (!scale_b.is_valid() || scale_b.ndim() != 2) return false;
  const std::int64_t groups = shape_of(scale_b)[0], lines = shape_of(scale_b)[1];
  return is_table(groups, lines) ||
         (k == kGroup && lines > 1 && lines == jit::ceil_div(n, jit::kBlockLines));
}

std::int32_t block_scale_of_a(const Array& scales, std::int64_t m, std::int64_t k) {
  if (scales.is_valid() && scales.ndim() > 0) {
    if (const auto kind = block_scale_of(scales, scales.ndim() - 1, m, k)) return *kind;
  }
  refuse("scale_a", scales, k,
         fmt::format("({0}, {1}) with strides (1, {0}), as quantise_activations gives it, or "
                     "({2}, {1}) and contiguous",
                     m, k / kGroup, jit::ceil_div(m, jit::kBlockLines)));
}

std::int32_t block_scale_of_b(const Array& scales, std::int64_t n, std::int64_t k) {
  if (scales.is_valid() && scales.ndim() == 2) {
    if (const auto kind = block_scale_of(scales, 0, n, k)) return *kind;
  }
  refuse("scale_b", scales, k,
         fmt::format("({1}, {2}) with strides (1, {1}), as a checkpoint's weight_scale_inv.T is, "
                     "or ({1}, {0}) and contiguous",
                     n, k / kGroup, jit::ceil_div(n, jit::kBlockLines)));
}

}  // namespace tilesmith::python
