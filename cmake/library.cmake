# The static library fewatoms::fewatoms. Files named *.simd.cpp are compiled once per SIMD level, all others
# once, for the oldest processor of the architecture.

set(source_root ${PROJECT_SOURCE_DIR}/cpp/src)
file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS ${source_root}/*.cpp)
file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS ${source_root}/*.simd.cpp)
list(REMOVE_ITEM portable_sources ${vector_sources})

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #ifndef __x86_64__
  #error
  #endif
  int main() {}" FEWATOMS_X86_64)

# clang-cl takes GCC-style options behind a prefix.
if(MSVC)
  set(gnu "/clang:")
endif()

function(fewatoms_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>
                                       PRIVATE ${source_root})
  target_include_directories(${target} SYSTEM PRIVATE ${FEWATOMS_EIGEN_DIR})
  # Renaming Eigen's namespace keeps our copy apart from an embedder's.
  target_compile_definitions(${target} PRIVATE
    Eigen=FewatomsEigen EIGEN_DONT_PARALLELIZE EIGEN_MPL2_ONLY FEWATOMS_VERSION="${PROJECT_VERSION}")
  # These follow a parent project's flags, so its -ffast-math cannot remove our checks for NaN.
  target_compile_options(${target} PRIVATE ${gnu}-Wall ${gnu}-Wextra ${gnu}-fno-fast-math ${gnu}-fno-math-errno)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    INTERPROCEDURAL_OPTIMIZATION OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
endfunction()

function(fewatoms_add_level level)
  set(target fewatoms_${level})
  add_library(${target} OBJECT ${vector_sources})
  fewatoms_configure(${target})
  target_compile_definitions(${target} PRIVATE FEWATOMS_LEVEL=${level} FEWATOMS_LEVEL_NAMESPACE=for${level})
  # Always optimized: a helper that is not inlined would be shared between levels by the linker.
  # Only the sanitizers' build, which runs where it is made and takes far longer, is exempt.
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Sanitize>>:${gnu}-O3> ${gnu}-ffp-contract=fast ${ARGN})
  target_sources(fewatoms PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

add_library(fewatoms STATIC ${portable_sources})
add_library(fewatoms::fewatoms ALIAS fewatoms)
fewatoms_configure(fewatoms)
target_link_libraries(fewatoms PRIVATE Threads::Threads)
# A parent project that names no build type would otherwise get an unoptimized library.
target_compile_options(fewatoms PRIVATE $<$<CONFIG:>:${gnu}-O2>)
# Like Eigen's, the JSON library's namespace is renamed.
target_include_directories(fewatoms SYSTEM PRIVATE ${FEWATOMS_JSON_DIR})
target_compile_definitions(fewatoms PRIVATE nlohmann=fewatoms_nlohmann)
set(uses_openmp OFF)
if(FEWATOMS_OPENMP AND OpenMP_CXX_FOUND)
  set(uses_openmp ON)
  target_link_libraries(fewatoms PRIVATE OpenMP::OpenMP_CXX)
endif()

# The levels of cpp/src/simd/level.hpp that have code of their own.
fewatoms_add_level(Baseline)
if(FEWATOMS_X86_64)
  fewatoms_add_level(Avx2 -mavx2 -mfma -mf16c)
endif()
