// One k block of an operand in shared memory, oriented as in global memory, and how it gets there.
#pragma once

#include "common/matrix.cuh"
#include "common/swizzle.cuh"

namespace tilesmith {

template <int kExtent, int kTileDepth, bool kIsKMajor>
struct TileShape {
  static constexpr bool kKMajor = kIsKMajor;
  static constexpr int kDepth = kTileDepth;
  static constexpr int kRows = kKMajor ? kExtent : kDepth, kCols = kKMajor ? kDepth : kExtent;
};

/// For 4- and 8-byte types. Four elements of padding put neighbouring rows on different banks.
template <int kExtent, int kDepth, bool kKMajor>
struct PaddedTile : TileShape<kExtent, kDepth, kKMajor> {
  static constexpr int kPitch = PaddedTile::kCols + 4, kElements = PaddedTile::kRows * kPitch;

  static constexpr u32 byte_at(u32 row, u32 col) { return (row * kPitch + col) * sizeof(Input); }
  static constexpr int offset(int at, int k) { return kKMajor ? at * kPitch + k : k * kPitch + at; }
};

/// For ldmatrix. Both sides are powers of two.
template <int kExtent, int kDepth, bool kKMajor>
struct SwizzledTile : TileShape<kExtent, kDepth, kKMajor> {
  static constexpr int kElements = kExtent * kDepth;
  static constexpr int kRowBytes = gcd(SwizzledTile::kCols * sizeof(Input), 128);

  static constexpr u32 byte_at(u32 row, u32 col) {
    return swizzled_offset<SwizzledTile::kRows, kRowBytes>(row, col * sizeof(Input));
  }
};

/// One thread's part in copying an operand's k blocks in turn, with zeros beyond its edges.
/// kChunked needs aligned rows of whole chunks; without it, elements of 4 or 8 bytes go one by one.
/// Before sm_80 there is no cp.async, and a tile waits in registers from `start` to `finish`.
template <class Shape, bool kChunked, int kThreads, bool kGathered = false>
class TileCopier {
 public:
  using Tile = Shape;

  __device__ TileCopier(const Matrix& matrix, u32 origin, KRange range)
      : from_(Tile::kKMajor ? matrix.at(origin + row(), range.begin + col())
                            : matrix.at(range.begin + row(), origin + col())),
        ld_(matrix.ld),
        extent_left_(Tile::kKMajor ? matrix.rows - origin - row() : matrix.cols - origin - col()),
        k_left_(range.end - range.begin - (Tile::kKMajor ? col() : row())) {}

  /// With kGathered, the tile's row `r` is the matrix's row `source_of(origin + r)`.
  template <class Sources>
  __device__ TileCopier(const Matrix& matrix, u32 origin, KRange range, Sources source_of)
      : TileCopier(matrix, origin, range) {
    if constexpr (kGathered) {
      static_assert(Tile::kKMajor, "gathered rows lie along k");
      from_ = matrix.at(0, range.begin + col());
      extent_left_ = matrix.rows;
#pragma unroll
      for (int i = 0; i < kPieces; ++i)
        sources_[i] = min(source_of(origin + row() + i * kRowStep), static_cast<u32>(matrix.rows));
    }
  }

  /// Starts the `part`th of `parts` of this thread's copies.
  __device__ void start(Input* tile, int part = 0, int parts = 1) {
    const int rows_left =
        Tile::kKMajor ? (k_left_ > 0 ? extent_left_ : 0) : (extent_left_ > 0 ? k_left_ : 0);
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      if (i * parts / kPieces != part || !has_piece(i)) continue;
      const int down = kGathered ? sources_[i] : i * kRowStep;
      const auto* from = reinterpret_cast<const Piece*>(from_ + down * ld_);
      const bool inside = down < rows_left;
#if TILESMITH_ARCH >= 80
      copy_async_or_zero(place_of(tile, i), from, inside);
#else
      held_[i] = inside ? *from : Piece{};
#endif
    }
  }

  /// Follows the last part, and moves on to the next k block.
  __device__ void finish([[maybe_unused]] Input* tile) {
#if TILESMITH_ARCH < 80
#pragma unroll
    for (int i = 0; i < kPieces; ++i) {
      if (has_piece(i)) *place_of(tile, i) = held_[i];
    }
#endif
    from_ += Tile::kKMajor ? Tile::kDepth : Tile::kDepth * ld_;
    k_left_ -= Tile::kDepth;
  }

 private:
  // A thread keeps to one column. Threads past the last whole row have no part.
  static constexpr int kWidth = kChunked ? kChunk : 1;
  static constexpr int kPerRow = Tile::kCols / kWidth, kRowStep = kThreads / kPerRow;
  static constexpr int kPieces = ceil_div(Tile::kRows, kRowStep);
  using Piece = Vector<u32, kWidth * sizeof(Input) / 4>;

  __device__ static u32 row() { return threadIdx.x / kPerRow; }
  __device__ static u32 col() { return threadIdx.x % kPerRow * kWidth; }
  __device__ static bool has_piece(int i) {
    return (kThreads % kPerRow == 0 || row() < kRowStep) &&
           ((i + 1) * kRowStep <= Tile::kRows || row() + i * kRowStep < Tile::kRows);
  }

  /// Both layouts repeat every eight rows.
  __device__ static Piece* place_of(Input* tile, int i) {
    const int down = i * kRowStep;
    return reinterpret_cast<Piece*>(reinterpret_cast<char*>(tile) +
                                    Tile::byte_at(row() + down % 8, col()) +
                                    Tile::byte_at(down / 8 * 8, 0));
  }

  const Input* from_;
  i64 ld_;
  int extent_left_, k_left_;
  int sources_[kPieces];
#if TILESMITH_ARCH < 80
  Piece held_[kPieces];
#endif
};

}  // namespace tilesmith
