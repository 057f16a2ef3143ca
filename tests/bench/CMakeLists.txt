add_executable(kindling-bench main.cpp measure.cpp options.cpp side_path.cpp training.cpp)
target_link_libraries(kindling-bench PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench)

# This times nothing worth reading: it shows that every workload runs, and trains alike eagerly and compiled.
if(KINDLING_BUILD_TESTS)
  add_test(NAME bench COMMAND kindling-bench --device best --seconds 0.01 --batch-scale 0.1 --width-scale 0.4)
endif()

add_executable(kindling-bench-files files.cpp)
target_link_libraries(kindling-bench-files PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench-files)

add_executable(kindling-bench-overheads fma_peak.cpp overheads.cpp)
target_link_libraries(kindling-bench-overheads PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench-overheads)

add_executable(kindling-bench-fit fit.cpp)
target_link_libraries(kindling-bench-fit PRIVATE kindling::kindling)
kindling_set_warnings(kindling-bench-fit)
