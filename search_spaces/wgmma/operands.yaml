# How X and Y reach the kernel: as they are or repacked, and in which boxes.
derived:
  LINES_X: n if SWAP else ROWS_OF_A
  LINES_Y: ROWS_OF_A if SWAP else n
  LINE: 128 / in_bytes  # Elements in a row of the swizzle.
  # Only 16-bit operands can be read across k. The others are flipped in workspace.
  ACROSS_X: not trans_b if SWAP else trans_a
  ACROSS_Y: trans_a if SWAP else not trans_b
  MN_MAJOR_X: ACROSS_X and in_bytes == 2
  MN_MAJOR_Y: ACROSS_Y and in_bytes == 2
  FLIP_X: ACROSS_X and in_bytes != 2
  FLIP_Y: ACROSS_Y and in_bytes != 2
  # Packed weights count as a 16-bit matrix whose rows are strips.
  ROWS_X: k if MN_MAJOR_X else n / 16 if PACKED_B else LINES_X
  COLS_X: LINES_X if MN_MAJOR_X else k * b_bits if PACKED_B else k
  ROWS_Y: k if MN_MAJOR_Y else LINES_Y
  COLS_Y: LINES_Y if MN_MAJOR_Y else k
  LD_X: COLS_X if PACKED_B else ldb if SWAP else lda
  LD_Y: lda if SWAP else ldb
  BATCHED: MATRICES > 1
  STRIDE_X: stride_b * b_bits / 16 if PACKED_B else stride_b if SWAP else stride_a
  STRIDE_Y: stride_a if SWAP else stride_b

  # TMA needs aligned rows. The sizes are those of `Repacking` in common/repack.cuh.
  RAGGED_X: (align_b if SWAP else align_a) < 16
  RAGGED_Y: (align_a if SWAP else align_b) < 16
  PACK_X: RAGGED_X and not DIRECT_X or FLIP_X
  PACK_Y: RAGGED_Y or FLIP_Y
  PACKS: PACK_X or PACK_Y
  PACK_ROWS: 16 if in_bytes == 2 else 64
  PACK_COLS: 4096 / PACK_ROWS
  PACKED_LD_X: round_up(COLS_X, LINE if COLS_X > 4 * LINE else LINE / 8)
  PACKED_LD_Y: round_up(COLS_Y, LINE if COLS_Y > 4 * LINE else LINE / 8)
  COPIES_X: 1 if STRIDE_X == 0 else MATRICES
  COPIES_Y: 1 if STRIDE_Y == 0 else MATRICES
  PACK_BLOCKS_X: COPIES_X * ceil_div(ROWS_X, PACK_ROWS) * ceil_div(COLS_X, PACK_COLS) if PACK_X else 0
  PACK_BLOCKS_Y: COPIES_Y * ceil_div(ROWS_Y, PACK_ROWS) * ceil_div(COLS_Y, PACK_COLS) if PACK_Y else 0
  # As the loads find them.
  FOUND_LD_X: PACKED_LD_X if PACK_X else LD_X
  FOUND_LD_Y: PACKED_LD_Y if PACK_Y else LD_Y
  FOUND_STRIDE_X: ROWS_X * PACKED_LD_X if PACK_X and COPIES_X > 1 else STRIDE_X
  FOUND_STRIDE_Y: ROWS_Y * PACKED_LD_Y if PACK_Y and COPIES_Y > 1 else STRIDE_Y

  # TMA's boxes. What is left at an edge has a map of its own, since zeros load slowly.
  PANEL_Y: round_up(TILE_Y, 16) if MN_MAJOR_Y and TILE_Y <= 32 else LINE
  PADDED_Y: round_up(TILE_Y, PANEL_Y) if MN_MAJOR_Y else TILE_Y
  REST_COLS_Y: TILE_Y % PANEL_Y if MN_MAJOR_Y else 0
  BOX_ROWS_X: (TILE_K if MN_MAJOR_X else TILE_X / HALVES_X) / CLUSTER_Y
  REST_ROWS_X: 0 if MN_MAJOR_X or DIRECT_X or PACKED_B or WHOLE_BOXES_X else LINES_X % BOX_ROWS_X
  BOX_ROWS_Y: (TILE_K if MN_MAJOR_Y else TILE_Y / HALVES_Y) / CLUSTER_X
  REST_ROWS_Y: 0 if MN_MAJOR_Y or WHOLE_BOXES_Y else LINES_Y % BOX_ROWS_Y

workspace:
  packed_x: {when: PACK_X, bytes: COPIES_X * ROWS_X * PACKED_LD_X * in_bytes}
  packed_y: {when: PACK_Y, bytes: COPIES_Y * ROWS_Y * PACKED_LD_Y * in_bytes}

# If experts divide k, a map has a matrix that starts at every k: see wgmma/loads.cuh.
tensor_maps:
  map_x:
    when: k > 0 and not DIRECT_X and not PACKED_B
    of: &of_x packed_x if PACK_X else b if SWAP else a
    dims: &dims_x [COLS_X, TILE_K if GROUPED_K else ROWS_X, k if GROUPED_K else MATRICES]
    strides: &strides_x [FOUND_LD_X, FOUND_LD_X if GROUPED_K else FOUND_STRIDE_X]
    box: [LINE, BOX_ROWS_X, 1]
    swizzle: 128
    l2_promotion: PROMOTION
  map_x_rest:
    when: k > 0 and REST_ROWS_X > 0
    of: *of_x
    dims: *dims_x
    strides: *strides_x
    box: [LINE, REST_ROWS_X, 1]
    swizzle: 128
    l2_promotion: PROMOTION
  map_y:
    when: k > 0
    of: &of_y packed_y if PACK_Y else a if SWAP else b
    dims: &dims_y [COLS_Y, TILE_K if GROUPED_K else ROWS_Y, k if GROUPED_K else MATRICES]
    strides: &strides_y [FOUND_LD_Y, FOUND_LD_Y if GROUPED_K else FOUND_STRIDE_Y]
    box: [PANEL_Y, BOX_ROWS_Y, 1]
    swizzle: PANEL_Y * in_bytes
    l2_promotion: PROMOTION
  map_y_rest:
    when: k > 0 and REST_ROWS_Y + REST_COLS_Y > 0
    of: *of_y
    dims: *dims_y
    strides: *strides_y
    box: [REST_COLS_Y if MN_MAJOR_Y else LINE, BOX_ROWS_Y if MN_MAJOR_Y else REST_ROWS_Y, 1]
    swizzle: PANEL_Y * in_bytes
    l2_promotion: PROMOTION

structs:
  matrices_x:
    first: {data: *of_x, ld: int64(FOUND_LD_X), rows: ROWS_X, cols: COLS_X}
    stride: int64(FOUND_STRIDE_X)
  matrices_y:
    first: {data: *of_y, ld: int64(FOUND_LD_Y), rows: ROWS_Y, cols: COLS_Y}
    stride: int64(FOUND_STRIDE_Y)

launch:
  - when: PACKS
    kernel: repack
    grid: [PACK_BLOCKS_X + PACK_BLOCKS_Y]
    block: [128]
    dependent_launch: true
    args:
      - source:
          first:
            data: b if SWAP else a
            ld: int64(LD_X)
            rows: k if ACROSS_X else LINES_X
            cols: LINES_X if ACROSS_X else k
          stride: int64(STRIDE_X)
        workspace: packed_x
        ld: int64(PACKED_LD_X)
        transposed: FLIP_X
        blocks: PACK_BLOCKS_X
      - source:
          first:
            data: a if SWAP else b
            ld: int64(LD_Y)
            rows: k if ACROSS_Y else LINES_Y
            cols: LINES_Y if ACROSS_Y else k
          stride: int64(STRIDE_Y)
        workspace: packed_y
        ld: int64(PACKED_LD_Y)
        transposed: FLIP_Y
        blocks: PACK_BLOCKS_Y
