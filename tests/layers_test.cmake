# Checks that a folder includes only itself and the folders before it. Needs -DSOURCE=<the root>.
set(layers
  jit/base jit/problem jit/expression jit/strategy jit/compile jit/launch
  cache/include/tilesmith cache/store cache/choice cache/runtime cache/quantise cache/routing
  cache/cublas cache/cublas/front cache/cublas/core
  tuner/files tuner/trials tuner/process tuner/search tuner/compile tuner/workload
  tuner/gpu tuner/gpu/verify tuner/gpu/timing tuner/gpu/vendor tuner/gpu/worker
  tuner/run tuner/exchange tuner/bench tuner/report tuner/workbench tuner/cli)

function(layer_of file result)
  cmake_path(GET file PARENT_PATH folder)
  list(FIND layers "${folder}" index)
  if(index EQUAL -1)
    message(SEND_ERROR "${file} is in none of the layers")
  endif()
  set(${result} ${index} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE files RELATIVE ${SOURCE} ${SOURCE}/jit/* ${SOURCE}/cache/* ${SOURCE}/tuner/*)
list(FILTER files INCLUDE REGEX "[.](c|h|cpp|hpp|cu|cuh)$")
list(FILTER files EXCLUDE REGEX "^tuner/workbench/starter/")  # What `tilesmith new` writes out.
if(NOT files)
  message(FATAL_ERROR "there are no sources under '${SOURCE}'")
endif()
foreach(file IN LISTS files)
  layer_of(${file} own)
  file(STRINGS ${SOURCE}/${file} includes REGEX "^#include \"(jit|cache|tuner)/")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  foreach(header IN LISTS includes)
    layer_of(${header} other)
    if(other GREATER own)
      message(SEND_ERROR "${file} includes ${header}, from a later layer")
    endif()
  endforeach()
endforeach()
