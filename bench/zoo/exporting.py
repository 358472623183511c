"""Makes the zoo's ONNX files: from PyTorch, by either of its exporters, or by download.

A network is exported at one size and run at another, and each `Axis` of its inputs has both.
"""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
from comparing import Arrays, Model, check, open_session

DYNAMO = ["dynamo"]
TORCHSCRIPT = ["torchscript"]
BOTH = DYNAMO + TORCHSCRIPT
RANDOM = "random"

# A size that an exporter has frozen by mistake changes the outputs by far more than this.
EXPORT_TOLERANCE = 1e-3

torch.set_num_threads(1)


@dataclass(frozen=True)
class Axis:
    name: str
    exported: int
    run: int


def batch(small: bool) -> Axis:
    return Axis("batch", 2, 3 if small else 1)


@dataclass
class Input:
    shape: Sequence[int | Axis]
    draw: Callable[[np.random.Generator, list[int]], np.ndarray]


def normal(*shape: int | Axis) -> Input:
    return Input(shape, lambda rng, sizes: rng.standard_normal(sizes, np.float32))


def integers(low: int, high: int, *shape: int | Axis) -> Input:
    return Input(shape, lambda rng, sizes: rng.integers(low, high, sizes))


def padding_mask(rows: int | Axis, length: Axis) -> Input:
    """Row r ends in r zeros."""

    def mask(_rng: np.random.Generator, sizes: list[int]) -> np.ndarray:
        row, column = np.indices(sizes)
        return np.asarray(column < sizes[1] - row, np.int64)

    return Input((rows, length), mask)


def draw(inputs: dict[str, Input], exported: bool = False) -> Arrays:
    def size(axis: int | Axis) -> int:
        if isinstance(axis, int):
            return axis
        return axis.exported if exported else axis.run

    rng = np.random.default_rng(0)
    return {name: x.draw(rng, [size(axis) for axis in x.shape]) for name, x in inputs.items()}


class Network(torch.nn.Module):
    """A module with named inputs and outputs. `call` takes the inputs and returns the outputs."""

    def __init__(
        self,
        module: torch.nn.Module,
        inputs: dict[str, Input],
        outputs: list[str],
        call: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__()
        self.module = module
        self.inputs = inputs
        self.outputs = outputs
        self.call = call
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = (self.call or self.module)(*inputs)
        return (results,) if isinstance(results, torch.Tensor) else tuple(results)

    def tensors(self, exported: bool = False) -> tuple[torch.Tensor, ...]:
        return tuple(map(torch.from_numpy, draw(self.inputs, exported).values()))

    @torch.no_grad()
    def results(self) -> Arrays:
        values = self(*self.tensors())
        return {name: value.numpy() for name, value in zip(self.outputs, values, strict=True)}

    @torch.no_grad()
    def randomised(self) -> Network:
        """Gives every layer a say in the outputs.

        The libraries start biases at zero and scale whole branches by nearly nothing, which would
        hide wrong arithmetic.
        """
        for name, weight in self.named_parameters():
            if weight.squeeze().dim() > 1:
                weight.normal_(0, weight[0].numel() ** -0.5)
            else:
                weight.normal_(0 if "bias" in name else 1, 0.1)
        # As training would, one pass sets the batch norms so that the signal keeps its size.
        for layer in self.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
                layer.train()
        self(*self.tensors())
        self.eval()
        return self


def export(network: Network, exporter: str, file: Path) -> None:
    """With the exporter's own choice of opset, and of where the weights go."""
    axes = {
        name: {index: axis.name for index, axis in enumerate(x.shape) if isinstance(axis, Axis)}
        for name, x in network.inputs.items()
    }
    options: dict[str, Any] = {"dynamo": False, "dynamic_axes": axes}
    if exporter in DYNAMO:
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes.values()),)}
        # An export leaves their unrolled forms cached, which would freeze the length in the next.
        for recurrent in (torch.ops.aten.lstm, torch.ops.aten.gru):
            recurrent.input._dispatch_cache.clear()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            network.tensors(exported=True),
            file,
            input_names=list(network.inputs),
            output_names=network.outputs,
            verbose=False,
            **options,
        )


def write_exported(build: Callable[[], Network], exporter: str, file: Path) -> Arrays:
    """Also checks that the file computes what PyTorch does, at the size that will be run."""
    network = build()
    export(network, exporter, file)
    session = open_session(file)
    drawn = draw(network.inputs)
    inputs = {port.name: drawn[port.name] for port in session.get_inputs()}
    outputs = dict(zip(network.outputs, session.run(network.outputs, inputs), strict=True))
    check(outputs, network.results(), EXPORT_TOLERANCE)
    return inputs


@dataclass
class Recipe:
    """`build` takes the name of the weights, and whether to make the small version.

    `exporters` are those of the full size, which is slow to export. The small version has both.
    """

    name: str
    weights: str
    build: Callable[[str, bool], Network]
    exporters: Sequence[str]

    def network(self, small: bool) -> Network:
        torch.manual_seed(0)
        network = self.build(self.weights, small)
        return network.randomised() if small or self.weights == RANDOM else network


def exported_models(recipes: list[Recipe], small: bool) -> Iterator[Model]:
    for recipe in recipes:
        build = partial(recipe.network, small)
        weights = RANDOM if small else recipe.weights
        for exporter in BOTH if small else recipe.exporters:
            write = partial(write_exported, build, exporter)
            yield Model(f"{recipe.name}-{exporter}", weights, write)


def from_hub(kind: Any, weights: str, small: bool, **small_config: Any) -> Any:
    """A model of the transformers library, in FP32. The small one downloads nothing."""
    if small:
        return kind(kind.config_class(**small_config))
    return kind.from_pretrained(weights, dtype=torch.float32)


def downloaded(name: str, repository: str, path: str, inputs: Arrays) -> Model:
    def write(file: Path) -> Arrays:
        shutil.copyfile(huggingface_hub.hf_hub_download(repository, path), file)
        return inputs

    return Model(name, repository, write)
