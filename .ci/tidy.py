"""Runs clang-tidy on the headers, and on what the presets compile, which leaves out the peers.

The headers take most of the time, so they are checked once, all together. To the other files they
are system headers, which clang-tidy passes over since version 22.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "include"
FOR_TIDY = [
    *("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=45000"),  # A fifth of the usual paths.
    "-Wno-deprecated-declarations",  # libstdc++ 12's std::stable_sort has one.
]
# These files' flags take other branches of the headers, so they check the headers too.
OTHER_BRANCHES = {"probe.cpp", "models.cpp"}

Unit = tuple[Path, list[str]]


def units_of(preset: str) -> Iterator[Unit]:
    for entry in json.loads((ROOT / "build" / preset / "compile_commands.json").read_text()):
        _, *flags, _, _, _, _ = shlex.split(entry["command"])  # c++ FLAG... -o OBJECT -c FILE
        yield Path(entry["file"]), flags


def every_header() -> Unit:
    """With the flags of weft::dispatch for AVX-512, which has the most kernels."""
    file = ROOT / "build/every_header.cpp"
    headers = sorted(header.relative_to(INCLUDE) for header in INCLUDE.rglob("*.hpp"))
    file.write_text("".join(f"#include <{header}>\n" for header in headers))
    return file, next(flags for _, flags in units_of("release") if "-mavx512f" in flags)


def compiled_units() -> Iterator[Unit]:
    """Each file once, but for the probe, which has each instruction set's vectors."""
    seen = set()
    for preset in ("release", "asan"):
        for file, flags in units_of(preset):
            name = file.name if file.is_relative_to(ROOT / "build") else file
            if file.name in OTHER_BRANCHES and preset == "release":
                yield file, flags
            elif name not in seen:
                yield file, [*flags, "-isystem", str(INCLUDE)]
            seen.add(name)


def passes(unit: Unit) -> bool:
    file, flags = unit
    command = ["clang-tidy-22", "--quiet", str(file), "--", *flags, *FOR_TIDY]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(f"clang-tidy fails {file}:\n{result.stdout}{result.stderr}", flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(passes, [every_header(), *compiled_units()]))
    print(f"clang-tidy passes {sum(results)} of {len(results)} files")
    sys.exit(not all(results))
