# Installs what `dev` needs, and only what is missing.

fashion_mnist=/usr/share/datasets/fashion-mnist
library_packages=(libeigen3-dev nlohmann-json3-dev zlib1g-dev libgtest-dev libgmock-dev)

# Worth having, but no reason to go to the network: they come along when something else is installed.
optional_packages=()
command -v ccache >/dev/null || optional_packages+=(ccache)

apt_get() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o Acquire::Retries=1 -o Acquire::http::Timeout=30 -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# install_packages PACKAGE...: says why, and fails, where that cannot be done.
install_packages() {
  if ! have apt-get; then
    say "missing, under Debian's names: $*. There is no apt-get here; use this system's package manager."
    return 1
  fi
  if ((EUID != 0)) && ! have sudo; then
    say "packages are missing, and there is no sudo. As root, run: apt-get install $*"
    return 1
  fi
  say "installing $*"
  apt_get update || say "could not update the package lists; trying the old ones"
  if ! apt_get install --yes --no-install-recommends "$@"; then
    say "could not install $*"
    return 1
  fi
  local package
  for package in "${optional_packages[@]}"; do
    say "installing $package"
    apt_get install --yes --no-install-recommends "$package" || say "going on without $package"
  done
  optional_packages=()
}

# need_programs PROGRAM[=PACKAGE]...
need_programs() {
  local entry missing=()
  for entry; do
    have "${entry%=*}" || missing+=("${entry#*=}")
  done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}" || exit
}

# Fails if there was nothing to install, or no way to.
install_libraries() {
  local package missing=()
  for package in "${library_packages[@]}"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) && install_packages "${missing[@]}"
}

# Any MPI will do, and Open MPI is what is tested.
install_mpi() { { have mpirun && have mpicxx; } || install_packages openmpi-bin libopenmpi-dev; }

# clang 19, with the libraries of its sanitizers and of libFuzzer, and the program that names the lines in their reports.
need_sanitizers() {
  need_programs clang++-19=clang-19 llvm-symbolizer-19=llvm-19
  compgen -G "$(clang++-19 -print-resource-dir)/lib/*/libclang_rt.fuzzer*" >/dev/null ||
    install_packages libclang-rt-19-dev || exit
}

# Puts the versions of ruff and mypy that .dev/requirements.txt names on the PATH, in an environment of their own.
need_python_tools() {
  local venv=$cache_dir/venv requirements=$root/.dev/requirements.txt
  if ! cmp --silent "$requirements" "$venv/requirements.txt" || ! "$venv/bin/python" -c '' 2>/dev/null; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv || exit
    say "installing ruff and mypy into $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$requirements" || die "could not install ruff and mypy"
    cp "$requirements" "$venv"
  fi
  PATH=$venv/bin:$PATH
}
