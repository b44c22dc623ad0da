/* The C header from a C compiler, against the shared library, with no CUDA header and no GPU. */
#define _POSIX_C_SOURCE 200112L /* NOLINT(*-reserved-macro-identifier): asks for setenv. */
#include <stdio.h>
#include <stdlib.h>
#include <tilesmith/quantise.h>
#include <tilesmith/tilesmith.h>

static int failures = 0;

static void expect(tilesmith_status status, tilesmith_status expected, const char* message) {
  if (status == expected && strstr(tilesmith_last_error(), message) != NULL) return;
  fprintf(stderr, "expected status %d and '%s'; got %d and '%s'\n", expected, message, status,
          tilesmith_last_error());
  ++failures;
}

int main(void) {
  tilesmith_handle* handle = NULL;
  expect(tilesmith_open("no-such-cache", &handle), TILESMITH_OK, "");

  const tilesmith_problem sound = tilesmith_problem_init(2, 2, 2, TILESMITH_F32);
  const tilesmith_operands operands = tilesmith_operands_init(NULL, NULL, NULL);
  expect(tilesmith_gemm(NULL, &sound, &operands, NULL), TILESMITH_BAD_ARGUMENT, "handle is null");
  expect(tilesmith_gemm(handle, NULL, &operands, NULL), TILESMITH_BAD_ARGUMENT, "problem is null");
  expect(tilesmith_plan_launch(NULL, &operands, NULL), TILESMITH_BAD_ARGUMENT, "plan is null");

  const tilesmith_weight weight = tilesmith_weight_init(TILESMITH_AWQ, 24, 128, TILESMITH_F16,
                                                        TILESMITH_I4, TILESMITH_SCALE_GROUP128);
  expect(tilesmith_weight_sizes(&weight, NULL, NULL), TILESMITH_BAD_ARGUMENT, "multiple of 16");

  tilesmith_problem problem = sound;
  problem.struct_size = 0;
  expect(tilesmith_gemm(handle, &problem, &operands, NULL), TILESMITH_BAD_ARGUMENT, "problem_init");
  problem = sound;
  problem.m = -1;
  expect(tilesmith_gemm(handle, &problem, &operands, NULL), TILESMITH_BAD_ARGUMENT, "m is -1");
  problem = sound;
  problem.lda = 1;
  expect(tilesmith_gemm(handle, &problem, &operands, NULL), TILESMITH_BAD_ARGUMENT, "lda is 1");
  problem = sound;
  problem.dtype = 99;
  expect(tilesmith_gemm(handle, &problem, &operands, NULL), TILESMITH_BAD_ARGUMENT, "dtype is 99");

  /* CMakeLists.txt hides any GPU from this test. */
  tilesmith_info info = tilesmith_info_init();
  expect(tilesmith_query(handle, &sound, &info), TILESMITH_NO_GPU, "");

  /* By number: no transposes, CUDA_R_32F, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT. */
  const float one = 1;
  expect(tilesmith_gemm_ex(NULL, 0, 0, 2, 3, 4, &one, NULL, 0, 2, NULL, 0, 3, &one, NULL, 0, 2, 68,
                           -1),
         TILESMITH_BAD_ARGUMENT, "ldb is 3");
  expect(tilesmith_gemm_ex(NULL, 0, 0, 2, 3, 4, &one, NULL, 0, 2, NULL, 0, 4, &one, NULL, 0, 2, 68,
                           -1),
         TILESMITH_NO_GPU, "");

  tilesmith_plan_destroy(NULL);
  tilesmith_close(handle);

  setenv("TILESMITH_MISSES", "no-such-folder/misses", 1);
  expect(tilesmith_open(NULL, &handle), TILESMITH_BAD_ARGUMENT, "TILESMITH_MISSES");
  return failures;
}
