"""The main kernels.

Each takes NumPy arrays, PyTorch tensors or any other DLPack tensors, with any strides, and copies
none of them. It gives a new NumPy array, or else writes to `out` and gives that. `threads` is 0 for
all that are available.
"""

import functools
from collections.abc import Sequence

from . import _weft
from ._typing import Activation, Array, Precision, TensorLike

# A context keeps its threads and its scratch memory from one call to the next.
_context = functools.lru_cache(maxsize=8)(_weft.Context)


def matmul(
    a: TensorLike,
    b: TensorLike,
    *,
    bias: TensorLike | None = None,
    activation: Activation | None = None,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """activation(a @ b + bias), with NumPy's shapes. A float32 a may have a half-precision b."""
    attributes = _weft.matmul_attributes(activation)
    return _weft.call(_context(threads, precision), "matmul", attributes, (a, b, bias), out)


def conv(
    x: TensorLike,
    w: TensorLike,
    *,
    bias: TensorLike | None = None,
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    groups: int = 1,
    activation: Activation | None = None,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """ONNX's Conv: x is [batch, in, ...], and w is [out, in / groups, ...].

    `pads` has the start of each spatial axis, and then the end of each.
    """
    attributes = _weft.conv_attributes(strides, pads, dilations, groups, activation)
    return _weft.call(_context(threads, precision), "conv", attributes, (x, w, bias), out)


def softmax(
    x: TensorLike,
    *,
    axis: int = -1,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """exp(x) over its sum along `axis`."""
    attributes = _weft.softmax_attributes(axis)
    return _weft.call(_context(threads, precision), "softmax", attributes, (x,), out)


def log_softmax(
    x: TensorLike,
    *,
    axis: int = -1,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """The logarithm of softmax(), without its underflow."""
    attributes = _weft.softmax_attributes(axis)
    return _weft.call(_context(threads, precision), "log_softmax", attributes, (x,), out)


def layer_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    bias: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, over `axis` and those after it."""
    attributes = _weft.norm_attributes(axis, epsilon)
    return _weft.call(_context(threads, precision), "layer_norm", attributes, (x, scale, bias), out)


def rms_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """x / sqrt(mean square + epsilon) * scale, over `axis` and those after it."""
    attributes = _weft.norm_attributes(axis, epsilon)
    return _weft.call(_context(threads, precision), "rms_norm", attributes, (x, scale), out)


def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    *,
    mask: TensorLike | None = None,
    causal: bool = False,
    scale: float | None = None,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """softmax(q @ k.T * scale + mask) @ v, on tensors of [batch, head, token, size].

    k and v may have fewer heads than q. A mask of booleans hides the keys where it is false. With
    `causal`, the last query is at the last key, as when k is a whole cache.
    """
    attributes = _weft.attention_attributes(causal, scale)
    return _weft.call(_context(threads, precision), "attention", attributes, (q, k, v, mask), out)


def cdist(
    a: TensorLike,
    b: TensorLike,
    *,
    squared: bool = False,
    out: TensorLike | None = None,
    threads: int = 1,
    precision: Precision = "standard",
) -> Array:
    """The Euclidean distance from each row of a to each row of b."""
    attributes = _weft.cdist_attributes(squared)
    return _weft.call(_context(threads, precision), "cdist", attributes, (a, b), out)
