# Chooses a preset, configures it and builds it.

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
cache_dir=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/kindling

# With paths relative to the checkout, ccache serves one checkout's objects to another.
export CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root}
# Without these, ccache leaves alone what uses a precompiled header.
export CCACHE_SLOPPINESS=${CCACHE_SLOPPINESS:-pch_defines,time_macros}
# The CUDA Toolkit's installers leave nvcc off the PATH.
PATH=$PATH:/usr/local/cuda/bin

has_nvcc() { [[ $("${CUDACXX:-nvcc}" --version 2>/dev/null) =~ release\ ([0-9]+) ]] && ((BASH_REMATCH[1] >= 13)); }
has_gpu() { has_nvcc && [[ $(nvidia-smi --list-gpus 2>/dev/null) == GPU* ]]; }

# configure CONDITION: sets `preset` and `build_dir`, with CUDA if the command CONDITION succeeds.
configure() {
  case ${KINDLING_CUDA:-} in
    0) preset=cpu ;;
    1) preset=cuda ;;
    '') if "$1"; then preset=cuda; else preset=cpu; fi ;;
    *) die "KINDLING_CUDA is '$KINDLING_CUDA'; it must be 0 or 1" ;;
  esac
  configure_preset
}

# Configures `preset`, and sets `build_dir`.
configure_preset() {
  build_dir=$root/build/$preset
  need_programs cmake ninja=ninja-build make  # CMake uses make wherever no preset applies
  [[ -n ${CXX:-} ]] || need_programs c++=g++
  local version
  version=$(cmake --version | awk 'NR == 1 { print $3 }')
  printf '3.25\n%s\n' "$version" | sort --version-sort --check=quiet ||
    die "CMake 3.25 or newer is needed, as in Debian 12 and Ubuntu 24.04; this is $version"

  # Only CMake knows whether the libraries are here, since they need not have come from a package.
  say "configuring build/$preset"
  local log
  log=$(cmake -S "$root" --preset "$preset" 2>&1) && return
  install_libraries && log=$(cmake -S "$root" --preset "$preset" 2>&1) && return
  echo "$log" >&2
  [[ $preset != cuda ]] || say "KINDLING_CUDA=0 builds without CUDA"
  die "could not configure build/$preset"
}

build() { cmake --build "$build_dir" --parallel "$jobs" "$@" >&2; }
