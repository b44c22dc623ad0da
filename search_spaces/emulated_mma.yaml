name: emulated_mma
description: f32 as six products of bf16 parts, through mma.sync, for sm_80 and later.
operation: gemm
source: emulated_mma.cu
include: emulated/parts.yaml
label: [BLOCK_M, TILE_N, STAGE_K]
applies:
  - device.arch >= 80

parameters:
  BLOCK_M: [32, 64, 128]
  TILE_N: [32, 64, 128]
  WARP_M: [16, 32, 64]
  WARP_N: [16, 32]
  STAGES: [2, 3, 4]
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16, 32, 64]
  GROUP: [8, 16]  # Tiles along m that are numbered together.

derived:
  # The block. Its strips lie over the ring.
  CLUSTER: 1
  TILE_M: BLOCK_M
  TILE_K: 32
  STAGE_K: TILE_K
  WORKERS: TILES
  THREADS: BLOCK_M / WARP_M * (TILE_N / WARP_N) * 32
  SHARED_BYTES: max(STAGES * STAGE_BYTES, THREADS * (WARP_N + 8) * 2)
  REGISTERS: WARP_M * WARP_N / 16 + 2 * WARP_N + 56  # Two sets of sums, the fragments, and the rest.
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (REGISTERS * THREADS)
  RESIDENT: max(1, min(BLOCKS_BY_REGISTERS, device.shared_memory_per_sm / (SHARED_BYTES + RESERVED_SHARED_BYTES)))

  # A model of the time. The clocks are those of one stage: in the tensor cores, in shared memory,
  # from the L2, and waiting for it.
  PRODUCTS_PER_CLOCK: 1300 if device.arch in [90, 100, 103] else 1024 if device.arch == 80 else 256
  SHARED_BYTES_PER_CLOCK: 128
  L2_BYTES_PER_CLOCK: 32
  STORED_PER_CLOCK: 12
  LATENCY_CLOCKS: 800
  BARRIER_CLOCKS: 150
  AT_ONCE: min(TILES_PER_SM, RESIDENT)
  MMA_CLOCKS: 6 * BLOCK_M * TILE_N * TILE_K / PRODUCTS_PER_CLOCK * 4 / min(4, THREADS / 32 * AT_ONCE)
  SHARED_CLOCKS: (THREADS / 32 * (WARP_M + WARP_N) * LINE_BYTES + STAGE_BYTES) / SHARED_BYTES_PER_CLOCK
  STAGE_CLOCKS: >-
    max(MMA_CLOCKS + SHARED_CLOCKS / 4, SHARED_CLOCKS, STAGE_BYTES / L2_BYTES_PER_CLOCK,
        LATENCY_CLOCKS / (STAGES - 1) / AT_ONCE) + BARRIER_CLOCKS / AT_ONCE
  NS_PER_8_CLOCKS: 5
  MULTIPLY_NS: TILES_PER_SM * (K_BLOCKS * STAGE_CLOCKS + BLOCK_M * TILE_N / STORED_PER_CLOCK) * NS_PER_8_CLOCKS / 8

constraints:
  # Whole warps cover the tile, and an SM has the registers and the shared memory for a block.
  - WARP_M <= BLOCK_M and THREADS <= 512 and BLOCKS_BY_REGISTERS >= 1
  - SHARED_BYTES <= device.shared_memory_per_block

focus:
  # Enough threads that each copies at most 12 chunks of a stage.
  - STAGE_BYTES <= THREADS * 192
