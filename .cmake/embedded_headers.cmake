# Puts the text of the headers that generated CUDA kernels include into the library, which hands them to NVRTC.
# Each is named as it is included, from the backends' folder or from the tensors' public headers.
function(kindling_embed_headers)
  set(rows "")
  foreach(name ${ARGN})
    set(path ${PROJECT_SOURCE_DIR}/backends/${name})
    if(name MATCHES "^kindling/")
      set(path ${PROJECT_SOURCE_DIR}/tensor/include/${name})
    endif()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND rows "{\"${name}\", R\"header(${text})header\"},\n")
  endforeach()

  file(CONFIGURE OUTPUT embedded_headers.cpp @ONLY CONTENT [[
#include "cuda/jit/headers.hpp"

namespace kindling::detail::cuda {

std::span<const Header> embedded_headers() {
  static constexpr Header all[] = {
@rows@  };
  return all;
}

}  // namespace kindling::detail::cuda
]])
  target_sources(kindling_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
endfunction()
