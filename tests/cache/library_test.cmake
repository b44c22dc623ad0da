# What libtilesmith exports and needs, and what the example does without a GPU.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=posix ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "tilesmith_[a-z_]+ T [0-9a-f ]+\n" "" others "${symbols}")
if(NOT others STREQUAL "")
  message(FATAL_ERROR "libtilesmith must export the API and nothing else:\n${symbols}")
endif()

file(GLOB api_headers ${CMAKE_CURRENT_LIST_DIR}/../../cache/include/tilesmith/*.h)
foreach(header ${api_headers})
  file(READ ${header} text)
  string(REGEX MATCHALL "\nTILESMITH_API[^(]+" declarations "${text}")
  foreach(declaration ${declarations})
    string(REGEX MATCH "[a-z_]+$" name "${declaration}")
    if(NOT symbols MATCHES "${name} T")
      message(FATAL_ERROR "libtilesmith does not export ${name}")
    endif()
  endforeach()
endforeach()

execute_process(COMMAND ${OBJDUMP} --private-headers ${LIBRARY}
                OUTPUT_VARIABLE headers COMMAND_ERROR_IS_FATAL ANY)
if(headers MATCHES "NEEDED +(lib(cuda|cublas|curand|nvrtc|benchmark)[^\n]*)")
  message(FATAL_ERROR "libtilesmith must not link ${CMAKE_MATCH_1}")
endif()

set(ENV{CUDA_VISIBLE_DEVICES} -1)
execute_process(COMMAND ${EXAMPLE} RESULT_VARIABLE status ERROR_VARIABLE complaint)
if(NOT status EQUAL 3 OR NOT complaint MATCHES "^multiply: .")
  message(FATAL_ERROR "without a GPU the example must exit 3, not ${status}: ${complaint}")
endif()
