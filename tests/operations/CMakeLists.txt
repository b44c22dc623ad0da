# The program is its own CUDA driver; see tests/cache/fake_driver.hpp.
tilesmith_add_tests(operation_tests
  SOURCES ../cache/fake_driver.cpp api_test.cpp declaration_test.cpp
  LIBRARIES tilesmith_api)
target_link_options(operation_tests PRIVATE LINKER:-soname,libcuda.so.1 LINKER:--export-dynamic)

tilesmith_add_tests(operation_tuner_tests SOURCES tuner_test.cpp LIBRARIES tilesmith_tuner)
tilesmith_add_tests(operation_gpu_tests LABEL gpu
  SOURCES command_gpu_test.cpp kernels_gpu_test.cpp
  LIBRARIES tilesmith_api tilesmith_gpu)
foreach(tests operation_tests operation_tuner_tests operation_gpu_tests)
  target_compile_options(${tests} PRIVATE -O0)
  add_dependencies(${tests} tilesmith_cli)
endforeach()

# Status 3 is "no usable GPU".
add_test(NAME Example.Operations COMMAND operations)
set_tests_properties(Example.Operations PROPERTIES
  LABELS gpu SKIP_RETURN_CODE 3 ENVIRONMENT TILESMITH_CACHE=${CMAKE_CURRENT_BINARY_DIR}/example_cache)
