add_executable(kindling-tool convert.cpp diff.cpp elements.cpp inspect.cpp main.cpp)
target_link_libraries(kindling-tool PRIVATE kindling::kindling)
kindling_set_warnings(kindling-tool)

# Wherever the prefix is moved, the tool finds a shared library beside it.
file(RELATIVE_PATH library_dir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(kindling-tool PROPERTIES
  OUTPUT_NAME kindling
  INSTALL_RPATH $ORIGIN/${library_dir}
  INSTALL_RPATH_USE_LINK_PATH ON)
if(KINDLING_INSTALL)
  install(TARGETS kindling-tool)
endif()
