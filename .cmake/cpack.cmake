# What `cpack` makes of an installation: a .tar.gz, and with `-G DEB` a Debian package.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The Kindling maintainers")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION "The headers and the library, with files for CMake and pkg-config.")
string(TOLOWER ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_SYSTEM_NAME)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|[.]git)(/|$)")
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
# dpkg-shlibdeps names what the tool and a shared library load. It cannot know what a static library's user must link.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(library_type STREQUAL "STATIC_LIBRARY")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS zlib1g-dev)
endif()
# Only suggested, since the Toolkit need not have come from a package, and a program need not use MPI.
set(suggested "")
if(KINDLING_CUDA)
  list(APPEND suggested cuda-toolkit-${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
endif()
if(TARGET kindling::mpi)
  list(APPEND suggested mpi-default-dev)
endif()
list(JOIN suggested ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)

include(CPack)
