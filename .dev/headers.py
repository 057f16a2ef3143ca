"""Check that each public header compiles alone, and without a warning.

A missing include is the same to every compiler, and a warning is the same in any company. So the first compiler takes
each header alone, and every compiler takes them all as one file. A header with code for nvcc goes alone to all.

Most of a header's compile time goes on what it includes. So one that includes a common header anyway, at any depth,
starts from that one precompiled. This hides no missing include, since every header that it skips has its own turn.
"""

import argparse
import functools
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = sorted(ROOT.glob("*/include"))
HEADERS = {str(path.relative_to(folder)): path for folder in FOLDERS for path in sorted(folder.rglob("*.hpp"))}
COMMON = ("kindling/ops.hpp", "kindling/tensor.hpp")  # the first that a header includes is taken
WARNINGS = ("-Wall", "-Wextra", "-Werror")
EIGEN_WITH_NVCC = ("--expt-relaxed-constexpr", "-diag-suppress=20012")  # without them <Eigen/Core> itself warns


@functools.cache
def included_by(header: str) -> frozenset[str]:
    direct = re.findall(r'^#include "(kindling/.*)"', HEADERS[header].read_text(), re.MULTILINE)
    return frozenset(direct).union(*(included_by(name) for name in direct if name in HEADERS))


class Compiler:
    def __init__(self, program: str, flags: list[str], folder: Path) -> None:
        self.program = program
        self.folder = folder
        self.is_nvcc = "nvcc" in Path(program).name
        warnings = ["-Werror=all-warnings", f"-Xcompiler={','.join(WARNINGS)}"] if self.is_nvcc else [*WARNINGS]
        self.command = [program, "-std=c++20", *warnings, *(f"-I{path}" for path in FOLDERS), *flags]
        self.precompiled: dict[str, Path] = {}

    def unit(self, headers: list[str], suffix: str) -> Path:
        """A new file that includes the headers."""
        path = Path(tempfile.mkdtemp(dir=self.folder), f"unit{suffix}")
        path.write_text("".join(f"#include <{header}>\n" for header in headers))
        return path

    def run(self, what: str, *arguments: str | Path) -> bool:
        run = subprocess.run([*self.command, *arguments], check=False, capture_output=True, text=True)
        clean = run.returncode == 0 and not run.stderr
        if not clean:
            print(f"{what}, with {self.program}:\n{run.stdout}{run.stderr}", flush=True)
        return clean

    def precompile(self, header: str) -> bool:
        unit = self.unit([header], ".hpp")
        clean = self.run(header, "-xc++-header", unit, "-o", f"{unit}.gch")
        if clean:
            self.precompiled[header] = unit
        return clean

    def compile(self, what: str, headers: list[str]) -> bool:
        """Goes as far as an object file, since some warnings come only then."""
        unit = self.unit(headers, ".cu" if self.is_nvcc else ".cpp")
        extra = EIGEN_WITH_NVCC if self.is_nvcc and "kindling/eigen.hpp" in headers else ()
        return self.run(what, *extra, "-c", unit, "-o", unit.with_suffix(".o"))

    def parse(self, header: str) -> bool:
        usable = [self.precompiled[name] for name in COMMON if name in self.precompiled and name in included_by(header)]
        start = ["-include", str(usable[0])] if usable else []
        return self.run(header, "-fsyntax-only", *start, self.unit([header], ".cpp"))


def check(compiler: Compiler, pool: ThreadPoolExecutor, to_compile: list[str], to_parse: list[str]) -> bool:
    together = pool.submit(compiler.compile, "all headers together", list(HEADERS))
    compiled = pool.map(lambda header: compiler.compile(header, [header]), to_compile)
    precompiled = list(pool.map(compiler.precompile, COMMON)) if to_parse else []
    failures = [*precompiled, *pool.map(compiler.parse, to_parse), *compiled, together.result()].count(False)
    print(f"{compiler.program}: {len(HEADERS)} together, {len(to_compile) + len(to_parse)} alone; failures: {failures}")
    return failures == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compilers", nargs="+")
    parser.add_argument("--eigen", required=True, help="the folder with Eigen's headers")
    parser.add_argument("--all", action="store_true", help="compile each header alone with every compiler")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()

    to_compile = [header for header, path in HEADERS.items() if args.all or "__CUDA" in path.read_text()]
    to_parse = [header for header in HEADERS if header not in to_compile]
    results = []
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        for index, program in enumerate(args.compilers):
            compiler = Compiler(program, ["-isystem", args.eigen], Path(folder))
            results.append(check(compiler, pool, to_compile, to_parse if index == 0 else []))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
