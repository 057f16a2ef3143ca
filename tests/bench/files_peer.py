"""The safetensors package's half of files.py, with the arguments and the output of kindling-bench-files."""

import mmap
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import safetensors.numpy
import safetensors.torch
import torch


def peak_resident_bytes() -> int:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status["VmHWM"].split()[0])


def measure(action: Callable[[], object]) -> None:
    mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()  # as files.cpp does
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_resident_bytes()
    start = time.perf_counter()
    result = action()  # held, so that freeing it is not timed
    print(time.perf_counter() - start, peak_resident_bytes() - before)
    del result


def save(tensors: dict[str, torch.Tensor], path: Path) -> None:
    safetensors.torch.save_file(tensors, path)
    with path.open("rb") as file:
        os.fsync(file.fileno())


def load_mapped(path: Path) -> object:
    """PyTorch's tensors are views of the mapped file, so none of it is read until they are summed."""
    tensors = safetensors.torch.load_file(path)
    return tensors, [tensor.sum() for tensor in tensors.values()]


def main() -> None:
    operation, path, count, elements = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4])
    torch.ones(1 << 20).sum()  # starts PyTorch's threads
    if operation == "save":
        tensors = {f"w{i}": torch.randn(elements) for i in range(count)}
        measure(lambda: save(tensors, path))
    else:
        load = {"load": safetensors.numpy.load_file, "map": load_mapped}[operation]
        measure(lambda: load(path))


if __name__ == "__main__":
    main()
