"""Language models against Transformers, as GGUF files and as they are exported to ONNX.

This needs the zoo's environment: build/zoo-env/bin/pytest, after `./setup.sh zoo --list`.
"""

import llama_to_gguf
import numpy as np
import onnx
import pytest
from conftest import BUILD
from llama_cases import random_weights, small_config
from test_generate import PROMPT, logits_of, tokens_of

pytest.importorskip("torch")

import main as zoo
import torch
import transformers
from comparing import Contest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3"])
def test_logits_are_those_of_transformers(architecture, tmp_path):
    config = small_config(architecture)
    weights = random_weights(config)
    theirs = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**config)
    )
    theirs.load_state_dict({name: torch.tensor(w) for name, w in weights.items()}, strict=False)
    with torch.no_grad():
        wanted = theirs.eval()(torch.tensor(PROMPT[None])).logits[0].numpy()

    llama_to_gguf.write(config, weights, tmp_path / "model.gguf", "F32")
    got = logits_of(tmp_path / "model.gguf", "--cache", "f32")
    np.testing.assert_allclose(got, wanted, atol=2e-4)


@pytest.mark.parametrize("cache", ["f32", "f16"])
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_an_exported_decoder_generates_as_it_is(exporter, cache, tmp_path):
    model = zoo.catalogue(small=True)[f"text/smollm2-step-{exporter}"]
    contest = Contest(model, tmp_path, BUILD / "bin" / "weft")
    file = contest.folder / "model.onnx"
    tokens = tokens_of(file, "--cache", cache, ids=PROMPT[:20] % 32, count=12)

    ids = np.r_[PROMPT[:20] % 32, tokens][None]
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    for port in onnx.load(file).graph.input:
        if port.name.startswith("past"):
            _, heads, _, size = (axis.dim_value for axis in port.type.tensor_type.shape.dim)
            inputs[port.name] = np.zeros((1, heads, 0, size), np.float32)
    wanted = contest.session.run(["logits"], inputs)[0][0]
    tolerance = 1e-4 if cache == "f32" else 1e-2
    np.testing.assert_allclose(logits_of(file, "--cache", cache, ids=ids), wanted, atol=tolerance)
    np.testing.assert_allclose(
        wanted[np.arange(19, 31), tokens], wanted[19:-1].max(-1), atol=tolerance
    )
