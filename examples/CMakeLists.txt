add_executable(multiply multiply.cpp)
target_link_libraries(multiply PRIVATE tilesmith::tilesmith CUDA::cudart_static)
