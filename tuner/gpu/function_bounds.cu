#include "tuner/gpu/element.hpp"
#include "tuner/gpu/function_bounds.cuh"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/loaded_kernel.hpp"

namespace tilesmith::tuner {
namespace {

struct Job {
  const PendingElement* pending;
  std::int64_t count;
  Matrix samples;  // A row for each sample, and a column for each pending element.
  double eps;
  jit::DType out_dtype;
  int out_bytes;
  std::byte *low, *high;
};

__global__ void write_samples(Job job) {
  for (std::int64_t i = first_item(); i < job.count; i += item_step()) {
    const Range argument = job.pending[i].argument;
    for (int sample = 0; sample < kFunctionSamples; ++sample) {
      store_bits(job.samples.data, job.samples.element_bytes, sample * job.count + i,
                 encode_element(sample_of(argument, job.eps, sample), job.samples.dtype));
    }
  }
}

__global__ void write_ranges(Job job) {
  const auto bits_of = [&](double bound) {
    return isnan(bound) ? any_nan_bits(job.out_bytes) : encode_element(bound, job.out_dtype);
  };
  for (std::int64_t i = first_item(); i < job.count; i += item_step()) {
    const PendingElement element = job.pending[i];
    if (element.at < 0) continue;
    double results[kFunctionSamples];
    for (int sample = 0; sample < kFunctionSamples; ++sample) {
      results[sample] = decode_element(
          load_bits(job.samples.data, job.samples.element_bytes, sample * job.count + i),
          job.samples.dtype);
    }
    const Range range = range_of_results(element.argument, job.eps, results);
    store_bits(job.low, job.out_bytes, element.at, bits_of(range.low));
    store_bits(job.high, job.out_bytes, element.at, bits_of(range.high));
  }
}

}  // namespace

void bound_function(const jit::Problem& problem, const FunctionPass& function, std::int64_t count,
                    double eps, std::byte* low, std::byte* high, cudaStream_t stream) {
  const jit::DType sample_dtype = jit::epilogue_dtype(problem);
  const Job job{
      .pending = reinterpret_cast<const PendingElement*>(function.scratch),
      .count = count,
      .samples = Matrix({.dtype = sample_dtype}, function.scratch + count * sizeof(PendingElement)),
      .eps = eps,
      .out_dtype = problem.out_dtype,
      .out_bytes = jit::size_bytes(problem.out_dtype),
      .low = low,
      .high = high};
  const std::int64_t samples = count * kFunctionSamples;
  launch_blocks(write_samples, blocks_for(count), stream, job);
  function.kernel->launch(ceil_div(samples, LoadedKernel::kThreads), stream, job.samples.data,
                          samples);
  launch_blocks(write_ranges, blocks_for(count), stream, job);
}

}  // namespace tilesmith::tuner
