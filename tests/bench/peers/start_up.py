"""What the first compiled step costs over a later one, in a process that has done nothing else."""

import json
import os
import subprocess
import tempfile

LIMITS = {"cpu": {"start-up": 0.1}, "cuda": {"cold": 2.0, "warm": 0.5}}


def measure(bench: str, name: str, device: str) -> dict[str, float]:
    """Seconds, by the names in `LIMITS`. The first run finds the kernel caches empty, and fills them for the second."""
    command = [bench, name, "--device", device, "--modes", "compiled", "--seconds", "0.01"]
    with tempfile.TemporaryDirectory() as folder:
        # NVRTC keeps a cache of its own, in the driver's.
        caches = {"KINDLING_KERNEL_CACHE": f"{folder}/kindling", "CUDA_CACHE_PATH": f"{folder}/driver"}
        rows = {what: json.loads(subprocess.check_output(command, env=os.environ | caches)) for what in LIMITS[device]}
    return {what: row["first_step_s"] - row["step_us"] / 1e6 for what, row in rows.items()}
