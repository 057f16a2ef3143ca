# NVTX looks for its tool once, so this is a program of its own.
add_library(nvtx_tool SHARED tool.cpp)
target_include_directories(nvtx_tool SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
kindling_set_warnings(nvtx_tool)

add_executable(test_nvtx nvtx_test.cpp)
target_link_libraries(test_nvtx PRIVATE kindling_test_support nvtx_tool)
target_precompile_headers(test_nvtx REUSE_FROM kindling_test_support)
kindling_set_warnings(test_nvtx)
add_test(NAME nvtx COMMAND test_nvtx --gtest_brief=1)
set_tests_properties(nvtx PROPERTIES ENVIRONMENT NVTX_INJECTION64_PATH=$<TARGET_FILE:nvtx_tool>)
