"""What Precision::reproducible costs: on the zoo, and in a language model's decoding.

It also checks that each gives the same bits on every instruction set here, and stops if one does
not. It needs what bench/language_models.py needs, and an x86-64 processor with AVX2.
"""

from __future__ import annotations

import os
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

sys.path.append(str(Path(__file__).resolve().parent / "zoo"))

import language_models
import main as zoo
import numpy as np
import report
import reporting
from comparing import Contest, Failure, Model
from language_models import CASES, MODELS, ROOT, TYPES, Bench, output_of, time_genai

# Each returns a time. A row has three: `strict`, `reproducible`, and the peer if there is one.
Timer = Callable[[], float]
Row = tuple[str, list[Timer]]

PRECISIONS = [("--precision", "strict"), ("--precision", "reproducible")]
ISAS = ["amx", "avx2"]  # As WEFT_MAX_ISA, the first allows all that a processor has.


def limited_to(isa: str, action: Timer) -> float:
    with mock.patch.dict(os.environ, WEFT_MAX_ISA=isa):
        return action()


def table(title: str, peer: str, rows: Iterator[Row], rounds: int) -> Iterator[str]:
    columns = ["cost", "cost with AVX2", f"speed over {peer}"]
    yield from ["", f"| {title} | time | {' | '.join(columns)} |"]
    yield "| --- |" + " --: |" * (1 + len(columns))
    figures: list[list[float]] = [[] for _ in columns]
    for name, (strict, reproducible, *peers) in rows:
        timers: list[Timer] = [
            partial(limited_to, i, way) for i in ISAS for way in (strict, reproducible)
        ]
        each_round = [[timer() for timer in [*timers, *peers]] for _ in range(rounds)]
        times = [list(column) for column in zip(*each_round, strict=True)]
        ratios = [report.ratio(times[2 * i + 1], times[2 * i]) for i in range(len(ISAS))]
        ratios += [report.ratio(times[-1], times[1]) for _ in peers]
        for column, ratio in zip(figures, ratios, strict=False):
            column.append(ratio)
        cells = [f"{ratio:.2f}" for ratio in ratios] + [""] * (1 - len(peers))
        yield f"| {name} | {report.duration(statistics.median(times[1]))} | {' | '.join(cells)} |"
    means = [f"**{statistics.geometric_mean(c):.2f}**" if c else "" for c in figures]
    yield f"| geometric mean | | {' | '.join(means)} |"


def zoo_rows(models: dict[str, Model], weft: Path, seconds: float) -> Iterator[Row]:
    for name, model in models.items():
        contest = Contest(model, ROOT / "build" / "zoo", weft)
        contest.check_reproducible(ISAS)
        ours: list[Timer] = [partial(contest.time_weft, seconds, *option) for option in PRECISIONS]
        yield name, [*ours, partial(contest.time_peer, seconds)]


def check_logits(bench: Bench, file: Path) -> None:
    """That the start of a prompt has the same bits alone, and on other instruction sets."""
    logits = bench.folder / "logits.npy"

    def of_prompt(tokens: int, isa: str) -> bytes:
        command = [*bench.generate(file, tokens, 0), *PRECISIONS[1], "--logits", logits]
        output_of("env", f"WEFT_MAX_ISA={isa}", *command)
        return bytes(np.load(logits).tobytes())

    whole = of_prompt(140, ISAS[0])
    for tokens, isa in [(1, ISAS[0]), (131, "avx2"), (3, "sse2")]:
        if not whole.startswith(of_prompt(tokens, isa)):
            raise Failure(f"{file}: other logits for {tokens} tokens on {isa}")


def decoding_rows(bench: Bench) -> Iterator[Row]:
    def per_token(rate: Callable[[], float]) -> Timer:
        return lambda: 1e9 / rate()

    onnx = bench.int4_onnx() / "model.onnx"
    for file in [*(bench.gguf(size, kind) for size in MODELS for kind in TYPES), onnx]:
        check_logits(bench, file)
        # Reading a long prompt takes most of the time, so only the 135M's Q4_0 and ONNX files do.
        for case in CASES[1:3] if file.stem in ("135M-Q4_0", "model") else CASES[1:2]:
            rates = [partial(bench.time_weft, file, case, *option) for option in PRECISIONS]
            if file == onnx:
                rates.append(partial(time_genai, onnx.parent, bench.ids[: case.prompt], case))
            name = "135M, int4 ONNX" if file == onnx else file.stem
            yield f"{name}: {case.title}", [per_token(rate) for rate in rates]


def main() -> None:
    parser = language_models.argument_parser(__doc__)
    parser.add_argument("models", nargs="?", default="", help="a regular expression, or `decoding`")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing in the zoo")
    arguments = parser.parse_args()
    heading = [
        f"# The cost of `reproducible` on {language_models.processor()}",
        "",
        "Written by `bench/reproducibility.py`: see the [method](../reference/benchmarks.md).",
        f"One thread. Rounds: {arguments.rounds}. A cost is the time over `strict`'s.",
    ]
    tables = [iter(heading)]
    chosen = {n: m for n, m in zoo.catalogue(False).items() if re.search(arguments.models, n)}
    for title, models in [
        ("neural model", reporting.neural(chosen)),
        ("quantised model", reporting.in_group(chosen, reporting.QUANTIZED)),
        ("pipeline", reporting.in_group(chosen, reporting.CLASSICAL)),
    ]:
        if models:
            rows = zoo_rows(models, arguments.weft, arguments.seconds)
            tables.append(table(title, "ONNX Runtime", rows, arguments.rounds))
    if re.search(arguments.models, "decoding"):
        rows = decoding_rows(Bench(arguments))
        tables.append(table("a token", "onnxruntime-genai", rows, arguments.rounds))
    language_models.publish(tables, arguments.write)


if __name__ == "__main__":
    main()
