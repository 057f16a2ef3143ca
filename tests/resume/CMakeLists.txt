# test_resume starts resumable_run, kills it, and starts it again.
add_executable(resumable_run resumable_run.cpp)
target_link_libraries(resumable_run PRIVATE kindling::kindling)
kindling_set_warnings(resumable_run)

add_executable(test_resume process.cpp resume_test.cpp)
target_link_libraries(test_resume PRIVATE kindling_test_support)
target_compile_definitions(test_resume PRIVATE KINDLING_RESUMABLE_RUN="$<TARGET_FILE:resumable_run>")
add_dependencies(test_resume resumable_run)
kindling_set_warnings(test_resume)
add_test(NAME resume COMMAND test_resume --gtest_brief=1)
