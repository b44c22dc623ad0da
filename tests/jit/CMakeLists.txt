tilesmith_add_tests(jit_tests
  SOURCES compiler_test.cpp expression_test.cpp launch_test.cpp problem_test.cpp space_test.cpp
          strategy_test.cpp
  LIBRARIES tilesmith_jit)
tilesmith_add_tests(jit_plan_tests SOURCES plan_test.cpp LIBRARIES tilesmith_jit)
tilesmith_add_tests(template_tests SOURCES templates_test.cpp LIBRARIES tilesmith_jit)
