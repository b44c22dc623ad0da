// Wrappers for instructions that every architecture has, or can do without.
#pragma once

namespace tilesmith {

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

/// A strategy that takes batches derives BATCHED, so that one matrix pays nothing for them.
#ifdef BATCHED
[[maybe_unused]] constexpr bool kBatched = BATCHED;
#else
[[maybe_unused]] constexpr bool kBatched = false;
#endif

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
constexpr int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }

/// N elements that move together, 16 bytes to an instruction.
template <class T, int N>
struct alignas(gcd(sizeof(T) * N, 16)) Vector {
  T at[N];

  __device__ void operator+=(const Vector other) {
#pragma unroll
    for (int i = 0; i < N; ++i) at[i] += other.at[i];
  }
};

__device__ inline u32 bits_of(float value) { return __float_as_uint(value); }
__device__ inline u32 bits_of(int value) { return value; }

__device__ inline float approximate_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ inline float approximate_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Has the value worked out by here. The compiler would otherwise put that off until it is used,
/// which may be after a wait that could have hidden it, or repeat it for every use.
__device__ inline void settle(u32& value) { asm volatile("" : "+r"(value)); }
template <class T>
__device__ inline void settle(T*& pointer) {
  asm volatile("" : "+l"(pointer));
}

__device__ inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}

/// With dependent launch a kernel starts while the one before it still runs. No thread may read
/// or write global memory before this returns.
__device__ inline void wait_for_previous_kernel() {
#if TILESMITH_ARCH >= 90
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel start its prologue, once a thread of every block has said so.
__device__ inline void release_next_kernel() {
#if TILESMITH_ARCH >= 90
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

__device__ inline void prefetch_to_l2(const void* pointer) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(pointer));
}

/// The L2 gives up such lines first, so an operand that is read once does not push out the code and
/// the data of the kernels around this one.
__device__ inline u64 streaming_policy() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}

/// Whole aligned units of 16 bytes, as streaming. Does nothing before sm_90.
__device__ inline void prefetch_run_to_l2(const void* pointer, u32 bytes) {
#if TILESMITH_ARCH >= 90
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(pointer),
               "r"(bytes), "l"(streaming_policy()));
#endif
}

__device__ inline void prefetch_to_l1(const void* pointer) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(pointer));
}

/// Starts a 16-byte copy to shared memory. Before sm_80 it is finished on return.
__device__ inline void copy_async(void* to, const void* from) {
#if TILESMITH_ARCH >= 80
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(shared_address(to)),
               "l"(from)
               : "memory");
#else
  *static_cast<uint4*>(to) = *static_cast<const uint4*>(from);
#endif
}

/// From sm_80 on: starts a copy of 4, 8 or 16 bytes, or writes zeros and leaves `from` unread.
template <class T>
__device__ inline void copy_async_or_zero(T* to, const T* from, bool copies) {
  if constexpr (sizeof(T) == 16) {
    asm volatile(
        "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;\n"
        "cp.async.cg.shared.global.L2::128B [%0], [%1], 16, skip; }" ::"r"(shared_address(to)),
        "l"(from), "r"(u32{copies})
        : "memory");
  } else {
    asm volatile(
        "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;\n"
        "cp.async.ca.shared.global [%0], [%1], %3, skip; }" ::"r"(shared_address(to)),
        "l"(from), "r"(u32{copies}), "n"(sizeof(T))
        : "memory");
  }
}

__device__ inline void commit_copies() {
#if TILESMITH_ARCH >= 80
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until at most kPending of this thread's committed groups are unfinished.
template <int kPending>
__device__ inline void wait_for_copies() {
#if TILESMITH_ARCH >= 80
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
#endif
}

/// Two numbers in one register, each rounded to bf16 or else to f16. It needs sm_80.
template <bool kToBf16>
__device__ u32 rounded_pair(float low, float high) {
  u32 pair;
  if constexpr (kToBf16) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
}

}  // namespace tilesmith
