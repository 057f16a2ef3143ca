kindling_add_part(backends SOURCES src/*.cpp capture/*.cpp cpu/*.cpp USES tensor)
target_compile_options(kindling_backends PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fopenmp-simd>)  # the pragma, not the library
# That pragma is a hint, which not every dtype can follow.
target_compile_options(kindling_backends PRIVATE $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-pass-failed>)

include(${PROJECT_SOURCE_DIR}/.cmake/cpu_kernels.cmake)
kindling_add_cpu_kernels(cpu/simd/table.cpp)

if(KINDLING_CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp cuda/*.cu cuda/jit/*.cpp)
  target_sources(kindling_backends PRIVATE ${cuda_sources})
  include(${PROJECT_SOURCE_DIR}/.cmake/embedded_headers.cmake)
  kindling_embed_headers(
    cuda/adam.cuh cuda/block.cuh cuda/block_shares.cuh cuda/early_start.cuh cuda/gradient.cuh cuda/optimizer.cuh
    cuda/sum_of_squares.cuh cuda/tensor_cores.cuh cuda/jit/adam.cuh cuda/jit/product.cuh cuda/jit/tile.cuh
    src/adam_step.hpp src/scalar_functions.hpp kindling/half.hpp)
  set_source_files_properties(src/no_cuda.cpp PROPERTIES HEADER_FILE_ONLY ON)
  target_compile_features(kindling_backends PRIVATE cuda_std_20)
  target_include_directories(kindling_backends SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(kindling PRIVATE CUDA::cudart_static CUDA::cublasLt CUDA::nvrtc)
endif()
