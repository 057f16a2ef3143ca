"""Run clang-tidy on C++ files, quickly.

Most of a run goes on the standard headers, so the sources of a folder are checked together, as one translation unit.
Where the compiler objects to that, say to one name in two anonymous namespaces, the files concerned go by themselves.
A header is checked with the sources that include it, or else by itself. A file that was clean is not checked again
until it changes, or something that it includes does.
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
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
# The build may be g++'s, so only the flags that mean the same to clang are kept.
SHARED_FLAGS = ("-I", "-isystem", "-D", "-U", "-std=", "-m", "-W")
FINDING_START = re.compile(r"^(?=(?:\S+:\d+:\d+: )?(?:error|warning): )", re.MULTILINE)
BATCH_SIZE = 12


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
            words = [word for word in words if word != "-Winvalid-pch"]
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


class Cache:
    """Which files were clean, and what they included then."""

    def __init__(self, folder: Path, database: Database) -> None:
        self.folder = folder
        self.database = database
        version = subprocess.run([CLANG_TIDY, "--version"], check=True, capture_output=True, text=True).stdout
        self.settings = [version, digest(".clang-tidy"), digest(__file__)]
        folder.mkdir(parents=True, exist_ok=True)

    def entry(self, file: str) -> Path:
        key = json.dumps([self.settings, file, digest(file), self.database.flags_for(file)])
        return self.folder / hashlib.sha256(key.encode()).hexdigest()

    def headers_if_clean(self, file: str) -> set[str] | None:
        try:
            digests = json.loads(self.entry(file).read_text())
        except (FileNotFoundError, json.JSONDecodeError):
            return None
        return set(digests) if all(digest(header) == then for header, then in digests.items()) else None

    def mark_clean(self, file: str, headers: set[str]) -> None:
        self.entry(file).write_text(json.dumps({header: digest(header) for header in headers}))


def run_clang_tidy(files: list[str], flags: list[str]) -> tuple[list[str], set[str]]:
    """The findings in the files as one translation unit, and the headers that it includes."""
    with tempfile.TemporaryDirectory() as folder:
        joined, rule = Path(folder, "joined.cpp"), Path(folder, "joined.d")
        joined.write_text("".join(f'#include "{ROOT / file}"\n' for file in files))
        unit = files[0] if len(files) == 1 else joined
        command = [CLANG_TIDY, "--quiet", "--config-file=.clang-tidy", str(unit), "--", *flags, f"-Wp,-MD,{rule}"]
        run = subprocess.run(command, check=False, capture_output=True, text=True)
        # The dependencies come as a rule for make: the target, the unit, then all that it includes.
        included = shlex.split(rule.read_text().replace("\\\n", ""))[2:] if rule.exists() else []
    findings = [text for text in FINDING_START.split(relative(run.stdout)) if text]
    if run.returncode != 0 and not findings:
        findings = [f"error: clang-tidy failed on {' '.join(files)}\n{run.stderr}"]
    return findings, {relative(os.path.realpath(name)) for name in included} - set(files)


def place_of(finding: str) -> str:
    return os.path.normpath(finding.split(":")[0])


def check(files: list[str], database: Database, cache: Cache) -> tuple[list[str], set[str]]:
    """As `run_clang_tidy`, but with no finding that comes from joining the files."""
    findings, headers = run_clang_tidy(files, database.flags_for(files[0]))
    objections = {place_of(finding) for finding in findings if "[clang-diagnostic-" in finding}
    if objections and len(files) > 1:
        alone = [file for file in files if file in objections] or files
        rest = [file for file in files if file not in alone]
        results = [check(batch, database, cache) for batch in [*([file] for file in alone), rest] if batch]
        return [text for texts, _ in results for text in texts], {name for _, names in results for name in names}

    places = {place_of(finding) for finding in findings}
    if places <= set(files):
        for file in set(files) - places:
            cache.mark_clean(file, headers)
    return findings, headers


def batches(files: list[str], database: Database) -> list[list[str]]:
    """The files in groups that share a folder and flags, the largest first. Each header is its own group."""
    groups = defaultdict(list)
    for file in sorted(files):
        groups[str(Path(file).parent) if file.endswith(".cpp") else file, *database.flags_for(file)].append(file)
    pieces = [group[i : i + BATCH_SIZE] for group in groups.values() for i in range(0, len(group), BATCH_SIZE)]
    return sorted(pieces, key=len, reverse=True)


def concerns(finding: str, files: list[str]) -> bool:
    """Whether a finding is in one of the files, or else kept clang-tidy from reading one."""
    return place_of(finding) in files or not place_of(finding).endswith(".hpp") or "[clang-diagnostic-error]" in finding


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="relative to the checkout's root")
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    os.chdir(ROOT)

    database = Database(args.build)
    cache = Cache(args.cache, database)
    files = [file for file in args.files if database.can_parse(file)]
    if len(files) < len(args.files):
        print(f"skipping {len(args.files) - len(files)} files that need the CUDA Toolkit")

    findings: set[str] = set()
    covered: set[str] = set()  # the headers that have been checked with a source
    checked = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for suffix in (".cpp", ".hpp"):
            clean = {file: cache.headers_if_clean(file) for file in files if file.endswith(suffix)}
            covered.update(*(headers for headers in clean.values() if headers))
            stale = [file for file, headers in clean.items() if headers is None and file not in covered]
            checked += len(stale)
            for texts, headers in pool.map(lambda batch: check(batch, database, cache), batches(stale, database)):
                fresh = [text for text in dict.fromkeys(texts) if text not in findings and concerns(text, files)]
                print("".join(fresh), end="", flush=True)
                findings.update(fresh)
                covered |= headers

    print(f"findings: {len(findings)}; files: {len(files)}, of which {checked} needed a run")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
