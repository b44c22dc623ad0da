# Packed weights, which are always X, and the scales that change along k.
include: common/packed.yaml

derived:
  TILE_COLUMNS: TILE_X
  BITS_X: b_bits if PACKED_B else 8 * in_bytes
  ROW_BLOCKS: TILE_X / 64 / TEAM
  UNPACKED_STEPS: 4 if PACKED_B and ROW_BLOCKS == 1 and TILE_K > 64 else 2
  # A stage's codes and scales, and its fragments: ptxas gives each of those its own registers.
  UNPACKING_REGISTERS: ROW_BLOCKS * (TILE_K * b_bits / 64 + TILE_GROUPS + TILE_K / 4) if PACKED_B else 0

  # `StageScales` of wgmma/scales.cuh. A tile has a block's scale once for each span that shares it.
  BLOCK_SCALED: block_scaled
  RUN_X: TILE_X / HALVES_X
  RUN_Y: TILE_Y / HALVES_Y
  SPAN_X: 1 if (scale_b if SWAP else scale_a) != "block128" else 128 if RUN_X % 128 == 0 else 64
  SPAN_Y: >-
    1 if (scale_a if SWAP else scale_b) != "block128"
    else 128 if RUN_Y % 128 == 0 else 64 if RUN_Y % 64 == 0 else 32 if RUN_Y % 32 == 0 else 16 if RUN_Y % 16 == 0 else 8
  SCALE_BYTES: >-
    round_up(TILE_GROUPS * (TILE_X / SPAN_X + TILE_Y / SPAN_Y) * 4 + 8, KIB) if BLOCK_SCALED
    else round_up(GROUP_TILE_BYTES, KIB) if B_GROUP > 0 or ZERO_B else 0

constraints:
  # Only X can come from registers, and each block loads its own by TMA.
  - not PACKED_B or SWAP and not DIRECT_X and CLUSTER_Y == 1
  - not PACKED_B or HELD <= (124 if CONSUMERS == 3 else 196)

tensor_maps:
  map_codes:
    when: k > 0 and PACKED_B
    of: b
    element_bytes: 8
    dims: [64, k * b_bits / 256, n / 16 * COPIES_X]
    box: [64, TILE_K * b_bits / 256, RUN_X / 16]
    l2_promotion: PROMOTION

structs:
  scale_tables:
    first: {data: scale_b_ptr if SWAP else scale_a_ptr, lines: LINES_X, groups: B_GROUPS}
    second:
      data: zero_b_ptr if PACKED_B else scale_a_ptr if SWAP else scale_b_ptr
      lines: LINES_X if PACKED_B else LINES_Y
      groups: B_GROUPS
