# vendor.cpp is part of tilesmith_gpu, since tuning times cuBLASLt too.
add_library(tilesmith_bench STATIC
  bench.cpp comparison.cpp config_text.cpp google_benchmark.cpp paired_race.cpp statistics.cpp
  subject.cpp summary.cpp watchdog.cpp)
target_link_libraries(tilesmith_bench
  PUBLIC tilesmith_jit
  PRIVATE tilesmith_api tilesmith_cache tilesmith_gpu benchmark::benchmark)
