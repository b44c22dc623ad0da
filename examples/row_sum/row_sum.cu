// The sum of each row of a matrix, by one warp.
constexpr int kUnroll = UNROLL;

extern "C" __global__ void row_sum(const float* matrix, float* sums, int rows, int cols) {
  const long long row = 1LL * blockIdx.x * WARPS + threadIdx.y;
  if (row >= rows) return;
  float sum = 0;
#pragma unroll kUnroll
  for (int col = threadIdx.x; col < cols; col += 32) sum += matrix[row * cols + col];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0U, sum, step);
  if (threadIdx.x == 0) sums[row] = sum;
}

extern "C" __global__ void row_sum_reference(const float* matrix, float* sums, int rows, int cols) {
  const long long row = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  double sum = 0;
  for (int col = 0; col < cols; ++col) sum += matrix[row * cols + col];
  sums[row] = static_cast<float>(sum);
}
