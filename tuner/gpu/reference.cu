// The reference GEMM, in f64 for every type. It shares no code with templates/.
#include "tuner/gpu/element.hpp"
#include "tuner/gpu/factor.hpp"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/kernels.hpp"
#include "tuner/gpu/reference_bounds.cuh"

namespace tilesmith::tuner {
namespace {

constexpr int kTile = 64;  // A block's square of sums.
constexpr int kTileDepth = 16;
constexpr int kSide = 16;  // The block's threads, as a square.
constexpr int kShare = kTile / kSide;
constexpr int kLoads = kTile * kTileDepth / kBlockThreads;
// A user's function gets D in parts, since its samples take many times the memory.
constexpr std::int64_t kTilesAtOnce = 256;

struct Job {
  Factor a, b;
  std::int64_t k, tiles_m, tiles_n;
  int tile_columns;  // Of D: a gate takes one from each half of the tile's sums.
  bool interleaved, grouped_k;
  Matrix d, offsets, indices;
  ReferenceEpilogue epilogue;
  Bounds bounds;
  PendingElement* pending;  // With a user's function, filled in place of the bounds.
  std::int64_t first_tile;
};

// What a block works on. It may have no rows.
struct Tile {
  std::int64_t member, first_row, end_row, first_col, first_depth, end_depth;
};

__device__ std::int64_t entry_of(const Matrix& list, std::int64_t at) {
  return reinterpret_cast<const std::int32_t*>(list.data)[at];
}

__device__ Tile tile_at(const Job& job, std::int64_t index) {
  Tile tile{.member = index / job.tiles_n / job.tiles_m,
            .first_row = index / job.tiles_n % job.tiles_m * kTile,
            .end_row = job.d.rows,
            .first_col = index % job.tiles_n * job.tile_columns,
            .first_depth = 0,
            .end_depth = job.k};
  if (job.offsets.count == 0) return tile;

  std::int64_t end = 0;
  std::int64_t rows_before = tile.first_row;  // With each expert's padded to whole tiles.
  for (std::int64_t expert = 0; expert < job.offsets.cols; ++expert) {
    const std::int64_t begin = end;
    end = max(begin, min(entry_of(job.offsets, expert), job.offsets.limit));
    if (job.grouped_k && expert == tile.member)
      return {expert, tile.first_row, tile.end_row, tile.first_col, begin, end};
    if (!job.grouped_k && begin + rows_before < end)
      return {expert, begin + rows_before, end, tile.first_col, 0, job.k};
    rows_before -= (end - begin + kTile - 1) / kTile * kTile;
  }
  return {};
}

// The line of a factor for each place along a side of the tile. Negative for zeros.
__device__ int line_of_a(const Job& job, const Tile& tile, int place) {
  const std::int64_t row = tile.first_row + place;
  if (row >= tile.end_row) return -1;
  const std::int64_t line = job.indices.count > 0 ? entry_of(job.indices, row) : row;
  return line < job.a.lines ? static_cast<int>(line) : -1;
}

__device__ int line_of_b(const Job& job, const Tile& tile, int place) {
  const std::int64_t col = tile.first_col + place % job.tile_columns;
  const int half = place / job.tile_columns;
  if (col >= job.d.cols) return -1;
  return static_cast<int>(job.interleaved ? 2 * col + half : col + half * job.d.cols);
}

// Within a tile. Neighbouring threads read neighbouring elements.
__device__ int2 line_and_depth(const Factor& factor, int load) {
  const int at = load * kBlockThreads + static_cast<int>(threadIdx.x);
  return factor.depth_step == 1 ? int2{at / kTileDepth, at % kTileDepth}
                                : int2{at % kTile, at / kTile};
}

// One thread's part of a tile of a factor.
template <typename Bits>
struct TileLoader {
  Bits held[kLoads];

  __device__ void fetch(const Factor& factor, std::int64_t member, const int* lines,
                        std::int64_t first_depth, std::int64_t end_depth) {
    // The widest instance also serves factors of two sizes.
    const int bytes = sizeof(Bits) == 8 ? factor.element_bytes : static_cast<int>(sizeof(Bits));
    const std::byte* data = factor.data + member * factor.stride * bytes;
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      const std::int64_t line = lines[at.x];
      const std::int64_t depth = first_depth + at.y;
      held[load] = line >= 0 && depth < end_depth
                       ? load_bits(data, bytes, line * factor.line_step + depth * factor.depth_step)
                       : 0;
    }
  }

  __device__ void deposit(const Factor& factor, double (*tile)[kTile + 1]) const {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      tile[at.y][at.x] = decode_element(held[load], factor.dtype);
    }
  }
};

// The same for packed weights and block scales, whose sums run over all of k.
struct QuantisedLoader {
  double held[kLoads];

  __device__ void fetch(const Factor& factor, std::int64_t member, const int* lines,
                        std::int64_t first_depth, std::int64_t k) {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      const std::int64_t line = lines[at.x];
      const std::int64_t depth = first_depth + at.y;
      held[load] = line >= 0 && depth < k ? value_at(factor, member, line, depth, k) : 0;
    }
  }

  __device__ void deposit(const Factor& factor, double (*tile)[kTile + 1]) const {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      tile[at.y][at.x] = held[load];
    }
  }
};

// `y` and `x` are the element's place in the tile.
__device__ __noinline__ void write_bounds(const Job& job, const Tile& tile, int y, int x, Sum first,
                                          Sum second) {
  const std::int64_t row = tile.first_row + y, col = tile.first_col + x;
  const Tolerance& tolerance = job.epilogue.tolerance;
  PendingElement element;
  if (row < tile.end_row && col < job.d.cols) {
    const std::int64_t at = tile.member * job.d.stride + row * job.d.ld + col;
    if (tolerance.spoiled_sums && isnan(first.value)) {
      job.bounds.write(at, any_result());
    } else {
      const Place place{
          tile.member,
          row,
          col,
          line_of_a(job, tile, y),
          {line_of_b(job, tile, x), line_of_b(job, tile, (x + job.tile_columns) % kTile)}};
      element = job.epilogue.pending(job.a, job.b, place, first, second);
      element.at = at;
    }
  }
  if (job.pending != nullptr) {
    job.pending[(blockIdx.x * kTile + y) * job.tile_columns + x] = element;
  } else if (element.at >= 0) {
    job.bounds.write(element.at, scaled(element.argument, element.factor, tolerance.of_scaling));
  }
}

template <typename Loader>
__global__ void __launch_bounds__(kBlockThreads, 2) reference(const __grid_constant__ Job job) {
  __shared__ double tile_a[kTileDepth][kTile + 1];
  __shared__ double tile_b[kTileDepth][kTile + 1];
  __shared__ int lines_a[kTile], lines_b[kTile];
  __shared__ Tile tile;
  if (threadIdx.x == 0) tile = tile_at(job, job.first_tile + blockIdx.x);
  __syncthreads();
  if (const auto place = static_cast<int>(threadIdx.x); place < kTile) {
    lines_a[place] = line_of_a(job, tile, place);
    lines_b[place] = line_of_b(job, tile, place);
  }
  __syncthreads();
  const int x = static_cast<int>(threadIdx.x) % kSide;
  const int y = static_cast<int>(threadIdx.x) / kSide;
  const bool bounded = job.epilogue.tolerance.of_magnitude != 0;

  double sums[kShare * kShare] = {};
  double magnitudes[kShare * kShare] = {};
  Loader a, b;
  a.fetch(job.a, tile.member, lines_a, tile.first_depth, tile.end_depth);
  b.fetch(job.b, tile.member, lines_b, tile.first_depth, tile.end_depth);
  for (std::int64_t depth = tile.first_depth; depth < tile.end_depth; depth += kTileDepth) {
    a.deposit(job.a, tile_a);
    b.deposit(job.b, tile_b);
    __syncthreads();
    a.fetch(job.a, tile.member, lines_a, depth + kTileDepth, tile.end_depth);
    b.fetch(job.b, tile.member, lines_b, depth + kTileDepth, tile.end_depth);
#pragma unroll 2
    for (int step = 0; step < kTileDepth; ++step) {
#pragma unroll
      for (int i = 0; i < kShare * kShare; ++i) {
        sums[i] += tile_a[step][y + i / kShare * kSide] * tile_b[step][x + i % kShare * kSide];
      }
    }
#pragma unroll 2
    for (int step = 0; bounded && step < kTileDepth; ++step) {
#pragma unroll
      for (int i = 0; i < kShare * kShare; ++i) {
        magnitudes[i] +=
            fabs(tile_a[step][y + i / kShare * kSide]) * fabs(tile_b[step][x + i % kShare * kSide]);
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < kShare * kShare; ++i) {
    const int place = x + i % kShare * kSide;
    const int other = i ^ (kShare / 2);  // The same place in the tile's other half.
    if (place < job.tile_columns) {
      write_bounds(job, tile, y + i / kShare * kSide, place, {sums[i], magnitudes[i]},
                   {sums[other], magnitudes[other]});
    }
  }
}

int tile_columns(const jit::Problem& problem) { return problem.gated() ? kTile / 2 : kTile; }

// Enough for any routing: each expert with rows, but for one, may add a tile.
std::int64_t tiles_down(const jit::Problem& problem) {
  const std::int64_t with_rows = problem.grouped_m() ? std::min(problem.experts, problem.m) : 0;
  return ceil_div(problem.m, kTile) + std::max<std::int64_t>(with_rows - 1, 0);
}

std::int64_t tiles_of(const jit::Problem& problem) {
  return matrix_count(problem, Operand::d) * tiles_down(problem) * ceil_div(problem.n, kTile);
}

}  // namespace

std::int64_t function_scratch_bytes(const jit::Problem& problem) {
  if (problem.function == nullptr) return 0;
  return std::min(tiles_of(problem), kTilesAtOnce) * kTile * tile_columns(problem) *
         pending_bytes(problem);
}

void compute_reference(const jit::Problem& problem, const Matrices& matrices,
                       const Scalars& scalars, Tolerance tolerance, const FunctionPass& function,
                       std::byte* low, std::byte* high, cudaStream_t stream) {
  const bool has_function = problem.function != nullptr;
  Job job{.a = factor_of(problem, matrices, Operand::a),
          .b = factor_of(problem, matrices, Operand::b),
          .k = problem.k,
          .tiles_m = tiles_down(problem),
          .tiles_n = ceil_div(problem.n, kTile),
          .tile_columns = tile_columns(problem),
          .interleaved = problem.interleaved,
          .grouped_k = problem.grouped_k,
          .d = matrices[Operand::d],
          .offsets = matrices[Operand::offsets],
          .indices = matrices[Operand::a_indices],
          .epilogue = {.c = matrices[Operand::c],
                       .bias = matrices[Operand::bias],
                       .scale_d = matrices[Operand::scale_d],
                       .alpha = scalars[jit::kAlpha],
                       .beta = scalars[jit::kBeta],
                       .activation = problem.activation,
                       .gate = problem.gate,
                       .tolerance = tolerance},
          .bounds = {low, high, problem.out_dtype, jit::size_bytes(problem.out_dtype)},
          .pending = has_function ? reinterpret_cast<PendingElement*>(function.scratch) : nullptr,
          .first_tile = 0};
  while (const std::int64_t left = tiles_of(problem) - job.first_tile) {
    const std::int64_t tiles = has_function ? std::min(left, kTilesAtOnce) : left;
    if (problem.packed_b() || problem.block_scaled()) {
      launch_blocks(reference<QuantisedLoader>, tiles, stream, job);
    } else {
      with_bits_type(job.a.element_bytes == job.b.element_bytes ? job.a.element_bytes : 8,
                     [&](auto bits) {
                       launch_blocks(reference<TileLoader<decltype(bits)>>, tiles, stream, job);
                     });
    }
    if (has_function) {
      bound_function(problem, function, tiles * kTile * job.tile_columns, tolerance, job.bounds,
                     stream);
    }
    job.first_tile += tiles;
  }
}

}  // namespace tilesmith::tuner
