name: lean
description: Operands straight from global memory into registers, for few rows and tiny problems.
operation: gemm
source: lean.cu
include: common/matrices.yaml
label: [TILE_M, TILE_N]
applies:
  - >-
    dtype in ["f16", "i8", "f32", "f32_emulated", "i32"] and device.arch >= 75
    or dtype in ["bf16", "tf32"] and device.arch >= 80
    or dtype in ["e4m3", "e5m2"] and device.arch >= 89
  # It reads whole, aligned chunks of 16 bytes, and across k no 8-bit types.
  - align_a == 16 and align_b == 16 and k * in_bytes % 16 == 0
  - not trans_a or in_bytes > 1 and m * in_bytes % 16 == 0
  - trans_b or in_bytes > 1 and n * in_bytes % 16 == 0
  # Each block reads its operands for itself, which only so few rows or products can afford.
  - m <= 32 or m * n <= 67108864 / max(k, 1)
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

parameters:
  TILE_M: [8, 16, 32]
  TILE_N: [8, 16, 24, 32, 48, 64]
  WARPS: [2, 4, 8, 16]
  STEPS: [1, 2, 4]            # Of 64 bytes of k, in one turn of a warp.
  DEPTH: [1, 2]               # Turns in flight.
  PREFETCH: [1024, 0]         # Bytes of each row of B that a block asks the L2 for as it starts.

derived:
  TENSOR_CORES: dtype not in ["f32", "f32_emulated", "i32"]
  ACROSS_A: trans_a
  ACROSS_B: not trans_b
  BATCHED: batch > 1
  K_BYTES: k * in_bytes
  ROUND_BYTES: 64 * STEPS * WARPS * DEPTH  # Of k, in flight in a block.
  TILES_M: ceil_div(m, TILE_M)
  TILES_N: ceil_div(n, TILE_N)
  SHARED_BYTES: WARPS * TILE_M * (TILE_N + 8) * 4
  SUMS: round_up(TILE_M, 16) * TILE_N / 32 if TENSOR_CORES else TILE_M * TILE_N / 8
  # The fragments, the sums, the rows' addresses, and the rest.
  REGISTERS: DEPTH * STEPS * (TILE_M + TILE_N) / 2 + SUMS + (TILE_M + TILE_N) / 4 + 32
  RESIDENT: min(device.registers_per_sm / REGISTERS, device.max_threads_per_sm) / (32 * WARPS)
  MIN_BLOCKS: max(1, min(4, RESIDENT))

  # A model of the time between ordinary kernels, fitted to trials on an H100.
  START_NS: 1900
  SM_BYTES_PER_NS: 35 if ACROSS_A or ACROSS_B else 48
  LATENCY_NS: 400  # What a round of loads adds to the time, where nothing else hides it.
  BLOCKS_PER_SM: ceil_div(TILES_M * TILES_N * batch, device.sm_count)
  WAVES: ceil_div(BLOCKS_PER_SM, max(1, RESIDENT))
  PRODUCTS_PER_NS: 50 * min(4, WARPS * min(BLOCKS_PER_SM, max(1, RESIDENT)))  # Without tensor cores.
  LOAD_NS: BLOCKS_PER_SM * (min(m, TILE_M) + TILE_N) * K_BYTES / SM_BYTES_PER_NS
  MATH_NS: 0 if TENSOR_CORES else BLOCKS_PER_SM * TILE_M * (TILE_N + 16) * k / PRODUCTS_PER_NS
  SM_NS: max(LOAD_NS, MATH_NS)
  WAIT_NS: WAVES * ceil_div(K_BYTES, ROUND_BYTES) * LATENCY_NS
  MEMORY_NS: batch * ((m + n) * K_BYTES + m * n * out_bytes) / (device.memory_bandwidth_gbs * 93 / 100)

constraints:
  # Across k, a lane loads 4, 8 or 16 bytes: one element for each fragment.
  - not ACROSS_A or TILE_M * in_bytes >= 32
  - not ACROSS_B or TILE_N * in_bytes in [32, 64, 128]
  # A block fits on an SM.
  - REGISTERS <= 255 and RESIDENT >= 1 and SHARED_BYTES <= device.shared_memory_per_block
  # The grid counts these in 16 bits, and the kernel counts k with a sign.
  - TILES_M <= 65535 and batch <= 65535 and k < 2000000000

focus:
  # A tile half the size would not cover the problem too, and few rows take one tile.
  - TILE_M < 2 * max(m, 16 if ACROSS_A else 8) and TILE_N < 2 * max(n, 16)
  - m > 32 or TILE_M >= m or MEMORY_NS < 1000
  # Every warp has some of k, and a long k is read in whole lines.
  - ROUND_BYTES < 2 * max(K_BYTES, 128)
  - STEPS > 1 or K_BYTES <= 1024
  # A weight streams best through many warps, each on a few long rows.
  - K_BYTES <= 1024 or WARPS >= (8 if TENSOR_CORES else 4) and TILE_N <= (64 if ACROSS_B else 32)
  # The model gives it a chance.
  - max(SM_NS, WAIT_NS) <= MEMORY_NS * 3 / 2 + 1500
  # It costs nothing measurable, and behind another GEMM it keeps the memory busy.
  - PREFETCH > 0

estimate: START_NS + max(SM_NS, MEMORY_NS) + min(SM_NS, MEMORY_NS) / 12 + WAIT_NS / 4

default:
  TILE_M: 8 if m <= 8 and not trans_a else 16
  TILE_N: 8 if m <= 8 and trans_b else 16 if trans_b else 32
  WARPS: 8 if k >= 256 else 2
  STEPS: 2 if k >= 512 else 1

launch:
  kernel: multiply
  grid: [TILES_N, TILES_M, batch]
  block: [32 * WARPS]
  shared_memory: SHARED_BYTES
  dependent_launch: true
  args: [matrices_a, matrices_b, k, "min(k, PREFETCH / in_bytes)", epilogue]
