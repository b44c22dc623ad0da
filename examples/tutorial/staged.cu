// A block copies a tile of A and one of B to shared memory, where TILE threads read each element.
extern "C" __global__ void multiply(const float* a, const float* b, float* d, int m, int n, int k) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  const int y = threadIdx.y, row = blockIdx.y * TILE + y;
  const int x = threadIdx.x, col = blockIdx.x * TILE + x;
  float sum = 0;
  for (int first = 0; first < k; first += TILE) {
    a_tile[y][x] = row < m && first + x < k ? a[size_t(row) * k + first + x] : 0;
    b_tile[y][x] = first + y < k && col < n ? b[size_t(first + y) * n + col] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < m && col < n) d[size_t(row) * n + col] = sum;
}
