# The project looks for nvcc by itself, so tell it what the library was built with.
set(cuda_compiler NOTFOUND)
if(KINDLING_CUDA)
  set(cuda_compiler ${CMAKE_CUDA_COMPILER})
endif()

set(projects custom_kernel)
if(TARGET kindling::mpi)
  list(APPEND projects data_parallel)
endif()

add_test(NAME package COMMAND ${CMAKE_COMMAND}
  -D BUILD_DIR=${PROJECT_BINARY_DIR}
  -D CONFIG=$<CONFIG>
  -D "PROJECTS=${projects}"
  -D HAS_TOOL=${KINDLING_BUILD_EXAMPLES}
  -D "GENERATOR=${CMAKE_GENERATOR}"
  -D CXX_COMPILER=${CMAKE_CXX_COMPILER}
  -D CUDA_COMPILER=${cuda_compiler}
  -D "CXX_FLAGS=${CMAKE_CXX_FLAGS}"
  -P ${CMAKE_CURRENT_SOURCE_DIR}/install_and_use.cmake)
set_tests_properties(package PROPERTIES ENVIRONMENT "${mpirun_environment}")
