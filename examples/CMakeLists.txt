# Builds within tilesmith, or alone against an installed one.
cmake_minimum_required(VERSION 3.22)
project(multiply LANGUAGES CXX)

if(NOT TARGET tilesmith::tilesmith)
  find_package(tilesmith 0.1 REQUIRED)
  find_package(CUDAToolkit REQUIRED)
endif()

add_executable(multiply multiply.cpp)
target_compile_features(multiply PRIVATE cxx_std_17)
target_link_libraries(multiply PRIVATE tilesmith::tilesmith CUDA::cudart_static)
