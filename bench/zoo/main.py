"""Runs real models in weft and in ONNX Runtime, checks that they agree, and times both.

`./setup.sh zoo` installs what this needs and passes its arguments on. The exit status is 1 if any
model fails.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "bench"), str(ROOT / "tests" / "cases")]

import classical  # noqa: E402
import image_models  # noqa: E402
import onnx  # noqa: E402
import quantized_models  # noqa: E402
import reporting  # noqa: E402
import speech_models  # noqa: E402
import text_models  # noqa: E402
from comparing import Arrays, Contest, Model  # noqa: E402
from graphs import Case  # noqa: E402


def write_pipeline(train: Callable[[bool], Case], small: bool, file: Path) -> Arrays:
    case = train(small)
    onnx.save(case.model, file)
    return case.inputs


def catalogue(small: bool) -> dict[str, Model]:
    """Every model, as GROUP/NAME."""
    groups = {
        "images": image_models.models(small),
        "speech": speech_models.models(small),
        "text": text_models.models(small),
        reporting.QUANTIZED: list(quantized_models.models(small)),
        reporting.CLASSICAL: [
            Model(name, "trained here", partial(write_pipeline, train, small))
            for name, train in classical.PIPELINES.items()
        ],
    }
    return {f"{group}/{model.name}": model for group in groups for model in groups[group]}


def measure(model: Model, arguments: argparse.Namespace) -> reporting.Result:
    result = reporting.Result(model.weights)
    try:
        contest = Contest(model, arguments.folder, arguments.weft)
        if contest.is_quantized():
            result.error, result.peers_error = contest.distances()
        else:
            result.error = contest.error()
        for _ in range(arguments.rounds):
            result.ours.append(contest.time_weft(arguments.seconds))
            result.theirs.append(contest.time_peer(arguments.seconds))
    except Exception as failure:  # The exporters and the downloads raise all kinds.
        print(failure, file=sys.stderr)
        return reporting.Result(model.weights, failure=str(failure) or type(failure).__name__)
    return result


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="?", default="", help="a regular expression")
    parser.add_argument("--list", action="store_true", help="only print their names")
    parser.add_argument("--small", action="store_true", help="small versions, with no downloads")
    parser.add_argument("--rounds", type=int, default=5, help="0 only compares the outputs")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--write", metavar="NAME", help="to docs/benchmarks/NAME.md and .svg")
    parser.add_argument("--folder", type=Path, help="in place of build/zoo or build/zoo-small")
    parser.add_argument("--weft", type=Path, default=ROOT / "build" / "release" / "bin" / "weft")
    arguments = parser.parse_args(words)
    if arguments.folder is None:
        arguments.folder = ROOT / "build" / ("zoo-small" if arguments.small else "zoo")

    models = {n: m for n, m in catalogue(arguments.small).items() if re.search(arguments.models, n)}
    if not models:
        parser.error(f"no model matches {arguments.models}")
    if arguments.list:
        print(*models, sep="\n")
        return 0

    results = {}
    for name, model in models.items():
        print(name, file=sys.stderr)
        results[name] = measure(model, arguments)
    lines = reporting.text(results, arguments.rounds)
    print(reporting.title(), *lines, sep="\n")
    if arguments.write:
        reporting.write(ROOT / "docs" / "benchmarks" / f"{arguments.write}.md", lines, results)
    return 1 if any(result.failure for result in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
