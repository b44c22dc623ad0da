include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

add_library(tilesmith_jit STATIC
  device.cpp
  driver.cpp
  embedded.cpp
  hash.cpp
  json.cpp
  problem.cpp
  suggest.cpp
  value.cpp)
target_include_directories(tilesmith_jit PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(tilesmith_jit SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

# yaml-cpp's target gained its namespace in 0.8.
if(TARGET yaml-cpp::yaml-cpp)
  set(yaml_target yaml-cpp::yaml-cpp)
else()
  set(yaml_target yaml-cpp)
endif()
target_link_libraries(tilesmith_jit
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE ${yaml_target} Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*)
file(GLOB spaces CONFIGURE_DEPENDS LIST_DIRECTORIES false
     ${PROJECT_SOURCE_DIR}/search_spaces/*.yaml ${PROJECT_SOURCE_DIR}/search_spaces/workloads/*)
tilesmith_embed(tilesmith_jit FUNCTION tilesmith::jit::builtin_files BASE ${PROJECT_SOURCE_DIR}
                FILES ${templates} ${spaces})
