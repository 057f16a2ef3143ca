find_package(GTest REQUIRED)

add_library(kindling_test_support OBJECT)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
target_sources(kindling_test_support PRIVATE ${support_sources})
target_include_directories(kindling_test_support PUBLIC .)
target_link_libraries(kindling_test_support PUBLIC kindling::kindling GTest::gmock GTest::gtest_main)
# The work is done in the library, so optimising the tests would only make them slower to build.
target_compile_options(kindling_test_support PUBLIC -O0)
kindling_set_warnings(kindling_test_support)
foreach(header gmock/gmock.h cmath kindling/autodiff.hpp kindling/compile.hpp kindling/ops.hpp)
  target_precompile_headers(kindling_test_support PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
endforeach()

# One program for each folder: tests/tensor/*.cpp becomes test_tensor.
foreach(suite tensor files backends capture autograd nn data train memory)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    add_executable(test_${suite} ${sources})
    target_link_libraries(test_${suite} PRIVATE kindling_test_support Eigen3::Eigen)
    target_precompile_headers(test_${suite} REUSE_FROM kindling_test_support)
    kindling_set_warnings(test_${suite})
    add_test(NAME ${suite} COMMAND test_${suite} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
target_link_libraries(test_data PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
add_subdirectory(lifetime)
add_subdirectory(resume)
if(TARGET kindling::mpi)
  add_subdirectory(distributed)
else()
  foreach(name distributed distributed_jobs distributed_nccl)
    add_test(NAME ${name} COMMAND false)
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endforeach()
endif()

# These tests also reach the backends' private headers.
target_include_directories(test_memory PRIVATE ${PROJECT_SOURCE_DIR}/backends)
target_include_directories(test_backends PRIVATE ${PROJECT_SOURCE_DIR}/backends)
if(KINDLING_CUDA)
  file(GLOB sources CONFIGURE_DEPENDS backends/cuda/*.cpp backends/cuda/*.cu)
  target_sources(test_backends PRIVATE ${sources})
  target_link_libraries(test_backends PRIVATE CUDA::cudart_static CUDA::nvrtc)
  add_subdirectory(backends/cuda/nvtx)
endif()

# The files that start threads, or split kernels among them, as one program for ThreadSanitizer.
file(GLOB tensor_helpers CONFIGURE_DEPENDS tensor/*.cpp)
list(FILTER tensor_helpers EXCLUDE REGEX "_test.cpp$")
add_executable(test_threads EXCLUDE_FROM_ALL
  autograd/threads_test.cpp backends/thread_pool_test.cpp capture/fusion_test.cpp capture/profiler_test.cpp
  capture/signature_test.cpp capture/training_test.cpp data/dataset_test.cpp files/round_trip_test.cpp
  files/safetensors_test.cpp nn/autocast_test.cpp nn/coarse_kernels_test.cpp nn/module_test.cpp
  tensor/random_test.cpp tensor/semantics_test.cpp tensor/table_test.cpp ${tensor_helpers})
target_include_directories(test_threads PRIVATE ${PROJECT_SOURCE_DIR}/backends)
target_link_libraries(test_threads PRIVATE kindling_test_support)
target_precompile_headers(test_threads REUSE_FROM kindling_test_support)

# The runs above use the best instruction set. These repeat what depends on it with the others.
foreach(isa baseline avx2)
  add_test(NAME backends_${isa} COMMAND test_backends --gtest_brief=1 --gtest_filter=Backends/Cpu.*:Devices.*)
  add_test(NAME tensor_${isa} COMMAND test_tensor --gtest_brief=1 --gtest_filter=Backends/Cpu.*-*Huge*)
  add_test(NAME nn_${isa} COMMAND test_nn --gtest_brief=1 --gtest_filter=*Cpu.Kernels*)
  add_test(NAME capture_${isa} COMMAND test_capture --gtest_brief=1 --gtest_filter=*Cpu.Fus*)
  set_tests_properties(backends_${isa} tensor_${isa} nn_${isa} capture_${isa} PROPERTIES ENVIRONMENT KINDLING_CPU_ISA=${isa})
endforeach()

# The files' tests build zip archives, and read what is expected of other programs' files.
target_link_libraries(test_files PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)

if(KINDLING_BUILD_EXAMPLES)
  add_executable(test_tool tool/tool_test.cpp)
  target_link_libraries(test_tool PRIVATE kindling_test_support)
  target_compile_definitions(test_tool PRIVATE KINDLING_TOOL="$<TARGET_FILE:kindling-tool>")
  add_dependencies(test_tool kindling-tool)
  kindling_set_warnings(test_tool)
  add_test(NAME tool COMMAND test_tool --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()

# Built with the tests, but run only by `./dev parity`, since their other halves need Python's packages.
add_executable(kindling-interop interop/main.cpp)
target_link_libraries(kindling-interop PRIVATE kindling::kindling)
kindling_set_warnings(kindling-interop)
add_executable(kindling-interop-logs interop/logs.cpp)
target_link_libraries(kindling-interop-logs PRIVATE kindling::kindling)
kindling_set_warnings(kindling-interop-logs)

# An emulated processor from before AVX stops at the first instruction that has leaked out of the newer kernels.
find_program(KINDLING_QEMU qemu-x86_64)
mark_as_advanced(KINDLING_QEMU)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  add_test(NAME without_avx COMMAND ${KINDLING_QEMU} -cpu Nehalem $<TARGET_FILE:test_nn> --gtest_brief=1
    --gtest_filter=*Cpu.KernelsAreWhatTrainingReaches:*Cpu.Activations*:*Cpu.Softmax*)
  add_test(NAME checksum_without_avx COMMAND ${KINDLING_QEMU} -cpu Nehalem $<TARGET_FILE:test_files> --gtest_brief=1
    --gtest_filter=Safetensors.Hashes*)
  if(NOT KINDLING_QEMU)
    set_tests_properties(without_avx checksum_without_avx PROPERTIES DISABLED ON)
  endif()
endif()
