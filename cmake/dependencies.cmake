# Eigen and nlohmann/json are headers that only our own sources see. A Python build gets them as wheels, any
# other build from the system. They are found as folders, not packages, so that a parent project's own
# find_package(Eigen3) is neither used nor disturbed.
if(FEWATOMS_PYTHON)
  # pip puts build requirements on sys.path, but not in the interpreter's site-packages.
  execute_process(COMMAND "${Python_EXECUTABLE}" -X utf8 -c "import sys; print(*filter(None, sys.path), sep=';')"
    OUTPUT_VARIABLE python_path OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8 COMMAND_ERROR_IS_FATAL ANY)
endif()

function(fewatoms_find_headers variable header debian_package)
  # NO_CACHE: pip's folders are new in every build.
  find_path(${variable} ${header} HINTS ${python_path} PATH_SUFFIXES ${ARGN} NO_CACHE)
  if(NOT ${variable})
    message(FATAL_ERROR "fewatoms needs ${header}. Install it (Debian: ${debian_package}) or set ${variable}.")
  endif()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()

fewatoms_find_headers(FEWATOMS_EIGEN_DIR Eigen/Core libeigen3-dev cmeel.prefix/include/eigen3 eigen3)
fewatoms_find_headers(FEWATOMS_JSON_DIR nlohmann/json.hpp nlohmann-json3-dev nlohmann_json/include)

find_package(Threads REQUIRED)
if(FEWATOMS_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
