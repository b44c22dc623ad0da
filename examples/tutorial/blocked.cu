// Each thread keeps THREAD_M x THREAD_N sums in registers, so that it uses what it reads from
// shared memory several times.
constexpr int kThreadsX = TILE_N / THREAD_N, kThreadsY = TILE_M / THREAD_M;
constexpr int kThreads = kThreadsX * kThreadsY;

extern "C" __global__ void __launch_bounds__(kThreads)
    multiply(const float* a, const float* b, float* d, int m, int n, int k) {
  __shared__ float a_tile[TILE_M][TILE_K], b_tile[TILE_K][TILE_N];
  const int top = blockIdx.y * TILE_M, left = blockIdx.x * TILE_N;
  const int y = threadIdx.x / kThreadsX, x = threadIdx.x % kThreadsX;
  float sums[THREAD_M][THREAD_N] = {};

  for (int first = 0; first < k; first += TILE_K) {
    for (int i = threadIdx.x; i < TILE_M * TILE_K; i += kThreads) {
      const int row = top + i / TILE_K, col = first + i % TILE_K;
      a_tile[i / TILE_K][i % TILE_K] = row < m && col < k ? a[size_t(row) * k + col] : 0;
    }
    for (int i = threadIdx.x; i < TILE_K * TILE_N; i += kThreads) {
      const int row = first + i / TILE_N, col = left + i % TILE_N;
      b_tile[i / TILE_N][i % TILE_N] = row < k && col < n ? b[size_t(row) * n + col] : 0;
    }
    __syncthreads();

    // A thread's columns lie kThreadsX apart, so that a warp reads neighbouring banks.
#pragma unroll
    for (int i = 0; i < TILE_K; ++i) {
#pragma unroll
      for (int r = 0; r < THREAD_M; ++r) {
#pragma unroll
        for (int c = 0; c < THREAD_N; ++c)
          sums[r][c] += a_tile[y + r * kThreadsY][i] * b_tile[i][x + c * kThreadsX];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int r = 0; r < THREAD_M; ++r) {
#pragma unroll
    for (int c = 0; c < THREAD_N; ++c) {
      const int row = top + y + r * kThreadsY, col = left + x + c * kThreadsX;
      if (row < m && col < n) d[size_t(row) * n + col] = sums[r][c];
    }
  }
}
