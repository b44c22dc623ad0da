name: unpack
description: Packed weights, unpacked into mma.sync's registers out of a ring of cp.async stages.
operation: gemm
source: unpack.cu
include: [common/tile_job.yaml, common/packed.yaml, common/mma_order.yaml]
label: [TILE_M, TILE_N, TILE_K]
applies:
  - packed_b and device.arch >= 80
  - align_a == 16
  # The experts are one weight, whose columns are counted in 32 bits.
  - ALL_COLUMNS < 2000000000
  # A gate's second half starts with a strip.
  - not STACKED or n % 32 == 0
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function,
           b_dtype, group_scales, zero_b]

parameters:
  TILE_M: [8, 16, 32, 64, 128]
  TILE_N: [16, 32, 48, 64, 112, 128, 256]
  TILE_K: [64, 128, 256, 512, 1024]
  STRIPS: [1, 2, 3, 4]       # Of 16 columns, for each warp.
  SLICES: [1, 2, 4, 8, 16]   # Warps that share a k block.
  STAGES: [2, 3, 4, 6]
  GROUP: [8, 1]              # Tiles along m that are numbered together.
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16]

derived:
  TILE_COLUMNS: TILE_N
  ALL_COLUMNS: max(experts, 1) * n

  # The block. The slices' sums lie over the ring.
  THREADS: 2 * TILE_N / STRIPS * SLICES
  WARP_K: TILE_K / SLICES
  STAGE_BYTES: 2 * TILE_M * TILE_K + round_up(TILE_N * TILE_K * b_bits / 8 + GROUP_TILE_BYTES, 128)
  SHARED_BYTES: max(STAGES * STAGE_BYTES, SLICES * TILE_M * (TILE_N + 4) * 4)
  # The sums, the codes, two steps' fragments, the addresses of gathered rows, and the rest.
  GATHER_REGISTERS: GATHERS * 2 * ceil_div(TILE_M * TILE_K, 8 * THREADS)
  REGISTERS: STRIPS * (TILE_M / 2 + WARP_K * b_bits / 64 + WARP_K / 16 + 8) + GATHER_REGISTERS + 56
  BLOCKS_BY_REGISTERS: device.registers_per_sm / (REGISTERS * THREADS)
  BLOCKS_BY_SHARED: device.shared_memory_per_sm / (SHARED_BYTES + RESERVED_SHARED_BYTES)
  MIN_BLOCKS: max(1, min(2, BLOCKS_BY_REGISTERS, BLOCKS_BY_SHARED))

  # A model of the time. The clocks are those of one k block of one tile.
  START_NS: 2200
  NS_PER_100_CLOCKS: 55
  BYTES_PER_CLOCK: 28
  LATENCY_CLOCKS: 1200  # Of a load from memory.
  BARRIER_CLOCKS: 80
  SPLIT_FOURS_PER_NS: 60
  STEP_CLOCKS: 20 + TILE_M * (3 + STRIPS * 5) / (4 * STRIPS)  # For 16 k of one strip.
  WORK_CLOCKS: TILE_N / 16 * (TILE_K / 16) * STEP_CLOCKS / min(4, THREADS / 32)
  BLOCK_CLOCKS: >-
    max(WORK_CLOCKS + BARRIER_CLOCKS, STAGE_BYTES / BYTES_PER_CLOCK,
        LATENCY_CLOCKS / (STAGES - 1) / min(TILES_PER_SM, MIN_BLOCKS))
  SM_NS: TILES_PER_SM * K_BLOCKS * BLOCK_CLOCKS * NS_PER_100_CLOCKS / 100
  MEMORY_NS: BUSY_EXPERTS * n * (k * b_bits / 8) / (device.memory_bandwidth_gbs * 9 / 10)

constraints:
  # Whole warps cover the tile, each with 64 or 128 of a k block.
  - TILE_N % (16 * STRIPS) == 0 and TILE_K % SLICES == 0 and WARP_K in [64, 128]
  # A tile has as many strips of one half as of the other.
  - not STACKED or TILE_N % 32 == 0
  # An SM has the registers for a block.
  - THREADS <= 512 and REGISTERS <= 255 and BLOCKS_BY_REGISTERS >= 1
  # One round of copies takes at least a row of A's tile.
  - 8 * THREADS >= TILE_K
  # Slices split k too.
  - not invariant or SLICES == 1
  # The ring fits.
  - SHARED_BYTES <= device.shared_memory_per_block

focus:
  # A tile half the size would not cover the problem too, and the weights are unpacked few times.
  - TILE_M < 2 * max(MANY_ROWS, 8) and TILE_M >= min(MEAN_ROWS, 64)
  - TILE_N < 2 * max(n, 16) and TILE_K < 2 * max(k, 64)
  # A warp for each of an SM's four schedulers, unless the problem is tiny.
  - THREADS >= 128 or n * k < 65536
  # Many waves of narrow tiles read A too often.
  - TILES_PER_SM <= 4 or TILE_N >= 64
  # One row of tiles has only one order.
  - GROUP == 8 or TILES_M > 1
  # A split pays only for a long k, on SMs that would be idle.
  - not SPLITS or k >= 512 * SPLIT_K and TILES * SPLIT_K <= 2 * device.sm_count

estimate: START_NS + SPLIT_NS + max(SM_NS, MEMORY_NS) + min(SM_NS, MEMORY_NS) / 4

default:
  TILE_M: 8 if MANY_ROWS <= 8 else 16 if MANY_ROWS <= 16 else 32 if MANY_ROWS <= 32 else 64
  TILE_N: 32 if TILE_M <= 32 and BUSY_EXPERTS == 1 else 128
  TILE_K: 256 if TILE_N == 32 and not invariant else 128 if TILE_M <= 32 else 64
  STRIPS: 1 if TILE_N == 32 else 2
  SLICES: 1 if invariant else TILE_K / 64
  STAGES: 4
  GROUP: 8

launch:
  - kernel: multiply
    grid: [TILES, SPLIT_K]
    block: [THREADS]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args:
      - matrices_a
      - codes: b
        scales: {data: scale_b_ptr, lines: ALL_COLUMNS, groups: B_GROUPS}
        zeros: {data: zero_b_ptr, lines: ALL_COLUMNS, groups: B_GROUPS}
        n: n
      - epilogue
      - tile_jobs
      - split
