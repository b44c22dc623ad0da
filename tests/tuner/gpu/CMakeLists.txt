add_library(gpu_test_main OBJECT main.cpp gpu_test.cpp)
target_link_libraries(gpu_test_main PUBLIC tilesmith_gpu GTest::gmock)

tilesmith_add_tests(gpu_tests LABEL gpu
  SOURCES bench_test.cpp quantised_test.cpp routed_test.cpp verifier_test.cpp worker_test.cpp
          invariance_test.cpp
  LIBRARIES gpu_test_main random_cases tilesmith_bench tilesmith_workload)

tilesmith_add_tests(gpu_host_tests
  SOURCES invariance_planning_test.cpp
          function_test.cpp planning_test.cpp process_test.cpp quantised_checks_test.cpp
          routed_checks_test.cpp
  LIBRARIES random_cases tilesmith_gpu tilesmith_workload)
