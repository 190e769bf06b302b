cmake_minimum_required(VERSION 3.21)
project(fewatoms_example LANGUAGES CXX)

# A parent project may have brought the library in with add_subdirectory.
if(NOT TARGET fewatoms::fewatoms)
  find_package(fewatoms REQUIRED)
endif()

foreach(program tour predict)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE fewatoms::fewatoms)
endforeach()
