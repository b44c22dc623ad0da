tilesmith_add_tests(cache_tests
  SOURCES runtime/arguments_test.cpp runtime/catalogue_test.cpp choice/choice_test.cpp
          choice/invariant_test.cpp
          store/compiled_test.cpp store/first_version_test.cpp runtime/footprint_test.cpp
          runtime/gemm_ex_test.cpp store/sqlite_test.cpp store/store_test.cpp store/stored_text_test.cpp
          choice/experts_test.cpp
  LIBRARIES tilesmith_cache)

# The program is its own CUDA driver; see fake_driver.hpp.
tilesmith_add_tests(planner_tests SOURCES fake_driver.cpp runtime/planner_test.cpp LIBRARIES tilesmith_api)
target_link_options(planner_tests PRIVATE LINKER:-soname,libcuda.so.1 LINKER:--export-dynamic)

tilesmith_add_tests(quantise_tests SOURCES quantise/api_test.cpp LIBRARIES tilesmith_api)

tilesmith_add_tests(cache_gpu_tests
  SOURCES runtime/api_gpu_test.cpp runtime/streams_gpu_test.cpp runtime/untuned_gpu_test.cpp
          runtime/quantised_gpu_test.cpp runtime/experts_gpu_test.cpp quantise/api_gpu_test.cpp
  LIBRARIES tilesmith_api CUDA::cudart_static
  LABEL gpu)

add_executable(api_benchmark runtime/api_benchmark.cpp)
target_link_libraries(api_benchmark
  PRIVATE tilesmith_api benchmark::benchmark CUDA::cublasLt CUDA::cudart_static)

add_executable(c_api_test runtime/api_test.c)
set_target_properties(c_api_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(c_api_test PRIVATE tilesmith)
add_test(NAME Library.WorksFromC COMMAND c_api_test)
set_tests_properties(Library.WorksFromC PROPERTIES LABELS host ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)

add_test(NAME Library.StandsAlone
  COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:tilesmith> -DEXAMPLE=$<TARGET_FILE:multiply>
          -DNM=${CMAKE_NM} -DOBJDUMP=${CMAKE_OBJDUMP}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/library_test.cmake)
set_tests_properties(Library.StandsAlone PROPERTIES LABELS host)

find_program(PKG_CONFIG pkg-config)
add_test(NAME Library.WorksInstalledAndMoved
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
          -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/install_test -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
          -DCC=${CMAKE_C_COMPILER} -DCXX=${CMAKE_CXX_COMPILER} -DOBJDUMP=${CMAKE_OBJDUMP}
          -DPKG_CONFIG=${PKG_CONFIG} -DTOOLKIT=${CUDAToolkit_BIN_DIR}/..
          -P ${CMAKE_CURRENT_SOURCE_DIR}/install_test.cmake)
set_tests_properties(Library.WorksInstalledAndMoved PROPERTIES LABELS host)
if(NOT PKG_CONFIG)
  set_tests_properties(Library.WorksInstalledAndMoved PROPERTIES DISABLED ON)
endif()

# It compiles the library anew, so it has a label of its own.
find_package(Git QUIET)
add_test(NAME Library.WorksByFetchContent
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DGIT=${GIT_EXECUTABLE}
          -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/fetch_test -DCC=${CMAKE_C_COMPILER}
          -DCXX=${CMAKE_CXX_COMPILER} -DNVCC=${CMAKE_CUDA_COMPILER}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/fetch_test.cmake)
set_tests_properties(Library.WorksByFetchContent PROPERTIES LABELS slow)
if(NOT GIT_FOUND)
  set_tests_properties(Library.WorksByFetchContent PROPERTIES DISABLED ON)
endif()

add_subdirectory(cublas)
