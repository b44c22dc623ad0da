find_package(ZLIB REQUIRED)

# compile_test.cpp has the main(), because the compile workers are copies of the test program.
tilesmith_add_tests(tuner_tests
  SOURCES cli_test.cpp compile_test.cpp fleet_test.cpp formats_test.cpp records_test.cpp
          search_test.cpp survival_test.cpp tune_test.cpp
          workload_test.cpp
  LIBRARIES tilesmith_tuner ZLIB::ZLIB)
target_compile_definitions(tuner_tests PRIVATE TILESMITH_PROGRAM="$<TARGET_FILE:tilesmith_cli>")
target_compile_options(tuner_tests PRIVATE -O0)
add_dependencies(tuner_tests tilesmith_cli)
