// Puts a routing into a problem's operands on the GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "tuner/gpu/matrix.hpp"
#include "tuner/trials/routing.hpp"

namespace tilesmith::tuner {

/// Writes the offsets and the indices, and poison over what is spoiled of A and B, which must have
/// been filled before. Throws jit::CudaError.
void write_routing(const jit::Problem& problem, const RoutingValues& values,
                   const Matrices& matrices, cudaStream_t stream);

}  // namespace tilesmith::tuner
