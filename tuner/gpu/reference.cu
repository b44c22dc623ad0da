// The reference GEMM, in f64 for every type. It shares no code with templates/.
#include "tuner/gpu/element.hpp"
#include "tuner/gpu/factor.hpp"
#include "tuner/gpu/function_bounds.cuh"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/kernels.hpp"

namespace tilesmith::tuner {
namespace {

constexpr int kTile = 64;  // A block's square of D.
constexpr int kTileDepth = 16;
constexpr int kSide = 16;  // The block's threads, as a square.
constexpr int kShare = kTile / kSide;
constexpr int kLoads = kTile * kTileDepth / kBlockThreads;
// A user's function gets D in parts, since its samples take many times the memory.
constexpr std::int64_t kTilesAtOnce = 256;

struct Job {
  Factor a, b;
  std::int64_t k, tiles_m, tiles_n;
  Matrix c, bias, d;
  double alpha, beta;
  jit::Activation activation;
  Tolerance tolerance;
  std::byte *low, *high;
  PendingElement* pending;  // With a user's function, filled in place of the bounds.
  std::int64_t first_tile;
};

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

  __device__ void fetch(const Factor& factor, std::int64_t member, std::int64_t first_line,
                        std::int64_t first_depth, std::int64_t k) {
    // The widest instance also serves factors of two sizes.
    const int bytes = sizeof(Bits) == 8 ? factor.element_bytes : static_cast<int>(sizeof(Bits));
    const std::byte* data = factor.data + member * factor.stride * bytes;
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      const std::int64_t line = first_line + at.x;
      const std::int64_t depth = first_depth + at.y;
      held[load] = line < factor.lines && depth < k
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

// The same for packed weights and block scales.
struct QuantisedLoader {
  double held[kLoads];

  __device__ void fetch(const Factor& factor, std::int64_t member, std::int64_t first_line,
                        std::int64_t first_depth, std::int64_t k) {
#pragma unroll
    for (int load = 0; load < kLoads; ++load) {
      const int2 at = line_and_depth(factor, load);
      const std::int64_t line = first_line + at.x;
      const std::int64_t depth = first_depth + at.y;
      held[load] = line < factor.lines && depth < k ? value_at(factor, member, line, depth, k) : 0;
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

static_assert(jit::kActivationNames.size() == 5, "add the new activation below");
__device__ double activate_smoothly(jit::Activation activation, double x) {
  switch (activation) {
    case jit::Activation::gelu:
      return x / 2 * (1 + erf(x * 0.70710678118654752));
    case jit::Activation::gelu_tanh:
      return x / 2 * (1 + tanh(0.79788456080286536 * (x + 0.044715 * x * x * x)));
    case jit::Activation::silu:
      return x / (1 + exp(-x));
    case jit::Activation::none:
    case jit::Activation::relu:
      break;
  }
  return x;
}

__device__ double element_of(const Matrix& matrix, std::int64_t member, std::int64_t row,
                             std::int64_t col) {
  const std::int64_t at = member * matrix.stride + row * matrix.ld + col;
  return decode_element(load_bits(matrix.data, matrix.element_bytes, at), matrix.dtype);
}

// The part that is left to the epilogue.
__device__ double scale_of(const Factor& factor, std::int64_t line) {
  if (factor.scale != jit::Scale::tensor && factor.scale != jit::Scale::row) return 1;
  return element_of(factor.scales, 0, 0, factor.scale == jit::Scale::row ? line : 0);
}

__device__ Range activated_range(const Job& job, std::int64_t member, std::int64_t row,
                                 std::int64_t col, double sum, double magnitude) {
  const double factor = job.alpha * scale_of(job.a, row) * scale_of(job.b, col);
  const double from_c = job.beta == 0 ? 0 : job.beta * element_of(job.c, member, row, col);
  const double bias = job.bias.count == 0 ? 0 : element_of(job.bias, 0, 0, col);
  const double argument = factor * sum + from_c + bias;
  const double slack =
      job.tolerance.of_magnitude * (fabs(factor) * magnitude + fabs(from_c) + fabs(bias)) +
      job.tolerance.of_argument * fabs(argument);
  if (job.activation == jit::Activation::relu) {
    return {fmax(argument - slack, 0.0), fmax(argument + slack, 0.0)};
  }
  const double value = activate_smoothly(job.activation, argument);
  return {value - slack, value + slack};
}

// `place` counts through the block's tile.
__device__ __noinline__ void write_bounds(const Job& job, int place, std::int64_t member,
                                          std::int64_t row, std::int64_t col, double sum,
                                          double magnitude) {
  PendingElement element;
  if (row < job.a.lines && col < job.b.lines) {
    element.argument = activated_range(job, member, row, col, sum, magnitude);
    element.at = member * job.d.stride + row * job.d.ld + col;
  }
  if (job.pending != nullptr) {
    job.pending[blockIdx.x * kTile * kTile + place] = element;
  } else if (element.at >= 0) {
    const auto [low, high] = element.argument;
    store_bits(job.low, job.d.element_bytes, element.at, encode_element(low, job.d.dtype));
    if (job.high == job.low) return;
    store_bits(job.high, job.d.element_bytes, element.at, encode_element(high, job.d.dtype));
  }
}

template <typename Loader>
__global__ void __launch_bounds__(kBlockThreads, 2) reference(const __grid_constant__ Job job) {
  __shared__ double tile_a[kTileDepth][kTile + 1];
  __shared__ double tile_b[kTileDepth][kTile + 1];
  const std::int64_t tile = job.first_tile + blockIdx.x;
  const std::int64_t first_col = tile % job.tiles_n * kTile;
  const std::int64_t first_row = tile / job.tiles_n % job.tiles_m * kTile;
  const std::int64_t member = tile / job.tiles_n / job.tiles_m;
  const int x = static_cast<int>(threadIdx.x) % kSide;
  const int y = static_cast<int>(threadIdx.x) / kSide;
  const bool bounded = job.tolerance.of_magnitude != 0;

  double sums[kShare * kShare] = {};
  double magnitudes[kShare * kShare] = {};
  Loader a, b;
  a.fetch(job.a, member, first_row, 0, job.k);
  b.fetch(job.b, member, first_col, 0, job.k);
  for (std::int64_t depth = 0; depth < job.k; depth += kTileDepth) {
    a.deposit(job.a, tile_a);
    b.deposit(job.b, tile_b);
    __syncthreads();
    a.fetch(job.a, member, first_row, depth + kTileDepth, job.k);
    b.fetch(job.b, member, first_col, depth + kTileDepth, job.k);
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
    const std::int64_t row = first_row + y + i / kShare * kSide;
    const std::int64_t col = first_col + x + i % kShare * kSide;
    const int place = i * kBlockThreads + static_cast<int>(threadIdx.x);
    write_bounds(job, place, member, row, col, sums[i], magnitudes[i]);
  }
}

std::int64_t tiles_of(const jit::Problem& problem) {
  return problem.batch * ceil_div(problem.m, kTile) * ceil_div(problem.n, kTile);
}

}  // namespace

std::int64_t function_scratch_bytes(const jit::Problem& problem) {
  if (problem.function == nullptr) return 0;
  return std::min(tiles_of(problem), kTilesAtOnce) * kTile * kTile * pending_bytes(problem);
}

void compute_reference(const jit::Problem& problem, const Matrices& matrices,
                       const Scalars& scalars, Tolerance tolerance, const FunctionPass& function,
                       std::byte* low, std::byte* high, cudaStream_t stream) {
  const bool has_function = problem.function != nullptr;
  Job job{.a = factor_of(problem, matrices, Operand::a),
          .b = factor_of(problem, matrices, Operand::b),
          .k = problem.k,
          .tiles_m = ceil_div(problem.m, kTile),
          .tiles_n = ceil_div(problem.n, kTile),
          .c = matrices[Operand::c],
          .bias = matrices[Operand::bias],
          .d = matrices[Operand::d],
          .alpha = scalars[jit::kAlpha],
          .beta = scalars[jit::kBeta],
          .activation = problem.activation,
          .tolerance = tolerance,
          .low = low,
          .high = high,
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
      bound_function(problem, function, tiles * kTile * kTile, tolerance.function_eps, low, high,
                     stream);
    }
    job.first_tile += tiles;
  }
}

}  // namespace tilesmith::tuner
