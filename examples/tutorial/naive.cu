// One thread for each element of D, straight from global memory.
extern "C" __global__ void multiply(const float* a, const float* b, float* d, int m, int n, int k) {
  const int row = blockIdx.y * BLOCK_Y + threadIdx.y;
  const int col = blockIdx.x * BLOCK_X + threadIdx.x;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[size_t(row) * k + i] * b[size_t(i) * n + col];
  d[size_t(row) * n + col] = sum;
}
