/* tilesmith's C API. With the tuned kernel, it computes
 *
 *   D = function(activation(alpha * scale_a * scale_b * op(A) op(B) + beta * C + bias))
 *
 * Every function may be called from any thread, and none prints or exits. Work runs in the calling
 * thread's CUDA context; with none current, device 0's primary context is made current.
 *
 * Structs grow only at their end, and a new field's default is 0. Start from the `*_init`
 * functions: they record the size that the caller was compiled with.
 */
#ifndef TILESMITH_TILESMITH_H_
#define TILESMITH_TILESMITH_H_

/* NOLINTBEGIN(modernize-*): this is C. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define TILESMITH_API __attribute__((visibility("default")))

/* As a batch stride: each matrix follows the one before it. */
#define TILESMITH_PACKED (-1)

#ifdef __cplusplus
extern "C" {
#endif

/* The same type as cudaStream_t and CUstream. Null is the legacy default stream. */
typedef struct CUstream_st* tilesmith_stream;
typedef struct tilesmith_handle tilesmith_handle;
typedef struct tilesmith_plan tilesmith_plan;

typedef enum tilesmith_status {
  TILESMITH_OK = 0,
  TILESMITH_FAILED = 1,
  TILESMITH_BAD_ARGUMENT = 2,
  TILESMITH_NO_GPU = 3,
  TILESMITH_CUDA_ERROR = 4
} tilesmith_status;

typedef enum tilesmith_dtype {
  TILESMITH_DTYPE_DEFAULT = 0, /* For any type but a problem's `dtype`. */
  TILESMITH_F16 = 1,
  TILESMITH_BF16 = 2,
  TILESMITH_F32 = 3,
  TILESMITH_TF32 = 4,
  TILESMITH_F64 = 5,
  TILESMITH_E4M3 = 6,
  TILESMITH_E5M2 = 7,
  TILESMITH_I8 = 8,
  TILESMITH_I32 = 9,
  TILESMITH_I4 = 10, /* These two are only for `b_dtype`. */
  TILESMITH_E2M1 = 11,
  TILESMITH_F32_EMULATED = 14 /* f32 arrays, multiplied as accurately on the tensor cores. */
} tilesmith_dtype;

/* A's letter, then B's. With T that operand is stored transposed. */
typedef enum tilesmith_layout {
  TILESMITH_NN = 0,
  TILESMITH_NT = 1,
  TILESMITH_TN = 2,
  TILESMITH_TT = 3
} tilesmith_layout;

typedef enum tilesmith_order {
  TILESMITH_ROW_MAJOR = 0,
  TILESMITH_COLUMN_MAJOR = 1
} tilesmith_order;

typedef enum tilesmith_activation {
  TILESMITH_ACTIVATION_NONE = 0,
  TILESMITH_RELU = 1,
  TILESMITH_GELU = 2,
  TILESMITH_GELU_TANH = 3,
  TILESMITH_SILU = 4
} tilesmith_activation;

/* D = gate(x) * y, where x and y are matching columns of the two halves of the product. */
typedef enum tilesmith_gate {
  TILESMITH_GATE_NONE = 0,
  TILESMITH_GATE_SILU = 1,
  TILESMITH_GATE_GELU = 2,
  TILESMITH_GATE_GELU_TANH = 3,
  TILESMITH_GATE_FUNCTION = 4 /* D = epilogue(x, y), which the problem's `function` defines. */
} tilesmith_gate;

/* Factors on the GPU. One for a tensor or a row is f32, and multiplies the sums. The others are for
 * packed weights and block-scaled fp8, and docs/quantised.md has their types and orders. */
typedef enum tilesmith_scale {
  TILESMITH_SCALE_NONE = 0,
  TILESMITH_SCALE_TENSOR = 1,  /* One value. */
  TILESMITH_SCALE_ROW = 2,     /* m values for A, n for B. */
  TILESMITH_SCALE_GROUP32 = 3, /* One for 32 of k in each row of op(A) or column of op(B). */
  TILESMITH_SCALE_GROUP64 = 4,
  TILESMITH_SCALE_GROUP128 = 5,
  TILESMITH_SCALE_BLOCK128 = 6 /* One for 128 of k in 128 rows or columns. */
} tilesmith_scale;

typedef enum tilesmith_match {
  TILESMITH_MATCH_EXACT = 0,   /* Tuned for this problem on a GPU with these traits. */
  TILESMITH_MATCH_NEAREST = 1, /* The closest tuned kernel that is valid here. */
  TILESMITH_MATCH_DEFAULT = 2  /* Nothing tuned fits. */
} tilesmith_match;

/* op(A) is m x k, op(B) is k x n, C and D are m x n. */
typedef struct tilesmith_problem {
  size_t struct_size;
  int64_t m, n, k;
  int32_t dtype;              /* A tilesmith_dtype: of A and B. */
  int32_t out_dtype;          /* A tilesmith_dtype: of C, D and the bias. */
  int32_t layout;             /* A tilesmith_layout. */
  int32_t order;              /* A tilesmith_order. */
  int64_t lda, ldb, ldc, ldd; /* In elements; 0 is packed. */
  int64_t batch;
  int64_t stride_a, stride_b, stride_c, stride_d; /* In elements; 0 shares one matrix. */
  double alpha, beta;     /* With alpha = 0, A and B are not read; with beta = 0, C. */
  int32_t device_scalars; /* Not 0: the operands' `alpha` and `beta` replace the two above. */
  int32_t bias;           /* Not 0: n values are added if row-major, m if column-major. */
  int32_t activation;     /* A tilesmith_activation. */
  /* For plans and queries: the bytes that each pointer will be aligned to. 0 means 16 or more. */
  int32_t align_a, align_b, align_c, align_d;
  int32_t reserved;         /* 0. */
  int32_t scale_a, scale_b; /* Each a tilesmith_scale. */
  /* Null, or CUDA source that defines `__device__ float epilogue(float x)` (double for f64, int
   * for integer D). It is applied to each element last, before rounding. */
  const char* function;
  /* Only kernels that need at most this much workspace are chosen. 0 is no limit; 1 allows none. */
  size_t max_workspace_bytes;
  /* A tilesmith_dtype: of B, where it is not A's. With f16 or bf16 in A, a B in i4, e2m1, i8 or
   * e4m3 holds packed weights. */
  int64_t b_dtype;
  int64_t zero_b; /* Not 0: i4 weights have a zero point beside each scale. */
  /* Not 0: B is that many matrices, `stride_b` apart, and the operands' `offsets` give each its
   * rows of D. Each expert has its own bias, and its own scales and zero points of B. */
  int32_t experts;
  /* Not 0: the offsets divide k instead, and C and D are one matrix for each expert. */
  int32_t grouped_k;
  /* Not 0: A has that many rows, and the operands' `a_indices` pick one for each row of D. */
  int64_t a_rows;
  int32_t scale_d;     /* Not 0: each row of D is multiplied by a factor, last. */
  int32_t gate;        /* A tilesmith_gate. With one, D has n / 2 columns. */
  int32_t interleaved; /* Not 0: the gate's halves are the even and the odd columns. */
  int32_t invariant;   /* Not 0: a row's bits depend neither on m nor on the other rows. */
} tilesmith_problem;

typedef enum tilesmith_flag {
  /* In a captured graph, the kernel sets up while the one before it runs, and holds its SMs until
   * that one has finished. The result is the same. */
  TILESMITH_EARLY_START = 1
} tilesmith_flag;

/* Device pointers. C may be D; nothing else may overlap D. */
typedef struct tilesmith_operands {
  size_t struct_size;
  const void* a;
  const void* b;
  const void* c;
  void* d;
  const void* bias;
  const void* alpha; /* With `device_scalars`: f64 for f64, i32 for integer D, otherwise f32. */
  const void* beta;
  void* workspace; /* Aligned to 256 bytes. Null: tilesmith allocates it in stream order. */
  size_t workspace_bytes;
  const float* scale_a;
  const float* scale_b;     /* Cast packed weights' group scales to this; they are not f32. */
  uint64_t flags;           /* Any of tilesmith_flag. */
  const void* zero_b;       /* One byte each. */
  const int32_t* offsets;   /* Where each expert's rows end. Rows past the last are left alone. */
  const int32_t* a_indices; /* m of them. One that is outside A picks a row of zeros. */
  const float* scale_d;     /* m factors. */
} tilesmith_operands;

/* An operation other than GEMM: a built-in one, or one that a strategy file declared and that has
 * been tuned. Its sizes, buffers and scalars come in the order of that file. */
typedef struct tilesmith_operation {
  size_t struct_size;
  const char* name; /* "add"; or, to tell two that share a name apart, "add@1f0c55e2a9b3". */
  const int64_t* sizes;
  size_t size_count;
  size_t buffer_count;
  int32_t dtype; /* A tilesmith_dtype: of the buffers whose type the file leaves open. */
  /* For plans and queries: the bytes that every buffer will be aligned to. 0 means 16 or more. */
  int32_t align;
  const double* scalars; /* Its real-number arguments, on the host. A plan keeps a copy. */
  size_t scalar_count;
} tilesmith_operation;

/* Which kernel serves a problem. The strings are never null. */
typedef struct tilesmith_info {
  size_t struct_size;
  int32_t match;   /* A tilesmith_match. */
  int32_t shipped; /* Not 0: the winner came with tilesmith, not from the cache directory. */
  const char* strategy;
  const char* config;  /* "STAGES=4 TILE_M=128". */
  const char* warning; /* Why a better kernel was passed over, such as a damaged cache; or "". */
  size_t workspace_bytes;
  /* For an exact match, as tuning measured them side by side; 0 where unknown. If `vendor_us` is
   * the smaller, cuBLASLt was faster. */
  double time_us, vendor_us;
} tilesmith_info;

/* Packed, row-major, nn, one matrix, alpha = 1, beta = 0. */
static inline tilesmith_problem tilesmith_problem_init(int64_t m, int64_t n, int64_t k,
                                                       tilesmith_dtype dtype) {
  tilesmith_problem problem;
  memset(&problem, 0, sizeof problem);
  problem.struct_size = sizeof problem;
  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.dtype = dtype;
  problem.batch = 1;
  problem.stride_a = problem.stride_b = problem.stride_c = problem.stride_d = TILESMITH_PACKED;
  problem.alpha = 1;
  return problem;
}

static inline tilesmith_operands tilesmith_operands_init(const void* a, const void* b, void* d) {
  tilesmith_operands operands;
  memset(&operands, 0, sizeof operands);
  operands.struct_size = sizeof operands;
  operands.a = a;
  operands.b = b;
  operands.d = d;
  return operands;
}

/* On f32, where the file leaves the type open. `name` and `sizes` are not copied. */
static inline tilesmith_operation tilesmith_operation_init(const char* name, const int64_t* sizes,
                                                           size_t size_count, size_t buffer_count) {
  tilesmith_operation operation;
  memset(&operation, 0, sizeof operation);
  operation.struct_size = sizeof operation;
  operation.name = name;
  operation.sizes = sizes;
  operation.size_count = size_count;
  operation.buffer_count = buffer_count;
  return operation;
}

static inline tilesmith_info tilesmith_info_init(void) {
  tilesmith_info info;
  memset(&info, 0, sizeof info);
  info.struct_size = sizeof info;
  return info;
}

/* "0.1.0". */
TILESMITH_API const char* tilesmith_version(void);
/* Why this thread's last failing call failed. Valid until its next failing call. */
TILESMITH_API const char* tilesmith_last_error(void);
/* "exact", "nearest" or "default". */
TILESMITH_API const char* tilesmith_match_name(int32_t match);

/* Needs no GPU. A null directory is $TILESMITH_CACHE, else the user's cache folder. The handle
 * sees the cache as at its first use on each architecture; open another to see later tuning.
 * If $TILESMITH_MISSES names a file now, the handle appends its untuned problems to it. */
TILESMITH_API tilesmith_status tilesmith_open(const char* cache_directory,
                                              tilesmith_handle** handle);
/* Unloads kernels: close only when their launches, and graphs that captured them, are done. */
TILESMITH_API void tilesmith_close(tilesmith_handle* handle);

/* Enqueues one multiplication, taking the alignments from the pointers. The first call on a
 * problem makes a plan and the handle keeps it. If tilesmith cannot allocate that plan's workspace,
 * it takes a kernel that needs less. */
TILESMITH_API tilesmith_status tilesmith_gemm(tilesmith_handle* handle,
                                              const tilesmith_problem* problem,
                                              const tilesmith_operands* operands,
                                              tilesmith_stream stream);

/* cublasGemmEx with a stream in place of the handle: C = alpha * op(A) op(B) + beta * C,
 * column-major. It takes cuBLAS's constants (CUBLAS_OP_T, CUDA_R_16F, CUBLAS_COMPUTE_32F) and
 * ignores `algo`. Alpha and beta are on the host, in the compute type. All calls share one handle,
 * which the first opens on the default cache folder. tilesmith/gemm_ex.h makes it return a
 * cublasStatus_t. */
TILESMITH_API tilesmith_status tilesmith_gemm_ex(tilesmith_stream stream, int transa, int transb,
                                                 int m, int n, int k, const void* alpha,
                                                 const void* a, int a_type, int lda, const void* b,
                                                 int b_type, int ldb, const void* beta, void* c,
                                                 int c_type, int ldc, int compute_type, int algo);

/* Describes the plan that a problem gets in the current context, making it if need be. The
 * strings are valid until this thread's next query. */
TILESMITH_API tilesmith_status tilesmith_query(tilesmith_handle* handle,
                                               const tilesmith_problem* problem,
                                               tilesmith_info* info);

/* The same without making the plan, so nothing is compiled or loaded. If the kernel then fails to
 * build, the plan gets another. */
TILESMITH_API tilesmith_status tilesmith_look_up(tilesmith_handle* handle,
                                                 const tilesmith_problem* problem,
                                                 tilesmith_info* info);

/* May compile and load code. The plan belongs to the current context and may outlive the handle. */
TILESMITH_API tilesmith_status tilesmith_plan_create(tilesmith_handle* handle,
                                                     const tilesmith_problem* problem,
                                                     tilesmith_plan** plan);
TILESMITH_API void tilesmith_plan_destroy(tilesmith_plan* plan);

/* The strings are valid as long as the plan. */
TILESMITH_API tilesmith_status tilesmith_plan_info(const tilesmith_plan* plan,
                                                   tilesmith_info* info);
TILESMITH_API size_t tilesmith_plan_workspace_bytes(const tilesmith_plan* plan);

/* Never synchronises. Refuses pointers that are less aligned than the problem declared. */
TILESMITH_API tilesmith_status tilesmith_plan_launch(const tilesmith_plan* plan,
                                                     const tilesmith_operands* operands,
                                                     tilesmith_stream stream);

/* tilesmith_gemm for another operation. `buffers` has `buffer_count` device pointers. */
TILESMITH_API tilesmith_status tilesmith_run(tilesmith_handle* handle,
                                             const tilesmith_operation* operation,
                                             const void* const* buffers, tilesmith_stream stream);

/* A plan for tilesmith_plan_run. tilesmith_plan_info says which kernel it has. */
TILESMITH_API tilesmith_status tilesmith_operation_plan_create(tilesmith_handle* handle,
                                                               const tilesmith_operation* operation,
                                                               tilesmith_plan** plan);

/* As tilesmith_plan_launch. With a null workspace, tilesmith allocates it in stream order. */
TILESMITH_API tilesmith_status tilesmith_plan_run(const tilesmith_plan* plan,
                                                  const void* const* buffers, size_t buffer_count,
                                                  void* workspace, size_t workspace_bytes,
                                                  tilesmith_stream stream);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif /* TILESMITH_TILESMITH_H_ */
