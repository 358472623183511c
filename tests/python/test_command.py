import json
import os
import re
import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest
from conftest import BUILD, MLP, weft

X = MLP / "golden" / "x.npy"


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(MLP, tmp_path / "model")


def edit(model, change):
    manifest = json.loads((model / "manifest.json").read_text())
    change(manifest)
    (model / "manifest.json").write_text(json.dumps(manifest))


def rename_outputs(model, *names):
    def change(manifest):
        del manifest["golden"]
        for port, node, name in zip(manifest["outputs"], manifest["nodes"][2:], names, strict=True):
            port["name"] = node["outputs"][0] = name
        manifest["nodes"][3]["inputs"] = [names[0]]

    edit(model, change)


@pytest.mark.parametrize("digit", range(4))
def test_run_prints_the_class(digit):
    output = weft("run", MLP, "-i", f"x={MLP}/samples/{digit}.npy").stdout
    assert f"probabilities: f32[1, 4]\n  row 0: class {digit} " in output


@pytest.mark.parametrize(
    "options", [[], ["--backend", "reference"], ["--threads", "0", "--precision", "strict"]]
)
def test_run_writes_the_golden_results(tmp_path, options):
    assert weft("run", MLP, "-i", f"x={X}", "-o", tmp_path / "a" / "b", *options).stdout == ""
    for name in ("logits.npy", "probabilities.npy"):
        got, want = np.load(tmp_path / "a" / "b" / name), np.load(MLP / "golden" / name)
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_input_as_numpy_writes_it(tmp_path, version, order, dtype):
    with (tmp_path / "x.npy").open("wb") as file:
        np.lib.format.write_array(file, np.load(X).astype(dtype, order=order), version)
    result = weft("run", MLP, "-i", f"x={tmp_path}/x.npy")
    assert result.stdout == weft("run", MLP, "-i", f"x={X}").stdout
    assert ("holds float64; converted to f32" in result.stderr) == dtype.endswith("8")


def test_an_empty_batch_gives_empty_results(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((0, 16), np.float32))
    weft("run", MLP, "-i", f"x={tmp_path}/x.npy", "-o", tmp_path)
    assert np.load(tmp_path / "probabilities.npy").shape == (0, 4)


def flip_a_byte(model):
    weights = bytearray((model / "weights.bin").read_bytes())
    weights[100] ^= 0x10
    (model / "weights.bin").write_bytes(weights)


def truncate(path):
    path.write_bytes(path.read_bytes()[:-9])


FAULTS = {
    "is f32[3, 15], but the model declares f32[batch, 16]": lambda model: np.save(
        model / "golden/x.npy", np.zeros((3, 15), np.float32)
    ),
    "is i64[3, 16]": lambda model: np.save(model / "golden/x.npy", np.zeros((3, 16), np.int64)),
    "weights.bin is damaged": flip_a_byte,
    "weights.bin is truncated": lambda model: truncate(model / "weights.bin"),
    "x.npy: the file is truncated": lambda model: truncate(model / "golden/x.npy"),
    "manifest.json: not valid": lambda model: truncate(model / "manifest.json"),
    "overlap": lambda model: edit(model, lambda m: m["tensors"][1].update(offset=0)),
    "unknown format version 3": lambda model: edit(model, lambda m: m.update(version=3)),
    "No such file": shutil.rmtree,
}


@pytest.mark.parametrize("message", FAULTS)
def test_bad_input_is_named_and_nothing_is_written(model, tmp_path, message):
    FAULTS[message](model)
    result = weft("run", model, "-i", f"x={model}/golden/x.npy", "-o", tmp_path / "out", status=1)
    assert message in result.stderr
    assert result.stdout == ""
    assert not (tmp_path / "out").exists()
    assert message in weft("verify", model, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "a command is missing"),
        (["walk"], 2, 'unknown command "walk"'),
        (["run"], 2, "run needs a MODEL"),
        (["run", MLP, "extra"], 2, "unexpected argument"),
        (["run", MLP, "--wat"], 2, "--wat"),
        (["run", MLP, "--json"], 2, "run does not take --json"),
        (["run", MLP, "-i", X], 2, "NAME=FILE.npy"),
        (["run", MLP, "-i", "x=a", "-i", "x=b"], 2, "given twice"),
        (["run", MLP, "--threads", "two"], 2, "--threads takes a number"),
        (["run", MLP, "--precision", "best"], 2, "strict, standard, fast or reproducible"),
        (["bench", MLP, "--seconds", "nan"], 2, "--seconds takes a number"),
        (["run", MLP], 1, 'input "x" is missing; the model takes x as f32[batch, 16]'),
        (["run", MLP, "-i", f"y={X}"], 1, 'no input "y"'),
        (["run", MLP, "-i", f"x={X}", "--backend", "tpu"], 1, "there are gpu, cpu, reference"),
        (["run", MLP, "-i", f"x={X}", "-o", X], 1, "cannot write"),
        (["kernels", "fft"], 1, 'no operator named "fft"'),
    ],
)
def test_mistakes_on_the_command_line(arguments, status, message):
    assert message in weft(*arguments, status=status).stderr


def test_output_names_stay_inside_the_folder(model, tmp_path):
    rename_outputs(model, "../up:0", "größe\x1b[2J")
    weft("run", model, "-i", f"x={X}", "-o", tmp_path / "out")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {".._up_0.npy", "größe_[2J.npy"}
    assert "\x1b" not in weft("run", model, "-i", f"x={X}").stdout


def test_verify_reports_each_back_end_and_fails_on_a_wrong_result(model):
    report = weft("verify", model).stdout
    assert report.count("ok    probabilities: 0 of 720 mismatched") == 3
    assert report.count("probability-sum error") == 3
    assert report.count("argmax agrees on 180 of 180") == 6

    logits = np.load(model / "golden/logits.npy")
    logits[5, 1] += 0.01
    np.save(model / "golden/logits.npy", logits)
    assert (
        "FAIL  logits: 1 of 720 mismatched (first at 21)" in weft("verify", model, status=1).stdout
    )


def test_bench_prints_one_object():
    report = json.loads(weft("bench", MLP, "-i", f"x={X}", "--seconds", "0.02", "--json").stdout)
    assert 0 < report["min_ns"] <= report["median_ns"] <= report["p99_ns"]
    assert report["arena_bytes"] == 180 * 32 * 4
    assert "median_ns" in weft("bench", MLP, "-i", f"x={X}", "--seconds", "0").stdout


def test_tune_stores_choices_that_bench_then_uses(model):
    def bench():
        return weft("bench", model, "-i", f"x={X}", "--seconds", 0, "--json")

    assert "choices stored in" in weft("tune", model, "-i", f"x={X}", "--seconds", 0).stdout
    tuning = json.loads((model / "tuning.json").read_text())
    tuning["sections"][0]["choices"][0]["kernel"] = "matmul.f32.dot_3x4.sse2"
    (model / "tuning.json").write_text(json.dumps(tuning))
    assert json.loads(bench().stdout)["kernels"][0] == "matmul.f32.dot_3x4.sse2"
    assert bench().stderr == ""

    tuning["sections"][0]["processor"] = "another"
    for contents in (json.dumps(tuning), "{"):
        (model / "tuning.json").write_text(contents)
        assert "note: ignoring the tuning file" in bench().stderr
        assert ".tiled_" in json.loads(bench().stdout)["kernels"][0]
    assert (
        "will not replace" in weft("tune", model, "-i", f"x={X}", "--seconds", 0, status=1).stderr
    )


def test_kernels_lists_what_can_run_under_the_limit():
    lines = weft("kernels", "softmax", WEFT_MAX_ISA="sse2").stdout.splitlines()
    runnable = {line.split()[0].split(".")[-1] for line in lines if line.endswith("can run")}
    assert runnable == {"gpu", "sse2", "reference"}
    assert (
        "can be one of sse2, avx2, avx512, vnni, amx"
        in weft("kernels", status=1, WEFT_MAX_ISA="mmx").stderr
    )


def test_profile_as_a_table_as_json_and_as_a_trace(model, tmp_path):
    name = 'the "first"\n</layer>'
    edit(model, lambda manifest: manifest["nodes"][0].update(name=name))
    arguments = ["profile", model, "-i", f"x={X}", "--seconds", 0.01]
    table = weft(*arguments).stdout
    assert "0 Gemm + 1 Relu" in table
    assert "4 nodes run as 3 steps" in table

    report = json.loads(weft(*arguments, "--json", "--trace", tmp_path / "trace.json").stdout)
    assert [step["op"] for step in report["steps"]] == ["matmul", "matmul", "softmax"]
    assert report["steps"][0]["nodes"][0] == {"index": 0, "op": "Gemm", "name": name}
    assert report["steps"][2]["bytes_written"] == 180 * 4 * 4
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["args"] for event in events] == report["steps"]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(events))


def test_the_gpu_back_end_names_its_device_and_shows_its_transfers():
    result = weft("profile", MLP, "-i", f"x={X}", "--backend", "gpu", "--json", "--seconds", "0")
    profile = json.loads(result.stdout)
    assert profile["device"]
    assert result.stderr == f"weft: using {profile['device']}\n"
    assert [s["op"] for s in profile["steps"] if s["backend"] != "gpu"] == [
        "upload",
        "download",
        "download",
    ]
    assert profile["steps"][0]["bytes_written"] == np.load(X).nbytes


def test_without_a_driver_the_gpu_back_end_says_so_and_uses_the_cpu(tmp_path):
    arguments = ["run", MLP, "-i", f"x={X}"]
    result = weft(*arguments, "--backend", "gpu", OCL_ICD_VENDORS=str(tmp_path))
    assert result.stderr == "weft: using the CPU: there is no OpenCL driver with a device\n"
    assert result.stdout == weft(*arguments).stdout


def test_progress_shows_only_on_a_terminal():
    arguments = ["bench", MLP, "-i", f"x={MLP}/samples/2.npy", "--seconds", "1.2", "--json"]
    screen, terminal = os.openpty()
    done = subprocess.run(
        [BUILD / "bin/weft", *arguments], stdout=subprocess.PIPE, stderr=terminal, check=True
    )
    os.close(terminal)
    assert re.fullmatch(r"(\r\033\[K\w+: \d+ s)+\r\033\[K", os.read(screen, 4096).decode())
    os.close(screen)
    assert json.loads(done.stdout)["runs"] > 0
    assert weft(*arguments).stderr == ""
