"""Speech to text, by Whisper and wav2vec2, and text to speech, by Piper and Kokoro."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import transformers
from comparing import Arrays, Model, open_session
from decoders import cache_inputs, cache_names, decode_step, merged, tensors_of
from exporting import (
    DYNAMO,
    RANDOM,
    TORCHSCRIPT,
    Axis,
    Network,
    Recipe,
    batch,
    downloaded,
    draw,
    exported_models,
    from_hub,
    integers,
    normal,
    write_exported,
)
from onnx import TensorProto, helper
from torch import Tensor

WHISPER = "openai/whisper-tiny"
SMALL_WHISPER = {
    "vocab_size": 100,
    "d_model": 32,
    "max_source_positions": 50,
    **dict.fromkeys(["encoder_layers", "decoder_layers"], 2),
    **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 2),
    **dict.fromkeys(["encoder_ffn_dim", "decoder_ffn_dim"], 64),
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"], 0),
}


def whisper(weights: str, small: bool) -> Any:
    return from_hub(transformers.WhisperForConditionalGeneration, weights, small, **SMALL_WHISPER)


def whisper_encoder(weights: str, small: bool) -> Network:
    encoder = whisper(weights, small).model.encoder
    frames = 2 * encoder.config.max_source_positions
    inputs = {"input_features": normal(batch(small), encoder.config.num_mel_bins, frames)}
    return Network(encoder, inputs, ["last_hidden_state"], lambda x: encoder(x)[0])


def whisper_step(weights: str, small: bool) -> Network:
    model = whisper(weights, small)
    config, rows = model.config, batch(small)
    layers, heads = config.decoder_layers, config.decoder_attention_heads
    size = config.d_model // heads
    frames = Axis("frames", 20, config.max_source_positions)
    inputs = {
        "input_ids": integers(0, config.vocab_size, rows, 1),
        **cache_inputs(layers, "decoder.", rows, heads, Axis("past", 5, 32), size),
        **cache_inputs(layers, "encoder.", rows, heads, frames, size),
    }
    outputs = ["logits", *cache_names("present", layers, "decoder.")]
    return Network(model, inputs, outputs, lambda ids, *past: decode_step(model, ids, past))


def whisper_start(weights: str, small: bool) -> Network:
    """The decoder without a cache yet. Of what it caches, it returns what `whisper_step` does."""
    model = whisper(weights, small)
    config, rows = model.config, batch(small)
    frames = Axis("frames", 20, config.max_source_positions)
    inputs = {
        "input_ids": integers(0, config.vocab_size, rows, Axis("tokens", 3, 4)),
        "encoder_hidden_states": normal(rows, frames, config.d_model),
    }

    def start(tokens: Tensor, encoded: Tensor) -> list[Tensor]:
        result = model(decoder_input_ids=tokens, encoder_outputs=(encoded,), use_cache=True)
        return [result.logits, *tensors_of(result.cache.self_attention_cache)]

    outputs = ["logits", *cache_names("present", config.decoder_layers, "decoder.")]
    return Network(model, inputs, outputs, start)


def write_small_merged(cached: bool, file: Path) -> Arrays:
    def branch(build: Callable[[str, bool], Network]) -> tuple[onnx.ModelProto, Arrays]:
        network = partial(Recipe("branch", RANDOM, build, TORCHSCRIPT).network, small=True)
        inputs = write_exported(network, "torchscript", file)
        return onnx.load(file), inputs

    step, step_inputs = branch(whisper_step)
    start, start_inputs = branch(whisper_start)
    onnx.save(merged(step, start), file)
    inputs = start_inputs | step_inputs if cached else step_inputs | start_inputs
    return inputs | {"use_cache_branch": np.array([cached])}


def merged_whisper(name: str, cached: bool, small: bool) -> Model:
    if small:
        return Model(name, RANDOM, partial(write_small_merged, cached))
    inputs = draw(
        {
            "input_ids": integers(0, 50_000, 1, 1 if cached else 4),
            "encoder_hidden_states": normal(1, 1500, 384),
            **cache_inputs(4, "decoder.", 1, 6, 32 if cached else 0, 64),
            **cache_inputs(4, "encoder.", 1, 6, 1500 if cached else 0, 64),
        }
    )
    inputs["use_cache_branch"] = np.array([cached])
    return downloaded(name, "Xenova/whisper-tiny", "onnx/decoder_model_merged.onnx", inputs)


def wav2vec2(weights: str, small: bool) -> Network:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    convs = {"conv_dim": [16] * 3, "conv_kernel": [10, 3, 2], "conv_stride": [5, 2, 2]}
    model = from_hub(
        transformers.Wav2Vec2ForCTC, weights, small, num_hidden_layers=1, **sizes, **convs
    )
    samples = Axis("samples", 4000, 1500 if small else 3 * 16_000)
    return Network(
        model, {"audio": normal(batch(small), samples)}, ["logits"], lambda x: model(x)[0]
    )


def piper() -> Model:
    """Both of its noises are scaled by zero, because no two runtimes draw the same numbers."""
    phonemes = np.zeros((1, 81), np.int64)  # Every other one is a blank.
    phonemes[0, ::2] = np.random.default_rng(0).integers(14, 39, 41)
    inputs: Arrays = {
        "input": phonemes,
        "input_lengths": np.array([phonemes.size]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    path = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    # Its vocoder magnifies rounding: ONNX Runtime's own optimisations move the sound by 2e-4.
    return replace(downloaded("piper", "rhasspy/piper-voices", path, inputs), tolerance=1e-3)


def cut(model: onnx.ModelProto, values: dict[str, str], inputs: Arrays) -> Arrays:
    """Makes each value an output, and gives its readers ONNX Runtime's result as a new input.

    Every node still runs, but rounding errors stop there. Returns all the inputs.
    """
    graph = model.graph
    for name, value in values.items():
        graph.node.append(helper.make_node("Identity", [value], [name]))
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    results = open_session(model.SerializeToString()).run(list(values), inputs)
    renamed = {value: f"given_{name}" for name, value in values.items()}
    for node in graph.node[: -len(values)]:
        node.input[:] = [renamed.get(value, value) for value in node.input]
    given = dict(zip(renamed.values(), results, strict=True))
    for name, result in given.items():
        graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, result.shape))
    return inputs | given


def kokoro() -> Model:
    """It takes sines of thousands of radians, and angles of spectral bins that are nearly zero.

    Each turns the last bit into a different waveform, so the model is cut before both.
    """
    inputs = draw({"input_ids": integers(43, 69, 1, 10), "style": normal(1, 256)})
    inputs["input_ids"][0, [0, -1]] = 0  # The marks of the start and the end.
    inputs["style"] *= 0.02
    inputs["speed"] = np.ones(1, np.float32)
    whole = downloaded("kokoro", "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", inputs)
    sensitive = {
        "phases": "/decoder/decoder/generator/m_source/l_sin_gen/Transpose_3_output_0",
        "spectrum": "/decoder/decoder/generator/STFT_output_0",
    }

    def write(file: Path) -> Arrays:
        whole.write(file)
        model = onnx.load(file)
        with_cuts = cut(model, sensitive, inputs)
        onnx.save(model, file)
        return with_cuts

    return replace(whole, write=write)


RECIPES = [
    Recipe("whisper-encoder", WHISPER, whisper_encoder, DYNAMO),
    Recipe("whisper-step", WHISPER, whisper_step, DYNAMO),
    Recipe("wav2vec2", "facebook/wav2vec2-base-960h", wav2vec2, TORCHSCRIPT),
]


def models(small: bool) -> list[Model]:
    return [
        *exported_models(RECIPES, small),
        merged_whisper("whisper-merged-start", False, small),
        merged_whisper("whisper-merged-step", True, small),
        *([] if small else [piper(), kokoro()]),
    ]
