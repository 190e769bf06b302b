# Every test_*.cpp here joins one program, which uses doctest.
find_package(doctest CONFIG REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(fewatoms_tests ${test_sources})
target_include_directories(fewatoms_tests PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_link_libraries(fewatoms_tests PRIVATE fewatoms::fewatoms doctest::doctest)
set_target_properties(fewatoms_tests PROPERTIES UNITY_BUILD ${FEWATOMS_UNITY})
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_test(NAME best_level COMMAND fewatoms_tests)
add_test(NAME baseline COMMAND fewatoms_tests)
set_tests_properties(baseline PROPERTIES ENVIRONMENT FEWATOMS_SIMD=baseline)
