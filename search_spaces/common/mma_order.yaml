# Invariant problems on common/mma.cuh: one accumulator takes all of k, ascending, an instruction at a
# time. Whatever changes the bits of that needs a new name for the order, since caches keep binaries.
supports: [invariant]
sum_order: mma

constraints:
  - not invariant or SPLIT_K == 1
