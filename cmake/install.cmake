# The component "development": the library, its headers and the files behind find_package(fewatoms).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fewatoms)
configure_package_config_file(cmake/fewatoms-config.cmake.in fewatoms-config.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(fewatoms-config-version.cmake COMPATIBILITY SameMinorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS fewatoms EXPORT fewatoms-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/fewatoms TYPE INCLUDE)
install(EXPORT fewatoms-targets NAMESPACE fewatoms:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/fewatoms-config.cmake ${PROJECT_BINARY_DIR}/fewatoms-config-version.cmake
  DESTINATION ${package_dir})
install(FILES LICENSE NOTICE TYPE DOC)
install(DIRECTORY licenses TYPE DOC)
