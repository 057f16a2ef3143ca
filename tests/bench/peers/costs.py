"""What Kindling costs on the CPU besides its steps: a tiny op, its threads, memory, compile time and size."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
CROWDED = ("mlp", "custom", "gpt")


def overheads(bench: Path) -> dict[str, float]:
    output = subprocess.run([bench.with_name("kindling-bench-overheads")], check=True, stdout=subprocess.PIPE).stdout
    return dict(json.loads(output))


def crowding(bench: Path, name: str) -> float:
    """The time of a step with two threads over that with one, on two cores of which another process keeps one busy."""
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))[:2]]

    def step_us(threads: int) -> float:
        options = [name, "--modes", "compiled", "--threads", str(threads), "--seconds", "0.5", "--unchecked"]
        output = subprocess.check_output(["taskset", "--cpu-list", ",".join(cores), str(bench), *options])
        return float(json.loads(output)["step_us"])

    with subprocess.Popen(["taskset", "--cpu-list", cores[-1], "sh", "-c", "while :; do :; done"]) as neighbour:
        try:
            return statistics.median(step_us(2) / step_us(1) for _ in range(5))
        finally:
            neighbour.kill()


def process_megabytes(bench: Path) -> float:
    """The peak resident memory of a process that trains `mlp`. A small shell starts it, since a child inherits the
    peak of its parent."""
    script = (
        '"$0" mlp --seconds 1 >/dev/null & while peak=$(grep VmHWM /proc/$!/status); do echo $peak; sleep .05; done'
    )
    lines = subprocess.run(["sh", "-c", script, bench], check=True, capture_output=True, text=True).stdout.splitlines()
    return int(lines[-1].split()[1]) * 1024 / 1e6


def compile_seconds() -> float:
    """The README's program, at -O2."""
    includes = [f"-I{ROOT / part / 'include'}" for part in ("tensor", "backends", "autograd", "nn")]
    source = str(ROOT / "examples/first_program.cpp")
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(
            [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", *includes, "-c", source, "-o", os.devnull], check=True
        )
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def library_megabytes(bench: Path) -> float:
    library = next(bench.parents[2].glob("libkindling.*"))
    with tempfile.TemporaryDirectory() as folder:
        stripped = Path(folder, library.name)
        subprocess.run(["strip", "--strip-unneeded", library, "-o", stripped], check=True)
        return stripped.stat().st_size / 1e6


def measure(bench: Path) -> list[tuple[str, float, float]]:
    """Each cost with its value, and the most that it should be."""
    ops = overheads(bench)
    return [
        ("a float op on 8 elements, ns", ops["float_ns"], 200),
        ("an int op on 8 elements, ns", ops["int_ns"], 200),
        ("that through Autodiff, as a ratio", ops["int_through_autodiff_ns"] / ops["int_ns"], 1.1),
        ("a tracked op, forward and backward, ns", ops["tracked_ns"], 1000),
        *((f"{name} beside a busy core, 2 threads over 1", crowding(bench, name), 1.15) for name in CROWDED),
        ("an idle program, % of a core", 100 * ops["idle_share"], 0.1),
        ("the process that trains mlp, MB", process_megabytes(bench), 60),
        ("compiling the README's program, s", compile_seconds(), 2.5),
        ("the stripped library, MB", library_megabytes(bench), 15),
    ]
