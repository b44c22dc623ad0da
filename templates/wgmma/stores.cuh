// What the ways from a consumer's sums to D share, and the plainest: straight from its registers.
#pragma once

#include "wgmma/arguments.cuh"
#include "wgmma/gate.cuh"

namespace tilesmith {

/// A thread's sums come in quads: (x, y), (x, y + 1), (x + 8, y), (x + 8, y + 1). This is where
/// its first quad lies in a block of 64 rows; each further one is 8 along y.
__device__ inline TilePlace first_quad(u32 thread) {
  return {thread / 32 % 4 * 16 + thread % 32 / 4, thread % 4 * 2};
}

__device__ inline Epilogue epilogue_at(const Epilogue& out, const Origin& origin) {
  return out.of_matrix(origin.matrix).of_expert(origin.matrix, origin.end_row);
}

/// Calls `take(i, first, second)` with the finished elements i and i + 1 of kQuads neighbouring
/// quads, the first at (x, y) of D. With a gate, each sum's partner is kPartner further on.
template <int kQuads, int kPartner = kToPartner, class Take>
__device__ void finish_quads(const Epilogue& out, const Accumulator* sums, u32 x, u32 y,
                             Take take) {
  const auto at_x = [&](int step) { return kSwap ? out.column_at(x, step) : out.row_at(x, step); };
  const auto at_y = [&](int step) { return kSwap ? out.row_at(y, step) : out.column_at(y, step); };
  const Epilogue::Line xs[] = {at_x(0), at_x(8)};
#pragma unroll
  for (int quad = 0; quad < kQuads; ++quad) {
    const Epilogue::Line ys[] = {at_y(8 * quad), at_y(8 * quad + 1)};
    const auto value = [&](int i) {
      if constexpr (kGated) {
        return out.value(sums[i], sums[i + kPartner], xs[i / 2 % 2], ys[i % 2]);
      } else {
        return out.value(sums[i], xs[i / 2 % 2], ys[i % 2]);
      }
    };
#pragma unroll
    for (int i = 4 * quad; i < 4 * quad + 4; i += 2) take(i, value(i), value(i + 1));
  }
}

template <int kQuads, int kPartner = kToPartner>
__device__ void store_quads(const Epilogue& out, const Accumulator* sums, u32 x, u32 y) {
  alignas(8) Output values[kQuads * 4];
  finish_quads<kQuads, kPartner>(out, sums, x, y,
                                 [&](int i, EpilogueValue first, EpilogueValue second) {
                                   values[i] = static_cast<Output>(first);
                                   values[i + 1] = static_cast<Output>(second);
                                 });

  // Constant steps from one address and one pair of limits need no branches.
  using Unit = Vector<Output, kStoresPairs ? 2 : 1>;
  Output* const first = out.d + row_of(x, y) * out.ldd + col_of(x, y);
  const int rows_left = out.m - row_of(x, y), cols_left = out.n - col_of(x, y);
#pragma unroll
  for (int i = 0; i < kQuads * 4; i += sizeof(Unit) / sizeof(Output)) {
    const int along_x = i / 2 % 2 * 8, along_y = i / 4 * 8 + i % 2;
    const int row = row_of(along_x, along_y), col = col_of(along_x, along_y);
    if (row < rows_left && col < cols_left) {
      *reinterpret_cast<Unit*>(first + row * out.ldd + col) = *reinterpret_cast<Unit*>(values + i);
    }
  }
}

__device__ inline void add_to(Quad& total, const Quad& term) {
  total = {total.x + term.x, total.y + term.y, total.z + term.z, total.w + term.w};
}

/// What a store policy is made from.
struct StoreSite {
  const Epilogue& out;  ///< Its scalars are there from the first tile on.
  const Settings& settings;
  const OperandMaps& maps;
  const ClusterPlace& place;
  u32 warp;
};

/// Every consumer thread makes a policy before the barriers are announced, gives it each finished
/// tile with `take(sums, origin, is_last)`, and calls these, which a policy may hide.
struct StorePolicy {
  __device__ void prepare() const {}         ///< While the first loads are under way.
  __device__ void between_stages() const {}  ///< While the tensor cores work.
  __device__ void flush() const {}           ///< Before the next `take`, and after the last.
  __device__ void finish() const {}          ///< Before the thread exits.
};

class RegisterStore : public StorePolicy {
 public:
  __device__ explicit RegisterStore(const StoreSite& site) : out_(site.out) {}

  __device__ void take(const Sums& sums, const Origin& origin, bool) const {
    const TilePlace quad = first_quad(threadIdx.x);
#pragma unroll
    for (int i = 0; i < kOutBlocks; ++i) {
      store_quads<kOutY / 8>(epilogue_at(out_, origin), sums[i], origin.x + i * 64 + quad.x,
                             origin.y + quad.y);
    }
  }

 private:
  const Epilogue& out_;
};

}  // namespace tilesmith
