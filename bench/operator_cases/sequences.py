"""Benchmark cases for recurrent layers, Einsum and Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from graphs import Case, Graph

Shape = tuple[int, ...]


def recurrent(kind: str, steps: int, batch: int, width: int, hidden: int, **more: Any) -> Case:
    graph = Graph()
    sides = 2 if more.get("direction") == "bidirectional" else 1
    units = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * hidden
    x = graph.input(graph.normal(steps, batch, width))
    w, r = (graph.normal(sides, units, size, scale=size**-0.5) for size in (width, hidden))
    bias = graph.normal(sides, 2 * units, scale=0.1)
    return graph.case(graph.op(kind, x, w, r, bias, hidden_size=hidden, **more))


def einsum(equation: str, a: Shape, b: Shape, *, is_weight: bool = False) -> Case:
    graph = Graph()
    first = graph.input(graph.normal(*a))
    second = graph.normal(*b) if is_weight else graph.input(graph.normal(*b))
    return graph.case(graph.op("Einsum", first, second, equation=equation))


def dft(shape: Shape, axis: int = -2, **attributes: int) -> Case:
    graph = Graph()
    x = graph.input(graph.normal(*shape))
    return graph.case(graph.op("DFT", x, "", np.array(axis), **attributes))


def stft(samples: int, length: int, step: int) -> Case:
    graph = Graph()
    signal = graph.input(graph.normal(1, samples, 1))
    window = np.hanning(length).astype(np.float32)
    return graph.case(graph.op("STFT", signal, np.array(step), window, np.array(length)))


CASES: dict[str, Callable[[], Case]] = {
    "lstm-tagger": partial(recurrent, "LSTM", 40, 1, 128, 128, direction="bidirectional"),
    "lstm-speech": partial(recurrent, "LSTM", 50, 1, 640, 256, direction="bidirectional"),
    "lstm-one-step": partial(recurrent, "LSTM", 1, 1, 640, 640),
    "lstm-small": partial(recurrent, "LSTM", 200, 4, 16, 50),
    "lstm-batch-32": partial(recurrent, "LSTM", 20, 32, 128, 256),
    "gru-tagger": partial(recurrent, "GRU", 40, 1, 128, 128, direction="bidirectional"),
    "gru-denoiser": partial(recurrent, "GRU", 100, 1, 256, 256, linear_before_reset=1),
    "gru-batch-32": partial(recurrent, "GRU", 20, 32, 128, 256, linear_before_reset=1),
    "rnn-batch-8": partial(recurrent, "RNN", 100, 8, 64, 128),
    "einsum-scores": partial(einsum, "bqhd,bkhd->bhqk", (1, 128, 12, 64), (1, 128, 12, 64)),
    "einsum-context": partial(einsum, "bhqk,bkhd->bqhd", (1, 12, 128, 128), (1, 128, 12, 64)),
    "einsum-dense": partial(einsum, "abc,cde->abde", (1, 32, 512), (512, 8, 64), is_weight=True),
    "einsum-masks": partial(einsum, "bqc,bchw->bqhw", (1, 100, 256), (1, 256, 48, 48)),
    "einsum-columns": partial(einsum, "bhwc,wkc->bhwk", (48, 14, 14, 64), (14, 14, 64)),
    "einsum-rows": partial(einsum, "bhwc,hkc->bhwk", (48, 14, 14, 64), (14, 14, 64)),
    "dft-long": partial(dft, (1, 1 << 16, 2)),
    "dft-prime": partial(dft, (1, 4099, 2)),
    "dft-rows": partial(dft, (256, 512, 1), onesided=1),
    "dft-columns": partial(dft, (8, 64, 33, 2), 1),
    "dft-inverse": partial(dft, (100, 1024, 2), inverse=1),
    "stft-whisper": partial(stft, 80_000, 400, 160),
    "stft-kokoro": partial(stft, 48_000, 20, 5),
    "stft-music": partial(stft, 88_200, 2048, 512),
}
