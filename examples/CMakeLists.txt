# Builds within tilesmith, or alone against an installed one.
cmake_minimum_required(VERSION 3.22)
project(examples LANGUAGES CXX)

if(NOT TARGET tilesmith::tilesmith)
  find_package(tilesmith 0.1 REQUIRED)
  find_package(CUDAToolkit REQUIRED)
endif()

# Each file is a program.
file(GLOB sources *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_compile_features(${name} PRIVATE cxx_std_17)
  if(name MATCHES ^plain_)
    target_link_libraries(${name} PRIVATE CUDA::cublas CUDA::cudart_static)
  else()
    target_link_libraries(${name} PRIVATE tilesmith::tilesmith CUDA::cudart_static)
  endif()
endforeach()
