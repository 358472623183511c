"""Writes the benchmark cases as ONNX models, with their inputs and an expected output."""

from __future__ import annotations

import json
import math
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from pretrained_inputs import inputs_for

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "tests" / "cases"), str(ROOT / "models")]

import forests  # noqa: E402
import import_onnx  # noqa: E402
import sweep  # noqa: E402
import train_mlp  # noqa: E402
import workloads  # noqa: E402
from graphs import Case, Graph  # noqa: E402
from operator_cases import images, indexing, maths, sequences  # noqa: E402


def shipped_mlp(batch: int) -> Case:
    folder = ROOT / "models" / "mlp"
    payload = (folder / "weights.bin").read_bytes()
    weights = {
        t["name"]: np.ndarray(t["shape"], np.float32, payload, t["offset"])
        for t in json.loads((folder / "manifest.json").read_text())["tensors"]
    }
    rows = np.resize(np.load(folder / "golden" / "x.npy"), (batch, 16))
    return Case(train_mlp.as_onnx(weights), {"x": rows})


def pool(kind: str, channels: int, side: int, stride: int) -> Case:
    shape = (1, channels, side, side)
    return workloads.plain(kind, shape, kernel_shape=[3, 3], strides=[stride] * 2, pads=[1] * 4)


def batch_norm(channels: int, side: int) -> Case:
    g = Graph()
    x = g.input(g.normal(1, channels, side, side))
    return g.case(g.op("BatchNormalization", x, *(np.abs(g.normal(channels)) for _ in range(4))))


# examples/pretrained/check_models.py fetches them. Until then they are left out.
PRETRAINED = {
    member: file
    for member, name in [
        ("resnet18.a1_in1k", "timm/resnet18.a1_in1k"),
        ("all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"),
        ("distilgpt2", "distilbert/distilgpt2"),
    ]
    if (file := ROOT / "build" / "pretrained" / name / "model.onnx").exists()
}


def pretrained(file: Path) -> Case:
    model = onnx.load(file)
    return Case(model, inputs_for(model))


def operator_families() -> dict[str, dict[str, Callable[[], Case]]]:
    """A family for each operator, but one for all the maths and one for the reductions."""
    families: dict[str, dict[str, Callable[[], Case]]] = {}
    for name, case in (images.CASES | indexing.CASES | sequences.CASES).items():
        operator, variant = name.split("-", 1)
        families.setdefault(f"op-{operator}", {})[variant] = case
    for name, case in maths.CASES.items():
        kind = "reductions" if name.startswith(("reduce", "cumsum")) else "maths"
        families.setdefault(f"op-{kind}", {})[name] = case
    return families


FAMILIES: dict[str, dict[str, Callable[[], Case]]] = {
    **workloads.FAMILIES,
    **operator_families(),
    "matmul-tiny": {
        f"{m}x{n}x{k}": partial(workloads.matmul, m, n, k)
        for m, n, k in [(1, 32, 16), (16, 16, 16), (64, 64, 64)]
    },
    "conv-odd": {
        "3x3-67-75-53": partial(workloads.conv, 67, 75, 53, 3),
        "3x3-stride2-45-90-57": partial(workloads.conv, 45, 90, 57, 3, 2),
        "1x1-250-61-55": partial(workloads.conv, 250, 61, 55, 1),
        "5x5-48-64-35": partial(workloads.conv, 48, 64, 35, 5),
        "5x5-30-3-101": partial(workloads.conv, 30, 3, 101, 5),
        "grouped-25-125-51": partial(workloads.conv, 125, 125, 51, 3, 1, 25),
        "depthwise-5x5-237-29": partial(workloads.conv, 237, 237, 29, 5, 1, 237),
        "depthwise-stride2-99-111": partial(workloads.conv, 99, 99, 111, 3, 2, 99),
    },
    "images": {
        "maxpool-64-112": partial(pool, "MaxPool", 64, 112, 2),
        "avgpool-192-35": partial(pool, "AveragePool", 192, 35, 1),
        "global-avgpool-2048-7": partial(workloads.plain, "GlobalAveragePool", (1, 2048, 7, 7)),
        "batchnorm-64-56": partial(batch_norm, 64, 56),
    },
    "attention-odd": {
        "encoder-197": partial(workloads.plain, "Attention", *[(2, 6, 197, 40)] * 3),
        "decode-777": partial(
            workloads.plain, "Attention", (1, 12, 1, 80), *[(1, 12, 777, 80)] * 2
        ),
        "instancenorm-64-57": partial(
            workloads.plain, "InstanceNormalization", (1, 64, 57, 57), (64,), (64,)
        ),
        "groupnorm-320-32": partial(
            workloads.plain, "GroupNormalization", (1, 320, 32, 32), (320,), (320,), num_groups=32
        ),
    },
    "trees-trained": {
        f"{name}-rows-{rows}": partial(train, rows)
        for name, train in forests.MODELS.items()
        for rows in (1000, 1)
    },
    "pretrained": {member: partial(pretrained, file) for member, file in PRETRAINED.items()},
    "mlp": {f"batch-{batch}": partial(shipped_mlp, batch) for batch in (1, 32, 1024)},
}

# These run as whole models, from the folder "weft" beside model.onnx.
IMPORTED = [
    f"{family}/{member}"
    for family in ("trees", "trees-trained", "models", "pretrained", *operator_families())
    for member in FAMILIES[family]
]


def add_sweep(count: int, seed: int, corpus: Path) -> list[str]:
    """Adds a family of random shapes for each kind, in place of earlier ones; gives their names."""
    names = []
    for kind in sweep.KINDS:
        FAMILIES[f"sweep-{kind}"] = sweep.sample(kind, count, seed)
        names += [f"sweep-{kind}/{member}" for member in FAMILIES[f"sweep-{kind}"]]
    for folder in corpus.glob("sweep-*/*"):
        if folder.relative_to(corpus).as_posix() not in names:
            shutil.rmtree(folder)
    IMPORTED.extend(names)
    return names


def work_of(name: str, corpus: Path) -> tuple[float, float]:
    """For a case of the sweep, its textbook FLOP and the bytes of its operands and its result."""
    folder = corpus / name
    sizes = [int(digits) for digits in re.findall(r"\d+", name)]
    results = np.load(folder / "expected.npy", mmap_mode="r").size
    products = {
        "sweep-matmul": math.prod(sizes),
        "sweep-conv": results * math.prod(sizes[:3]),
        "sweep-depthwise": results * math.prod(sizes[:2]),
        "sweep-attention": 2 * math.prod(sizes),
        "sweep-rows": 0,
    }[folder.parent.name]
    files = [*folder.glob("*.npy"), folder / "model.onnx"]
    return 2 * products, sum(file.stat().st_size for file in files)


def last_output(name: str, case: Case) -> np.ndarray:
    """By ONNX's evaluator, but it lacks other domains, and takes minutes over whole models.

    ONNX Runtime's Fourier transforms are inaccurate at lengths that are no power of two.
    """
    is_transform = name.startswith(("op-dft/", "op-stft/"))
    if not is_transform and (name in IMPORTED or any(n.domain for n in case.model.graph.node)):
        evaluator = onnxruntime.InferenceSession(case.model.SerializeToString())
    else:
        evaluator = ReferenceEvaluator(case.model)
    return np.asarray(evaluator.run(None, case.inputs)[-1])


def write_missing(names: list[str], corpus: Path) -> None:
    """Writes corpus/FAMILY/NAME for each of `names` that has an ONNX form."""
    for name in names:
        family, member = name.split("/")
        expected = corpus / name / "expected.npy"
        if member in FAMILIES.get(family, {}) and not expected.exists():
            case = FAMILIES[family][member]()
            workloads.write(case, corpus / name)
            if name in IMPORTED:
                import_onnx.convert(corpus / name / "model.onnx", corpus / name / "weft")
            np.save(expected, last_output(name, case))
