# Installs BUILD_DIR, moves the prefix, and builds and runs copies of the example PROJECTS against it, outside the checkout.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND mktemp -d OUTPUT_VARIABLE scratch OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

function(fail text)
  file(REMOVE_RECURSE ${scratch})
  message(FATAL_ERROR "${text}")
endfunction()

function(run)
  execute_process(COMMAND ${ARGV} WORKING_DIRECTORY ${scratch} RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    list(JOIN ARGV " " command)
    fail("${command}: ${status}")
  endif()
endfunction()

run(${CMAKE_COMMAND} --install ${BUILD_DIR} --config "${CONFIG}" --prefix ${scratch}/installed)
file(RENAME ${scratch}/installed ${scratch}/moved)

# The checkout is still there, so a package that pointed into it would work here and nowhere else.
get_filename_component(checkout ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
file(GLOB_RECURSE package_files ${scratch}/moved/*.cmake ${scratch}/moved/*.pc)
foreach(package_file IN LISTS package_files)
  file(READ ${package_file} text)
  foreach(folder ${checkout} ${BUILD_DIR})
    string(FIND "${text}" "${folder}/" position)
    if(position GREATER_EQUAL 0)
      fail("${package_file} refers to ${folder}")
    endif()
  endforeach()
endforeach()

foreach(name IN LISTS PROJECTS)
  file(COPY ${checkout}/examples/${name} DESTINATION ${scratch})
  run(${CMAKE_COMMAND} -S ${name} -B ${name}/build -G ${GENERATOR} -D CMAKE_PREFIX_PATH=${scratch}/moved
    -D CMAKE_CXX_COMPILER=${CXX_COMPILER} -D CMAKE_CUDA_COMPILER=${CUDA_COMPILER} -D "CMAKE_CXX_FLAGS=${CXX_FLAGS}")
  run(${CMAKE_COMMAND} --build ${name}/build)
  run(${scratch}/${name}/build/${name})
endforeach()
if(HAS_TOOL)
  run(${scratch}/moved/bin/kindling inspect ${checkout}/tests/files/fixtures/version1.npy)
endif()

file(REMOVE_RECURSE ${scratch})
