add_executable(test_distributed checks.cpp job_test.cpp mpi_test.cpp ../resume/process.cpp)
target_link_libraries(test_distributed PRIVATE kindling_test_support kindling::mpi)
target_compile_definitions(test_distributed PRIVATE
  KINDLING_MPIEXEC="${MPIEXEC_EXECUTABLE}" KINDLING_THIS_PROGRAM="$<TARGET_FILE:test_distributed>")
kindling_set_warnings(test_distributed)

add_test(NAME distributed COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:test_distributed> --gtest_brief=1 --gtest_filter=*Mpi*)
add_test(NAME distributed_jobs COMMAND test_distributed --gtest_brief=1 --gtest_filter=Job.*)
set(tests distributed distributed_jobs)
if(TARGET kindling::nccl)
  target_sources(test_distributed PRIVATE cuda/nccl_test.cpp)
  target_link_libraries(test_distributed PRIVATE kindling::nccl)
  add_test(NAME distributed_nccl COMMAND ${MPIEXEC_EXECUTABLE} -n 1 $<TARGET_FILE:test_distributed> --gtest_brief=1 --gtest_filter=Nccl.*)
  list(APPEND tests distributed_nccl)
endif()
# A process that waits for a dead one would wait for ever.
set_tests_properties(${tests} PROPERTIES ENVIRONMENT "${mpirun_environment}" PROCESSORS 2 TIMEOUT 300)
