# A project of its own. With Kindling installed under PREFIX:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && mpirun -n 2 build/data_parallel
cmake_minimum_required(VERSION 3.25)
project(data_parallel LANGUAGES CXX)

if(NOT TARGET kindling::mpi)
  find_package(kindling REQUIRED COMPONENTS mpi OPTIONAL_COMPONENTS nccl)
endif()

add_executable(data_parallel main.cpp)
target_link_libraries(data_parallel PRIVATE kindling::mpi)
if(TARGET kindling::nccl)
  target_link_libraries(data_parallel PRIVATE kindling::nccl)
  target_compile_definitions(data_parallel PRIVATE HAS_NCCL)
endif()
