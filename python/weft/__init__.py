"""Fast tensor kernels, and a runner for ONNX and GGUF models.

>>> session = weft.Session("model.onnx")
>>> outputs = session.run({"x": array})
>>> c = weft.matmul(a, b)
"""

from ._weft import Error
from ._weft import version as __version__
from .generator import Generator
from .inference_session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    NodeArg,
    RunOptions,
    SessionOptions,
    get_available_providers,
    get_device,
)
from .kernels import attention, cdist, conv, layer_norm, log_softmax, matmul, rms_norm, softmax
from .session import Port, Profile, Session

__all__ = [
    "Error",
    "ExecutionMode",
    "Generator",
    "GraphOptimizationLevel",
    "InferenceSession",
    "NodeArg",
    "Port",
    "Profile",
    "RunOptions",
    "Session",
    "SessionOptions",
    "__version__",
    "attention",
    "cdist",
    "conv",
    "get_available_providers",
    "get_device",
    "layer_norm",
    "log_softmax",
    "matmul",
    "rms_norm",
    "softmax",
]
