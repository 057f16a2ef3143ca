# The formatters, the linters and the type checker.

# select_files [PATH...]: sorts the project's files under the paths, or all of them, into one array for each language.
# The names are relative to the root, which becomes the working folder.
select_files() {
  need_programs git
  local path paths=() file
  for path; do
    [[ -e $path ]] || die "$path does not exist"
    paths+=("$(realpath "$path")")
  done
  cd "$root" || exit
  cpp_files=() cuda_files=() python_files=() typed_files=() shell_files=()
  while IFS= read -r -d '' file; do
    [[ -f $file ]] || continue
    case $file in
      *.cpp | *.hpp) cpp_files+=("$file") ;;
      *.cu | *.cuh) cuda_files+=("$file") ;;
      test_*.py | */test_*.py | *_test.py) python_files+=("$file") ;;
      *.py) python_files+=("$file") && typed_files+=("$file") ;;
      *.sh | dev | .ci/run) shell_files+=("$file") ;;
    esac
  done < <(git ls-files -z --cached --others --exclude-standard -- "${paths[@]}")
  ((${#cpp_files[@]} + ${#cuda_files[@]} + ${#python_files[@]} + ${#shell_files[@]} > 0)) ||
    die "found no C++, CUDA, Python or shell files in ${*:-this git checkout}"
}

dev_format() {
  select_files "$@"
  if ((${#cpp_files[@]} + ${#cuda_files[@]} > 0)); then
    need_programs clang-format-19
    clang-format-19 -i "${cpp_files[@]}" "${cuda_files[@]}"
  fi
  if ((${#python_files[@]} > 0)); then
    need_python_tools
    ruff format --quiet "${python_files[@]}"
  fi
}

# check NAME COMMAND...: a failure is noted, so that one run shows all that there is to fix.
check() {
  say "$1"
  "${@:2}" || failed_checks+=("$1")
}

dev_lint() {
  select_files "$@"
  failed_checks=()
  if ((${#cpp_files[@]} + ${#cuda_files[@]} > 0)); then
    need_programs clang-format-19 clang-tidy-19 python3
    check clang-format clang-format-19 --dry-run --Werror "${cpp_files[@]}" "${cuda_files[@]}"
  fi
  if ((${#shell_files[@]} > 0)); then
    need_programs shellcheck
    # The files under .dev/ are parts of `dev`, and make sense only with it.
    check shellcheck shellcheck --external-sources --check-sourced "${shell_files[@]/#.dev\/*/dev}"
  fi
  if ((${#python_files[@]} > 0)); then
    need_python_tools
    check "ruff format" ruff format --quiet --diff "${python_files[@]}"
    check "ruff check" ruff check --quiet "${python_files[@]}"
    ((${#typed_files[@]} == 0)) || check mypy mypy --no-error-summary "${typed_files[@]}"
  fi
  if ((${#cpp_files[@]} > 0)); then
    install_mpi || say "the files that include mpi.h will fail"
    configure has_nvcc
    check clang-tidy python3 .dev/tidy.py --build "$build_dir" --cache "$cache_dir/tidy" --jobs "$jobs" "${cpp_files[@]}"
  fi
  ((${#failed_checks[@]} == 0)) || die "lint failed: ${failed_checks[*]}"
  say "lint is clean"
}
