tilesmith_add_tests(jit_tests
  SOURCES compile/compiler_test.cpp expression/expression_test.cpp problem/function_test.cpp
          strategy/fragments_test.cpp
          strategy/launch_test.cpp strategy/mistakes_test.cpp problem/problem_test.cpp
          strategy/space_test.cpp strategy/strategy_test.cpp problem/target_test.cpp problem/fields_test.cpp
          compile/toolkit_test.cpp problem/quantised_test.cpp problem/routing_test.cpp
  LIBRARIES tilesmith_jit)
tilesmith_add_tests(jit_plan_tests SOURCES launch/plan_test.cpp LIBRARIES tilesmith_jit)

tilesmith_add_tests(instantiate_tests SOURCES launch/instantiate_test.cpp LIBRARIES tilesmith_api)
tilesmith_add_tests(instantiate_gpu_tests
  SOURCES launch/instantiate_gpu_test.cpp
  LIBRARIES tilesmith_api CUDA::cudart_static
  LABEL gpu)

# Status 3 is "no usable GPU".
add_test(NAME Example.Instantiate COMMAND instantiate)
set_tests_properties(Example.Instantiate PROPERTIES
  LABELS gpu SKIP_RETURN_CODE 3 ENVIRONMENT TILESMITH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/example_cache)
