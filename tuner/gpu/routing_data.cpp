#include "tuner/gpu/routing_data.hpp"

#include "tuner/gpu/pattern.hpp"
#include "tuner/gpu/runtime.hpp"

namespace tilesmith::tuner {
namespace {

void upload(const std::vector<std::int32_t>& values, const Matrix& matrix, cudaStream_t stream) {
  if (values.empty()) return;
  // A copy from pageable memory has read its source by the time it returns.
  check_cuda(cudaMemcpyAsync(matrix.data, values.data(), matrix.span_bytes(),
                             cudaMemcpyHostToDevice, stream),
             "filling memory");
}

void poison(const Matrix& matrix, Share rows, Share cols, cudaStream_t stream) {
  if (rows.size() == 0 || cols.size() == 0) return;
  const std::int64_t bytes = matrix.element_bytes;
  check_cuda(cudaMemset2DAsync(matrix.data + (rows.begin * matrix.ld + cols.begin) * bytes,
                               matrix.ld * bytes, poison_byte(matrix.dtype), cols.size() * bytes,
                               rows.size(), stream),
             "filling memory");
}

}  // namespace

void write_routing(const jit::Problem& problem, const RoutingValues& values,
                   const Matrices& matrices, cudaStream_t stream) {
  upload(values.offsets, matrices[Operand::offsets], stream);
  upload(values.indices, matrices[Operand::a_indices], stream);
  const Matrix& a = matrices[Operand::a];
  const Matrix& b = matrices[Operand::b];
  for (const Share share : values.spoiled) {
    if (problem.grouped_m() && problem.transposed_a()) {
      poison(a, {0, a.rows}, share, stream);
    } else {
      poison(a, share, {0, a.cols}, stream);
    }
    if (problem.grouped_k) poison(b, share, {0, b.cols}, stream);
  }
}

}  // namespace tilesmith::tuner
