// The functions of routing.h: each checks its arguments, and then enqueues its job.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "cache/quantise/pointers.hpp"
#include "cache/quantise/queue.hpp"
#include "cache/routing/jobs.hpp"
#include "cache/runtime/status.hpp"
#include "jit/base/rounding.hpp"
#include "tilesmith/routing.h"

namespace tilesmith::cache {

/// CMakeLists.txt defines it.
std::span<const jit::EmbeddedFile> routing_ptx();

namespace {

using jit::InputError;

constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
constexpr std::int64_t kMostExperts = 65536;
constexpr unsigned kWarpThreads = 32;

void check_range(const char* name, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value >= least && value <= most) return;
  throw InputError(fmt::format("{} is {}; it must be from {} to {}", name, value, least, most));
}

std::uint32_t checked_rows(std::int64_t tokens, std::int64_t top_k) {
  check_range("tokens", tokens, 0, kLargest);
  check_range("top_k", top_k, 1, kLargest);
  check_range("tokens * top_k", tokens * top_k, 0, kLargest);
  return static_cast<std::uint32_t>(tokens * top_k);
}

jit::DType checked_type(tilesmith_dtype dtype, const char* whose) {
  if (dtype == TILESMITH_F16) return jit::DType::f16;
  if (dtype == TILESMITH_BF16) return jit::DType::bf16;
  if (dtype == TILESMITH_F32) return jit::DType::f32;
  throw InputError(fmt::format("the {} must be f16, bf16 or f32", whose));
}

void sort_on_host(const SortTokens& job) {
  std::vector<std::uint32_t> next_row(job.experts + 2);
  for (std::uint32_t choice = 0; choice < job.m; ++choice) ++next_row[job.bucket_of(choice) + 1];
  std::partial_sum(next_row.begin(), next_row.end(), next_row.begin());
  std::copy_n(next_row.begin() + 1, job.experts, job.offsets);
  for (std::uint32_t choice = 0; choice < job.m; ++choice) {
    const std::uint32_t bucket = job.bucket_of(choice);
    job.place(choice, bucket, next_row[bucket]++);
  }
}

void sort(const SortTokens& job, tilesmith_stream stream) {
  check_pointer("", "offsets", job.offsets, sizeof *job.offsets);
  if (job.m > 0) {
    check_pointer("", "choices", job.choices, sizeof *job.choices);
    check_pointer("", "weights", job.weights, jit::info_of(job.type).bits / 8);
    check_pointer("", "a_indices", job.a_indices, sizeof *job.a_indices);
    check_pointer("", "scale_d", job.scale_d, sizeof *job.scale_d);
    check_pointer("", "places", job.places, sizeof *job.places);
  }
  const Queue queue(stream, routing_ptx());
  if (queue.on_host()) return sort_on_host(job);
  const auto warps = static_cast<unsigned>(std::clamp<std::int64_t>(
      jit::ceil_div(job.m, SortTokens::kLoadsInFlight * kWarpThreads), 1, SortTokens::kMostWarps));
  queue.launch(SortTokens::kKernel, &job, sizeof job, {job.experts + 1, 1}, warps);
}

template <jit::DType kType>
void combine(std::int64_t tokens, std::int64_t top_k, std::int64_t n, const void* rows,
             const std::int32_t* places, void* sums, tilesmith_stream stream) {
  using Job = CombineRows<kType>;
  check_range("n", n, 0, kLargest);
  if (n % Job::kElements != 0) {
    throw InputError(fmt::format("n is {}; rows must be aligned to 16 bytes, so a multiple of {}",
                                 n, Job::kElements));
  }
  if (checked_rows(tokens, top_k) == 0 || n == 0) return;
  check_pointer("", "rows", rows, alignof(Words<4>));
  check_pointer("", "places", places, sizeof *places);
  check_pointer("", "sums", sums, alignof(Words<4>));
  if (sums == rows) throw InputError("sums is rows; they must be apart");
  Queue(stream, routing_ptx())
      .run(Job{tokens, top_k, n, static_cast<const Words<4>*>(rows), places,
               static_cast<Words<4>*>(sums)});
}

}  // namespace
}  // namespace tilesmith::cache

using namespace tilesmith::cache;
using tilesmith::jit::DType;

tilesmith_status tilesmith_sort_tokens(std::int64_t tokens, std::int64_t top_k,
                                       std::int64_t experts, const std::int64_t* choices,
                                       tilesmith_dtype dtype, const void* weights,
                                       std::int32_t* offsets, std::int32_t* a_indices,
                                       float* scale_d, std::int32_t* places,
                                       tilesmith_stream stream) {
  return guarded([&] {
    check_range("experts", experts, 1, kMostExperts);
    sort({checked_rows(tokens, top_k), static_cast<std::uint32_t>(top_k),
          static_cast<std::uint32_t>(experts), checked_type(dtype, "weights"), choices, weights,
          offsets, a_indices, scale_d, places},
         stream);
  });
}

tilesmith_status tilesmith_combine_rows(std::int64_t tokens, std::int64_t top_k, std::int64_t n,
                                        tilesmith_dtype dtype, const void* rows,
                                        const std::int32_t* places, void* sums,
                                        tilesmith_stream stream) {
  return guarded([&] {
    const DType type = checked_type(dtype, "rows");
    const auto run = type == DType::f16    ? combine<DType::f16>
                     : type == DType::bf16 ? combine<DType::bf16>
                                           : combine<DType::f32>;
    run(tokens, top_k, n, rows, places, sums, stream);
  });
}
