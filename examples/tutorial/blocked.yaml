# yaml-language-server: $schema=../../search_spaces/strategy.schema.json
name: blocked
source: blocked.cu
applies:
  - dtype == "f32" and out_dtype == "f32" and layout == "nn"
parameters:
  TILE_M: [32, 64, 128]
  TILE_N: [32, 64, 128]
  TILE_K: [8, 16, 32]
  THREAD_M: [2, 4, 8]
  THREAD_N: [2, 4, 8]
derived:
  THREADS: (TILE_M / THREAD_M) * (TILE_N / THREAD_N)
constraints:
  - THREADS <= device.max_threads_per_block
focus:
  - THREADS >= 64
default: {TILE_M: 64, TILE_N: 64, TILE_K: 16, THREAD_M: 4, THREAD_N: 4}
launch:
  kernel: multiply
  grid: ["ceil_div(n, TILE_N)", "ceil_div(m, TILE_M)"]
  block: [THREADS]
  args: [a, b, d, m, n, k]
