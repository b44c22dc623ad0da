# A file that skips itself whole, for want of a GPU or a framework, makes pytest exit with 5.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  set(label host)
  if(name MATCHES _gpu$)
    set(label gpu)
  endif()
  add_test(NAME python.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND ${Python_EXECUTABLE} -m pytest -q -rsf -p no:cacheprovider ${file})
  set_tests_properties(python.${name} PROPERTIES
    ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python LABELS ${label} SKIP_RETURN_CODE 5)
endforeach()
