tilesmith_add_tests(jit_tests
  SOURCES compiler_test.cpp expression_test.cpp function_test.cpp launch_test.cpp mistakes_test.cpp
          problem_test.cpp space_test.cpp strategy_test.cpp target_test.cpp
  LIBRARIES tilesmith_jit)
tilesmith_add_tests(jit_plan_tests SOURCES plan_test.cpp LIBRARIES tilesmith_jit)
tilesmith_add_tests(template_tests SOURCES templates_test.cpp LIBRARIES tilesmith_jit)
tilesmith_add_tests(doctor_tests SOURCES doctor_test.cpp LIBRARIES tilesmith_tuner)

tilesmith_add_tests(instantiate_tests SOURCES instantiate_test.cpp LIBRARIES tilesmith_api)
tilesmith_add_tests(instantiate_gpu_tests
  SOURCES instantiate_gpu_test.cpp
  LIBRARIES tilesmith_api CUDA::cudart_static
  LABEL gpu)

# Status 3 is "no usable GPU".
add_test(NAME Example.Instantiate COMMAND instantiate)
set_tests_properties(Example.Instantiate PROPERTIES
  LABELS gpu SKIP_RETURN_CODE 3 ENVIRONMENT TILESMITH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/example_cache)
