# One right kernel for packed weights and block scales, and the ways it could misread them.
name: misread
operation: gemm
source: misread.cu
applies:
  - (packed_b or block_scaled) and layout == "nt"
  - scale_a != "tensor" and scale_a != "row" and scale_b != "tensor"
supports: [b_dtype, scales, group_scales, zero_b]
parameters:
  FLAW: [no_flaw, rounded_weights, swapped_nibbles, swapped_pairs, swapped_groups, swapped_columns,
         swapped_zeros, no_zero, zero_in_four_bits, one_wrong_code, unsigned_codes,
         flushed_subnormals, swapped_groups_of_a, first_block_only]
derived:
  PACKED: packed_b
  BITS: b_bits
  I4: b_dtype == "i4"
  GROUP: 32 if scale_b == "group32" else 64 if scale_b == "group64" else 0 if scale_b in ["none", "row"] else 128
launch:
  kernel: misread_gemm
  grid:
    - ceil_div(m * n, 256)
  block: [256]
  args: [a, b, d, scale_a_ptr, scale_b_ptr, zero_b_ptr, m, n, k]
