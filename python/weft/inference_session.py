"""ONNX Runtime's Python interface, so that `import weft as onnxruntime` runs a program on weft."""

import enum
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._typing import Array, PathLike
from ._weft import Error
from .session import Port, Session

_CPU = "CPUExecutionProvider"
_ONNX_NAMES = {"float32": "float", "float64": "double", None: "undefined"}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Any attribute may be set. Only the number of threads has an effect; 0 is all."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    log_severity_level: int = -1

    def add_session_config_entry(self, key: str, value: str) -> None:
        """ONNX Runtime's own settings mean nothing to weft."""


class RunOptions(SimpleNamespace):
    """Any attribute may be set, and none has an effect."""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    """Such as "tensor(float)"."""
    shape: list[int | str | None]


def get_available_providers() -> list[str]:
    return [_CPU]


def get_device() -> str:
    return "CPU"


def _node_arg(port: Port) -> NodeArg:
    kind = f"tensor({_ONNX_NAMES.get(port.dtype, port.dtype)})"
    kind = f"seq({kind})" if port.is_sequence else kind
    kind = f"optional({kind})" if port.is_optional else kind
    # weft names a size that the model does not, after its port and its axis.
    sizes = enumerate(() if port.is_sequence else port.shape or ())
    shape = [None if size == f"{port.name}_{axis}" else size for axis, size in sizes]
    return NodeArg(port.name, kind, shape)


class _Classes:
    """Gives a classifier's outputs the forms that ONNX has and weft lacks: strings, and maps."""

    def __init__(self, session: Session) -> None:
        self.are_strings = session._stored.has_string_classes()
        zipped = session._stored.zipped_values()
        self.maps = [port.name for port in session.outputs if port.name in zipped]
        # A string is a type that weft lacks, so such an output seems to declare none.
        untyped = [port.name for port in session.outputs if port.dtype is None]
        self.strings = [name for name in untyped if self.are_strings and name not in zipped]
        labels = session.labels if self.maps or self.strings else []
        self.labels = [label if self.are_strings else int(label) for label in labels]

    def describe(self, port: Port) -> NodeArg:
        if port.name in self.maps:
            key = "string" if self.are_strings else "int64"
            value = "double" if port.dtype == "float64" else "float"
            return NodeArg(port.name, f"seq(map({key},tensor({value})))", [])
        if port.name in self.strings:
            return NodeArg(port.name, "tensor(string)", [None])
        return _node_arg(port)

    def convert(self, outputs: dict[str, Any]) -> None:
        for name in self.maps:
            rows: Array = np.atleast_2d(outputs[name])
            outputs[name] = [dict(zip(self.labels, row, strict=True)) for row in rows.tolist()]
        for name in self.strings:
            outputs[name] = np.array(self.labels, object)[outputs[name]]


class InferenceSession:
    """As ONNX Runtime's. Further keyword arguments, such as `precision`, are Session's."""

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, Mapping[str, Any]]] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != _CPU:
                warnings.warn(f"weft has no {name}, and uses {_CPU}", stacklevel=2)
        self._options = sess_options or SessionOptions()
        options.setdefault("threads", self._options.intra_op_num_threads)
        self._session = Session(path_or_bytes, **options)
        self._overridable = frozenset(port.name for port in self._session.overridable)
        self._overriding: dict[frozenset[str], Session] = {frozenset(): self._session}
        self._classes = _Classes(self._session)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Gives these outputs, or all of them for None. It always computes them all."""
        session = self._session_for(input_feed) if self._overridable else self._session
        outputs = session.run(input_feed)
        self._classes.convert(outputs)
        if not output_names:
            return list(outputs.values())
        try:
            return [outputs[name] for name in output_names]
        except KeyError as error:
            known = ", ".join(outputs)
            raise Error(f"there is no output named {error}; the model gives {known}") from None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._session.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [self._classes.describe(port) for port in self._session.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._session.overridable]

    def get_providers(self) -> list[str]:
        return [_CPU]

    def get_session_options(self) -> SessionOptions:
        return self._options

    def _session_for(self, input_feed: Mapping[str, Any]) -> Session:
        """Weights are folded and packed, so each set that is overridden takes its own session."""
        weights = self._overridable.intersection(input_feed)
        if weights not in self._overriding:
            self._overriding[weights] = self._session._overriding(weights)
        return self._overriding[weights]
