# The program that bench_cpp.py times. It takes the library in as an embedder would.
cmake_minimum_required(VERSION 3.21)
project(fewatoms_bench LANGUAGES CXX)

add_subdirectory(../.. fewatoms)
add_executable(run_jobs run_jobs.cpp)
target_link_libraries(run_jobs PRIVATE fewatoms::fewatoms)
