# Eigen comes from the cmeel-eigen wheel in a Python build, and from the system otherwise.
find_package(Eigen3 CONFIG REQUIRED HINTS "${Python_SITELIB}/cmeel.prefix" PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)

find_package(Threads REQUIRED)
if(FEWATOMS_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
