# An embedder that makes things hard: no build type, and its own Eigen under other flags.
cmake_minimum_required(VERSION 3.21)
project(embedder LANGUAGES CXX)

find_package(Eigen3 CONFIG REQUIRED)
if(FEWATOMS_SOURCE)
  add_compile_options(-ffast-math)
  add_subdirectory(${FEWATOMS_SOURCE} fewatoms)
  add_subdirectory(../../examples/embedding example)
else()
  find_package(fewatoms REQUIRED)
endif()

add_executable(code_with_omp code_with_omp.cpp)
target_compile_options(code_with_omp PRIVATE -march=native -ffast-math)
target_link_libraries(code_with_omp PRIVATE fewatoms::fewatoms Eigen3::Eigen)
