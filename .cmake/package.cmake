# What `cmake --install` lays down beside the headers: the library, and the files that find_package(kindling) reads.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kindling)
get_target_property(library_type kindling TYPE)

# A shared library keeps the way to cuBLASLt, which is seldom on the loader's path.
set_target_properties(kindling PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS kindling EXPORT kindling INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT kindling NAMESPACE kindling:: FILE kindling-targets.cmake DESTINATION ${package_dir})

configure_file(.cmake/kindling-config.cmake.in package/kindling-config.cmake @ONLY)
write_basic_package_version_file(package/kindling-config-version.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
