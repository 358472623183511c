"""Runs a model in weft and in ONNX Runtime, on one thread: to compare the outputs, and to time it.

A model's folder holds model.onnx, NAME.npy for each input, and expected/K.npy for ONNX Runtime's
output K.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

Arrays = dict[str, np.ndarray]

# Of an output's largest magnitude. ONNX Runtime's own optimisations move outputs by a tenth of it.
TOLERANCE = 1e-4

# Beside a quantised model: the one that it was made from.
FP32_FILE = "fp32.onnx"
# How many times as far from that as ONNX Runtime weft may be. One byte that rounds the other way
# changes those after it, so two right results are each a random draw.
MOST_DISTANCE = 1.25


class Failure(Exception):
    """A model was refused, or its outputs are wrong."""


@dataclass
class Model:
    """`write` saves it as the file that it is given, and returns the inputs to run it on."""

    name: str
    weights: str
    write: Callable[[Path], Arrays]
    tolerance: float = TOLERANCE


def open_session(model: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # Errors only.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def as_weft_gives(outputs: list[Any]) -> list[np.ndarray]:
    """A classifier's dictionaries become a matrix, and a label that is a text its column there."""
    if not isinstance(outputs[-1], list):
        return outputs
    labels, rows = outputs
    if labels.dtype == object:
        classes = list(rows[0])
        labels = np.array([classes.index(label) for label in labels], np.int64)
    return [labels, np.array([list(row.values()) for row in rows], np.float32)]


def error_of(got: np.ndarray, want: np.ndarray) -> float:
    """The largest difference over the largest magnitude. All but finite floats must be equal."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise Failure(f"{got.dtype}{list(got.shape)} should be {want.dtype}{list(want.shape)}")
    rounded = np.isfinite(got) & np.isfinite(want) & (want.dtype.kind == "f")
    if not np.array_equal(got[~rounded], want[~rounded], equal_nan=True):
        raise Failure("integers, infinities or NaNs differ")
    difference = np.abs(got[rounded].astype(float) - want[rounded]).max(initial=0)
    scale = np.abs(want[rounded].astype(float)).max(initial=np.finfo(np.float32).tiny)
    return float(difference / scale)


def check(got: Arrays, want: Arrays, tolerance: float = TOLERANCE) -> float:
    """Returns the worst output's error, if all are within the tolerance."""
    errors = {}
    for name, expected in want.items():
        try:
            errors[name] = error_of(got[name], expected)
        except Failure as failure:
            raise Failure(f"{name}: {failure}") from None
    worst = max(errors, key=errors.__getitem__)
    if errors[worst] > tolerance:
        raise Failure(f"{worst}: off by {errors[worst]:.1e} of its scale")
    return errors[worst]


def distance(got: Arrays, want: Arrays) -> float:
    """The largest of the outputs' differences, each by norm."""
    for name in want:
        error_of(got[name], want[name])  # For what it refuses.
    return max(float(np.linalg.norm(got[n] - want[n]) / np.linalg.norm(want[n])) for n in want)


class Contest:
    """One model, ready for both. Its folder is written the first time."""

    def __init__(self, model: Model, zoo: Path, weft: Path) -> None:
        self.folder = zoo / model.name
        self.weft = weft
        self.tolerance = model.tolerance
        if not (self.folder / "expected").exists():
            self.write(model)
        self.session = open_session(self.folder / "model.onnx")
        self.inputs = {p.name: self.folder / f"{p.name}.npy" for p in self.session.get_inputs()}
        self.outputs = [port.name for port in self.session.get_outputs()]

    def write(self, model: Model) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        inputs = model.write(self.folder / "model.onnx")
        for name, value in inputs.items():
            np.save(self.folder / f"{name}.npy", value)
        outputs = open_session(self.folder / "model.onnx").run(None, inputs)
        # The folder counts as complete once it has expected/, so that appears all at once.
        staging = self.folder / "incomplete"
        staging.mkdir(exist_ok=True)
        for index, output in enumerate(as_weft_gives(outputs)):
            np.save(staging / f"{index}.npy", output)
        staging.rename(self.folder / "expected")

    def call_weft(self, verb: str, *options: str, isa: str | None = None) -> str:
        command: list[str | Path] = [self.weft, verb, self.folder / "model.onnx", *options]
        for name, file in self.inputs.items():
            command += ["-i", f"{name}={file}"]
        env = os.environ | {"WEFT_MAX_ISA": isa} if isa else None
        ended = subprocess.run(command, capture_output=True, text=True, check=False, env=env)
        if ended.returncode != 0:
            message = ended.stderr.replace(f"{self.folder}/", "").strip()
            raise Failure(message or f"weft ended with status {ended.returncode}")
        return ended.stdout

    def results(self, *options: str, isa: str | None = None) -> tuple[Arrays, Arrays]:
        """weft's, and ONNX Runtime's."""
        with tempfile.TemporaryDirectory() as results:
            self.call_weft("run", "-o", results, *options, isa=isa)
            got = {name: np.load(Path(results, f"{name}.npy")) for name in self.outputs}
        want = {
            name: np.load(self.folder / "expected" / f"{index}.npy")
            for index, name in enumerate(self.outputs)
        }
        return got, want

    def error(self) -> float:
        return check(*self.results(), self.tolerance)

    def check_reproducible(self, isas: list[str]) -> None:
        """That the bits are the same on these instruction sets, each on one more thread."""
        runs = [
            self.results("--precision", "reproducible", "--threads", str(threads), isa=isa)
            for threads, isa in enumerate(isas, 1)
        ]
        first, peers = runs[0]
        for isa, (got, _) in zip(isas, runs, strict=True):
            if differing := [n for n in first if got[n].tobytes() != first[n].tobytes()]:
                raise Failure(f"{', '.join(differing)}: other bits on {isa} than on {isas[0]}")
        if self.is_quantized():
            self.distances("--precision", "reproducible")
        else:
            check(first, peers, self.tolerance)

    def is_quantized(self) -> bool:
        return (self.folder / FP32_FILE).exists()

    def distances(self, *options: str) -> tuple[float, float]:
        """Of a quantised model from its FP32 form: in weft, and in ONNX Runtime."""
        inputs = {name: np.load(file) for name, file in self.inputs.items()}
        outputs = open_session(self.folder / FP32_FILE).run(self.outputs, inputs)
        exact = dict(zip(self.outputs, outputs, strict=True))
        ours, theirs = (distance(results, exact) for results in self.results(*options))
        if ours > MOST_DISTANCE * theirs:
            raise Failure(f"it is {ours:.3f} from FP32, and {theirs:.3f} in ONNX Runtime")
        return ours, theirs

    def time_weft(self, seconds: float, *options: str) -> float:
        """The median run, in nanoseconds."""
        printed = self.call_weft("bench", "--json", "--seconds", str(seconds), *options)
        return float(json.loads(printed)["median_ns"])

    def time_peer(self, seconds: float) -> float:
        """Likewise. Inputs and outputs stay in ONNX Runtime's types, so nothing is converted."""
        inputs = {
            name: onnxruntime.OrtValue.ortvalue_from_numpy(np.load(file))
            for name, file in self.inputs.items()
        }
        self.session.run_with_ort_values(self.outputs, inputs)
        times: list[int] = []
        end = time.perf_counter() + seconds
        while not times or time.perf_counter() < end:
            start = time.perf_counter_ns()
            self.session.run_with_ort_values(self.outputs, inputs)
            times.append(time.perf_counter_ns() - start)
        return statistics.median(times)
