# A project of its own, since libFuzzer needs clang and the parsers need no backend. `./dev fuzz` runs it.
cmake_minimum_required(VERSION 3.25)
project(kindling_fuzz LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "libFuzzer needs clang, and this is ${CMAKE_CXX_COMPILER_ID}")
endif()
find_package(nlohmann_json 3.10 REQUIRED)
find_package(ZLIB REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
include_directories(${root}/tensor/include ${root}/tensor ${root}/nn/include ${root}/nn)

# The parsers need the rest of tensor/ only to link, so it is built the quickest way.
file(GLOB sources CONFIGURE_DEPENDS ${root}/tensor/src/*.cpp ${root}/tensor/src/ops/*.cpp ${root}/tensor/src/decompositions/*.cpp)
add_library(tensor STATIC ${sources} bare_cpu.cpp)

file(GLOB sources CONFIGURE_DEPENDS ${root}/tensor/src/files/*.cpp ${root}/nn/src/data/*.cpp)
add_library(parsers STATIC ${sources} ${root}/nn/src/train/history.cpp harness.cpp)
set(sanitizers -fsanitize=fuzzer,address,undefined,float-cast-overflow -fno-sanitize-recover=all)
target_compile_options(parsers PUBLIC -O1 -gline-tables-only ${sanitizers})
target_compile_definitions(parsers PUBLIC _GLIBCXX_ASSERTIONS)
target_link_options(parsers PUBLIC ${sanitizers})
target_link_libraries(parsers PRIVATE tensor nlohmann_json::nlohmann_json ZLIB::ZLIB)

file(GLOB fuzzers CONFIGURE_DEPENDS *_fuzzer.cpp)
foreach(source IN LISTS fuzzers)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE parsers)
endforeach()
