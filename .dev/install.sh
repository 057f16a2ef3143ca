# Builds and runs tests/package/trainer outside the checkout, with Kindling installed in each way that the manual gives.

# quietly COMMAND...: shows the output only of a command that fails. What it compiles in `scratch` serves the next run.
quietly() {
  CCACHE_BASEDIR=$scratch "$@" &>"$scratch/log" && return
  cat "$scratch/log" >&2
  die "failed: $*"
}

# train COMMAND...: runs a trainer in an empty folder. Each must also read the model that the first one saved.
train() {
  local first=$scratch/first.safetensors earlier=()
  [[ ! -f $first ]] || earlier=("$first")
  rm -rf "$scratch/run" && mkdir "$scratch/run"
  quietly env --chdir="$scratch/run" "$@" "${earlier[@]}"
  [[ -s $scratch/run/model.safetensors ]] || die "$* saved no model"
  [[ -f $first ]] || cp "$scratch/run/model.safetensors" "$first"
}

# use_prefix FOLDER: moves an installation to `prefix`. With one place for all, ccache compiles the trainer once.
use_prefix() {
  rm -rf "$prefix"
  mv "$1" "$prefix"
  quietly "$prefix/bin/kindling" inspect "$root/tests/files/fixtures/version1.npy"
}

train_by_find_package() {
  local folder=$scratch/by_find_package
  quietly cmake -S "$scratch/trainer" -B "$folder" -G Ninja -U kindling_DIR -D "CMAKE_PREFIX_PATH=$prefix" \
    -D "CMAKE_CXX_COMPILER_LAUNCHER=$launcher"
  grep --quiet --fixed-strings "kindling_DIR:PATH=$prefix/" "$folder/CMakeCache.txt" || die "found another Kindling"
  quietly cmake --build "$folder" --clean-first
  train "$folder/trainer"
}

train_by_pkg_config() {
  local folder flags libraries
  folder=$(dirname "$(find "$prefix" -name kindling.pc)")
  quietly pkg-config --exists --print-errors "$folder/kindling.pc"
  read -ra flags < <(PKG_CONFIG_PATH=$folder pkg-config --cflags kindling)
  read -ra libraries < <(PKG_CONFIG_PATH=$folder pkg-config --libs kindling)
  quietly env --chdir="$scratch" ${launcher:+"$launcher"} \
    "${CXX:-c++}" -std=c++20 "${flags[@]}" -c trainer/main.cpp -o by_pkg_config.o
  quietly "${CXX:-c++}" "$scratch/by_pkg_config.o" "${libraries[@]}" -o "$scratch/by_pkg_config"
  train env "LD_LIBRARY_PATH=$folder/..${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$scratch/by_pkg_config"
}

# check_depends PACKAGE NAME...: apt can install the package, and it depends on each name.
check_depends() {
  local depends name
  depends=$(dpkg-deb --field "$1" Depends)
  for name in "${@:2}"; do
    [[ ", $depends " == *", $name"[,\ ]* ]] || die "$(basename "$1") lacks $name in its Depends: $depends"
  done
  quietly apt-get install --simulate "$1"
}

# check_installed KIND LIBRARY DEPENDENCY: the ways that start from the finished build in `build_dir`.
check_installed() {
  local packages=$scratch/packages
  say "$1: find_package and pkg-config, after moving the prefix"
  quietly cmake --install "$build_dir" --prefix "$scratch/installed"
  use_prefix "$scratch/installed"
  [[ $(find "$prefix" -name libkindling.a -o -name libkindling.so) == */"$2" ]] || die "the library is not just $2"
  train_by_find_package
  train_by_pkg_config

  say "$1: the .tar.gz"
  rm -rf "$packages"
  quietly cpack --config "$build_dir/CPackConfig.cmake" -B "$packages"
  mkdir "$scratch/unpacked"
  tar --extract --file "$packages"/*.tar.gz --directory "$scratch/unpacked" --strip-components=1
  use_prefix "$scratch/unpacked"
  train_by_find_package

  have dpkg-deb || { go_without "the check of the .deb" && return; }
  say "$1: the .deb"
  quietly cpack --config "$build_dir/CPackConfig.cmake" -B "$packages" -G DEB
  check_depends "$packages"/*.deb libc6 libstdc++6 "$3"
  dpkg-deb --extract "$packages"/*.deb "$scratch/root"
  use_prefix "$scratch/root/usr"
  train_by_find_package
}

build_installed_targets() {
  local targets
  mapfile -t targets < <(cmake --build "$build_dir" --target help | grep -oP '^kindling(-tool|_mpi|_nccl)?(?=:)')
  build --target "${targets[@]}"
}

check_static() {
  configure has_nvcc
  build_installed_targets
  check_installed static libkindling.a zlib1g-dev
}

# Both kinds of library are made of the same objects, so the build folder is switched over and linked again.
check_shared() {
  configure has_nvcc
  switched=$preset
  quietly cmake -S "$root" --preset "$preset" -D BUILD_SHARED_LIBS=ON
  build
  check_installed shared libkindling.so zlib1g
  say "shared: the examples that are projects of their own"
  quietly ctest --test-dir "$build_dir" --tests-regex '^package$' --no-tests=error --output-on-failure
}

clean_up() {
  rm -rf "$scratch"
  [[ -z $switched ]] || cmake -S "$root" --preset "$switched" >/dev/null
}

# configure_subproject FOLDER OPTION...: the trainer fetches the checkout's files as they are now, committed or not.
configure_subproject() {
  local repository=$scratch/repository
  if [[ ! -d $repository ]]; then
    quietly git init --initial-branch=main "$repository"
    quietly git -C "$repository" --work-tree="$root" add --all
    quietly git -C "$repository" -c user.name=dev -c user.email= -c commit.gpgsign=false commit --no-verify -m Snapshot
  fi
  quietly env CXXFLAGS=-DPARENT_FLAG CMAKE_BUILD_TYPE= cmake -S "$scratch/trainer" -B "$1" -G Ninja \
    -D "REPOSITORY=file://$repository" -D CMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:2}"

  local flags
  flags=$(grep --only-matching --perl-regexp '"command": "\S+ \K.*(?= -o CMakeFiles/trainer)' "$1/compile_commands.json" |
    sed --regexp-extended 's| *-I\S+/kindling-src/\w+/include||g; s/ +/ /g; s/^ //')
  [[ $flags == "-DPARENT_FLAG -std=gnu++20" ]] || die "the subproject has changed its parent's flags to: $flags"
  ! grep --extended-regexp 'kindling-src/(tests|examples)/' "$1/compile_commands.json" >&2 ||
    die "the subproject builds tests or examples"
  [[ $(ctest --test-dir "$1" --show-only) == *"Total Tests: 0"* ]] || die "the subproject adds tests"
  quietly cmake --install "$1" --prefix "$1/installed"
  [[ ! -e $1/installed ]] || die "the subproject installs files"
}

# Sets `zlib` to a prefix with zlib for aarch64. Unpacking the package spares the system a second architecture.
need_aarch64_zlib() {
  zlib=/usr
  [[ ! -f $zlib/lib/aarch64-linux-gnu/libz.a ]] || return 0
  zlib=$cache_dir/zlib-arm64/usr
  [[ ! -f $zlib/lib/aarch64-linux-gnu/libz.a ]] || return 0
  say "unpacking zlib1g-dev:arm64 into ${zlib%/usr}"
  local state=$scratch/apt
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$state/lists"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$state")
  mkdir -p "$state/lists/partial" "${zlib%/usr}"
  (cd "$state" && "${apt[@]}" update && "${apt[@]}" download zlib1g-dev) &>"$state/log" ||
    { cat "$state/log" >&2 && return 1; }
  dpkg-deb --extract "$state"/*.deb "${zlib%/usr}"
}

# The only check that compiles the library anew. It does so once, unoptimised, for FetchContent and aarch64 together.
# It goes without ccache, which would add a quarter to a first run by hashing the precompiled header for every file.
check_subproject() {
  configure has_nvcc
  say "FetchContent: configuring for this machine"
  configure_subproject "$scratch/native" ${KINDLING_CUDA:+-D "KINDLING_CUDA=$KINDLING_CUDA"}

  if { { have aarch64-linux-gnu-g++ && have qemu-aarch64; } || install_packages g++-aarch64-linux-gnu qemu-user; } &&
    need_aarch64_zlib; then
    say "FetchContent: building for aarch64, and training under qemu"
    configure_subproject "$scratch/aarch64" --toolchain "$root/.cmake/aarch64-linux-gnu.cmake" -D KINDLING_WERROR=ON \
      -D "ZLIB_INCLUDE_DIR=$zlib/include" -D "ZLIB_LIBRARY=$zlib/lib/aarch64-linux-gnu/libz.a"
    quietly cmake --build "$scratch/aarch64" --parallel "$jobs"
    train qemu-aarch64 -L /usr/aarch64-linux-gnu "$scratch/aarch64/trainer"
  else
    go_without "the build for aarch64"
    quietly cmake --build "$scratch/native" --parallel "$jobs"
    train "$scratch/native/trainer"
  fi
}

dev_check_install() {
  local ways=("$@") way start
  (($# > 0)) || ways=(static shared subproject)
  for way in "${ways[@]}"; do
    [[ $way =~ ^(static|shared|subproject)$ ]] || die "'$way' is not one of static, shared and subproject"
  done
  need_programs git pkg-config
  ! have dpkg-deb || need_programs dpkg-shlibdeps=dpkg-dev file

  scratch=$(mktemp --directory) switched=
  trap clean_up EXIT
  prefix=$scratch/prefix
  launcher=$(command -v ccache || true)
  cp --recursive "$root/tests/package/trainer" "$scratch/trainer"
  for way in "${ways[@]}"; do
    start=$SECONDS
    "check_$way"
    say "$way: passed in $((SECONDS - start)) s"
  done
}
