name: emulated_wgmma
description: f32 as six products of bf16 parts, on Hopper's warpgroup instructions.
operation: gemm
source: emulated_wgmma.cu
target: sm_90a
include: emulated/parts.yaml
label: [BLOCK_M, TILE_N, TILE_K]

parameters:
  BLOCK_M: [128, 64]     # 64 rows for each consumer warpgroup.
  TILE_N: [32, 48, 64, 72, 80, 96, 112]  # Any wider, and three sets of sums leave too few registers.
  CLUSTER: [1, 2]        # Blocks that share a tile of B by multicast.
  TILE_K: [32, 64]       # The k that the tensor cores sum before it moves to true f32.
  STAGE_K: [32, 64]
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16, 32, 64]
  GROUP: [8, 4, 16]      # Tiles along m that are numbered together.

derived:
  # The block. It has an SM to itself.
  TILE_M: BLOCK_M * CLUSTER
  CONSUMERS: BLOCK_M / 64
  HELD: 3 * TILE_N / 2  # Registers: the sums, a run's sums and the corrections.
  MOVES_REGISTERS: CONSUMERS == 2 and HELD > 120
  THREADS: 128 * CONSUMERS + (128 if MOVES_REGISTERS else 32)
  STRIP_BYTES: BLOCK_M * (gcd(TILE_N, 32) + 8) * 4
  BARRIER_BYTES: 16
  STAGES: min(32, (device.shared_memory_per_block - STRIP_BYTES) / (STAGE_BYTES + BARRIER_BYTES))
  SHARED_BYTES: STAGES * (STAGE_BYTES + BARRIER_BYTES) + STRIP_BYTES
  AT_ONCE: max(1, device.sm_count / CLUSTER)
  WORKERS: TILES if SPLITS else min(TILES, AT_ONCE)

  # A model of the time. The clocks are those of 16 of k: in the tensor cores, in their reads of
  # shared memory, and from the L2. Traffic costs power even where it is hidden.
  L2_BYTES_PER_CLOCK: 48
  STORED_PER_CLOCK: 12
  STAGE_CLOCKS: 40 if STAGES > 2 else 400
  RUN_CLOCKS: 30 + TILE_N
  MMA_CLOCKS: 6 * CONSUMERS * TILE_N / 2
  SHARED_CLOCKS: 6 * CONSUMERS * (64 + TILE_N) / 4
  LOAD_CLOCKS: (BLOCK_M + TILE_N / CLUSTER) * 96 / L2_BYTES_PER_CLOCK
  STEP_CLOCKS: max(MMA_CLOCKS, SHARED_CLOCKS, LOAD_CLOCKS) + (SHARED_CLOCKS + LOAD_CLOCKS) / 8
  TILE_CLOCKS: >-
    K_BLOCKS * (TILE_K / 16 * STEP_CLOCKS + TILE_K / STAGE_K * STAGE_CLOCKS + RUN_CLOCKS)
    + BLOCK_M * TILE_N / STORED_PER_CLOCK
  NS_PER_100_CLOCKS: 60
  MULTIPLY_NS: ceil_div(TILES * SPLIT_K, AT_ONCE) * TILE_CLOCKS * NS_PER_100_CLOCKS / 100

constraints:
  # A run is whole stages, and the ring has one to fill while another is multiplied.
  - STAGE_K <= TILE_K and STAGES >= 2
  # Longer runs truncate more, which only the longer sums of true f32 make up for.
  - TILE_K == 32 or k >= 4096 * SPLIT_K
