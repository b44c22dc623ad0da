execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3 CONFIG REQUIRED)

function(add_native_module target)
  nanobind_add_module(${target} NB_SUPPRESS_WARNINGS ${ARGN}
                      native/block_scales.cpp native/call.cpp native/experts.cpp native/matrix.cpp
                      native/module.cpp native/quantise.cpp native/routing.cpp native/types.cpp)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE tilesmith fmt::fmt)
  # A RUNPATH would hide the interpreter's RPATH. Under conda, importing us first would then load the
  # system's libstdc++, which is too old for conda's PyTorch.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME _native INSTALL_RPATH $ORIGIN)
endfunction()

# What goes into a wheel. Its module runs on every Python from 3.10, because it leaves what depends
# on the version to the nanobind-backend package.
add_native_module(tilesmith_wheel BACKEND_MODULE nanobind_backend)
set_target_properties(tilesmith_wheel PROPERTIES
  EXCLUDE_FROM_ALL ON EXPORT_COMPILE_COMMANDS OFF  # The other module has the same sources.
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/abi3)
add_dependencies(tilesmith_wheel tilesmith_cli tilesmith_cublas)

set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS tilesmith_wheel DESTINATION tilesmith ${in_wheel})
install(PROGRAMS $<TARGET_FILE:tilesmith_cli> DESTINATION tilesmith/bin ${in_wheel})
# A wheel holds no links, so a library goes in under the name that the loader asks for.
install(PROGRAMS $<TARGET_FILE:tilesmith> DESTINATION tilesmith ${in_wheel}
        RENAME $<TARGET_SONAME_FILE_NAME:tilesmith>)
install(PROGRAMS $<TARGET_FILE:tilesmith_cublas> DESTINATION tilesmith/lib ${in_wheel}
        RENAME $<TARGET_SONAME_FILE_NAME:tilesmith_cublas>)
install(TARGETS tilesmith_cublas_core tilesmith_cublas_compile DESTINATION tilesmith/lib ${in_wheel})
if(SKBUILD)
  return()
endif()

# This build folder's python/ is ready for PYTHONPATH, with links to the sources and the command.
add_native_module(tilesmith_python)
set(package ${CMAKE_CURRENT_BINARY_DIR}/tilesmith)
set_target_properties(tilesmith_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tilesmith ${package}/bin/tilesmith SYMBOLIC)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tilesmith
     tilesmith/*.py tilesmith/*.pyi)
foreach(name IN LISTS sources ITEMS py.typed torch)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tilesmith/${name} ${package}/${name} SYMBOLIC)
endforeach()
