# A user's project. It fetches Kindling from the git URL in REPOSITORY, or else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(trainer LANGUAGES CXX)
enable_testing()

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(kindling GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(kindling)
else()
  find_package(kindling 0.1 REQUIRED)
endif()

add_executable(trainer main.cpp)
target_link_libraries(trainer PRIVATE kindling::kindling)
