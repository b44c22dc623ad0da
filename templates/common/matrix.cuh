// Reading a stored operand in 16-byte chunks, whatever its alignment.
#pragma once

#include "common/ptx.cuh"

namespace tilesmith {

constexpr int kChunk = 16 / sizeof(Input);
using Chunk = Vector<Input, kChunk>;

/// The launch argument [pointer, ld, rows, cols]; `cols` is the contiguous dimension.
struct Matrix {
  const Input* data;
  i64 ld;
  int rows, cols;

  __device__ bool contains(u32 row, u32 col) const { return row < rows && col < cols; }
  __device__ const Input* at(u32 row, u32 col) const { return data + row * ld + col; }

  /// Element by element, with zeros for those outside.
  __device__ Chunk chunk_at_edge(u32 row, u32 col) const {
    Chunk chunk;
#pragma unroll
    for (int i = 0; i < kChunk; ++i)
      chunk.at[i] = contains(row, col + i) ? at(row, col)[i] : Input{};
    return chunk;
  }
};

/// The launch argument [[pointer, ld, rows, cols], stride]: an operand throughout a batch.
struct Matrices {
  Matrix first;
  i64 stride;

  __device__ Matrix operator[](u32 index) const {
    return {first.data + index * stride, first.ld, first.rows, first.cols};
  }
};

/// The launch argument [pointer, lines, groups]: a quantised operand's scales or zero points.
struct ScaleTable {
  const void* data;
  u32 lines, groups;  ///< The operand's rows or columns, and the groups that its k falls into.

  /// Of block-scaled fp8.
  template <auto kKind>
  __device__ const float* at(u32 line, u32 group) const {
    const bool blocks = kKind == decltype(kKind)::block128;
    return static_cast<const float*>(data) +
           (blocks ? u64{line / 128} * groups + group : u64{group} * lines + line);
  }
};

/// The terms that one block sums.
struct KRange {
  u32 begin, end;

  __device__ int blocks(u32 depth) const { return (end - begin + depth - 1) / depth; }
};

/// Eight 16-bit elements from any even address, cut out of the two aligned chunks around them.
/// `fetch` only starts the loads, so that a thread can have many in flight before the first `get`.
/// The checks take three times the instructions of the rest, so `kInner` chunks go without them.
class UnalignedChunk {
 public:
  /// Whether all the chunks of this tile are `kInner`.
  template <int kRows, int kCols>
  __device__ static bool is_inner(const Matrix& matrix, u32 row, u32 col) {
    return matrix.contains(row + kRows - 1, col + kCols - 1) && !near_an_end(matrix, row, col) &&
           !near_an_end(matrix, row + kRows - 1, col + kCols - 8);
  }

  template <bool kInner = false>
  __device__ void fetch(const Matrix& matrix, u32 row, u32 col) {
    low_ = high_ = uint4{};
    if (kInner || (matrix.contains(row, col) && !near_an_end(matrix, row, col))) {
      const u64 aligned = reinterpret_cast<u64>(matrix.at(row, col)) & ~u64{15};
      asm volatile(
          "ld.global.v4.u32 {%0, %1, %2, %3}, [%8];\n"
          "ld.global.v4.u32 {%4, %5, %6, %7}, [%8 + 16];"
          : "=r"(low_.x), "=r"(low_.y), "=r"(low_.z), "=r"(low_.w), "=r"(high_.x), "=r"(high_.y),
            "=r"(high_.z), "=r"(high_.w)
          : "l"(aligned));
    }
  }

  /// Elements outside the matrix are zero.
  template <bool kInner = false>
  __device__ uint4 get(const Matrix& matrix, u32 row, u32 col) const {
    const u32 shift = static_cast<u32>(reinterpret_cast<u64>(matrix.at(row, col)));
    u32 words[8] = {low_.x, low_.y, low_.z, low_.w, high_.x, high_.y, high_.z, high_.w};
#pragma unroll
    for (int i = 0; i < 6; ++i) words[i] = shift & 8 ? words[i + 2] : words[i];
#pragma unroll
    for (int i = 0; i < 5; ++i) words[i] = shift & 4 ? words[i + 1] : words[i];
#pragma unroll
    for (int i = 0; i < 4; ++i) words[i] = __funnelshift_r(words[i], words[i + 1], shift * 8);

    const int valid = matrix.cols - col;
    if (!kInner && matrix.contains(row, col) && (valid < 8 || near_an_end(matrix, row, col))) {
      if (near_an_end(matrix, row, col)) read_one_by_one(matrix.at(row, col), valid, words);
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] &= valid > 2 * i + 1 ? ~0u : valid > 2 * i ? 0xffff : 0;
    }
    return {words[0], words[1], words[2], words[3]};
  }

 private:
  /// Whether the two aligned chunks could reach outside the caller's memory.
  __device__ static bool near_an_end(const Matrix& matrix, u32 row, u32 col) {
    const i64 offset = row * matrix.ld + col;
    return offset < 8 || offset > (matrix.rows - 1) * matrix.ld + matrix.cols - 16;
  }

  __device__ static void read_one_by_one(const Input* from, int valid, u32* words) {
    const u16* halves = reinterpret_cast<const u16*>(from);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      words[i] = 2 * i < valid ? halves[2 * i] : 0;
      if (2 * i + 1 < valid) words[i] |= u32{halves[2 * i + 1]} << 16;
    }
  }

  uint4 low_, high_;
};

template <bool kInner, int kRows, int kCols, int kThreads, int kBatch, class Put>
__device__ void read_chunks(const Matrix& matrix, u32 row, u32 col, u32 thread, Put put) {
  constexpr int kPerRow = kCols / kChunk;
  constexpr int kChunks = kRows * kPerRow;
  constexpr int kRounds = ceil_div(kChunks, kThreads * kBatch);
  constexpr int kPerRound = ceil_div(kChunks, kThreads * kRounds);
#pragma unroll 1
  for (int round = 0; round < kRounds; ++round) {
    const auto for_each_chunk = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < kPerRound; ++i) {
        const u32 index = (round * kPerRound + i) * kThreads + thread;
        if (kChunks == kRounds * kPerRound * kThreads || index < kChunks) {
          visit(i, index / kPerRow, index % kPerRow * kChunk);
        }
      }
    };
    UnalignedChunk chunks[kPerRound];
    for_each_chunk(
        [&](int i, u32 r, u32 c) { chunks[i].template fetch<kInner>(matrix, row + r, col + c); });
    for_each_chunk([&](int i, u32 r, u32 c) {
      put(r, c, chunks[i].template get<kInner>(matrix, row + r, col + c));
    });
  }
}

/// kThreads threads read a kRows x kCols tile and hand each chunk to `put(row, col, chunk)`, by its
/// place in the tile. Each has kBatch chunks in flight.
template <int kRows, int kCols, int kThreads, int kBatch, class Put>
__device__ void read_unaligned_tile(const Matrix& matrix, u32 row, u32 col, u32 thread, Put put) {
  if (UnalignedChunk::is_inner<kRows, kCols>(matrix, row, col)) {
    read_chunks<true, kRows, kCols, kThreads, kBatch>(matrix, row, col, thread, put);
  } else {
    read_chunks<false, kRows, kCols, kThreads, kBatch>(matrix, row, col, thread, put);
  }
}

}  // namespace tilesmith
