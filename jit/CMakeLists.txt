include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(tilesmith_jit STATIC ${sources})
target_include_directories(tilesmith_jit PUBLIC ${PROJECT_SOURCE_DIR})
target_include_directories(tilesmith_jit SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

# The last places in which the toolkit's libraries and headers are looked for at run time.
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include_dir)
set_property(SOURCE compile/toolkit.cpp PROPERTY COMPILE_DEFINITIONS
             TILESMITH_CUDA_INCLUDE_DIR="${cuda_include_dir}"
             TILESMITH_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")

# Unoptimised, these make every test that enumerates a real space ten times slower.
set_property(SOURCE expression/evaluator.cpp strategy/point.cpp strategy/space.cpp
             PROPERTY COMPILE_OPTIONS $<$<NOT:$<CONFIG:Release>>:-O2>)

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
file(GLOB_RECURSE spaces CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/search_spaces/*.yaml
     ${PROJECT_SOURCE_DIR}/search_spaces/*.csv)
tilesmith_embed(tilesmith_jit FUNCTION tilesmith::jit::builtin_files BASE ${PROJECT_SOURCE_DIR}
                FILES ${templates} ${spaces})

list(FILTER spaces INCLUDE REGEX "[.]yaml$")
add_executable(preparse_yaml ${PROJECT_SOURCE_DIR}/cmake/preparse_yaml.cpp
               base/hash.cpp base/suggest.cpp base/text_file.cpp base/yaml.cpp)
set_target_properties(preparse_yaml PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(preparse_yaml PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(preparse_yaml PRIVATE fmt::fmt ${yaml_target})
set(trees ${CMAKE_CURRENT_BINARY_DIR}/yaml_trees)
add_custom_command(OUTPUT ${trees} COMMAND preparse_yaml ${trees} ${spaces}
                   DEPENDS preparse_yaml ${spaces} VERBATIM)
tilesmith_embed(tilesmith_jit FUNCTION tilesmith::jit::preparsed_files
                BASE ${CMAKE_CURRENT_BINARY_DIR} FILES ${trees})
