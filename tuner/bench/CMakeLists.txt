add_library(tilesmith_bench STATIC bench.cpp comparison.cpp subject.cpp vendor.cpp)
target_compile_definitions(tilesmith_bench PRIVATE
  TILESMITH_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(tilesmith_bench
  PUBLIC tilesmith_jit
  PRIVATE tilesmith_api tilesmith_cache tilesmith_gpu benchmark::benchmark ${CMAKE_DL_LIBS})
