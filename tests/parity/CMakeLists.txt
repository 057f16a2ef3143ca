# Built with the tests, but run only by `./dev parity`, since its other half needs PyTorch.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kindling-parity ${sources})
target_link_libraries(kindling-parity PRIVATE kindling::kindling)
kindling_set_warnings(kindling-parity)
target_compile_options(kindling-parity PRIVATE -O0)  # as the tests are
