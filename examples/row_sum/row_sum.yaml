name: row_sum
source: row_sum.cu

operation: row_sum
sizes: {rows: 4096, cols: 1024}
buffers:
  matrix: {role: in, type: f32, elements: rows * cols}
  sums: {role: out, type: f32, elements: rows}
reference:
  kernel: row_sum_reference
  grid: ceil_div(rows, 128)
  block: 128
  args: [matrix, sums, rows, cols]
  tolerance: {absolute: 1e-3, relative: 1e-5}

applies: [cols <= 65536]  # Beyond that, sums in f32 may leave the tolerance.
parameters:
  WARPS: [1, 2, 4, 8, 16]
  UNROLL: [1, 2, 4, 8]
launch:
  kernel: row_sum
  grid: ceil_div(rows, WARPS)
  block: [32, WARPS]
  args: [matrix, sums, rows, cols]
