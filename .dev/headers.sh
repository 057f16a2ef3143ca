# What is done with the public headers by themselves.

dev_check_headers() {
  need_programs python3 pkg-config g++ clang++-19=clang-19
  pkg-config --exists eigen3 || install_packages libeigen3-dev || exit
  local compilers=(clang++-19 g++) eigen
  if has_nvcc; then compilers+=("${CUDACXX:-nvcc}"); else say "going on without nvcc"; fi
  read -r eigen < <(pkg-config --cflags-only-I eigen3)
  python3 "$root/.dev/headers.py" --jobs "$jobs" --eigen "${eigen#-I}" "$@" "${compilers[@]}"
}

dev_reference() {
  need_programs doxygen
  cd "$root" || exit
  rm -rf build/reference && mkdir -p build/reference
  doxygen .dev/Doxyfile || die "Doxygen objects to a comment"
  say "the reference is build/reference/index.html"
}
