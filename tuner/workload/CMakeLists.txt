find_path(CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tilesmith_workload STATIC
  csv_workload.cpp
  cublaslt_log.cpp
  fields.cpp
  function_field.cpp
  input_file.cpp
  recorded.cpp
  tunableop.cpp
  workload.cpp
  yaml_workload.cpp)
target_include_directories(tilesmith_workload SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
target_link_libraries(tilesmith_workload
  PUBLIC tilesmith_jit
  PRIVATE tilesmith_cache tilesmith_function ${CSV_LIBRARY} ZLIB::ZLIB)
