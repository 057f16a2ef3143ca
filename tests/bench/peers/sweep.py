"""How a compiled step's time and memory follow its work, from a tenth of the usual batch or width to ten times it."""

import json
import subprocess

SCALES = (0.1, 0.3, 1, 3, 10)


def figures(bench: str, name: str, axis: str, scale: float) -> dict[str, float]:
    command = [bench, name, "--modes", "compiled", "--seconds", "0.5", "--unchecked", f"--{axis}-scale", str(scale)]
    row: dict[str, float] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return row


def report(bench: str, names: list[str]) -> None:
    """The work is the multiply-adds of the products, or for a workload that has none, the scale."""
    print("work, time and memory, over those of the usual size\n" + " " * 15 + "".join(f"{s:>22}x" for s in SCALES))
    for name in names:
        usual = figures(bench, name, "batch", 1)
        for axis in ("batch",) if name in ("xorshift", "masks") else ("batch", "width"):
            cells = []
            for scale in SCALES:
                row = usual if scale == 1 else figures(bench, name, axis, scale)
                work = row["multiply_adds"] / usual["multiply_adds"] if usual["multiply_adds"] else scale
                ratios = (work, row["step_us"] / usual["step_us"], row["peak_bytes"] / usual["peak_bytes"])
                cells.append(" / ".join(f"{ratio:.3g}" for ratio in ratios))
            print(f"{name:9}{axis:6}" + "".join(f"{cell:>23}" for cell in cells), flush=True)
