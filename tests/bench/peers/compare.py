"""Run kindling-bench and its peers in turn, and print the speed-up over the fastest peer. `./dev bench` runs this.

It needs torch, jax and optax in this Python, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import costs
import start_up
import sweep

HERE = Path(__file__).parent
THREADS = 2
SIDE_PATH = ("xorshift", "masks", "hamming")
TARGETS = {
    "cpu": {
        "tiny": 2.5,
        "mlp": 1.35,
        "cnn": 1.6,
        "custom": 2.8,
        "lstm": 1.5,
        "gpt": 1.5,
        "xorshift": 2.0,
        "masks": 2.0,
        "hamming": 2.5,
    },
    "cuda": {
        "tiny": 2.7,
        "mlp": 2.7,
        "cnn": 1.9,
        "custom": 2.2,
        "lstm": 1.8,
        "gpt": 1.7,
        "gpt10m": 1.2,
        "xorshift": 0.95,
        "masks": 1.0,
        "hamming": 1.4,
    },
}


def commands(bench: str, name: str, device: str, quick: bool) -> list[list[str]]:
    def script(file: str, *args: str) -> list[str]:
        return [sys.executable, str(HERE / file), *args]

    ours = [bench, name, "--device", device, "--modes", "eager,compiled", "--threads", str(THREADS)]
    if name in SIDE_PATH:
        return [ours, *(script("side_peer.py", system, name, "--device", device) for system in ("torch", "jax"))]
    modes = "eager,graph,compile+graph" if device == "cuda" else "eager" if quick else "eager,compile"
    return [ours, script("torch_peer.py", name, "--device", device, "--modes", modes), script("jax_peer.py", name)]


Figures = dict[str, float]


def measure(runs: list[list[str]], rounds: int) -> dict[str, Figures]:
    """The median figures of each "system mode", with the systems interleaved."""
    rows = defaultdict(list)
    for command in runs * rounds:
        output = subprocess.run([*command, "--seconds", "1"], check=True, stdout=subprocess.PIPE, text=True).stdout
        for row in (json.loads(line) for line in output.splitlines() if line.startswith("{")):
            rows[f"{row['system'].split('-')[0]} {row['mode']}"].append(row)
    return {
        system: {key: statistics.median(row[key] for row in own) for key, x in own[0].items() if not isinstance(x, str)}
        for system, own in rows.items()
    }


def eager_target(name: str, device: str) -> float:
    if name in SIDE_PATH:
        return 0
    if device == "cuda":
        return 1.5 if name == "gpt10m" else 4
    return 8 if name == "tiny" else 1.1


def compare(name: str, device: str, systems: dict[str, Figures], starts: Figures, peak: float) -> list[str]:
    """Prints one workload's row, and gives what it misses. `peak` is a core's multiply-adds in a second, or 0."""
    compiled, eager = systems.pop("kindling compiled"), systems.pop("kindling eager")
    best = min(systems, key=lambda system: systems[system]["step_us"])
    ratio = systems[best]["step_us"] / compiled["step_us"]
    eager_ratio = systems["torch eager"]["step_us"] / eager["step_us"]
    seconds = "".join(f"{taken:10.3f}" for taken in starts.values())
    memory = compiled["peak_bytes"] / eager["peak_bytes"]
    share = f"{compiled['multiply_adds'] / compiled['step_us'] * 1e6 / (THREADS * peak):10.0%}" if peak else ""
    print(
        f"{name:9}{best:>20}{systems[best]['step_us']:10.1f}{compiled['step_us']:10.1f}{ratio:9.2f}x"
        f"{TARGETS[device][name]:7}x{eager_ratio:7.2f}x{compiled['kernels']:9.0f}{seconds}{memory:8.2f}"
        f"{share if compiled['multiply_adds'] else ''}",
        flush=True,
    )
    held = {
        "compiled": ratio >= TARGETS[device][name],
        "eager": eager_ratio >= eager_target(name, device),
        **{what: starts[what] <= most for what, most in start_up.LIMITS[device].items()},
        "memory": memory <= 1 and compiled["allocations"] <= 1,
    }
    return [f"{name} {what}" for what, holds in held.items() if not holds]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description="Time Kindling beside PyTorch and JAX.")
    parser.add_argument("workloads", nargs="*", help="by default all; on the CPU also 'costs', for those besides steps")
    parser.add_argument("--device", default="cpu", choices=list(TARGETS))
    parser.add_argument("--rounds", type=int, help="default: 3 on the CPU, 1 on the GPU")
    parser.add_argument("--quick", action="store_true", help="skip torch.compile for training on the CPU")
    parser.add_argument("--sweep", action="store_true", help="instead, scale the batches and widths on the CPU")
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()
    on_cpu = args.device == "cpu"
    known = [*TARGETS[args.device], *(["costs"] if on_cpu else [])]
    chosen = args.workloads or known
    if unknown := set(chosen) - set(known):
        parser.error(f"there is no workload {unknown.pop()}; there are {', '.join(known)}")
    if on_cpu:
        os.environ["JAX_PLATFORMS"] = "cpu"

    workloads = [name for name in chosen if name != "costs"]
    if args.sweep:
        sweep.report(args.program, workloads)
        return 0

    peak = costs.overheads(Path(args.program))["peak_multiply_adds"] if on_cpu else 0
    print(
        "workload            best peer    its us   ours us  speed-up  target   eager  kernels"
        + "".join(f"{what:>10}" for what in start_up.LIMITS[args.device])
        + "  memory"
        + (f"  of {THREADS} x {2 * peak / 1e9:.0f} GFLOP/s" if on_cpu else "")
    )
    missed = []
    for name in workloads:
        runs = commands(args.program, name, args.device, args.quick)
        systems = measure(runs, args.rounds or (3 if on_cpu else 1))
        missed += compare(name, args.device, systems, start_up.measure(args.program, name, args.device), peak)
    for what, value, most in costs.measure(Path(args.program).resolve()) if "costs" in chosen else []:
        print(f"{what:46}{value:8.2f} (at most {most})")
        missed += [what] if value > most else []
    print("missed: " + "; ".join(missed) if missed else "every target met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
