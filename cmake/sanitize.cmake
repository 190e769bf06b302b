# The build type Sanitize: ASan, UBSan and, with Clang, the coverage that guides the fuzzer.
add_compile_options(-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
  $<$<CXX_COMPILER_ID:Clang>:-fsanitize=fuzzer-no-link>)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(-fsanitize=address,undefined)
