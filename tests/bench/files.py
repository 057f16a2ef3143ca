"""Time saving and loading in Kindling and in Python's safetensors package, side by side. `./dev bench-files` runs this.

Every run is a new process, and the systems take turns. Saves end with an fsync, and loads come from the page cache.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PEER = [sys.executable, str(Path(__file__).with_name("files_peer.py"))]


class Workload(NamedTuple):
    extension: str
    tensors: int
    elements: int  # in each tensor

    def __str__(self) -> str:
        return f"{self.extension}, {self.tensors} x {4 * self.elements / 1e6:g} MB"


class Contender(NamedTuple):
    name: str
    command: list[str]


WORKLOADS = [
    Workload("safetensors", 100, 1_000_000),
    Workload("safetensors", 1, 100_000_000),
    Workload("npz", 100, 1_000_000),
    Workload("json", 1, 10_000_000),
]


def contenders(workload: Workload, operation: str, program: str) -> Iterator[Contender]:
    """Kindling comes last, so the file that all of them load is its own, with a checksum."""
    if workload.extension == "safetensors" and operation == "save":
        yield Contender("safetensors.torch, and fsync", [*PEER, "save"])
    if workload.extension == "safetensors" and operation == "load":
        yield Contender("safetensors.torch, mapped, and sum", [*PEER, "map"])
        yield Contender("Kindling, mapped", [program, "map"])
        yield Contender("safetensors.numpy", [*PEER, "load"])
    yield Contender("Kindling", [program, operation])


def rows(workload: Workload, operation: str, path: Path, program: str, rounds: int) -> Iterator[str]:
    tensor_bytes = 4 * workload.tensors * workload.elements
    seconds, extra_bytes = defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        for name, command in contenders(workload, operation, program):
            if operation == "save":
                path.unlink(missing_ok=True)
            arguments = [str(path), str(workload.tensors), str(workload.elements)]
            elapsed, growth = subprocess.check_output([*command, *arguments], text=True).split()
            seconds[name].append(float(elapsed))
            extra_bytes[name].append(max(int(growth) - (tensor_bytes if operation == "load" else 0), 0))
    for name, times in seconds.items():
        spread = f"{min(times):.3f} to {max(times):.3f}"
        extra = max(extra_bytes[name]) / tensor_bytes
        yield f"| {workload} | {operation} | {name} | {statistics.median(times):.3f} | {spread} | {extra:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", help="safetensors, npz or json; by default all")
    parser.add_argument("--program", required=True, help="kindling-bench-files")
    parser.add_argument("--folder", type=Path, required=True, help="on the disk to measure")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.formats) - {workload.extension for workload in WORKLOADS}:
        parser.error(f"there is no workload for {', '.join(sorted(unknown))}")

    print(
        "| File | Operation | System | Median seconds | Range | Memory beyond the tensors |\n|---|---|---|---|---|---|"
    )
    for workload in WORKLOADS:
        if args.formats and workload.extension not in args.formats:
            continue
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            for operation in ("save", "load"):
                for row in rows(
                    workload, operation, Path(folder, f"x.{workload.extension}"), args.program, args.rounds
                ):
                    print(row, flush=True)


if __name__ == "__main__":
    main()
