"""Recurrent layers, Einsum, Fourier transforms and random draws, against ONNX Runtime and NumPy."""

import itertools

import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import weft
from graphs import Graph
from numpy.lib.stride_tricks import sliding_window_view
from onnx import TensorProto, helper

pytestmark = pytest.mark.parametrize("run_onnx", ["best"], indirect=True)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
# With how many numbers each takes.
ACTIVATIONS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "Softplus": 0}
ACTIVATIONS |= {"LeakyRelu": 1, "Elu": 1, "Affine": 2, "HardSigmoid": 2, "ScaledTanh": 2}


def by_onnxruntime(case):
    return onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, case.inputs)


def check_all(got, wanted, labels, tolerance):
    for one, want, label in zip(got, wanted, labels, strict=True):
        np.testing.assert_allclose(one, want, tolerance, tolerance, err_msg=label, strict=True)


def add_layer(graph, kind, batch_first):
    """With `batch_first`, which ONNX Runtime lacks, the same layer stands between transposes."""
    rng = graph.rng
    steps, batch, width, hidden = rng.integers(1, [6, 9, 9, 40])
    direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
    sides = 2 if direction == "bidirectional" else 1
    gates = GATES[kind]
    attributes = {"direction": direction, "hidden_size": hidden}
    if rng.random() < 0.3:
        attributes["clip"] = 0.7
    if rng.random() < 0.5 and kind != "RNN":
        attributes["input_forget" if kind == "LSTM" else "linear_before_reset"] = 1
    if rng.random() < 0.4:
        names = rng.choice(list(ACTIVATIONS), sides * max(gates - 1, 1)).tolist()
        attributes["activations"] = names
        for name, least in ("activation_alpha", 1), ("activation_beta", 2):
            count = sum(ACTIVATIONS[n] >= least for n in names)
            if kind == "RNN":  # ONNX Runtime wants numbers even where they are not used.
                attributes[name] = [0.4] * sides
            elif count:
                attributes[name] = rng.uniform(0.1, 0.6, count).tolist()

    def swapped(value, order=(1, 0, 2)):
        made = graph.op("Transpose" if batch_first else "Identity", value)
        if batch_first:
            graph.nodes[-1].attribute.append(helper.make_attribute("perm", order))
        return made

    def weight(*shape):
        value = graph.normal(*shape, scale=0.2)
        return graph.constant(value) if rng.random() < 0.7 else graph.input(value)

    optional = [
        weight(sides, 2 * gates * hidden),
        graph.input(rng.integers(1, steps + 1, batch, np.int32)),
        swapped(weight(sides, batch, hidden)),
        swapped(weight(sides, batch, hidden)),
        weight(sides, 3 * hidden),
    ][: 5 if kind == "LSTM" else 3]
    inputs = [swapped(graph.input(graph.normal(steps, batch, width)))]
    inputs += [weight(sides, gates * hidden, size) for size in (width, hidden)]
    inputs += [name if rng.random() < 0.6 else "" for name in optional]
    outputs = [f"r{len(graph.nodes)}_{i}" for i in range(3 if kind == "LSTM" else 2)]
    outputs[rng.integers(len(outputs))] *= int(rng.random() < 0.5)
    graph.nodes.append(helper.make_node(kind, inputs, outputs, layout=batch_first, **attributes))
    return [swapped(o, (1, 0, 2) if i else (1, 2, 0, 3)) for i, o in enumerate(outputs) if o]


def test_recurrent_layers(run_onnx):
    cases = []
    for batch_first in 0, 1:
        graph = Graph()
        outputs = [o for kind in [*GATES] * 30 for o in add_layer(graph, kind, batch_first)]
        cases.append(graph.case(*outputs))
    wanted = by_onnxruntime(cases[0])
    for case in cases:
        check_all(run_onnx(case.model, case.inputs), wanted, outputs, 2e-5)


EQUATIONS = """
    ij,jk ij,jk->ki ji,kj i,i i,j ,i->i ij-> ij->j ji Ba ii ii->i iji->ij ...ii->...i i...->...i
    bij,bjk->bik bhqd,bhkd->bhqk bqhd,bkhd->bhqk bhqk,bkhd->bqhd abc,cde->abde abcd,cde->abe
    abcd,dce->abe bsd,hdk->bhsk oc,bchw->bohw bhwc,wkc->bhwk bi,bi->b bij,bij-> ij,ij->ij iij,jkk->i
    ...ij,...jk ...i,ij->...j ...hd,hde->...he i...j,j...->...i ij,j ij,i ab,cd->ca
    bi,oij,bj->bo i,i,i ab,bc,cd,da ab,cd,bc->ad i,i,j,j,k->k ...i,i,...j->j...
"""


def random_equation(rng):
    terms = [
        "".join(rng.choice(list("abcdE"), rng.integers(4))) + "..." * int(rng.random() < 0.2)
        for _ in range(rng.integers(1, 5))
    ]
    letters = rng.permutation(sorted(set("".join(terms)) - {"."}))
    return f"{', '.join(terms)} -> ...{''.join(letters[: rng.integers(len(letters) + 1)])}"


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_einsum(run_onnx, dtype):
    """The operands are inputs, weights and results of other nodes. Sums of integers are exact."""
    graph = Graph()
    rng = graph.rng
    equations = EQUATIONS.split() * 4 + [random_equation(rng) for _ in range(200)]
    outputs, wanted = [], []
    for equation in equations:
        terms, _, kept = equation.replace(" ", "").replace("...", ".").partition("->")
        sizes = {label: int(rng.integers(rng.random() > 0.1, 5)) for label in terms}
        values = []
        for term in terms.split(","):
            shape = []
            for label in term:
                stretches = label in kept and term.count(label) == 1 and rng.random() < 0.1
                spread = [rng.choice([1, 2]), 3][rng.integers(3) :]
                shape += spread if label == "." else [1 if stretches else sizes[label]]
            values.append(np.array(rng.integers(-3, 4, shape), dtype))
        sources = [graph.input, graph.constant, lambda v: graph.op("Neg", graph.input(-v))]
        operands = [sources[rng.integers(3)](value) for value in values]
        outputs.append(graph.op("Neg", graph.op("Einsum", *operands, equation=equation)))
        wanted.append(-np.einsum(equation, *values))
    case = graph.case(*outputs)
    check_all(run_onnx(case.model, case.inputs), wanted, equations, 0)


def as_pairs(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def test_dft_keeps_its_error_bound(run_onnx):
    graph = Graph()
    rng = graph.rng
    lengths = [*range(1, 34), 49, 100, 127, 400, 441, 1024, 2310, 4099, 48000, 1 << 16]
    outputs, wanted = [], []
    for length, (inverse, onesided) in itertools.product(lengths, np.ndindex(2, 2)):
        parts = 2 if inverse and onesided else 1 if onesided else rng.integers(1, 3)
        shape = [1, 1] if length > 500 else [rng.choice([1, 3, 19]), rng.choice([1, 2])]
        axis = int(rng.integers(3))
        shape.insert(axis, max(length + rng.integers(-2, 3), 1))
        x = graph.normal(*shape, parts)
        numbers = x.astype(float) @ np.array([1, 1j])[:parts]
        if onesided and inverse:
            want = np.fft.irfft(numbers, length, axis)[..., None]
        elif onesided:
            want = as_pairs(np.fft.rfft(numbers.real, length, axis))
        else:
            want = as_pairs((np.fft.ifft if inverse else np.fft.fft)(numbers, length, axis))
        operands = graph.input(x), np.array(length), np.array(axis)
        outputs.append(graph.op("DFT", *operands, inverse=inverse, onesided=onesided))
        wanted.append((want, axis, length))
    case = graph.case(*outputs)
    for got, (want, axis, length) in zip(run_onnx(case.model, case.inputs), wanted, strict=True):
        assert got.shape == want.shape
        error, size = (np.linalg.norm(v, axis=(axis, 3)) for v in (got - want, want))
        assert np.all(error <= (1 + np.log2(length) / 2) * 2**-23 * size), (length, got.shape)


def test_stft(run_onnx):
    """Against NumPy: ONNX Runtime is off by 5e-4 at a length of 400."""
    graph = Graph()
    outputs, wanted = [], []
    for length, step, samples in (400, 160, 4000), (20, 5, 333), (15, 40, 200), (64, 1, 64):
        signal, window = graph.normal(2, samples, 2), graph.normal(length)
        frames = sliding_window_view(signal @ [1, 1j], length, 1)[:, ::step]
        size, hop = np.array(length), np.array(step)
        outputs.append(graph.op("STFT", graph.input(signal[..., :1]), hop, graph.input(window)))
        outputs.append(graph.op("STFT", graph.input(signal[..., 0]), hop, window, size))
        outputs.append(graph.op("STFT", graph.input(signal), hop, "", size, onesided=0))
        wanted += [np.fft.rfft(frames.real * window)] * 2 + [np.fft.fft(frames)]
    case = graph.case(*outputs)
    wanted = [as_pairs(numbers).astype(np.float32) for numbers in wanted]
    check_all(run_onnx(case.model, case.inputs), wanted, outputs, 2e-5)


def test_windows_mel_filters_and_determinants(run_onnx):
    graph = Graph()
    outputs = []
    edges = np.array(20, np.float32), np.array(7600, np.float32)
    for size in map(np.array, [2, 15, 400]):
        for kind, periodic in itertools.product(["Hann", "Hamming", "Blackman"], [0, 1]):
            outputs.append(graph.op(f"{kind}Window", size, periodic=periodic))
        outputs.append(graph.op("MelWeightMatrix", np.array(10), size, np.array(16000), *edges))
    for shape in (1, 1), (3, 2, 5, 5), (2, 12, 12):
        outputs.append(graph.op("Det", graph.input(graph.normal(*shape, scale=0.5))))
    case = graph.case(*outputs)
    check_all(run_onnx(case.model, case.inputs), by_onnxruntime(case), outputs, 1e-5)


def test_draws_have_their_distributions_and_follow_from_seeds(run_onnx, tmp_path):
    count = 100_000
    graph = Graph()
    like = graph.input(np.full(count, 0.3, np.float32))
    logits = graph.input(np.array([[0, -np.inf, np.log(3)]], np.float32))
    case = graph.case(
        graph.op("RandomNormalLike", like),
        graph.op("RandomNormalLike", like),
        graph.op("RandomNormal", shape=[count], seed=4.0),
        graph.op("RandomNormalLike", like, seed=4.0, mean=5.0, scale=2.0),
        graph.op("RandomUniform", shape=[count], low=-1.0, high=3.0),
        graph.op("RandomUniformLike", like, dtype=TensorProto.FLOAT16),
        graph.op("Bernoulli", like, dtype=TensorProto.BOOL),
        graph.op("Multinomial", logits, sample_size=count),
    )
    draws = run_onnx(case.model, case.inputs)
    first, second, seeded, moved, uniform, halves, hits, classes = draws
    noise = 4 / np.sqrt(count)
    moments = [np.mean(first**power) for power in (1, 2, 4)]
    assert np.all(np.abs(np.subtract(moments, [0, 1, 3])) < noise * np.sqrt([1, 2, 96]))
    assert abs(np.mean(first * second)) < noise
    assert abs(np.mean(first[1:] * first[:-1])) < noise
    np.testing.assert_allclose(moved, 5 + 2 * seeded, atol=1e-6)
    assert np.abs(np.sort(uniform) - np.linspace(-1, 3, count)).max() < 2 * noise
    assert halves.dtype == np.float16
    assert (halves.min(), halves.max()) == (0, 1 - 2**-11)
    assert abs(hits.mean() - 0.3) < noise / 2
    assert np.bincount(classes[0]) / count == pytest.approx([0.25, 0, 0.75], abs=noise / 2)

    onnx.save(case.model, tmp_path / "draws.onnx")
    np.savez(tmp_path / "inputs.npz", **case.inputs)
    for seed in 0, 1:
        arguments = "-i", tmp_path / "inputs.npz", "-o", tmp_path / "again", "--seed", seed
        weft("run", tmp_path / "draws.onnx", *arguments, "--threads", 2)
        for port, before in zip(case.model.graph.output, draws, strict=True):
            again = np.load(tmp_path / "again" / f"{port.name}.npy")
            assert np.array_equal(again, before) == (seed == 0)
