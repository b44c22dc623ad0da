# Invariant problems: one accumulator takes all of k, ascending, and fp8 joins it in runs of 128.
# Whatever changes the bits of that needs a new name for the order, since caches keep binaries.
supports: [invariant]
sum_order: wgmma

derived:
  # Where a split of k would fill the card, narrow tiles must do it.
  UNDERFILLED: invariant and batch * ceil_div(m, 64) * ceil_div(n, 64) < device.sm_count
  UNSPLIT_NS: k / LINE * 100 if UNDERFILLED else 0  # What one block may need for all of k.
  # For the defaults.
  NARROWS: UNDERFILLED and m <= 128 and not packed_b and not GROUPED and not GATED and 4 * batch * n < 3 * 64 * device.sm_count
  NARROW_WIDTH: min(128, round_up(max(1, ceil_div(batch * ceil_div(m, 64) * n, device.sm_count)), 16))

constraints:
  - not invariant or CLUSTER_K == 1
  - not invariant or TAIL == "whole"
