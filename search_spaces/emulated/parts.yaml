# The host's side of emulated/parts.cuh and split.cuh, and the launches. A block multiplies BLOCK_M x
# TILE_N in stages of STAGE_K, and a CLUSTER of blocks makes a tile. The strategy gives those, what
# common/split_k.yaml needs, THREADS, SHARED_BYTES, its WORKERS and its MULTIPLY_NS.
include: common/split_k.yaml
applies:
  - dtype == "f32_emulated"
  # Over a shorter k, true f32 gathers less error than the tensor cores' truncation makes.
  - k >= 256
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function]

derived:
  LINE_BYTES: 6 * STAGE_K  # Three parts of two bytes.
  STAGE_BYTES: (BLOCK_M + TILE_N) * LINE_BYTES
  DEPTH: ceil_div(k, TILE_K) * (TILE_K / STAGE_K)
  TILES_A: TILES_M * CLUSTER
  COPIES_A: 1 if stride_a == 0 else batch
  COPIES_B: 1 if stride_b == 0 else batch
  BYTES_A: COPIES_A * TILES_A * BLOCK_M * DEPTH * LINE_BYTES
  BYTES_B: COPIES_B * TILES_N * TILE_N * DEPTH * LINE_BYTES

  # The splitting kernel has a block for each square of each operand.
  SQUARE: 64
  SPLIT_THREADS: 256
  DOWN_A: ceil_div(TILES_A * BLOCK_M, SQUARE)
  DOWN_B: ceil_div(TILES_N * TILE_N, SQUARE)
  DEEP: ceil_div(DEPTH * STAGE_K, SQUARE)
  SQUARES: (COPIES_A * DOWN_A + COPIES_B * DOWN_B) * DEEP

  START_NS: 4000  # Of two kernels.
  SPLIT_FOURS_PER_NS: 90
  PARTS_NS: ((COPIES_A * m + COPIES_B * n) * k * in_bytes + BYTES_A + BYTES_B) / device.memory_bandwidth_gbs

constraints:
  # Splits are added in plain f32, and too many would err as much as that.
  - k >= 256 * SPLIT_K
  # The grid counts in 31 bits.
  - SQUARES < 2000000000

focus:
  # A tile half the size would not cover the problem too.
  - TILE_M < 2 * max(m, 64) and TILE_N < 2 * max(n, 32)
  # A split pays only where tiles are too few to fill the card.
  - not SPLITS or TILES * CLUSTER * SPLIT_K <= 3 * device.sm_count
  # The order of the tiles matters only where there are several waves.
  - GROUP == 8 or TILES_M > 1 and TILES * CLUSTER > device.sm_count

estimate: START_NS + PARTS_NS + MULTIPLY_NS + SPLIT_NS

workspace:
  workspace_a: {bytes: BYTES_A}
  workspace_b: {bytes: BYTES_B}

structs:
  parts_a: {tiles: workspace_a, stride: int64(TILES_A * DEPTH if COPIES_A > 1 else 0), depth: DEPTH}
  parts_b: {tiles: workspace_b, stride: int64(TILES_N * DEPTH if COPIES_B > 1 else 0), depth: DEPTH}

launch:
  - kernel: split_operands
    grid: [SQUARES]
    block: [SPLIT_THREADS]
    dependent_launch: true
    args:
      - {source: matrices_a, parts: parts_a, tiles: TILES_A, down: DOWN_A, deep: DEEP, aligned: align_a == 16}
      - {source: matrices_b, parts: parts_b, tiles: TILES_N, down: DOWN_B, deep: DEEP, aligned: align_b == 16}
      - COPIES_A * DOWN_A * DEEP

  - kernel: multiply
    grid: [WORKERS * CLUSTER, SPLIT_K]
    block: [THREADS]
    cluster: [CLUSTER]
    shared_memory: SHARED_BYTES
    dependent_launch: true
    args: [parts_a, parts_b, epilogue, band_order, split, TILES]
