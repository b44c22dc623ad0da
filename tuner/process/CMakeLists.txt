add_library(tilesmith_process STATIC channel.cpp child_process.cpp ../trial.cpp)
target_link_libraries(tilesmith_process PUBLIC tilesmith_jit Threads::Threads)
