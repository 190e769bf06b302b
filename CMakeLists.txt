cmake_minimum_required(VERSION 3.21...4.1)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(fewatoms VERSION ${version} LANGUAGES CXX)

option(FEWATOMS_PYTHON "Build the Python module" ${SKBUILD})
option(FEWATOMS_TESTS "Build the C++ tests" OFF)
option(FEWATOMS_OPENMP "Use OpenMP where the compiler has it" ON)
option(FEWATOMS_INSTALL "Install the C++ library and its CMake package" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

if(FEWATOMS_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(cmake/dependencies.cmake)
include(cmake/library.cmake)
if(FEWATOMS_INSTALL)
  include(cmake/install.cmake)
endif()

if(FEWATOMS_PYTHON)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  # NO_EXTRAS keeps link-time optimisation off: it could move AVX2 code into baseline functions.
  pybind11_add_module(_core NO_EXTRAS OPT_SIZE ${binding_sources})
  target_link_libraries(_core PRIVATE fewatoms::fewatoms)
  install(TARGETS _core DESTINATION fewatoms COMPONENT python)
endif()

if(FEWATOMS_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
