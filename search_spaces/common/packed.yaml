# The host's side of common/unpack.cuh. The strategy gives TILE_K, and TILE_COLUMNS of op(B).
derived:
  PACKED_B: packed_b
  B_TYPE: b_dtype
  ZERO_B: zero_b
  B_GROUP: 32 if scale_b == "group32" else 64 if scale_b == "group64" else 128 if scale_b in ["group128", "block128"] else 0
  B_GROUPS: k / B_GROUP if B_GROUP > 0 else 1
  TILE_GROUPS: ceil_div(TILE_K, B_GROUP) if B_GROUP > 0 else 1
  GROUP_TILE_BYTES: TILE_COLUMNS * TILE_GROUPS * (2 if b_dtype == "e2m1" else 3)
