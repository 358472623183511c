"""pip builds the package from a git URL, and it runs in a new environment. It fetches MiniLM."""

import os
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from conftest import MLP, ROOT, run

pytestmark = pytest.mark.slow

EMBED = """
import sys, numpy, weft
outputs = weft.Session(sys.argv[1]).run(numpy.load("inputs.npz"))
numpy.save("states.npy", outputs["last_hidden_state"])
"""


def build_wheel(folder):
    # With ccache, as in CI, these let the build find the objects of the checkout's.
    environment = os.environ | {"TMPDIR": str(folder), "CCACHE_BASEDIR": str(folder)}
    environment.setdefault("CXX", "c++")
    environment["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # For patchelf.
    options = {"cwd": folder, "env": environment}
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"git+{ROOT.as_uri()}", **options)
    run(sys.executable, "-m", "auditwheel", "repair", *folder.glob("weft-*.whl"), **options)
    (wheel,) = folder.glob("wheelhouse/weft-*manylinux*.whl")
    return wheel


def test_a_wheel_is_small_needs_only_numpy_and_runs_on_any_processor(tmp_path):
    import huggingface_hub

    wheel = build_wheel(tmp_path)
    assert wheel.stat().st_size < 6_000_000
    run(sys.executable, "-m", "venv", tmp_path / "new")
    programs = tmp_path / "new/bin"
    alone = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    run(programs / "pip", "install", wheel, **alone)
    installed = run(programs / "pip", "freeze", **alone).splitlines()
    assert [line.replace("=", " ").split()[0] for line in installed] == ["numpy", "weft"]
    (package,) = tmp_path.glob("new/lib/*/site-packages/weft")
    assert {"py.typed", "_weft.pyi"} <= {file.name for file in package.iterdir()}

    model = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    ids = np.random.default_rng(0).integers(1000, 30_000, (2, 19))
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    np.savez(tmp_path / "inputs.npz", **inputs)
    run(programs / "python", "-c", EMBED, model, **alone)
    (wanted,) = onnxruntime.InferenceSession(model).run(None, inputs)
    np.testing.assert_allclose(np.load(tmp_path / "states.npy"), wanted, atol=2e-5)

    classify = [programs / "weft", "run", MLP, "-i", f"x={MLP}/samples/2.npy"]
    assert "class 2" in run(*classify, **alone)
    without_avx = ["qemu-x86_64", "-cpu", "Nehalem", programs / "python"]
    assert "class 2" in run(*without_avx, *classify, **alone)
