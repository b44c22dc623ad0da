add_library(random_cases STATIC random_cases.cpp)
target_link_libraries(random_cases PUBLIC tilesmith_jit)

tilesmith_add_tests(gpu_tests LABEL gpu
  SOURCES main.cpp gpu_test.cpp verifier_test.cpp worker_test.cpp bench_test.cpp
          strategies_test.cpp chain_test.cpp epilogue_test.cpp
  LIBRARIES random_cases tilesmith_bench tilesmith_gpu tilesmith_workload)

tilesmith_add_tests(gpu_host_tests
  SOURCES function_test.cpp planning_test.cpp process_test.cpp
  LIBRARIES random_cases tilesmith_gpu)
