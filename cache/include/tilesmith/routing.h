/* The two steps of an expert layer that are no GEMM: it sorts the router's choices by expert before
 * the products, and sums each token's rows after them. docs/python.md shows a whole layer.
 *
 * tilesmith.h's conventions hold. Each call is one kernel, needs no handle and no NVRTC, and takes
 * TILESMITH_ON_HOST for its stream. There are m = tokens * top_k rows, at most 2^31 - 1.
 */
#ifndef TILESMITH_ROUTING_H_
#define TILESMITH_ROUTING_H_

/* NOLINTBEGIN(modernize-*): this is C. */

#include "tilesmith/quantise.h"

#ifdef __cplusplus
extern "C" {
#endif

/* `choices` and `weights` are [tokens, top_k]: each token's experts, of at most 65,536, and their
 * factors in `dtype`, which is f16, bf16 or f32. Each choice gets a row, in the order of the
 * experts and then of the tokens. `offsets` [experts], `a_indices` [m] and `scale_d` [m] become the
 * operands of those names, and `places` [tokens, top_k] the row of each choice.
 *
 * A choice that is no expert gets a row past the last offset, with the index -1 and the factor 0.
 * Its place is -1. */
TILESMITH_API tilesmith_status tilesmith_sort_tokens(int64_t tokens, int64_t top_k, int64_t experts,
                                                     const int64_t* choices, tilesmith_dtype dtype,
                                                     const void* weights, int32_t* offsets,
                                                     int32_t* a_indices, float* scale_d,
                                                     int32_t* places, tilesmith_stream stream);

/* Each of `sums`, [tokens, n], becomes the sum of those of `rows`, [m, n], that its `places` name.
 * It adds in f32 and in their order. A place outside the rows adds nothing. Both matrices are
 * contiguous f16, bf16 or f32, with every row aligned to 16 bytes. */
TILESMITH_API tilesmith_status tilesmith_combine_rows(int64_t tokens, int64_t top_k, int64_t n,
                                                      tilesmith_dtype dtype, const void* rows,
                                                      const int32_t* places, void* sums,
                                                      tilesmith_stream stream);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif /* TILESMITH_ROUTING_H_ */
