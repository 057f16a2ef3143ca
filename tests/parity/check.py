"""Compare Kindling with PyTorch on the same weights and inputs. `./dev parity` runs this.

Each case in the files *_cases.py runs here, and its namesake in kindling-parity, both eagerly and compiled. Tensors
travel as safetensors files, under the same names and in the same layouts on both sides.
"""

import argparse
import fnmatch
import importlib
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from trial import CASES, Case

# The error allowed in an element, as a share of the largest magnitude in its tensor.
TOLERANCE = {torch.float64: 1e-10, torch.float32: 2e-5, torch.bfloat16: 5e-2}
# A tensor whose true value is zero holds only rounding errors, so smaller magnitudes count as this one.
SMALLEST_SCALE = 1e-2


def difference(actual: Tensor, expected: Tensor, computed_in: torch.dtype | None) -> str | None:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"is {actual.dtype} {list(actual.shape)}, and PyTorch's is {expected.dtype} {list(expected.shape)}"
    if expected.numel() == 0:
        return None
    if expected.is_floating_point():
        scale = max(expected.nan_to_num(0, 0, 0).abs().max().item(), SMALLEST_SCALE)
        allowed = TOLERANCE[computed_in or expected.dtype] * scale
        wrong = ~torch.isclose(actual, expected, rtol=0, atol=allowed, equal_nan=True)
    else:
        wrong = actual != expected
    if not wrong.any():
        return None
    first = wrong.nonzero()[0].tolist()
    return (
        f"differs in {wrong.sum().item()} of {wrong.numel()} elements: "
        f"at {first} it is {actual[*first].item()}, and PyTorch's is {expected[*first].item()}"
    )


def problems_of(case: Case, dtype: torch.dtype, program: Path, device: str) -> Iterator[str]:
    torch.set_default_dtype(dtype)
    torch.manual_seed(0)
    trial = case.run()
    if not trial.expected:
        yield "it compares nothing"
    with tempfile.TemporaryDirectory() as folder:
        notes = {name: "tracked" for name, tensor in trial.given.items() if tensor.requires_grad}
        notes["dtype"] = str(dtype).removeprefix("torch.")
        given = {name: tensor.detach().contiguous().clone() for name, tensor in trial.given.items()}
        save_file(given, Path(folder, "given.safetensors"), notes)
        run = subprocess.run([program, case.name, device, folder], capture_output=True, text=True, check=False)
        if run.returncode != 0:
            yield f"Kindling ended with status {run.returncode}: {run.stderr.strip()}"
            return
        for mode in ("eager", "compiled"):
            actual = load_file(Path(folder, f"{mode}.safetensors"))
            for name in sorted(actual.keys() | trial.expected.keys()):
                if name not in actual or name not in trial.expected:
                    yield f"{mode}: only {'Kindling' if name in actual else 'PyTorch'} has {name}"
                elif problem := difference(actual[name], trial.expected[name].detach(), trial.computed_in):
                    yield f"{mode}: {name} {problem}"


def unpaired(program: Path) -> dict[str, str]:
    """The cases that are not on each side exactly once."""
    in_cpp = Counter(subprocess.run([program, "--list"], stdout=subprocess.PIPE, text=True, check=True).stdout.split())
    in_python = Counter(case.name for case in CASES)
    return {
        name: f"needs one case on each side, and has {in_cpp[name]} in C++ and {in_python[name]} in Python"
        for name in sorted(in_cpp | in_python)
        if (in_cpp[name], in_python[name]) != (1, 1)
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev parity", description="Compare Kindling with PyTorch.")
    parser.add_argument("patterns", nargs="*", default=["*"], help="the cases to run, such as 'adam*'; by default all")
    parser.add_argument("--device", default="best", help="Kindling's device: cpu, cuda, cuda:N or best")
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    torch.set_num_threads(1)
    for file in sorted(Path(__file__).parent.glob("*_cases.py")):
        importlib.import_module(file.stem)
    for pattern in options.patterns:
        if not fnmatch.filter([case.name for case in CASES], pattern):
            parser.error(f"no case matches '{pattern}'")

    failures = {name: [problem] for name, problem in unpaired(options.program).items()}
    passed = 0
    for case in CASES:
        if case.name in failures or not any(fnmatch.fnmatch(case.name, pattern) for pattern in options.patterns):
            continue
        problems = [
            f"{dtype}, {problem}"
            for dtype in case.dtypes
            for problem in problems_of(case, dtype, options.program, options.device)
        ]
        if problems:
            failures[case.name] = problems
        else:
            passed += 1

    for name, problems in failures.items():
        print(f"FAILED {name}", *problems, sep="\n  ")
    print(f"{passed} cases agree with PyTorch {torch.__version__}, and {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
