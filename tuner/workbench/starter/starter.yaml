name: starter
description: Square tiles in shared memory.
source: starter.cu

# The problems that the kernel takes, and what it handles beyond a packed D = A B.
applies:
  - dtype in ["f16", "bf16", "f32"]
supports: [alpha_beta, strides, device_scalars, bias, activation, scales, function]

# The values to search. The source sees these, and the derived names, as macros.
parameters:
  TILE: [16, 32, 64]
  ROWS: {from: 1, to: 16, times: 2}

derived:
  THREADS: TILE * TILE / ROWS
  TILES_N: ceil_div(n, TILE)

constraints:
  - THREADS <= device.max_threads_per_block

# Valid, but not worth a trial.
focus:
  - THREADS >= 64

default: {TILE: 32, ROWS: 4}

launch:
  kernel: multiply
  grid: ["ceil_div(m, TILE) * TILES_N"]
  block: [THREADS]
  args:  # A nested list is a struct: here two of Matrix, and an Epilogue.
    - [a, lda, k if trans_a else m, m if trans_a else k]
    - [b, ldb, n if trans_b else k, k if trans_b else n]
    - [c, d, ldc, ldd, m, n, alpha, beta, alpha_ptr, beta_ptr, bias,
       scale_a_ptr, scale_b_ptr, stride_c, stride_d]
    - TILES_N
    - k
