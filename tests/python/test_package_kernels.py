"""The package's kernels, against float64 arithmetic in NumPy."""

import math

import numpy as np
import pytest

import weft

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def check(got, want):
    assert (got.dtype, got.shape) == (np.float32, want.shape)
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def softmax(x, axis=-1):
    weights = np.exp(x.astype(float))
    return weights / weights.sum(axis, keepdims=True)


@pytest.mark.parametrize(
    ("a", "b"),
    [((5, 7), (7, 3)), ((7,), (7, 3)), ((7,), (7,)), ((2, 1, 5, 7), (3, 7, 4)), ((2, 0), (0, 3))],
)
def test_matmul_has_numpys_shapes(a, b):
    a, b = normal(*a), normal(*b)
    check(weft.matmul(a, b), a.astype(float) @ b)


ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "tanh": np.tanh,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_matmul_has_an_epilogue(name):
    a, b, bias = normal(9, 6).T, normal(9, 20).astype(np.float16), normal(20)
    got = weft.matmul(a, b, bias=bias, activation=name, threads=2)
    check(got, ACTIVATIONS[name](a.astype(float) @ b + bias))


def test_a_kernel_writes_to_a_strided_out():
    a, b = normal(4, 5), normal(5, 3)
    whole = np.zeros((4, 6), np.float32)
    out = whole[:, ::2]
    assert weft.matmul(a, b, out=out) is out
    check(whole[:, ::2], a.astype(float) @ b)
    assert not whole[:, 1::2].any()


def test_conv():
    x, w, bias = normal(2, 4, 9), normal(6, 2, 3), normal(6)
    got = weft.conv(x, w, bias=bias, strides=[2], pads=[1, 3], dilations=[2], groups=2)
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 3)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=2)[:, :, ::2, ::2]
    want = np.einsum("ngitk,goik->ngot", windows.reshape(2, 2, 2, -1, 3), w.reshape(2, 3, 2, 3))
    check(got, want.reshape(2, 6, -1) + bias[:, None])


def test_softmax_and_the_norms():
    x, scale, bias = normal(3, 4, 5), normal(4, 5), normal(4, 5)
    check(weft.softmax(x, axis=1), softmax(x, 1))
    check(weft.log_softmax(x), np.log(softmax(x)))
    centred = x - x.mean((1, 2), float, keepdims=True)
    deviation = np.sqrt(centred.var((1, 2), keepdims=True) + 0.1)
    check(weft.layer_norm(x, scale, bias, axis=1, epsilon=0.1), centred / deviation * scale + bias)
    check(
        weft.rms_norm(x, bias[0]), x / np.sqrt((x**2.0).mean(-1, float)[..., None] + 1e-5) * bias[0]
    )


def test_attention_with_grouped_heads():
    q, k, v = normal(1, 4, 3, 8), normal(1, 2, 5, 8), normal(1, 2, 5, 6)
    mask = np.array([True, False, True, True, True])
    scores = q.astype(float) @ k.repeat(2, 1).swapaxes(2, 3) * 0.3
    seen = mask & np.tri(3, 5, 2, bool)
    want = softmax(np.where(seen, scores, -np.inf)) @ v.repeat(2, 1)
    check(weft.attention(q, k, v, mask=mask, causal=True, scale=0.3), want)


def test_cdist():
    a, b = normal(4, 7), normal(5, 7)
    squares = ((a[:, None].astype(float) - b) ** 2).sum(-1)
    check(weft.cdist(a, b), np.sqrt(squares))
    check(weft.cdist(a, b, squared=True), squares)


A = normal(4, 4)


@pytest.mark.parametrize(
    ("b", "options", "message"),
    [
        (normal(3, 2), {}, r"inner sizes differ: a is f32\[4, 4\], b is f32\[3, 2\]"),
        (np.eye(4), {}, "element types differ"),
        (None, {}, "input b is missing"),
        ("b", {}, "input b: it must be a NumPy array or DLPack tensor, not str"),
        (A, {"out": normal(4, 3)}, r"but the result is f32\[4, 4\]"),
        (A, {"out": A}, "overlaps"),
        (A, {"out": np.broadcast_to(normal(4, 4), (4, 4))}, "out: it must be writable"),
        (A, {"out": [0.0]}, "writable NumPy array or DLPack tensor, not list"),
        (A, {"activation": "swish"}, "activation takes relu, gelu"),
    ],
)
def test_a_wrong_operand_is_named(b, options, message):
    with pytest.raises(weft.Error, match=message):
        weft.matmul(A, b, **options)
