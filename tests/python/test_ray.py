"""The example that embeds a folder, on a real local Ray. It fetches MiniLM."""

import os
import runpy
import subprocess
import sys
import time

import numpy as np
import onnxruntime
import pytest
from conftest import ROOT, WITH_PACKAGE

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "examples/ray/embed_folder.py"
ON_THIS_MACHINE = WITH_PACKAGE | {"RAY_ADDRESS": "local", "RAY_USAGE_STATS_ENABLED": "0"}
ON_THIS_MACHINE |= {"RAY_worker_niceness": "0"}  # Or else they starve beside the other tests.


def write_texts(folder):
    """Each line, with its file's name. The files are as various editors save them."""
    rng = np.random.default_rng(0)
    words = [*(ROOT / "LICENSE").read_text().split(), "naïve", "東京"]
    folder.mkdir()
    (folder / "photo.png").write_bytes(b"\x89PNG\xff")
    lines = []
    for i in range(24):
        texts = [" ".join(rng.choice(words, rng.integers(1, 20))) for _ in range(60)]
        encoding, newline = [("utf-8", "\n"), ("utf-8-sig", "\r\n")][i % 2]
        (folder / f"{i}.txt").write_text("\n\n".join(texts), encoding, newline=newline)
        lines += [(f"{i}.txt", text) for text in texts]
    return sorted(lines)


def kill_a_busy_worker(example, output):
    import psutil

    deadline = time.monotonic() + 900
    while example.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
        if not any(output.glob("*.parquet")):
            continue
        for process in psutil.Process(example.pid).children(recursive=True):
            try:
                # Ray names a process after its actor, and after the method that is running.
                if "Embedder)).submit" in " ".join(process.cmdline()):
                    return process.kill()
            except psutil.NoSuchProcess:
                continue
    pytest.fail("no worker was seen at work")


def test_ray_gives_the_same_bits_in_any_batches_and_after_a_worker_dies(tmp_path):
    import huggingface_hub
    import pyarrow.parquet

    lines = write_texts(tmp_path / "texts")
    command = [sys.executable, EXAMPLE, tmp_path / "texts", tmp_path / "out", "--workers", "2"]
    with (tmp_path / "log").open("w") as log:
        example = subprocess.Popen(command, env=ON_THIS_MACHINE, stdout=log, stderr=log)
    try:
        kill_a_busy_worker(example, tmp_path / "out")
        assert example.wait(900) == 0
    finally:
        example.terminate()
        print((tmp_path / "log").read_text())

    table = pyarrow.parquet.read_table(tmp_path / "out").to_pylist()
    rows = sorted((os.path.split(row["path"])[1], row["text"], row["embedding"]) for row in table)
    assert [row[:2] for row in rows] == lines

    embed_folder = runpy.run_path(str(EXAMPLE))
    session, tokenizer = embed_folder["load"](embed_folder["MINILM"])
    alone = embed_folder["Embedder"](session, tokenizer)
    for _, text, embedding in rows[::5]:
        assert embedding == alone({"text": np.array([text], object)})["embedding"][0].tolist()

    _, text, embedding = rows[0]
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    model = huggingface_hub.hf_hub_download(embed_folder["MINILM"], "onnx/model.onnx")
    mean = onnxruntime.InferenceSession(model).run(None, inputs)[0][0].mean(0)
    np.testing.assert_allclose(embedding, mean / np.linalg.norm(mean), atol=1e-5)
