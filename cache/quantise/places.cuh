// The device's side of `Queue::run`.
#pragma once

#include <cstdint>

namespace tilesmith::cache {

// A warp takes 32 places of one line. Lines go along the grid's x, which has room for any number.
template <typename Job, typename Work>
__device__ void for_own_places(const Job& job, Work work) {
  const std::int64_t line = std::uint64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (line >= job.lines()) return;
  // A width is below 2^31, so this cannot wrap round.
  for (unsigned place = blockIdx.y * blockDim.x + threadIdx.x; place < job.width();
       place += gridDim.y * blockDim.x) {
    work(line, place);
  }
}

}  // namespace tilesmith::cache
