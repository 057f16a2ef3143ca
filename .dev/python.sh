# Finds a Python that has the packages for a comparison, or installs one.

# L-BFGS and Muon change between PyTorch's releases, so the checks name the one that Kindling follows.
pytorch_version=2.10

# has_modules PYTHON MODULES VERSION: whether it has the modules, and a PyTorch whose version starts so.
has_modules() {
  "$1" -c "import sys, torch, $2
sys.exit(sys.version_info < (3, 11) or not torch.__version__.startswith('$3'))"
}

# need_python NAME MODULES VERSION PACKAGE...: sets `python`.
need_python() {
  local needs="Python 3.11 or newer with PyTorch${3:+ ${3}x}, $2" prefix=$cache_dir/$1
  if [[ -n ${KINDLING_PYTHON:-} ]]; then
    python=$KINDLING_PYTHON
    has_modules "$python" "$2" "$3" || die "KINDLING_PYTHON is '$python'; it must be $needs"
    return
  fi
  for python in "$prefix/bin/python" python3; do
    if has_modules "$python" "$2" "$3" 2>/dev/null; then return; fi
  done
  have micromamba || die "this needs $needs. Name one in KINDLING_PYTHON, or install micromamba"
  say "installing PyTorch, $2 into $prefix"
  rm -rf "$prefix"
  micromamba create --yes --quiet --root-prefix "$cache_dir/micromamba" --prefix "$prefix" \
    --override-channels --channel conda-forge "pytorch-cpu=$pytorch_version" "${@:4}" >&2 ||
    die "could not install them; KINDLING_PYTHON can name a Python that has them"
  python=$prefix/bin/python
  has_modules "$python" "$2" "$3" || die "the packages in $prefix do not load"
}

# safetensors imports numpy and packaging without depending on them.
need_pytorch() {
  need_python pytorch "safetensors.torch, numpy, tensorboard" "$pytorch_version." safetensors numpy packaging tensorboard
}

need_peers() { need_python peers "jax, optax" "" 'jaxlib=*=cpu*' jax optax numpy; }
