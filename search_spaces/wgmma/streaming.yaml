# Which operands the L2 need not keep. A large one would push out the code and the data of the kernels
# around this one.
derived:
  # An operand that would flood the L2, and of which each part has a single reader.
  FLOOD_BYTES: device.l2_bytes / 8
  READ_ONCE_X: TILES_Y == 1 and BYTES_X * (USED_X if GROUPED_M else 1) > FLOOD_BYTES and COPIES_X == MATRICES
  READ_ONCE_Y: TILES_X == 1 and BYTES_Y * (USED_Y if GROUPED_M else 1) > FLOOD_BYTES and COPIES_Y == MATRICES

  # A few readers will do for the larger operand, if they run side by side. In a long kernel they drift
  # apart, and a line is gone before the last one has read it.
  MOST_READERS: 8
  LARGER_BYTES: max(BYTES_X, BYTES_Y)
  KEEPS_STEP: >-
    MATRICES == 1 and not GROUPED and not HAS_TAIL and WAVES <= 2
    and LARGER_BYTES > 2 * FLOOD_BYTES and LARGER_BYTES <= 3 * device.l2_bytes
  READ_TOGETHER_X: KEEPS_STEP and BYTES_X > BYTES_Y and TILES_Y <= MOST_READERS and BAND * TILES_Y <= SLOTS
  READ_TOGETHER_Y: KEEPS_STEP and BYTES_Y > BYTES_X and TILES_X <= MOST_READERS and (WAVES == 1 or BAND == TILES_X)

  STREAMS_X: READ_ONCE_X or READ_TOGETHER_X
  STREAMS_Y: READ_ONCE_Y or READ_TOGETHER_Y
