# The static library fewatoms::fewatoms. Files named *.simd.cpp are compiled once per SIMD level, all others
# once, for the oldest processor of the architecture.

set(source_root ${PROJECT_SOURCE_DIR}/cpp/src)
file(GLOB_RECURSE portable_sources CONFIGURE_DEPENDS ${source_root}/*.cpp)
file(GLOB_RECURSE vector_sources CONFIGURE_DEPENDS ${source_root}/*.simd.cpp)
list(REMOVE_ITEM portable_sources ${vector_sources})

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" FEWATOMS_X86_64)
check_cxx_symbol_exists(__aarch64__ "" FEWATOMS_AARCH64)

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

# fewatoms_add_level(NAME LEVEL tag SOURCES files... OPTIONS flags...)
function(fewatoms_add_level name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" LEVEL "SOURCES;OPTIONS")
  set(target fewatoms_${name})
  add_library(${target} OBJECT ${arg_SOURCES})
  fewatoms_configure(${target})
  target_compile_definitions(${target} PRIVATE FEWATOMS_LEVEL=${arg_LEVEL} FEWATOMS_LEVEL_NAMESPACE=for${name})
  # Always optimized: a helper that is not inlined would be shared between levels by the linker.
  # Only the sanitizers' build, which runs where it is made and takes far longer, is exempt.
  target_compile_options(${target} PRIVATE
    $<$<NOT:$<CONFIG:Sanitize>>:${gnu}-O3> ${gnu}-ffp-contract=fast ${arg_OPTIONS})
  target_sources(fewatoms PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

add_library(fewatoms STATIC ${portable_sources})
add_library(fewatoms::fewatoms ALIAS fewatoms)
fewatoms_configure(fewatoms)
target_link_libraries(fewatoms PRIVATE Threads::Threads)
# The files of a subject are compiled as one, which takes a third of the time.
set_target_properties(fewatoms PROPERTIES UNITY_BUILD ${FEWATOMS_UNITY} UNITY_BUILD_MODE GROUP)
# GCC then takes them for headers, and warns of their private types.
target_compile_options(fewatoms PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
foreach(source IN LISTS portable_sources)
  file(RELATIVE_PATH path ${source_root} ${source})
  string(REGEX MATCH "^(networks/)?[a-z]+" folder ${path})
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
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
fewatoms_add_level(Baseline LEVEL Baseline SOURCES ${vector_sources})
if(FEWATOMS_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  fewatoms_add_level(Avx2 LEVEL Avx2 SOURCES ${vector_sources} OPTIONS ${avx2})

  # These files work on padded arrays, which fill vectors of 64 bytes. The others work on rows as short as a line
  # of a patch, and their headers give AVX-512 the kernels of AVX2. Files that share a layout must share a width.
  set(wide_sources ${vector_sources})
  list(FILTER wide_sources INCLUDE REGEX
    "/cpp/src/(coding/((lasso|nnls|omp)/[^/]*|tile)|linalg/[^/]*|restoration/stacks|search/[^/]*_product)\\.simd\\.cpp$")
  if(FEWATOMS_EMULATE_AVX512)
    fewatoms_add_level(EmulatedAvx512 LEVEL Avx512 SOURCES ${wide_sources}
      OPTIONS ${avx2} -DFEWATOMS_WIDE -Wno-psabi -include ${PROJECT_SOURCE_DIR}/cpp/tests/emulated_avx512.hpp)
    set_source_files_properties(${source_root}/simd/level.cpp PROPERTIES COMPILE_DEFINITIONS FEWATOMS_EMULATE_AVX512)
  else()
    fewatoms_add_level(Avx512 LEVEL Avx512 SOURCES ${wide_sources}
      OPTIONS ${avx2} -DFEWATOMS_WIDE -mavx512f -mavx512vl -mavx512bw -mavx512dq -mavx512vnni)
  endif()
elseif(FEWATOMS_AARCH64)
  # GCC's early scheduling would hoist so many loads that the sums spill.
  fewatoms_add_level(DotProd LEVEL DotProd SOURCES ${source_root}/search/int8_product.simd.cpp
    OPTIONS ${gnu}-march=armv8.2-a+dotprod $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()
