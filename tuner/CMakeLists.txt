add_subdirectory(process)
add_subdirectory(gpu)
add_subdirectory(bench)
add_subdirectory(workload)

add_library(tilesmith_tuner STATIC
  agenda.cpp
  cache_files.cpp
  compile/binary_map.cpp
  compile/compile_pool.cpp
  compile/compile_worker.cpp
  compile/resources.cpp
  conditions.cpp
  doctor.cpp
  figures.cpp
  finals.cpp
  formats/foreign_results.cpp
  formats/json_file.cpp
  formats/t1_space.cpp
  formats/t4_writer.cpp
  imports.cpp
  job.cpp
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
  PUBLIC tilesmith_cache tilesmith_gpu tilesmith_process tilesmith_workload)

add_subdirectory(report)
add_subdirectory(workbench)
add_subdirectory(cli)
