"""The zoo's small models agree with ONNX Runtime, and its command tells when one does not.

This needs the zoo's environment: build/zoo-env/bin/pytest, after `./setup.sh zoo --list`.
"""

import json

import numpy as np
import pytest
from conftest import BUILD

pytest.importorskip("torch")

import main as zoo
from comparing import MOST_DISTANCE, TOLERANCE, Contest, Failure, check

pytestmark = pytest.mark.slow

WEFT = BUILD / "bin" / "weft"
MODELS = zoo.catalogue(small=True)


@pytest.mark.parametrize("name", MODELS)
def test_a_small_model_agrees_with_onnx_runtime(name, tmp_path):
    contest = Contest(MODELS[name], tmp_path, WEFT)
    if contest.is_quantized():
        ours, theirs = contest.distances()
        assert ours <= MOST_DISTANCE * theirs
    else:
        assert contest.error() <= TOLERANCE
    contest.check_reproducible(["amx", "avx2", "sse2"])


@pytest.mark.parametrize(
    ("got", "want", "complaint"),
    [
        ([100.0, 0.02], [100.0, 0.0], "off by 2.0e-04"),
        ([1e-9], [0.0], "off by"),
        ([1.0, np.nan], [1.0, 2.0], "NaNs differ"),
        ([np.inf], [-np.inf], "infinities"),
        ([10**9 + 1], [10**9], "integers"),
        ([[1.0]], [1.0], r"float64\[1, 1\] should be float64\[1\]"),
        ([1], [1.0], "int64.* should be float64"),
    ],
)
def test_any_output_that_differs_fails_the_model(got, want, complaint):
    same = {"first": np.array([1e9, np.nan, -np.inf]), "empty": np.zeros(0)}
    with pytest.raises(Failure, match=f"last: .*{complaint}"):
        check(same | {"last": np.array(got)}, same | {"last": np.array(want)})


def test_the_command_writes_its_page_and_lists_what_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(zoo, "ROOT", tmp_path)
    page = tmp_path / "docs" / "benchmarks" / "here.md"
    page.parent.mkdir(parents=True)
    words = ["(resnet18|vit)-torchscript", "--small", "--weft", str(WEFT), "--write", "here"]
    words += ["--rounds", "2", "--seconds", "0.01"]

    assert zoo.main(words) == 0
    assert "2 of 2 models run and agree" in page.read_text()
    assert "| geometric mean |" in page.read_text()
    assert "images/vit-torchscript" in page.with_suffix(".svg").read_text()

    expected = tmp_path / "build" / "zoo-small" / "vit-torchscript" / "expected" / "0.npy"
    np.save(expected, np.load(expected) * np.float32(1.001))
    assert zoo.main(words) == 1
    assert "- images/vit-torchscript fails: logits: off by 1.0e-03" in page.read_text()
    assert "| geometric mean, of the 1 that pass |" in page.read_text()
    assert "images/vit-torchscript" not in page.with_suffix(".svg").read_text()


@pytest.mark.parametrize(
    "name", ["images/resnet18-dynamo", "images/unet-dynamo", "text/minilm-dynamo"]
)
def test_a_model_stays_on_the_gpu(name, tmp_path, monkeypatch):
    monkeypatch.setenv("WEFT_GPU_CACHE", "none")
    contest = Contest(MODELS[name], tmp_path, WEFT)
    check(*contest.results("--backend", "gpu"))
    profile = json.loads(
        contest.call_weft("profile", "--backend", "gpu", "--json", "--seconds", "0")
    )
    transfers = [step["op"] for step in profile["steps"] if step["backend"] != "gpu"]
    assert transfers == ["upload"] * len(contest.inputs) + ["download"] * len(contest.outputs)
