"""Decoders with their KV cache as inputs and outputs, under the names that Optimum gives them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import onnx
import torch
import transformers
from exporting import Axis, Input, normal
from onnx import TensorProto, helper


def cache_names(prefix: str, layers: int, part: str = "") -> list[str]:
    return [f"{prefix}.{i}.{part}{kind}" for i in range(layers) for kind in ("key", "value")]


def cache_inputs(layers: int, part: str, *shape: int | Axis) -> dict[str, Input]:
    return dict.fromkeys(cache_names("past_key_values", layers, part), normal(*shape))


def as_cache(tensors: Sequence[torch.Tensor]) -> Any:
    """The tensors are put in place. The cache's own `update` would export a copy of each."""
    cache = transformers.DynamicCache()
    for keys, values in zip(tensors[::2], tensors[1::2], strict=True):
        layer = transformers.DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def tensors_of(cache: Any) -> list[torch.Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def decode_step(
    model: Any, tokens: torch.Tensor, past: Sequence[torch.Tensor], **options: Any
) -> list[torch.Tensor]:
    """For an encoder-decoder. `past` is the self-attention cache, then the cross-attention one."""
    own, cross = past[: len(past) // 2], past[len(past) // 2 :]
    cache = transformers.EncoderDecoderCache(as_cache(own), as_cache(cross))
    # With the keys and values cached, only the length of the encoder's output is read.
    encoded = cross[0][:, 0]
    result = model(
        decoder_input_ids=tokens, encoder_outputs=(encoded,), cache=cache, use_cache=True, **options
    )
    return [result.logits, *tensors_of(cache.self_attention_cache)]


def merged(step: onnx.ModelProto, start: onnx.ModelProto) -> onnx.ModelProto:
    """Optimum's form: an If chooses the decoder with a cache or the one without.

    The weights are outside the If, and the inputs are those of both.
    """
    graphs = {
        name: onnx.compose.add_prefix_graph(model.graph, f"{name}/", rename_inputs=False)
        for name, model in [("then_branch", step), ("else_branch", start)]
    }
    choice = helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1])
    inputs = {port.name: port for graph in graphs.values() for port in graph.input}
    weights = [weight for graph in graphs.values() for weight in graph.initializer]
    names = [port.name for port in step.graph.output]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    branches: dict[str, Any] = {
        name: helper.make_graph(graph.node, name, [], graph.output)
        for name, graph in graphs.items()
    }
    node = helper.make_node("If", [choice.name], names, **branches)
    whole = helper.make_graph([node], "merged", [*inputs.values(), choice], outputs, weights)
    return helper.make_model(whole, opset_imports=step.opset_import, ir_version=step.ir_version)
