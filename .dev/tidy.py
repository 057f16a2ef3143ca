"""Run clang-tidy on C++ files, passing over those that were clean when all that they include was as it is now.

A header is checked as part of the sources that include it, or else by itself.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
# The build may be g++'s, so only the flags that mean the same to clang are kept.
SHARED_FLAGS = ("-I", "-isystem", "-D", "-U", "-std=", "-m", "-W")
FINDING_START = re.compile(r"^(?=(?:\S+:\d+:\d+: )?(?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    inputs: list[str]  # the file and all that it includes
    findings: list[str]
    cached: bool = False


def relative(text: str) -> str:
    """Takes the checkout's place out of paths, so that every checkout shares the cache."""
    return text.replace(f"{ROOT}/", "").replace(str(ROOT), ".")


@functools.cache
def digest(file: str) -> str:
    path = Path(file)
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "missing"


class Database:
    """The compiler flags of each source file."""

    def __init__(self, build: Path) -> None:
        self.flags: dict[str, list[str]] = {}
        for entry in json.loads((build / "compile_commands.json").read_text()):
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            # Of a file that is built for several instruction sets, the last build is kept.
            self.flags[relative(entry["file"])] = [relative(w) for w in words if w.startswith(SHARED_FLAGS)]
        self.has_cuda = any(file.endswith(".cu") for file in self.flags)

    def can_parse(self, file: str) -> bool:
        return self.has_cuda or file in self.flags or "cuda" not in Path(file).parts

    def flags_for(self, file: str) -> list[str]:
        flags = self.flags.get(file) or self.borrowed_flags(file)
        return [*flags, "-Wno-unknown-warning-option", "-Wno-error"]

    def borrowed_flags(self, file: str) -> list[str]:
        """For a file that the build does not compile: its nearest neighbour's, and the way to every dependency."""
        sources = (source for source in sorted(self.flags) if source.endswith(".cpp"))
        nearest = max(sources, key=lambda source: len(os.path.commonpath([source, file])))
        dependencies = {flag for flags in self.flags.values() for flag in flags if flag.startswith("-isystem")}
        as_header = ["-xc++-header", "-Wno-unused"] if file.endswith(".hpp") else []
        return [*self.flags[nearest], *sorted(dependencies), *as_header]


class Checker:
    def __init__(self, database: Database, cache: Path) -> None:
        self.database = database
        self.cache = cache
        self.version = subprocess.run([CLANG_TIDY, "--version"], check=True, capture_output=True, text=True).stdout
        cache.mkdir(parents=True, exist_ok=True)

    def check(self, file: str) -> Result:
        command = [CLANG_TIDY, "--quiet", "--config-file=.clang-tidy", file, "--", *self.database.flags_for(file)]
        key = json.dumps([self.version, digest(".clang-tidy"), digest(file), command])
        record = self.cache / hashlib.sha256(key.encode()).hexdigest()
        if record.exists():
            digests = json.loads(record.read_text())
            if all(digest(name) == then for name, then in digests.items()):
                return Result(list(digests), [], cached=True)

        with tempfile.TemporaryDirectory(dir=self.cache) as folder:
            scratch = Path(folder, "inputs")
            run = subprocess.run([*command, f"-Wp,-MD,{scratch}"], check=False, capture_output=True, text=True)
            rule = scratch.read_text().replace("\\\n", "") if scratch.exists() else ""
            inputs = [relative(os.path.realpath(name)) for name in shlex.split(rule)[1:]]
            if run.returncode != 0:
                findings = [text for text in FINDING_START.split(relative(run.stdout)) if text]
                return Result(inputs, findings or [f"{file}: clang-tidy failed\n{run.stderr}"])
            if file in inputs:
                scratch.write_text(json.dumps({name: digest(name) for name in inputs}))
                scratch.replace(record)
            return Result(inputs, [])


def concerns(finding: str, files: list[str]) -> bool:
    """Whether a finding is in one of the files, or else kept clang-tidy from reading one."""
    place = finding.split(":")[0]
    return os.path.normpath(place) in files or not place.endswith(".hpp") or "[clang-diagnostic-error]" in finding


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="relative to the checkout's root")
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    os.chdir(ROOT)

    database = Database(args.build)
    checker = Checker(database, args.cache)
    files = [file for file in args.files if database.can_parse(file)]
    if len(files) < len(args.files):
        print(f"skipping {len(args.files) - len(files)} files that need the CUDA Toolkit")

    results: list[Result] = []
    findings: set[str] = set()
    with ThreadPoolExecutor(args.jobs) as pool:
        for suffix in (".cpp", ".hpp"):
            covered = {name for result in results for name in result.inputs}
            for result in pool.map(checker.check, [f for f in files if f.endswith(suffix) and f not in covered]):
                results.append(result)
                fresh = [text for text in result.findings if text not in findings and concerns(text, files)]
                print("".join(fresh), end="", flush=True)
                findings.update(fresh)

    cached = sum(result.cached for result in results)
    print(f"{len(findings)} findings in {len(files)} files ({len(results) - cached} runs, {cached} from the cache)")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
