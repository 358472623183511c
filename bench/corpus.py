"""Writes the benchmark cases as ONNX models, with their inputs and an expected output."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "tests" / "cases"), str(ROOT / "models")]

import train_mlp  # noqa: E402
import workloads  # noqa: E402
from graphs import Case  # noqa: E402


def shipped_mlp(batch: int) -> Case:
    folder = ROOT / "models" / "mlp"
    payload = (folder / "weights.bin").read_bytes()
    weights = {
        t["name"]: np.ndarray(t["shape"], np.float32, payload, t["offset"])
        for t in json.loads((folder / "manifest.json").read_text())["tensors"]
    }
    rows = np.resize(np.load(folder / "golden" / "x.npy"), (batch, 16))
    return Case(train_mlp.as_onnx(weights), {"x": rows})


FAMILIES: dict[str, dict[str, Callable[[], Case]]] = {
    **workloads.FAMILIES,
    "matmul-tiny": {
        f"{m}x{n}x{k}": partial(workloads.matmul, m, n, k)
        for m, n, k in [(1, 32, 16), (16, 16, 16), (64, 64, 64)]
    },
    "mlp": {f"batch-{batch}": partial(shipped_mlp, batch) for batch in (1, 32, 1024)},
}


def write_missing(names: list[str], corpus: Path) -> None:
    """Writes corpus/FAMILY/NAME for each of `names` that has an ONNX form."""
    for name in names:
        family, member = name.split("/")
        expected = corpus / name / "expected.npy"
        if member in FAMILIES.get(family, {}) and not expected.exists():
            case = FAMILIES[family][member]()
            workloads.write(case, corpus / name)
            results = ReferenceEvaluator(case.model).run(None, case.inputs)
            assert isinstance(results, list)
            np.save(expected, results[-1])
