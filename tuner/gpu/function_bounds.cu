#include "tuner/gpu/element.hpp"
#include "tuner/gpu/function_bounds.cuh"
#include "tuner/gpu/grid.cuh"
#include "tuner/gpu/loaded_kernel.hpp"

namespace tilesmith::tuner {
namespace {

struct Job {
  const PendingElement* pending;
  std::int64_t count;
  bool of_two;
  // A row for each sample, and a column for each pending element. Second arguments follow likewise.
  Matrix samples;
  Tolerance tolerance;
  Bounds bounds;
};

__host__ __device__ int samples_for(bool of_two) {
  return of_two ? kPairSamples : kFunctionSamples;
}

__global__ void write_samples(Job job) {
  const double eps = job.tolerance.function_eps;
  for (std::int64_t i = first_item(); i < job.count; i += item_step()) {
    const PendingElement element = job.pending[i];
    const auto write = [&](int row, double value) {
      store_bits(job.samples.data, job.samples.element_bytes, row * job.count + i,
                 encode_element(value, job.samples.dtype));
    };
    for (int sample = 0; sample < samples_for(job.of_two); ++sample) {
      if (job.of_two) {
        const Pair pair = sample_of(element.argument, element.second, eps, sample);
        write(sample, pair.x);
        write(kPairSamples + sample, pair.y);
      } else {
        write(sample, sample_of(element.argument, eps, sample));
      }
    }
  }
}

__global__ void write_ranges(Job job) {
  const double eps = job.tolerance.function_eps;
  for (std::int64_t i = first_item(); i < job.count; i += item_step()) {
    const PendingElement element = job.pending[i];
    if (element.at < 0) continue;
    double results[kPairSamples];
    for (int sample = 0; sample < samples_for(job.of_two); ++sample) {
      results[sample] = decode_element(
          load_bits(job.samples.data, job.samples.element_bytes, sample * job.count + i),
          job.samples.dtype);
    }
    const Range range = job.of_two
                            ? range_of_results(element.argument, element.second, eps, results)
                            : range_of_results(element.argument, eps, results);
    job.bounds.write(element.at, scaled(range, element.factor, job.tolerance.of_scaling));
  }
}

}  // namespace

std::int64_t pending_bytes(const jit::Problem& problem) {
  const int values = problem.gate == jit::Gate::function ? 2 * kPairSamples : kFunctionSamples;
  return std::int64_t{sizeof(PendingElement)} +
         values * jit::size_bytes(jit::epilogue_dtype(problem));
}

void bound_function(const jit::Problem& problem, const FunctionPass& function, std::int64_t count,
                    Tolerance tolerance, Bounds bounds, cudaStream_t stream) {
  const jit::DType sample_dtype = jit::epilogue_dtype(problem);
  const Job job{
      .pending = reinterpret_cast<const PendingElement*>(function.scratch),
      .count = count,
      .of_two = problem.gate == jit::Gate::function,
      .samples = Matrix({.dtype = sample_dtype}, function.scratch + count * sizeof(PendingElement)),
      .tolerance = tolerance,
      .bounds = bounds};
  const std::int64_t samples = count * samples_for(job.of_two);
  launch_blocks(write_samples, blocks_for(count), stream, job);
  function.kernel->launch(ceil_div(samples, LoadedKernel::kThreads), stream, job.samples.data,
                          samples);
  launch_blocks(write_ranges, blocks_for(count), stream, job);
}

}  // namespace tilesmith::tuner
