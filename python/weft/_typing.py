"""The types that the package's signatures share."""

import os
from typing import Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> object: ...


Array: TypeAlias = NDArray[Any]
TensorLike: TypeAlias = SupportsDLPack | ArrayLike
PathLike: TypeAlias = str | os.PathLike[str]
Precision: TypeAlias = Literal["strict", "standard", "fast", "reproducible"]
Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh"]
BlockActivations: TypeAlias = Literal["int8", "fp32"]
CacheType: TypeAlias = Literal["f32", "f16"]
