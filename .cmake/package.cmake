# What `cmake --install` lays down beside the headers: the library, and the files that find_package and pkg-config read.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kindling)
get_target_property(library_type kindling TYPE)

# A shared library keeps the way to cuBLASLt, which is seldom on the loader's path.
set_target_properties(kindling PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS kindling EXPORT kindling INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT kindling NAMESPACE kindling:: FILE kindling-targets.cmake DESTINATION ${package_dir})

configure_file(.cmake/kindling-config.cmake.in package/kindling-config.cmake @ONLY)
write_basic_package_version_file(package/kindling-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})

# The paths in kindling.pc start from its own folder, so the prefix can be moved.
file(RELATIVE_PATH pc_to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_requires "")
set(pc_libraries "")
# There is no shared library beside a static one, so its dependencies are needed with or without --static.
if(library_type STREQUAL "STATIC_LIBRARY")
  set(pc_requires zlib)
  set(pc_libraries -pthread)
  if(KINDLING_CUDA)
    string(APPEND pc_libraries " -L${CUDAToolkit_LIBRARY_DIR} -Wl,-rpath,${CUDAToolkit_LIBRARY_DIR}"
      " -lcudart_static -lcublasLt -lnvrtc -ldl -lrt")
  endif()
endif()
configure_file(.cmake/kindling.pc.in kindling.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kindling.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
