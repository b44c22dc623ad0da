/* Instantiates and launches __global__ templates from a program that was built without nvcc.
 *
 * Threads, contexts, statuses and `tilesmith_last_error` are as in tilesmith.h.
 */
#ifndef TILESMITH_INSTANTIATE_H_
#define TILESMITH_INSTANTIATE_H_

/* NOLINTBEGIN(modernize-*): this is C. */

#include "tilesmith/tilesmith.h"

#ifdef __cplusplus
extern "C" {
#endif

/* CUDA source, and every instance that has been made of its templates. */
typedef struct tilesmith_program tilesmith_program;
/* One instance, loaded into one context. It belongs to its program. */
typedef struct tilesmith_instance tilesmith_instance;

typedef struct tilesmith_header {
  const char* name; /* As an #include spells it. */
  const char* text;
} tilesmith_header;

typedef struct tilesmith_dim3 {
  unsigned x, y, z;
} tilesmith_dim3;

/* A kernel's argument: where its value lies on the host, and its size. */
typedef struct tilesmith_argument {
  const void* value;
  size_t bytes;
} tilesmith_argument;

/* Copies the texts; compiles nothing and needs no GPU. Binaries are kept in `cache_directory`,
 * which is as for `tilesmith_open`. */
TILESMITH_API tilesmith_status tilesmith_program_create(const char* source,
                                                        const tilesmith_header* headers,
                                                        size_t header_count,
                                                        const char* cache_directory,
                                                        tilesmith_program** program);
/* Unloads kernels: destroy only when their launches, and graphs that captured them, are done. */
TILESMITH_API void tilesmith_program_destroy(tilesmith_program* program);

/* The kernel that a C++ expression such as "scale<Outer<float>, 4>" names, for the current
 * context. It is compiled unless the program or the cache has it, and is valid as long as the
 * program. A compile error is TILESMITH_FAILED. */
TILESMITH_API tilesmith_status tilesmith_program_instantiate(tilesmith_program* program,
                                                             const char* expression,
                                                             const tilesmith_instance** instance);

/* Compiles ahead of time, without a GPU, for an architecture: 90 for sm_90. `symbol` may be null;
 * it gets the kernel's mangled name, which is valid as long as the program. */
TILESMITH_API tilesmith_status tilesmith_program_compile(tilesmith_program* program,
                                                         const char* expression, int arch,
                                                         const char** symbol);

/* Enqueues the kernel, or nothing if the grid is empty; never synchronises. Refuses arguments that
 * differ from its parameters in number or size, and blocks that it cannot have. `shared_bytes` is
 * dynamic shared memory, up to all that the GPU has. */
TILESMITH_API tilesmith_status tilesmith_instance_launch(const tilesmith_instance* instance,
                                                         tilesmith_dim3 grid, tilesmith_dim3 block,
                                                         size_t shared_bytes,
                                                         tilesmith_stream stream,
                                                         const tilesmith_argument* arguments,
                                                         size_t argument_count);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif /* TILESMITH_INSTANTIATE_H_ */
