# Runs the CPU's tests under clang's sanitizers, each kind in the build of its preset.

sanitize_address() {
  install_mpi || go_without "the tests of several processes"
  configure_preset
  build --target tests/all
  # Some tests ask for more memory than there is, and expect an error.
  export ASAN_OPTIONS=allocator_may_return_null=1
  ctest --test-dir "$build_dir/tests" --parallel "$jobs" --output-on-failure --no-tests=error
}

sanitize_thread() {
  configure_preset
  build --target test_threads outside_main
  # The deadlock detector can follow 64 locks at once, and an optimizer holds one for each cell.
  export TSAN_OPTIONS=halt_on_error=1:detect_deadlocks=0
  # Of the op table's tests, one is enough to split every kernel among threads.
  "$build_dir/tests/test_threads" --gtest_brief=1 --gtest_filter='-*Cuda*:*Table*'
  "$build_dir/tests/test_threads" --gtest_brief=1 --gtest_filter='*/Cpu.TableValues*'
  "$build_dir/tests/lifetime/outside_main"
}

dev_sanitize() {
  (($# > 0)) || set -- address thread
  for preset; do
    [[ $preset == address || $preset == thread ]] || die "there is no sanitizer '$preset'; there are address and thread"
  done
  need_sanitizers
  for preset; do "sanitize_$preset"; done
}
