# Builds the CPU's inner loops once for each instruction set. The backend picks one of the builds at run time.
#
# Inline functions of Eigen and the standard library would merge across the builds at link time, and AVX code could end
# up running on a processor without it. So each build is linked on its own first, and then keeps just one global symbol:
# its table of function pointers. Where the tools for that are missing, there is only the baseline build.
function(kindling_add_cpu_kernels source)
  set(instruction_sets baseline)
  find_program(KINDLING_GNU_LD NAMES x86_64-linux-gnu-ld.bfd ld.bfd)  # Not CMAKE_LINKER, which may be lld.
  mark_as_advanced(KINDLING_GNU_LD)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64" AND KINDLING_GNU_LD AND CMAKE_OBJCOPY)
    list(APPEND instruction_sets avx2 avx512)
    set_source_files_properties(cpu/instruction_set.cpp PROPERTIES COMPILE_DEFINITIONS KINDLING_X86_KERNELS)
  endif()
  set(avx2_flags -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)

  foreach(isa IN LISTS instruction_sets)
    set(target kindling_cpu_${isa})
    set(table kindling_${isa}_kernels)
    add_library(${target} OBJECT ${source})
    target_compile_features(${target} PRIVATE cxx_std_20)
    target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/tensor/include)
    target_link_libraries(${target} PRIVATE Eigen3::Eigen)
    target_compile_definitions(${target} PRIVATE KINDLING_KERNEL_TABLE=${table})
    set_target_properties(${target} PROPERTIES
      POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden INTERPROCEDURAL_OPTIMIZATION OFF)
    kindling_set_warnings(${target})
    # Always optimised, since at -O0 Eigen has static initialisers, which would run on any processor. Contraction is off
    # so that a loop's vector body and scalar tail round alike. GCC's AVX-512 headers trip its own warnings.
    target_compile_options(${target} PRIVATE -O2 -fno-lto -fopenmp-simd -fno-math-errno -ffp-contract=off ${${isa}_flags}
      "$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic;-fpeel-loops;-fno-gnu-unique;-Wno-uninitialized;-Wno-maybe-uninitialized>"
      "$<$<CXX_COMPILER_ID:GNU>:-Wno-ignored-attributes;--param=vect-epilogues-nomask=0>")

    if(isa STREQUAL "baseline")
      target_sources(kindling PRIVATE $<TARGET_OBJECTS:${target}>)
      continue()
    endif()
    set(sealed ${CMAKE_CURRENT_BINARY_DIR}/${table}.o)
    # Under clang's AddressSanitizer all objects share one flag, which must stay global too.
    add_custom_command(OUTPUT ${sealed}
      COMMAND ${KINDLING_GNU_LD} -r --force-group-allocation -o ${sealed} $<TARGET_OBJECTS:${target}>
      COMMAND ${CMAKE_OBJCOPY} --keep-global-symbol=${table} --keep-global-symbol=___asan_globals_registered ${sealed}
      DEPENDS ${target} $<TARGET_OBJECTS:${target}>
      COMMENT "Sealing the ${isa} kernels")
    add_custom_target(${target}_sealed DEPENDS ${sealed})
    add_dependencies(kindling ${target}_sealed)
    set_source_files_properties(${sealed} TARGET_DIRECTORY kindling PROPERTIES GENERATED ON EXTERNAL_OBJECT ON)
    target_sources(kindling PRIVATE ${sealed})
  endforeach()
endfunction()
