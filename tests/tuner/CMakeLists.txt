find_package(ZLIB REQUIRED)

# compile_test.cpp has the main(), because the compile workers are copies of the test program.
tilesmith_add_tests(tuner_tests
  SOURCES cli_test.cpp compile_test.cpp conditions_test.cpp devices_test.cpp fleet_test.cpp
          formats_test.cpp ladder_test.cpp records_test.cpp search_test.cpp steadiness_test.cpp
          survival_test.cpp tune_test.cpp workload_test.cpp
  LIBRARIES tilesmith_tuner ZLIB::ZLIB)
target_compile_definitions(tuner_tests PRIVATE TILESMITH_PROGRAM="$<TARGET_FILE:tilesmith_cli>")
target_compile_options(tuner_tests PRIVATE -O0)
add_library(mock_nvml MODULE mock_nvml.cpp)
set_source_files_properties(conditions_test.cpp fleet_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TILESMITH_MOCK_NVML="$<TARGET_FILE:mock_nvml>")
add_dependencies(tuner_tests tilesmith_cli mock_nvml)

tilesmith_add_tests(tuner_gpu_tests LABEL gpu SOURCES live_test.cpp LIBRARIES tilesmith_tuner)
target_compile_options(tuner_gpu_tests PRIVATE -O0)
add_dependencies(tuner_gpu_tests tilesmith_cli)
