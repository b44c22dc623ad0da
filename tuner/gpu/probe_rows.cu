#include "tuner/gpu/element.hpp"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/probe_rows.hpp"

namespace tilesmith::tuner {
namespace {

/// Of either sign, with a size that changes by up to 2^6 every 32 of k. Were all of one size, sums
/// of fp8 would be exact in any order.
__device__ double draw(std::uint64_t line_seed, std::int64_t depth) {
  const std::uint64_t seed = scramble(line_seed);
  const double unit = static_cast<double>(scramble(seed + depth) >> 11) * 0x1p-52 - 1;
  return ldexp(unit, static_cast<int>(scramble(~seed + depth / 32) % 7) - 3);
}

/// Stores `value_at(line, depth, distance from the other end of k)`.
template <typename ValueAt>
__device__ void fill_lines(const Matrix& matrix, std::int64_t elements, bool k_is_row,
                           ValueAt value_at) {
  const std::int64_t k = k_is_row ? matrix.rows : matrix.cols;
  for (std::int64_t i = first_item(); i < elements; i += item_step()) {
    const std::int64_t col = i % matrix.cols;
    const std::int64_t row = i / matrix.cols % matrix.rows;
    const std::int64_t member = i / matrix.cols / matrix.rows;
    const std::int64_t depth = k_is_row ? row : col;
    store_bits(matrix.data, matrix.element_bytes, member * matrix.stride + row * matrix.ld + col,
               encode_element(value_at(k_is_row ? col : row, depth, k - 1 - depth), matrix.dtype));
  }
}

__global__ void probes(Matrix a, std::int64_t elements, bool k_is_row, std::uint64_t seed,
                       std::uint64_t shuffle, bool with_nan) {
  fill_lines(a, elements, k_is_row, [&](std::int64_t row, std::int64_t depth, std::int64_t back) {
    const int probe = probe_of(row, shuffle);
    if (probe == kProbes && with_nan) return same_bits<double>(any_nan_bits(8));
    if (probe >= kProbes) return 16 * draw(scramble(shuffle) + row, depth);
    if (probe % 2 == 1 || depth < back) return draw(seed + probe, depth);
    return depth == back ? 0.0 : -draw(seed + probe, back);
  });
}

__global__ void mirrored(Matrix b, std::int64_t elements, bool k_is_row, std::uint64_t seed) {
  fill_lines(b, elements, k_is_row, [&](std::int64_t col, std::int64_t depth, std::int64_t back) {
    return draw(scramble(seed) + col, depth < back ? depth : back);
  });
}

/// A warp takes a row.
__global__ void row_hashes(Matrix d, Counter* hashes) {
  const int lane = threadIdx.x % 32;
  for (std::int64_t i = first_item() / 32; i < d.count * d.rows; i += item_step() / 32) {
    const std::int64_t first = i / d.rows * d.stride + i % d.rows * d.ld;
    Counter hash = 0;
    for (std::int64_t col = lane; col < d.cols; col += 32)
      hash += scramble(scramble(col + 1) + load_bits(d.data, d.element_bytes, first + col));
    for (int step = 16; step > 0; step /= 2) hash += __shfl_down_sync(~0U, hash, step);
    if (lane == 0) hashes[i] = hash;
  }
}

}  // namespace

void fill_probes(const Matrix& a, bool k_is_row, std::uint64_t seed, std::uint64_t shuffle,
                 bool with_nan, cudaStream_t stream) {
  launch_blocks(probes, blocks_for(a.elements()), stream, a, a.elements(), k_is_row, seed, shuffle,
                with_nan);
}

void fill_mirrored(const Matrix& b, bool k_is_row, std::uint64_t seed, cudaStream_t stream) {
  launch_blocks(mirrored, blocks_for(b.elements()), stream, b, b.elements(), k_is_row, seed);
}

void hash_rows(const Matrix& d, Counter* hashes, cudaStream_t stream) {
  launch_blocks(row_hashes, blocks_for(32 * d.count * d.rows), stream, d, hashes);
}

}  // namespace tilesmith::tuner
