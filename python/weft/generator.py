"""Runs a language model on token ids."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike

from . import _weft
from ._context import make_context
from ._typing import Array, BlockActivations, CacheType, PathLike, Precision


class Generator:
    """One sequence of tokens, with its KV cache. It serves one thread at a time."""

    def __init__(
        self,
        model: PathLike,
        *,
        threads: int = 1,
        precision: Precision = "standard",
        backend: str = "cpu",
        context_length: int = 0,
        cache: CacheType | None = None,
        activations: BlockActivations | None = None,
        limits: Mapping[str, int] | None = None,
    ) -> None:
        """
        Args:
            model: A GGUF file, or an exported decoder's .onnx file or folder.
            context_length: The most tokens in all. 0 is 4,096, or the model's own if that is less.

        The others are as Session's. A GGUF file's cache is f16 by default.
        """
        options = _weft.load_options(dict(limits or {}), activations, cache)
        context = make_context(threads, precision, backend)
        self._native = _weft.Generator(model, options, context, context_length)

    def feed(self, tokens: ArrayLike, *, logits: bool = False) -> Array | None:
        """Adds tokens to the sequence. With `logits`, it gives a row of them for each token."""
        ids = np.atleast_1d(tokens)
        if ids.size and (ids.dtype.kind not in "iu" or ids.size != ids.shape[-1]):
            raise _weft.Error(
                f"the tokens are {ids.dtype}{list(ids.shape)}, but must be a vector of integers"
            )
        return self._native.feed(ids.ravel().tolist(), logits)

    def generate(
        self,
        count: int,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int = 0,
        stop: Collection[int] = (),
    ) -> Iterator[int]:
        """Adds up to `count` tokens to the sequence, each as it is asked for.

        Args:
            temperature: 0 takes the likeliest token.
            top_k: Samples among only this many of the likeliest. 0 keeps all.
            top_p: And of those, among the fewest that have this share of the probability.
            stop: Any of these is the last token.
        """
        sampler = _weft.Sampler(temperature, top_k, top_p, seed)
        for _ in range(count):
            token = self._native.step(sampler)
            yield token
            if token in stop:
                return

    def truncate(self, kept: int) -> None:
        """Forgets all but the first tokens. Feed at least one before generating again."""
        self._native.truncate(kept)

    def explain(self) -> str:
        """As Session's."""
        return self._native.explain()

    @property
    def logits(self) -> Array:
        """For the token that comes next."""
        return self._native.logits()

    @property
    def length(self) -> int:
        """Of the sequence so far."""
        return self._native.length()

    @property
    def context_length(self) -> int:
        return self._native.context_length()

    @property
    def vocabulary_size(self) -> int:
        return self._native.vocabulary_size()
