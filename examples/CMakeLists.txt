function(kindling_add_example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE kindling::kindling)
  kindling_set_warnings(${name})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  kindling_add_example(${name} ${source})
endforeach()
kindling_add_example(demo demo/main.cpp)
kindling_add_example(gpt gpt/main.cpp)
kindling_add_example(train_csv train_csv/main.cpp)
add_subdirectory(tool)

# This one looks for nvcc by itself, and should find it only if the library uses it.
if(NOT KINDLING_CUDA)
  set(CMAKE_CUDA_COMPILER NOTFOUND)
endif()
add_subdirectory(custom_kernel)
kindling_set_warnings(custom_kernel)

if(TARGET kindling::mpi)
  add_subdirectory(data_parallel)
  kindling_set_warnings(data_parallel)
endif()

if(NOT KINDLING_BUILD_TESTS)
  return()
endif()

# These check their own results.
foreach(name binary_classifier custom_gradient custom_kernel custom_layer custom_optimizer dqn logging_backend pinn)
  if(TARGET ${name})
    add_test(NAME example_${name} COMMAND ${name})
  endif()
endforeach()

if(TARGET data_parallel)
  add_test(NAME example_data_parallel COMMAND ${MPIEXEC_EXECUTABLE} -n 2 $<TARGET_FILE:data_parallel>)
  set_tests_properties(example_data_parallel PROPERTIES ENVIRONMENT "${mpirun_environment}" PROCESSORS 2 TIMEOUT 300)
endif()

add_test(NAME demo_generated COMMAND demo --generated --epochs 2 --min-accuracy 95 --output demo_generated)

# 88.3% is the figure that Fashion-MNIST's authors list for a multilayer perceptron.
set(fashion_mnist /usr/share/datasets/fashion-mnist)
add_test(NAME demo_fashion_mnist COMMAND demo --data ${fashion_mnist} --min-accuracy 88.3 --output demo_fashion_mnist)
set_tests_properties(demo_fashion_mnist PROPERTIES RUN_SERIAL ON)

# The first program reads images.gz and labels.gz in its working folder.
set(folder ${CMAKE_CURRENT_BINARY_DIR}/first_program_run)
file(MAKE_DIRECTORY ${folder})
file(CREATE_LINK ${fashion_mnist}/t10k-images-idx3-ubyte.gz ${folder}/images.gz SYMBOLIC)
file(CREATE_LINK ${fashion_mnist}/t10k-labels-idx1-ubyte.gz ${folder}/labels.gz SYMBOLIC)
add_test(NAME example_first_program COMMAND first_program WORKING_DIRECTORY ${folder})
if(NOT EXISTS ${fashion_mnist})
  set_tests_properties(demo_fashion_mnist example_first_program PROPERTIES DISABLED ON)
endif()

add_test(NAME example_train_csv
  COMMAND ${CMAKE_COMMAND} -D PROGRAM=$<TARGET_FILE:train_csv> -D FOLDER=${CMAKE_CURRENT_BINARY_DIR}/train_csv_run
          -P ${PROJECT_SOURCE_DIR}/tests/data/train_csv.cmake)
add_test(NAME example_train_csv_penguins
  COMMAND ${CMAKE_COMMAND} -D PROGRAM=$<TARGET_FILE:train_csv> -D ROOT=${PROJECT_SOURCE_DIR}
          -P ${PROJECT_SOURCE_DIR}/tests/data/train_csv_penguins.cmake)
set_tests_properties(example_train_csv_penguins PROPERTIES SKIP_REGULAR_EXPRESSION "set KINDLING_SHARED")
