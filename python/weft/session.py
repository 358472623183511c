"""Runs a model from a .onnx file or a model folder."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from . import _weft
from ._context import make_context
from ._typing import Array, BlockActivations, CacheType, PathLike, Precision

_NUMPY_NAMES = {"f16": "float16", "f32": "float32", "f64": "float64", "bf16": "bfloat16"}
_NUMPY_NAMES |= {f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_NUMPY_NAMES |= {f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)}


@dataclass(frozen=True)
class Port:
    """An input or an output. What the model does not declare is None."""

    name: str
    dtype: str | None
    """As NumPy names it."""
    shape: tuple[int | str, ...] | None
    """A size that may vary has a name."""
    is_sequence: bool
    is_optional: bool


def _ports(listed: Iterable[Any]) -> tuple[Port, ...]:
    return tuple(Port(name, _NUMPY_NAMES.get(dtype, dtype), *rest) for name, dtype, *rest in listed)


class Profile(dict[str, Any]):
    """What `weft profile --json` prints. As a string, it is that command's table."""

    table: str

    def __str__(self) -> str:
        return self.table


@dataclass(frozen=True)
class _Settings:
    """All that a session is made from, but its model. Session's constructor describes each."""

    threads: int
    precision: Precision
    backend: str
    sizes: dict[str, int]
    bindings: dict[str, str]
    past_and_present: bool
    state_capacity: int
    cache: CacheType | None
    activations: BlockActivations | None
    overridden: tuple[str, ...]
    seed: int
    limits: dict[str, int]
    tuning: Path | None

    def load_options(self) -> _weft.LoadOptions:
        return _weft.load_options(
            self.limits,
            self.activations,
            self.cache,
            self.bindings,
            self.past_and_present,
            self.overridden,
            self.seed,
        )


def _tuning_file(model: PathLike | bytes, named: PathLike | None) -> Path | None:
    if named is not None:
        return Path(named).absolute()
    if isinstance(model, bytes):
        return None
    usual = _weft.usual_tuning_file(model)
    return usual.absolute() if usual.exists() else None


class Session:
    """A model that is ready to run.

    Several threads may run it at once, unless it has state. A pickle holds the whole model, so it
    opens on a machine that lacks the files.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    overridable: tuple[Port, ...]
    """The weights that `overridden` can make inputs."""
    labels: tuple[str, ...]
    """A classifier's name for each column of its scores."""

    def __init__(
        self,
        model: PathLike | bytes,
        *,
        threads: int = 1,
        precision: Precision = "standard",
        backend: str = "cpu",
        sizes: Mapping[str, int] | None = None,
        state: Mapping[str, str] | bool = False,
        state_capacity: int = 0,
        cache: CacheType | None = None,
        activations: BlockActivations | None = None,
        overridden: Sequence[str] = (),
        seed: int = 0,
        limits: Mapping[str, int] | None = None,
        tuning: PathLike | None = None,
    ) -> None:
        """
        Args:
            model: A .onnx file, its contents, or a model folder.
            threads: For each run. 0 is all that are available.
            precision: "reproducible" gives the same bits on every processor and in any batch.
            backend: The one to prefer: "cpu", "gpu" or "reference".
            sizes: The largest inputs expected, as in {"batch": 32}. The work of the first such run
                is then done here.
            state: For each input that is to stay in the session, the output that each run leaves
                in it. True binds each `past...` to its `present...`.
            state_capacity: How many tokens a KV cache can hold.
            cache: A KV cache's type. By default it is the model's own.
            activations: For weights that are quantised in blocks. By default the model says.
            overridden: Weights that become inputs.
            seed: Chooses other draws for the model's random nodes.
            limits: Raises or lowers limits by name, as in {"payload_bytes": 64 << 30}.
            tuning: A file from `weft tune`. By default, the one that it stored beside the model.
        """
        if not isinstance(model, bytes) and Path(model).suffix == ".gguf":
            raise _weft.Error(f"{model} is a language model, which weft.Generator runs")
        settings = _Settings(
            threads=threads,
            precision=precision,
            backend=backend,
            sizes=dict(sizes or {}),
            bindings={} if isinstance(state, bool) else dict(state),
            past_and_present=state is True,
            state_capacity=state_capacity,
            cache=cache,
            activations=activations,
            overridden=tuple(overridden),
            seed=seed,
            limits=dict(limits or {}),
            tuning=_tuning_file(model, tuning),
        )
        if isinstance(model, bytes):
            stored = _weft.StoredModel.from_onnx(model, settings.load_options())
        else:
            stored = _weft.StoredModel.from_path(model, settings.load_options())
        self._prepare(stored, settings)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Gives a new NumPy array for each output, by name.

        An input is a NumPy array, a PyTorch tensor or any other DLPack tensor, and is not copied.
        A sequence is a list of them, and an optional that holds nothing is None.
        """
        return self._native.run(inputs)

    def explain(self) -> str:
        """For each step of the latest run: its nodes, the kernel chosen, and why not the others."""
        return self._native.explain()

    def profile(self, inputs: Mapping[str, Any], seconds: float = 1) -> Profile:
        """Runs the model for about this long, and says where the time went."""
        text, table = self._native.profile(inputs, seconds)
        profile = Profile(json.loads(text))
        profile.table = table
        return profile

    @property
    def state_length(self) -> int:
        """How many tokens the caches hold."""
        return self._native.state_length()

    def state(self, name: str) -> Array | None:
        """A copy, by its input's name or its output's. It is None until a run has written it."""
        return self._native.state(name)

    def reset_state(self) -> None:
        """Empties the caches, and makes any other state zeros, as it was at first."""
        self._native.reset_state()

    def truncate_state(self, length: int) -> None:
        """Cuts the caches back to their first `length` tokens."""
        self._native.truncate_state(length)

    def __getstate__(self) -> dict[str, Any]:
        if self.state_length or any(self.state(n) is not None for n in self._settings.bindings):
            raise _weft.Error("a pickle cannot hold a session's state: call reset_state() first")
        parts = self._stored.to_parts(self._settings.load_options())
        return {"model": parts, "settings": vars(self._settings)}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        settings = _Settings(**pickled["settings"])
        manifest, payload = pickled["model"]
        stored = _weft.StoredModel.from_parts(manifest, payload, settings.load_options())
        self._prepare(stored, settings)

    def _prepare(self, stored: _weft.StoredModel, settings: _Settings) -> None:
        self._stored = stored
        self._settings = settings
        self._native = _weft.Session(
            stored,
            settings.load_options(),
            make_context(settings.threads, settings.precision, settings.backend, settings.tuning),
            settings.sizes,
            settings.state_capacity,
        )
        self.inputs = _ports(self._native.inputs())
        self.outputs = _ports(self._native.outputs())
        self.overridable = _ports(stored.overridable())
        self.labels = tuple(self._native.labels())

    def _overriding(self, weights: Iterable[str]) -> Self:
        """Another session of the same model, with these weights as inputs."""
        other = object.__new__(type(self))
        other._prepare(self._stored, replace(self._settings, overridden=tuple(weights)))
        return other
