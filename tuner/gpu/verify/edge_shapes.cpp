#include "tuner/gpu/verify/edge_shapes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "jit/base/error.hpp"
#include "jit/base/rounding.hpp"
#include "jit/problem/operation.hpp"
#include "jit/problem/packing.hpp"
#include "jit/problem/routing.hpp"

namespace tilesmith::tuner {
namespace {

using jit::Operand;
using jit::Problem;

struct Shape {
  std::int64_t m, n, k;    ///< n counts the columns of D.
  std::int64_t batch = 1;  ///< Or the experts, where the problem has them.
};

enum class Variant {
  packed,       ///< Whatever alignment the sizes give; every other shape at offset pointers.
  padded,       ///< Rows padded, and pointers offset, to the tuned problem's alignment classes.
  sized_alike,  ///< Packed, with the sizes nudged until the rows have those classes.
};

/// Where the matrices of a batch lie.
enum class Spacing {
  as_tuned,  ///< One after another; shared where the tuned problem shares them.
  shared_a,
  shared_b_and_c,
  gaps,  ///< 48 elements between them, which keeps their alignment class.
  odd_gaps,
  side_by_side,  ///< In the same long rows, as attention heads are.
};

struct BatchEdge {
  Shape shape;
  Spacing spacing;
};

using jit::kOperands;

/// Gathers the distinct problems that a kernel takes.
struct Edges {
  const Problem& tuned;
  const std::function<bool(const Problem&)>& can_serve;
  unsigned kept = 0;  ///< A bit for each size that stays as it was tuned.
  std::vector<Problem> taken{};

  bool offer(const Problem& problem) {
    if (problem == tuned || !can_serve(problem)) return false;
    if (std::ranges::count(taken, problem) == 0) taken.push_back(problem);
    return true;
  }
};

/// The least size from `size` up that the same powers of two divide as `model`, up to `limit`.
std::int64_t with_factors_of(std::int64_t size, std::int64_t model, std::int64_t limit) {
  const std::int64_t factor = std::gcd(model, limit);
  const std::int64_t rounded = jit::round_up(size, factor);
  return size == 0 || std::gcd(rounded, limit) == factor ? rounded : rounded + factor;
}

/// Ones, odd sizes and a zero. GEMM takes the first three of a row as m, n and k.
std::vector<jit::Sizes> edge_sizes(const jit::Device& device) {
  // Over two waves of the largest tiles, 128 x 256.
  const auto side = std::llround(std::sqrt(2.2 * device.sm_count * 128 * 256)) | 1;
  return {{1, 1, 1, 1, 1, 1},
          {7, 13, 31, 2, 5, 3},
          {67, 131, 2311, 1, 1, 1},
          {33, 47, 0, 3, 1, 2},
          {1, 509, 257, 1, 3, 7},
          {127, 129, 255, 2, 1, 3},
          {5, 263, 4099, 1, 2, 1},
          {257, 255, 65, 1, 2, 1},
          {251, 1, 193, 5, 7, 2},
          {63, 65, 129, 3, 1, 2},
          {129, 257, 63, 1, 1, 2},
          {191, 193, 521, 1, 1, 1},
          {side, side + 6, 137, 1, 1, 1},
          {131, 1, 2053, 2, 3, 1},
          {1, 97, 1531, 33, 3, 5}};
}

/// A winner may serve any batch count, whichever it was tuned for.
std::vector<BatchEdge> batch_edges(const Problem& tuned) {
  if (tuned.experts > 0) {
    return {{{127, 129, 65, 3}, Spacing::gaps},
            {{31, 33, 47, 7}, Spacing::odd_gaps},
            {{tuned.grouped_k ? 9 : 1531, 17, tuned.grouped_k ? 1531 : 9, jit::kMostExperts},
             Spacing::as_tuned}};
  }
  if (tuned.a_rows > 0) return {};
  // More than a grid's y and z can count. Otherwise, more than the SMs can hold.
  const std::int64_t many = tuned.batch > 1 ? 70'000 : 601;
  return {{{65, 63, 67, 1}, Spacing::as_tuned},     {{129, 257, 63, 2}, Spacing::as_tuned},
          {{7, 13, 31, 5}, Spacing::shared_a},      {{67, 131, 1031, 2}, Spacing::shared_b_and_c},
          {{127, 129, 65, 3}, Spacing::gaps},       {{31, 33, 47, 7}, Spacing::odd_gaps},
          {{63, 31, 33, 4}, Spacing::side_by_side}, {{3, 5, 7, many}, Spacing::as_tuned}};
}

bool is_small(const Shape& shape) {
  const auto [m, n, k, batch] = shape;
  return static_cast<double>(batch) * static_cast<double>(m * k + k * n + m * n) <= 0x1p28;
}

void place_batch(Problem& problem, Operand operand, Spacing spacing, bool tuned_shares) {
  jit::Placement& placement = problem.placement(operand);
  placement.stride =
      std::max<std::int64_t>(jit::stored_extent(problem, operand).rows, 1) * placement.ld;
  if (spacing == Spacing::gaps) placement.stride += 48;
  if (spacing == Spacing::odd_gaps) placement.stride += 1 + placement.stride % 2;
  if (spacing == Spacing::side_by_side) {
    placement.stride = placement.ld;
    placement.ld *= problem.batch;
  }
  if ((spacing == Spacing::as_tuned && tuned_shares) ||
      (spacing == Spacing::shared_a && operand == Operand::a) ||
      (spacing == Spacing::shared_b_and_c && (operand == Operand::b || operand == Operand::c))) {
    placement.stride = 0;
  }
}

/// Rounded up to the sizes that packed weights and scales along k can have.
Shape within_rules(const Problem& tuned, Shape shape) {
  if (tuned.packed_b()) {
    shape.n = jit::round_up(shape.n, jit::kStripColumns / (tuned.gated() ? 2 : 1));
    shape.k = jit::round_up(shape.k, jit::kPackedDepth);
  }
  shape.k = jit::round_up(shape.k, std::max(group_size(tuned.scale_b), 1));
  return shape;
}

Problem make_variant(const Problem& tuned, Shape shape, Variant variant, bool offset,
                     Spacing spacing = Spacing::as_tuned) {
  if (variant == Variant::sized_alike) {
    const int limit =
        16 / std::min({size_bytes(tuned.dtype), size_bytes(dtype_of(tuned, Operand::b)),
                       size_bytes(tuned.out_dtype)});
    if (tuned.transposed_a()) shape.m = with_factors_of(shape.m, tuned.m, limit);
    if (tuned.layout != jit::Layout::tn) shape.k = with_factors_of(shape.k, tuned.k, limit);
    shape.n = with_factors_of(shape.n, tuned.columns_of_d(), limit);
  }
  shape = within_rules(tuned, shape);
  Problem problem = tuned;
  problem.m = shape.m;
  problem.n = tuned.gated() ? 2 * shape.n : shape.n;
  problem.k = shape.k;
  (tuned.experts > 0 ? problem.experts : problem.batch) = shape.batch;
  // Fewer than D's, or more.
  if (tuned.a_rows > 0) problem.a_rows = shape.m % 4 == 3 ? shape.m + 6 : shape.m / 3 + 1;
  for (const Operand operand : kOperands) {
    const int bytes = jit::size_bytes(jit::dtype_of(tuned, operand));
    const jit::Extent extent = jit::stored_extent(problem, operand);
    jit::Placement& placement = problem.placement(operand);
    placement.ld = std::max<std::int64_t>(extent.cols, 1);
    if (operand == Operand::b && tuned.packed_b()) {  // It has no other placement.
      placement.stride = 0;
      continue;
    }
    if (variant == Variant::packed) placement.pointer_align = offset ? bytes : 16;
    if (variant == Variant::padded) {
      const int alignment = jit::alignment(tuned, operand);
      placement.ld = with_factors_of(extent.cols + 1, alignment / bytes, 16 / bytes);
      placement.pointer_align = offset ? alignment : 16;
    }
    place_batch(problem, operand, spacing, tuned.batch > 1 && placement.stride == 0);
  }
  return jit::completed(problem);
}

/// Whether C is read is compiled in, so beta stays 0 or stays not.
Problem with_other_scalars(Problem problem) {
  if (problem.device_scalars) return problem;
  const bool integers = is_integer(problem.out_dtype);
  problem.alpha = integers ? -3 : -0.75;
  if (problem.beta != 0) problem.beta = integers ? 2 : 1.5;
  return problem;
}

/// Bit 0 keeps the tuned k, bit 1 the tuned n, and bit 2 the number of experts.
Shape with_kept(const Edges& edges, Shape shape) {
  if ((edges.kept & 1) != 0) shape.k = edges.tuned.k;
  if ((edges.kept & 2) != 0) shape.n = edges.tuned.columns_of_d();
  if ((edges.kept & 4) != 0) shape.batch = edges.tuned.experts;
  return shape;
}

/// Around a warp's worth and beyond, as far as their matrices stay small.
std::int64_t experts_for(const Problem& tuned, const Shape& shape, std::size_t turn) {
  constexpr std::array<std::int64_t, 7> kCounts{3, 33, 8, 2, 131, 5, 1};
  const std::int64_t each = shape.n * (tuned.grouped_k ? shape.m : shape.k);
  return std::min(kCounts.at(turn % kCounts.size()),
                  std::max<std::int64_t>((1 << 22) / std::max<std::int64_t>(each, 1), 2));
}

void offer_placements(Edges& edges, const jit::Sizes& sizes, std::size_t turn) {
  Shape shape = with_kept(
      edges, {sizes[0], sizes[1], sizes[2], std::min<std::int64_t>(edges.tuned.batch, 3)});
  if (edges.tuned.experts > 0 && (edges.kept & 4) == 0)
    shape.batch = experts_for(edges.tuned, shape, turn);
  // At a tuned size each one costs as much as a trial, or far more.
  if (edges.kept != 0 && (shape.m > 512 || edges.taken.size() >= 3 * kMinEdgeProblems)) return;
  for (const Variant variant : {Variant::packed, Variant::padded, Variant::sized_alike}) {
    const Problem problem = make_variant(edges.tuned, shape, variant, turn % 2 == 1);
    if (turn % 3 != 2 || !edges.offer(with_other_scalars(problem))) edges.offer(problem);
  }
}

void offer_batches(Edges& edges) {
  if (edges.taken.size() < kMinEdgeProblems) return;
  const auto offer_batch = [&](Shape shape, Spacing spacing) {
    constexpr std::array kVariants{Variant::sized_alike, Variant::padded, Variant::packed};
    shape = with_kept(edges, shape);
    return is_small(shape) && std::ranges::any_of(kVariants, [&](Variant variant) {
             return edges.offer(make_variant(edges.tuned, shape, variant, false, spacing));
           });
  };
  for (const auto& [sizes, spacing] : batch_edges(edges.tuned)) {
    // A kernel that splits k may take only a long one.
    if (!offer_batch(sizes, spacing)) offer_batch({sizes.m, sizes.n, 2053, sizes.batch}, spacing);
  }
}

/// For a declared operation, of which nothing is known but its sizes.
void offer_multiples(Edges& edges, const jit::Sizes& edge, std::size_t /*turn*/) {
  const Problem& tuned = edges.tuned;
  const double most_bytes = std::max(0x1p28, jit::moved_bytes(tuned));
  jit::Sizes sizes = tuned.sizes;
  const auto offer = [&](int align) {
    Problem problem;
    try {
      problem = jit::problem_of(*tuned.operation, sizes, tuned.dtype, align);
    } catch (const jit::InputError&) {
      return false;  // A count such as n - 2 is negative here.
    }
    return !jit::has_empty_output(problem) && jit::moved_bytes(problem) <= most_bytes &&
           edges.offer(problem);
  };
  // A kernel may need the sizes to be multiples of what the tuned ones are.
  for (const std::int64_t limit : {1, 2, 4, 8, 16, 64, 256, 1024}) {
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if ((edges.kept >> i & 1) == 0) sizes[i] = with_factors_of(edge[i], tuned.sizes[i], limit);
    }
    const bool aligned = offer(16);
    if (offer(1) || offer(2) || offer(4) || offer(8) || aligned) return;
  }
}

/// Each size in turn is 0, and beyond what a grid's y and z can count.
void offer_extremes(Edges& edges) {
  const std::size_t count = edges.tuned.operation->size_names.size();
  for (std::size_t i = 0; i < count; ++i) {
    for (const std::int64_t size : {0, 70'001, 2'200'003}) {
      jit::Sizes sizes;
      sizes.fill(count > 2 ? 1 : 3);
      sizes.at(i) = size;
      offer_multiples(edges, sizes, 0);
    }
  }
}

struct Recipe {
  unsigned kept_sets;  ///< The values of `Edges::kept` are those below this.
  void (*offer_row)(Edges&, const jit::Sizes&, std::size_t turn);
  void (*offer_last)(Edges&);
};

Recipe recipe_for(const Problem& tuned) {
  if (tuned.is_gemm()) return {tuned.experts > 0 ? 8U : 4U, offer_placements, offer_batches};
  return {(1U << tuned.operation->size_names.size()) - 1, offer_multiples, offer_extremes};
}

}  // namespace

std::vector<Problem> edge_problems(const Problem& tuned, const jit::Device& device,
                                   const std::function<bool(const Problem&)>& can_serve) {
  const Recipe recipe = recipe_for(tuned);
  const std::vector<jit::Sizes> rows = edge_sizes(device);
  // A kernel may need some sizes as they were tuned. As few as possible are kept, and never all.
  std::vector<unsigned> kept_sets(recipe.kept_sets);
  std::iota(kept_sets.begin(), kept_sets.end(), 0U);
  std::ranges::stable_sort(kept_sets, {}, [](unsigned set) { return std::popcount(set); });
  Edges edges{tuned, can_serve};
  for (const unsigned kept : kept_sets) {
    edges.kept = kept;
    for (std::size_t turn = 0; turn < rows.size(); ++turn)
      recipe.offer_row(edges, rows[turn], turn);
    recipe.offer_last(edges);
    if (edges.taken.size() >= kMinEdgeProblems) break;
  }
  return edges.taken;
}

}  // namespace tilesmith::tuner
