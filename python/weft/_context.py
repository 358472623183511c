"""Makes the context that a session or a generator runs in."""

import warnings
from pathlib import Path

from . import _weft


def make_context(
    threads: int, precision: str, backend: str, tuning: Path | None = None
) -> _weft.Context:
    context = _weft.Context(threads, precision)
    device = context.prefer_backend(backend)
    if device and not context.has_device:
        warnings.warn(device, stacklevel=2)
    if tuning and (note := context.load_tuning(tuning)):
        warnings.warn(note, stacklevel=2)
    return context
