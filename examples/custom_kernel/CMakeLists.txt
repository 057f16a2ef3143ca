# A project of its own. With Kindling installed under PREFIX:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/custom_kernel
cmake_minimum_required(VERSION 3.25)
project(custom_kernel LANGUAGES CXX)

if(NOT TARGET kindling::kindling)
  find_package(kindling REQUIRED)
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
  endif()
  enable_language(CUDA)
endif()

add_executable(custom_kernel main.cpp snake.cpp)
target_link_libraries(custom_kernel PRIVATE kindling::kindling)

if(CMAKE_CUDA_COMPILER)
  target_sources(custom_kernel PRIVATE snake_cuda.cu)
  target_compile_definitions(custom_kernel PRIVATE SNAKE_HAS_CUDA)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12 has 3.25.1, which does not know that nvcc takes C++20.
    target_compile_options(custom_kernel PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    target_compile_features(custom_kernel PRIVATE cuda_std_20)
  endif()
endif()
