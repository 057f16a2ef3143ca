# The settings that all of Kindling's own targets share.
function(kindling_set_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  if(KINDLING_WERROR)
    set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ON)
  endif()
endfunction()

# A shared library is good for the programs that were built with its minor version.
function(kindling_set_version target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()

# Adds one of the four parts of the library: the current folder's `include/`, and the sources that match SOURCES.
# A part sees the public headers of the parts that it USES and no others, which keeps dependencies pointing one way.
function(kindling_add_part name)
  cmake_parse_arguments(PARSE_ARGV 1 part "" "" "SOURCES;USES")
  file(GLOB sources CONFIGURE_DEPENDS ${part_SOURCES})
  list(TRANSFORM part_USES PREPEND kindling_)

  set(target kindling_${name})
  add_library(${target} OBJECT ${sources})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PUBLIC include PRIVATE .)
  target_link_libraries(${target} PUBLIC ${part_USES})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-semantic-interposition>)
  kindling_set_warnings(${target})
  # Parsing these is about half of a file's compile time. The linter goes without them, so it sees a missing include.
  foreach(header algorithm array atomic cmath functional map memory mutex unordered_map
                 kindling/backend.hpp kindling/detail/building_blocks.hpp kindling/ops.hpp)
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
  endforeach()

  target_sources(kindling PRIVATE $<TARGET_OBJECTS:${target}>)
  target_include_directories(kindling PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  if(KINDLING_INSTALL)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
endfunction()
