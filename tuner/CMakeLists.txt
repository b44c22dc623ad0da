add_subdirectory(process)
add_subdirectory(gpu)
add_subdirectory(bench)
add_subdirectory(workload)

add_library(tilesmith_tuner STATIC
  agenda.cpp
  cache_files.cpp
  check.cpp
  compile/binary_map.cpp
  compile/compile_pool.cpp
  compile/compile_worker.cpp
  compile/resources.cpp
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

add_executable(tilesmith_cli
  cli/arguments.cpp
  cli/cache_commands.cpp
  cli/commands.cpp
  cli/inputs.cpp
  cli/json_output.cpp
  cli/main.cpp
  cli/progress_bar.cpp
  cli/table.cpp
  cli/text_output.cpp
  cli/tune_command.cpp)
set_target_properties(tilesmith_cli PROPERTIES OUTPUT_NAME tilesmith)
target_compile_definitions(tilesmith_cli PRIVATE TILESMITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilesmith_cli PRIVATE tilesmith_bench tilesmith_tuner CLI11::CLI11)
# These run once, and optimising their templates fully would take most of the build's time. Not -O0:
# the linker gives their copies of the string and JSON templates to the whole program.
set_source_files_properties(cli/arguments.cpp cli/json_output.cpp PROPERTIES COMPILE_OPTIONS -O1)
