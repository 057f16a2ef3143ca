# Finds a Python that has PyTorch, or installs one.

# L-BFGS and Muon change between PyTorch's releases, so the check names the one that Kindling follows.
pytorch_version=2.10

has_pytorch() {
  "$1" -c "import sys, safetensors.torch, numpy, torch
sys.exit(sys.version_info < (3, 11) or not torch.__version__.startswith('$pytorch_version.'))"
}

# Sets `python`.
need_pytorch() {
  local needs="Python 3.11 or newer with PyTorch $pytorch_version, NumPy and safetensors" prefix=$cache_dir/pytorch
  if [[ -n ${KINDLING_PYTHON:-} ]]; then
    python=$KINDLING_PYTHON
    has_pytorch "$python" || die "KINDLING_PYTHON is '$python'; it must be $needs"
    return
  fi
  for python in "$prefix/bin/python" python3; do
    if has_pytorch "$python" 2>/dev/null; then return; fi
  done
  have micromamba || die "the parity check needs $needs. Name one in KINDLING_PYTHON, or install micromamba"
  say "installing PyTorch into $prefix"
  rm -rf "$prefix"
  # safetensors imports numpy and packaging without depending on them.
  micromamba create --yes --quiet --root-prefix "$cache_dir/micromamba" --prefix "$prefix" \
    --override-channels --channel conda-forge "pytorch-cpu=$pytorch_version" safetensors numpy packaging >&2 ||
    die "could not install PyTorch; KINDLING_PYTHON can name a Python that has it"
  python=$prefix/bin/python
  has_pytorch "$python" || die "the PyTorch in $prefix does not load"
}
