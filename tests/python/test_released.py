"""What each release stored and named still works. tests/released/README.md describes the files."""

import json
import os
import re
import sys
from collections import Counter

import numpy as np
import pytest
from conftest import BUILD, ROOT, run, weft
from import_onnx import convert
from release import ON_THE_TUNED_PROCESSOR, input_arguments, kernel_names, read_outputs

RELEASED = ROOT / "tests/released"
RELEASES = sorted(file.parent for file in RELEASED.glob("*/programs.cmake"))
MODELS = sorted(RELEASED.glob("*/imported/*"))
TUNING_FILES = sorted(RELEASED.glob("*/imported/*/tuning-*.json"))
assert RELEASES and MODELS and TUNING_FILES

# Stored choices that have no step to apply to, by their results. 0.1.0 ran a Concat of more than
# eight inputs as several steps of eight, and it is one step. It also copied an input to reshape it.
STEPS_THAT_ARE_GONE = {
    "0.1.0/imported/tensors": ["concat -> f32[52]", "concat -> f32[130]", "copy -> f32[2, 3, 4]"]
}


def name_of(parameter):
    return str(parameter).removeprefix(f"{RELEASED}/")


def check_outputs(model, folder):
    """They are those that the release computed."""
    got = read_outputs(folder)
    want = np.load(model / "outputs.npz")
    assert got.keys() == want.keys()
    for name, value in want.items():
        tolerance = 1e-5 if value.dtype.kind == "f" else 0
        np.testing.assert_allclose(
            got[name], value, rtol=tolerance, atol=tolerance / 10, err_msg=name, strict=True
        )


@pytest.mark.parametrize("release", RELEASES, ids=name_of)
def test_a_released_model_matches_its_golden_vectors(release):
    assert "ok    probabilities" in weft("verify", release / "models/mlp").stdout


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_a_model_that_a_release_imported_gives_its_results(model, backend, tmp_path):
    inputs = input_arguments(model, tmp_path)
    weft("run", model, *inputs, "-o", tmp_path / "outputs", "--backend", backend)
    check_outputs(model, tmp_path / "outputs")


@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_the_importer_takes_what_a_release_took(model, tmp_path):
    convert(onnx_path=model / "model.onnx", out_dir=tmp_path / "model")
    weft("run", tmp_path / "model", *input_arguments(model, tmp_path), "-o", tmp_path / "outputs")
    check_outputs(model, tmp_path / "outputs")


def test_the_importer_is_still_a_script(tmp_path):
    model = MODELS[0]
    run(sys.executable, ROOT / "models/import_onnx.py", model / "model.onnx", tmp_path / "model")
    weft("run", tmp_path / "model", *input_arguments(model, tmp_path), "-o", tmp_path / "outputs")
    check_outputs(model, tmp_path / "outputs")


def choices_in(file):
    (section,) = json.loads(file.read_text())["sections"]
    assert section["choices"]
    return section["choices"]


@pytest.mark.parametrize("file", TUNING_FILES, ids=name_of)
def test_a_released_tuning_file_still_chooses_the_kernels(file, tmp_path):
    model, precision = file.parent, file.stem.removeprefix("tuning-")
    arguments = [model, *input_arguments(model, tmp_path), "--precision", precision]

    def emulated(command, *options):
        program = [*ON_THE_TUNED_PROCESSOR, BUILD / "bin/weft"]
        return run(*program, command, *arguments, *options, env=os.environ | {"WEFT_MAX_ISA": ""})

    def kernels_run(*options):
        profile = json.loads(emulated("profile", "--json", "--seconds", "0", *options))
        return Counter(step["kernel"] for step in profile["steps"])

    stored = choices_in(file)
    emulated("tune", "--seconds", "0", "--tuning", tmp_path / "tuning.json")
    keys = {choice["key"] for choice in choices_in(tmp_path / "tuning.json")}
    orphans = [choice["problem"] for choice in stored if choice["key"] not in keys]
    without_operands = [re.sub(r"\(.*\)", "", problem) for problem in orphans]
    assert without_operands == STEPS_THAT_ARE_GONE.get(name_of(model), []), orphans

    # None of the stored kernels runs without the file, and each runs with it.
    chosen = Counter(choice["kernel"] for choice in stored if choice["key"] in keys)
    assert not chosen & kernels_run()
    assert not chosen - kernels_run("--tuning", file)

    emulated("run", "--tuning", file, "-o", tmp_path / "outputs")
    check_outputs(model, tmp_path / "outputs")


@pytest.mark.parametrize("release", RELEASES, ids=name_of)
def test_released_kernels_keep_their_names(release):
    released = set((release / "kernels.txt").read_text().splitlines())
    assert released
    assert released - set(kernel_names(weft("kernels").stdout)) == set()


@pytest.mark.parametrize("release", RELEASES, ids=name_of)
def test_released_headers_keep_their_paths(release):
    headers = (release / "headers.txt").read_text().split()
    assert headers
    assert [header for header in headers if not (ROOT / "include" / header).is_file()] == []
