# Builds the fuzzers in tests/fuzz, and runs them one after another.

# seeds_for NAME: the files to start from, with commas between them.
seeds_for() {
  local folder folders=()
  for folder in "$root/tests/fuzz/seeds" "$root/tests/files/fixtures" "${KINDLING_SHARED:-$root/../shared}/format-files"; do
    [[ ! -d $folder ]] || folders+=("$(realpath "$folder")")
  done
  find "${folders[@]}" -type f -name "*.$1" | paste --serial --delimiters=, | tr --delete '\n'
}

# run_fuzzer NAME SECONDS
run_fuzzer() {
  local folder=$build_dir/runs/$1 dictionary=$root/tests/fuzz/dictionaries/$1.dict
  # No input this short can justify an allocation this large.
  local options=(-max_len=4096 -malloc_limit_mb=64 -timeout=10 "-seed_inputs=$(seeds_for "$1")")
  if (($2 > 0)); then options+=("-max_total_time=$2"); else options+=(-runs=0); fi
  [[ ! -f $dictionary ]] || options+=("-dict=$dictionary")
  mkdir -p "$folder/corpus"
  if ! (cd "$folder" && "$build_dir/$1_fuzzer" "${options[@]}" corpus 2>log); then
    tail --lines=60 "$folder/log" >&2
    die "$1_fuzzer found a fault; its input and log are in $folder"
  fi
  say "$1: $(grep --word-regexp DONE "$folder/log")"
}

dev_fuzz() {
  local seconds=300 name
  if [[ ${1:-} == --seconds ]]; then
    [[ ${2:-} =~ ^[0-9]+$ ]] || die "--seconds needs a whole number"
    seconds=$2 && shift 2
  fi
  local names=("$@")
  (($# > 0)) || mapfile -t names < <(basename --suffix=_fuzzer.cpp "$root"/tests/fuzz/*_fuzzer.cpp)
  for name in "${names[@]}"; do
    [[ -f $root/tests/fuzz/${name}_fuzzer.cpp ]] || die "there is no tests/fuzz/${name}_fuzzer.cpp"
  done

  need_programs cmake ninja=ninja-build
  need_sanitizers
  build_dir=$root/build/fuzz
  local configure=(cmake -S "$root/tests/fuzz" -B "$build_dir" -G Ninja -D CMAKE_CXX_COMPILER=clang++-19)
  if have ccache; then configure+=(-D CMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  "${configure[@]}" &>/dev/null || { install_libraries || true; "${configure[@]}" >&2; }
  build --target "${names[@]/%/_fuzzer}"
  for name in "${names[@]}"; do run_fuzzer "$name" "$seconds"; done
}
