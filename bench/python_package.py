#!/usr/bin/env python3
"""Times the Python package: one row of the MLP beside ONNX Runtime, and Ray's workers on MiniLM."""

import argparse
import os
import random
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import weft

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "examples" / "ray"))


def time_one_row(rounds: int) -> None:
    model = ROOT / "models" / "mlp.onnx"
    inputs = {"x": np.load(ROOT / "models" / "mlp" / "golden" / "x.npy")[:1]}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(model, options)
    session = weft.Session(model)
    drop_in = weft.InferenceSession(model, threads=1)
    np.testing.assert_allclose(drop_in.run(None, inputs), peer.run(None, inputs), atol=1e-5)

    runs: dict[str, Callable[[], object]] = {
        "onnxruntime.InferenceSession": lambda: peer.run(None, inputs),
        "weft.InferenceSession": lambda: drop_in.run(None, inputs),
        "weft.Session": lambda: session.run(inputs),
    }
    calls = 20_000
    times = [[timeit.timeit(run, number=calls) for run in runs.values()] for _ in range(rounds)]
    medians = np.median(times, axis=0) / calls
    for name, seconds in zip(runs, medians, strict=True):
        print(f"{name:30}{seconds * 1e6:6.2f} µs {medians[0] / seconds:6.2f} times")


def lines_per_second(workers: int, count: int) -> float:
    """From when a tenth of the blocks are done, by which time every worker has started."""
    import embed_folder
    import ray

    words = (ROOT / "LICENSE").read_text().split()
    draw = random.Random(0)
    texts = [" ".join(draw.choices(words, k=draw.randint(5, 30))) for _ in range(count)]
    blocks = 60
    lines = ray.data.from_items([{"text": text} for text in texts], override_num_blocks=blocks)
    embedded = embed_folder.embed(lines.materialize(), embed_folder.MINILM, workers, batch_size=8)
    arrivals = [(time.perf_counter(), b.num_rows()) for b in embedded.iter_internal_ref_bundles()]
    (start, _), *later = arrivals[blocks // 10 :]
    assert sum(rows for _, rows in arrivals) == count
    return float(sum(rows for _, rows in later) / (later[-1][0] - start))


def time_workers(rounds: int, count: int) -> None:
    import ray

    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # So that the workers find the example.
    ray.init(num_cpus=2, include_dashboard=False)
    rates = [[lines_per_second(workers, count) for workers in (1, 2)] for _ in range(rounds)]
    for one, two in rates:
        print(f"one worker {one:.1f} lines/s, two {two:.1f}")
    print(f"{statistics.median(two / one for one, two in rates):.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray", action="store_true", help="time two workers against one")
    parser.add_argument("--lines", type=int, default=960, help="how many they embed")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.ray:
        time_workers(arguments.rounds, arguments.lines)
    else:
        time_one_row(arguments.rounds)


if __name__ == "__main__":
    main()
