file(GLOB sources CONFIGURE_DEPENDS store/*.cpp choice/*.cpp runtime/*.cpp quantise/*.cpp)
set(api_sources runtime/api.cpp runtime/instantiate.cpp quantise/api.cpp routing/api.cpp)
list(TRANSFORM api_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${api_sources})
add_library(tilesmith_cache STATIC ${sources})
target_include_directories(tilesmith_cache PUBLIC include)
target_link_libraries(tilesmith_cache PUBLIC tilesmith_jit PRIVATE SQLite::SQLite3 Threads::Threads)

# Builds a source in as PTX that any card and driver run: tilesmith::cache::NAME_ptx() gives it.
# The arguments after the source are the headers that it includes.
function(embed_ptx name source)
  set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
  set(portable_ptx ${PROJECT_SOURCE_DIR}/cmake/portable_ptx.cmake)
  add_custom_command(
    OUTPUT ${ptx}
    COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CXX_COMPILER} -std=c++17 -ptx -arch=compute_75
            -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.newest.ptx
    COMMAND ${CMAKE_COMMAND} -DIN=${name}.newest.ptx -DOUT=${ptx} -P ${portable_ptx}
    # This fails if the code needs anything of a later PTX version.
    COMMAND ${CUDAToolkit_BIN_DIR}/ptxas -O0 -arch=sm_75 ${ptx} -o ${name}.cubin
    DEPENDS ${source} ${ARGN} ${portable_ptx}
    VERBATIM)
  target_sources(tilesmith_cache PRIVATE ${ptx})
  tilesmith_embed(tilesmith_cache FUNCTION tilesmith::cache::${name}_ptx
                  BASE ${CMAKE_CURRENT_BINARY_DIR} FILES ${ptx})
endfunction()

set(tables ${PROJECT_SOURCE_DIR}/jit/problem/types.hpp ${PROJECT_SOURCE_DIR}/jit/problem/packing.hpp)
embed_ptx(generic choice/generic.cu ${tables})
embed_ptx(quantise quantise/kernels.cu ${tables} quantise/activation_jobs.hpp quantise/bits.hpp
          quantise/places.cuh quantise/table.hpp quantise/weight_jobs.hpp)
embed_ptx(routing routing/kernels.cu ${tables} quantise/activation_jobs.hpp quantise/bits.hpp
          quantise/places.cuh routing/jobs.hpp)
tilesmith_embed(tilesmith_cache FUNCTION tilesmith::cache::generic_yaml
                BASE ${CMAKE_CURRENT_SOURCE_DIR}/choice FILES generic.yaml)

file(GLOB tuned_files CONFIGURE_DEPENDS tuned/*.jsonl)
tilesmith_embed(tilesmith_cache FUNCTION tilesmith::cache::tuned_files
                BASE ${CMAKE_CURRENT_SOURCE_DIR}/tuned FILES ${tuned_files})

# The API's functions, apart from the shared library so that a program can have them built in.
add_library(tilesmith_api OBJECT ${api_sources})
target_compile_definitions(tilesmith_api PRIVATE TILESMITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(tilesmith_api PUBLIC tilesmith_cache)

# Hidden visibility alone would still export the standard library's templates.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/runtime/exports.map)
add_library(tilesmith SHARED)
add_library(tilesmith::tilesmith ALIAS tilesmith)
target_include_directories(tilesmith PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(tilesmith PRIVATE tilesmith_api)
target_link_options(tilesmith PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
set_target_properties(tilesmith PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})

add_subdirectory(cublas)
