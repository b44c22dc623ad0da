# One right kernel for experts, gathered rows and gates, and the ways it could get them wrong.
name: misrouted
operation: gemm
source: misrouted.cu
applies:
  - dtype in ["f16", "bf16", "f32"] and scale_a != "tensor"
supports: [strides, bias, scales, function, experts, grouped_k, gather, scale_d, gate]
parameters:
  FLAW: [no_flaw, first_experts_weights, first_experts_bias, first_experts_scale, row_past_the_end,
         last_offset_is_the_end, falling_offsets, empty_expert_unwritten, zero_times_neighbour,
         ignored_index, clamped_index, zero_times_clamped, scale_of_the_row_of_d, swapped_halves,
         other_interleaving, first_halfs_bias, other_gelu, rounded_halves, no_scale_d,
         scale_d_first]
derived:
  GROUPED_K: grouped_k
  GATE: gate
  INTERLEAVED: interleaved
  COLUMNS: n if gate == "none" else n / 2
launch:
  kernel: misrouted_gemm
  grid:
    - ceil_div(m * COLUMNS, 256)
    - experts if grouped_k else 1
  block: [256]
  args: [a, b, d, bias, scale_a_ptr, scale_b_ptr, scale_d_ptr, offsets_ptr, a_indices_ptr,
         lda, ldb, ldd, stride_b, stride_d, m, n, k, experts, a_rows]
