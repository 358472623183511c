"""Tests of the weft command, the package and the scripts. WEFT_BUILD names the build folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WEFT_BUILD", ROOT / "build" / "release")).resolve()
MLP = ROOT / "models" / "mlp"

# The tests run side by side, where the threads of scikit-learn and PyTorch spin for each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# The package as it is built there, for the tests and for the programs that they start.
sys.path.append(str(BUILD / "python"))
WITH_PACKAGE = os.environ | {"PYTHONPATH": str(BUILD / "python")}


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def weft(*arguments, status=0, **environment):
    """Runs the command, and checks its exit status."""
    result = subprocess.run(
        [BUILD / "bin" / "weft", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"WEFT_GPU_CACHE": "none"} | environment,
        check=False,
    )
    assert result.returncode == status, result.stderr
    return result


def onnx_bytes(text):
    header = '<ir_version: 10, opset_import: ["" : 21]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def read_output(folder, port):
    """An array, a list of arrays for a sequence, or None for an empty optional."""
    if (folder / f"{port.name}.npz").exists():
        return list(np.load(folder / f"{port.name}.npz").values())
    if port.type.HasField("optional_type") and not (folder / f"{port.name}.npy").exists():
        return None
    return np.load(folder / f"{port.name}.npy")


@pytest.fixture(params=["reference", "sse2", "avx2", "avx512", "gpu"])
def run_onnx(request, tmp_path):
    """Runs an ONNX model, on the reference, each instruction set here, and OpenCL."""
    backend = request.param if request.param in ("reference", "gpu") else "cpu"
    limit = "" if request.param in ("reference", "best", "gpu") else request.param
    if limit and f"{limit} cpu can run" not in " ".join(
        weft("kernels", "relu", WEFT_MAX_ISA=limit).stdout.split()
    ):
        pytest.skip(f"this processor has no {limit}")

    def run(model, inputs):
        onnx.save(model, tmp_path / "model.onnx")
        arguments = ["run", tmp_path / "model.onnx", "-o", tmp_path / "out", "--backend", backend]
        for name, value in inputs.items():
            if isinstance(value, list):
                np.savez(tmp_path / f"{name}.npz", *value)
                arguments += ["-i", f"{name}={tmp_path / name}.npz"]
            elif value is not None:
                np.save(tmp_path / f"{name}.npy", value)
                arguments += ["-i", f"{name}={tmp_path / name}.npy"]
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        assert "using the CPU" not in weft(*arguments, WEFT_MAX_ISA=limit).stderr
        return [read_output(tmp_path / "out", output) for output in model.graph.output]

    return run
