tilesmith_add_tests(template_tests
  SOURCES released_test.cpp templates_test.cpp tile_job_test.cpp
  LIBRARIES tilesmith_jit)

add_library(random_cases STATIC random_cases.cpp)
target_link_libraries(random_cases PUBLIC tilesmith_jit)

tilesmith_add_tests(template_gpu_tests LABEL gpu
  SOURCES chain_test.cpp emulated_test.cpp epilogue_test.cpp strategies_test.cpp
  LIBRARIES gpu_test_main random_cases tilesmith_workload)
