tilesmith_add_tests(cache_tests
  SOURCES arguments_test.cpp choice_test.cpp compiled_test.cpp gemm_ex_test.cpp sqlite_test.cpp
          store_test.cpp
  LIBRARIES tilesmith_cache)

tilesmith_add_tests(cache_gpu_tests
  SOURCES api_gpu_test.cpp
  LIBRARIES tilesmith_api CUDA::cudart_static
  LABEL gpu)

add_executable(c_api_test api_test.c)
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
