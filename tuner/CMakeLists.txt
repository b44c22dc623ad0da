add_subdirectory(process)
add_subdirectory(gpu)
add_subdirectory(bench)
add_subdirectory(workload)

# The GPU's worker times cuBLASLt in the finals.
target_sources(tilesmith_gpu PRIVATE bench/vendor.cpp gpu/vendor_entry.cpp)
target_compile_definitions(tilesmith_gpu PRIVATE
  TILESMITH_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_link_libraries(tilesmith_gpu PRIVATE ${CMAKE_DL_LIBS})

add_library(tilesmith_tuner STATIC
  agenda.cpp
  cache_files.cpp
  compile/binary_map.cpp
  compile/compile_pool.cpp
  compile/compile_worker.cpp
  compile/resources.cpp
  conditions.cpp
  devices.cpp
  doctor.cpp
  finals.cpp
  formats/foreign_results.cpp
  formats/json_file.cpp
  formats/t1_space.cpp
  formats/t4_writer.cpp
  gpu_monitor.cpp
  imports.cpp
  job.cpp
  ladder.cpp
  lane.cpp
  live_gpus.cpp
  pins.cpp
  prepare.cpp
  problem_search.cpp
  recording.cpp
  replay.cpp
  search/climber.cpp
  search/landscape.cpp
  search/model.cpp
  search/search.cpp
  searched.cpp
  seeds.cpp
  shard.cpp
  trial_store.cpp
  tune.cpp
  upkeep.cpp)
target_link_libraries(tilesmith_tuner
  PUBLIC tilesmith_cache tilesmith_gpu tilesmith_process tilesmith_workload
  PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(report)
add_subdirectory(workbench)
add_subdirectory(cli)
