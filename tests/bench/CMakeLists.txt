add_executable(kindling-bench main.cpp measure.cpp options.cpp workloads.cpp)
target_link_libraries(kindling-bench PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench)

# This times nothing worth reading: it shows that every workload runs, and trains alike eagerly and compiled.
if(KINDLING_BUILD_TESTS)
  add_test(NAME bench COMMAND kindling-bench --device best --seconds 0.01)
endif()

add_executable(kindling-bench-files files.cpp)
target_link_libraries(kindling-bench-files PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench-files)
