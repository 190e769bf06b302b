add_executable(fewatoms_fuzz loader.cpp models.cpp mutate.cpp)
target_include_directories(fewatoms_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_link_libraries(fewatoms_fuzz PRIVATE fewatoms::fewatoms)
target_link_options(fewatoms_fuzz PRIVATE -fsanitize=fuzzer)
