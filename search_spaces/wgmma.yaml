# X is the operand on wgmma's 64-row side and Y the one on its variable side: A and B, or with
# SWAP, B and A.
name: wgmma
description: TMA, a producer and a ring of stages feeding Hopper's warpgroup instructions.
operation: gemm
source: wgmma.cu
target: sm_90a
label: [TILE_X, TILE_Y, TILE_K]
include:
  - wgmma/experts.yaml   # Experts, gathered rows and gates.
  - wgmma/operands.yaml  # How X and Y reach the kernel.
  - wgmma/quantised.yaml # Packed weights, and scales along k.
  - wgmma/block.yaml     # Which blocks are valid.
  - wgmma/schedule.yaml  # Which block computes what.
  - wgmma/streaming.yaml # What the L2 need not keep.
  - wgmma/invariant.yaml # The order of the sums.
  - wgmma/launch.yaml
  - wgmma/cost.yaml      # The estimate.
  - wgmma/focus.yaml     # What is worth trying.
applies:
  - dtype in ["f16", "bf16", "tf32", "e4m3", "e5m2", "i8"]
  - b_dtype == dtype or packed_b
  # An expert's rows start anywhere, so they cannot be TMA's columns or share a scale.
  - experts == 0 or grouped_k or not trans_a and scale_a != "block128"
  # Only 16-bit operands are read across k, and so can be cut off at any k.
  - not grouped_k or in_bytes == 2
  # Gathered rows are copied as they are, 16 bytes at a time.
  - a_rows == 0 or align_a == 16 and k * in_bytes % 16 == 0 and lda * in_bytes < 4294967296 and dtype != "tf32"
  # The second of two stacked halves starts with a whole strip, block of scales or 16 bytes.
  - >-
    gate == "none" or interleaved
    or n % (32 if packed_b else 256 if scale_b == "block128" else 2 if trans_b or in_bytes != 2 else 16) == 0
supports: [alpha_beta, strides, device_scalars, batch, bias, activation, scales, function,
           b_dtype, group_scales, zero_b, experts, grouped_k, gather, scale_d, gate]

parameters:
  # These are compiled in.
  SWAP: [false, true]
  TILE_X: [64, 128, 192, 256]
  TILE_Y: [8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144, 152, 160, 176, 192, 208, 224, 240, 256]
  TILE_K: [32, 64, 128, 256]
  CONSUMERS: [1, 2, 3]
  ALTERNATE: [false, true]             # Two consumers take turns, each on its own tile.
  DIRECT_X: [false, true]              # Load X through registers; otherwise TMA, repacked if need be.
  PRODUCERS: [1, 2, 3, 4]              # Warps that issue TMA loads, or warpgroups that load directly.
  STORE: [staged, deferred, registers, cluster, late]  # The way from the sums to D.
  TAIL: [whole, split, stream]         # How the last wave's tiles are shared out.
  CLUSTER_K: [1, 2, 3, 4, 5, 6, 7, 8]  # Blocks that split one tile's k.
  # These cost no compile, except that any multicast is compiled in.
  CLUSTER_X: [1, 2, 4]                 # Blocks that share a tile of Y by multicast.
  CLUSTER_Y: [1, 2, 4]
  SHARE: [1, 2]                        # A block takes this fraction of an SM's shared memory.
  STORE_BUFFERS: [1, 2, 4]
  GROUP: [1, 2, 4, 8, 16, 32]          # Tiles along x that are numbered together.
  PREFETCH: [0, 128, 256, 512, 1024, 2048]  # How much of k a block asks the L2 for as it starts.
  RELEASE: [0, -1, 512, 1000000000]    # How much of k is left when the next kernel may start; -1: not early.
  PROMOTION: [128, 256]                # Bytes that the L2 fetches at a time.
retired: [DIRECT_Y, RESIDENT]

default:
  SWAP: SIZE_M <= 128 and n > SIZE_M and not interleaved and not NARROWS or packed_b
  TILE_X: >-
    128 if GATED and SWAP or min(SIZE_M, n) > 128 and batch * m * n >= 64 * 128 * device.sm_count else 64
  TILE_Y: >-
    min(64 if GATED else 128, round_up(max(SIZE_M, 1), 16)) if SWAP
    else NARROW_WIDTH if NARROWS
    else 256 if TILE_X == 128 and dtype not in ["e4m3", "e5m2"] and min(m, n) > 128 and batch * m * n >= 128 * 192 * device.sm_count
    else 128 if GATED else TILE_X
  TILE_K: 128 if packed_b else (256 if NARROWS else 128) / in_bytes
  CONSUMERS: 1 if GATED and SWAP else TILE_X / 64
  CLUSTER_K: >-
    1 if invariant or GROUPED or GATED and not SWAP
    else max(1, min(8, k / 512, device.sm_count / max(1, batch * ceil_div(n if SWAP else m, TILE_X) * ceil_div(m if SWAP else n, TILE_Y))))
  STORE: '"cluster" if CLUSTER_K > 1 else "staged"'
  CLUSTER_X: 2 if TILE_Y == 256 and not GROUPED_M else 1
  STORE_BUFFERS: 2 if TILE_X == 128 and CLUSTER_K == 1 and align_d == 16 else 1
  GROUP: 8
  PREFETCH: 128
