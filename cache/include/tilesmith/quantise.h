/* Prepares the operands of quantised multiplications: it packs weights from the arrays of a
 * checkpoint, and quantises activations. docs/quantised.md describes the formats.
 *
 * tilesmith.h's conventions hold. These calls need no handle and no NVRTC.
 */
#ifndef TILESMITH_QUANTISE_H_
#define TILESMITH_QUANTISE_H_

/* NOLINTBEGIN(modernize-*,performance-no-int-to-ptr): this is C. */

#include "tilesmith/tilesmith.h"

/* In place of a stream: the arrays are in host memory, and the calling thread does the work. It
 * gives the same bytes, slowly, and needs no GPU. */
#define TILESMITH_ON_HOST ((tilesmith_stream)(intptr_t)-1)

#ifdef __cplusplus
extern "C" {
#endif

/* How a checkpoint stores a weight. `groups` is the number of scales that one output has. */
typedef enum tilesmith_weight_format {
  /* A byte for each code, [n, k]; scales and a byte for each zero point, [n, groups]. Only the low
   * half of a 4-bit code's byte is read. Scales of 128 x 128 blocks are [ceil(n / 128), groups]. */
  TILESMITH_PLAIN = 0,
  /* qweight int32 [k / 8, n]; scales [groups, n]; qzeros int32 [groups, n / 8], each less 1. */
  TILESMITH_GPTQ = 1,
  TILESMITH_GPTQ_V2 = 2, /* The same, with the zero points as they are. */
  /* qweight int32 [k, n / 8]; scales [groups, n]; qzeros int32 [groups, n / 8]. */
  TILESMITH_AWQ = 3,
  /* weight_packed int32 [n, k / 8], or [n, k / 4] for i8; weight_scale [n, groups];
   * weight_zero_point int32 [n / 8, groups]. */
  TILESMITH_COMPRESSED_TENSORS = 4,
  /* One expert of gpt-oss: blocks uint8 [n, k / 32, 16]; scales uint8 [n, k / 32]. */
  TILESMITH_MXFP4 = 5
} tilesmith_weight_format;

/* The weight of a linear layer with k inputs and n outputs. It holds no pointer, so it can be saved
 * beside the packed arrays. */
typedef struct tilesmith_weight {
  size_t struct_size;
  int64_t n, k;
  int32_t format; /* A tilesmith_weight_format. */
  /* A tilesmith_dtype: of the activations. f16 or bf16; e4m3 for block-scaled fp8. */
  int32_t dtype;
  int32_t b_dtype; /* A tilesmith_dtype: of the codes. i4, e2m1, i8 or e4m3. */
  int32_t scale_b; /* A tilesmith_scale. */
  /* A tilesmith_dtype: of the checkpoint's scales, by default that of the packed ones. Where those
   * are f32, the checkpoint's may also be f16 or bf16. */
  int32_t scale_dtype;
  int32_t zero_b; /* Not 0: the checkpoint has zero points. Without them, an i4's is 8. */
  int32_t g_idx;  /* Not 0: the checkpoint names the group of each of k. */

  /* tilesmith_pack sets these two. */
  int32_t version;  /* Of the packed order. A library refuses one that it does not know. */
  int32_t permuted; /* Not 0: k was reordered, so A must go through tilesmith_gather_activations. */
  int32_t reserved; /* 0. */
} tilesmith_weight;

/* The arrays of a checkpoint, or those of a packed weight; null for what the weight lacks. All are
 * contiguous. Packed ones are aligned to 16 bytes, and a checkpoint's as their elements are. */
typedef struct tilesmith_weight_arrays {
  void* codes;
  void* scales;
  void* zeros;
  /* k values. In a checkpoint, g_idx. In a packed weight, the column of A that each of k meets. */
  int32_t* indices;
} tilesmith_weight_arrays;

typedef struct tilesmith_weight_bytes {
  size_t codes, scales, zeros, indices;
} tilesmith_weight_bytes;

/* Without zero points or g_idx. */
static inline tilesmith_weight tilesmith_weight_init(tilesmith_weight_format format, int64_t n,
                                                     int64_t k, tilesmith_dtype dtype,
                                                     tilesmith_dtype b_dtype,
                                                     tilesmith_scale scale_b) {
  tilesmith_weight weight;
  memset(&weight, 0, sizeof weight);
  weight.struct_size = sizeof weight;
  weight.n = n;
  weight.k = k;
  weight.format = format;
  weight.dtype = dtype;
  weight.b_dtype = b_dtype;
  weight.scale_b = scale_b;
  return weight;
}

/* Checks the weight's rules, and gives the sizes of its arrays; 0 for those that it lacks. Either
 * result may be null. Needs no GPU. */
TILESMITH_API tilesmith_status tilesmith_weight_sizes(const tilesmith_weight* weight,
                                                      tilesmith_weight_bytes* checkpoint,
                                                      tilesmith_weight_bytes* packed);

/* Enqueues the packing, and only reads `checkpoint`. With g_idx it first waits for the stream, so
 * it cannot be captured, and it refuses groups of unequal sizes. If g_idx proves to be in order,
 * `permuted` is 0 and the packed `indices` may be freed. */
TILESMITH_API tilesmith_status tilesmith_pack(tilesmith_weight* weight,
                                              const tilesmith_weight_arrays* checkpoint,
                                              const tilesmith_weight_arrays* packed,
                                              tilesmith_stream stream);

/* Writes the bytes that were packed. To get any weight a byte for each code, set its `format` to
 * TILESMITH_PLAIN. 4-bit codes and zero points are written in words, aligned to 4 bytes. */
TILESMITH_API tilesmith_status tilesmith_unpack(const tilesmith_weight* weight,
                                                const tilesmith_weight_arrays* packed,
                                                const tilesmith_weight_arrays* checkpoint,
                                                tilesmith_stream stream);

/* Makes a packed weight the B of a problem, for tilesmith_gemm and its like: it sets n, k, the
 * types of A and B, the layout, `scale_b` and `zero_b`, and for block-scaled fp8 a `scale_a` that
 * is none. With a null `operands`, as for a query, `packed` is not read. */
TILESMITH_API tilesmith_status tilesmith_weight_fill(const tilesmith_weight* weight,
                                                     const tilesmith_weight_arrays* packed,
                                                     tilesmith_problem* problem,
                                                     tilesmith_operands* operands);

/* Copies A, [m, k] with `lda` elements between rows (0 is k), in the order of a `permuted` weight.
 * `gathered` is contiguous, aligned to 16 bytes, and apart from A. */
TILESMITH_API tilesmith_status tilesmith_gather_activations(const tilesmith_weight* weight,
                                                            const tilesmith_weight_arrays* packed,
                                                            int64_t m, const void* a, int64_t lda,
                                                            void* gathered,
                                                            tilesmith_stream stream);

/* Turns A, [m, k] in f16 or bf16, into contiguous e4m3 `codes` and their TILESMITH_SCALE_GROUP128
 * `scales`, [k / 128, m]. A scale is its group's largest magnitude over 448, and is never 0. k is a
 * multiple of 128. `codes` and each row of A are aligned to 16 bytes. */
TILESMITH_API tilesmith_status tilesmith_quantise_activations(int64_t m, int64_t k,
                                                              tilesmith_dtype dtype, const void* a,
                                                              int64_t lda, void* codes,
                                                              float* scales,
                                                              tilesmith_stream stream);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,performance-no-int-to-ptr) */

#endif /* TILESMITH_QUANTISE_H_ */
