# Apart, because the workload readers use it and need no GPU runtime.
add_library(tilesmith_function STATIC function_source.cpp)
target_link_libraries(tilesmith_function PUBLIC tilesmith_jit)

add_library(tilesmith_gpu STATIC
  check_data.cpp checks.cpp edge_shapes.cpp gpu.cpp gpu_worker.cpp judge.cpp matrix.cpp
  protocol.cpp runtime.cpp sampling.cpp timer.cpp verifier.cpp worker_main.cpp
  loaded_kernel.cpp separate_epilogue.cpp
  checker.cpp device_copy.cpp operation_edges.cpp operation_verifier.cpp
  fill.cu function_bounds.cu inspect.cu operation_kernels.cu reference.cu)
target_link_libraries(tilesmith_gpu
  PUBLIC tilesmith_jit tilesmith_function tilesmith_process CUDA::cudart_static)

# The kernels include C++20 headers. CMake before 3.25.2 does not know nvcc's flag for that.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
set_property(TARGET tilesmith_gpu PROPERTY CUDA_STANDARD 20)
