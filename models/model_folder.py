"""A weft model in memory, and how it is written to a folder."""

import hashlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import helper
from onnx_operators import weight_dtype_name
from staging import replace_model

Json = dict[str, Any]

ALIGNMENT = 64
PIECE_ELEMENTS = 1 << 16


@dataclass
class Model:
    """A weft model in memory: the manifest's own fields, and the weights."""

    manifest: Json
    weights: dict[str, np.ndarray] = field(default_factory=dict)


def narrowest(values: np.ndarray) -> np.ndarray:
    """The same numbers in the smallest of weft's types that holds them all."""
    for dtype in (np.float32,) if values.dtype.kind == "f" else (np.uint8, np.int32):
        with np.errstate(over="ignore"):
            if np.array_equal(values.astype(dtype), values, equal_nan=True):
                return values.astype(dtype)
    return values


def format_manifest(manifest: Json) -> str:
    """JSON with one line for each entry of a list."""
    fields = []
    for key, value in manifest.items():
        text = json.dumps(value, ensure_ascii=False)
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            lines = ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value)
            text = f"[\n{lines}\n  ]"
        fields.append(f'  "{key}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def pieces_of(array: np.ndarray) -> Iterator[bytes]:
    """An array's elements, row-major and little-endian, without a copy of them all."""
    elements = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, PIECE_ELEMENTS):
        piece = elements[start : start + PIECE_ELEMENTS]
        if piece.dtype.name == "int4":
            piece = piece.astype(np.int8)  # In memory, its sign does not fill the byte.
        yield piece.astype(piece.dtype.newbyteorder("<"), copy=False).tobytes()


def write_model(model: Model, folder: Path) -> None:
    """Wherever it fails or is killed, the folder has its old model or the new one."""
    end = 0
    tensors: list[Json] = []
    for name, value in model.weights.items():
        offset = end + -end % ALIGNMENT
        end = offset + value.nbytes
        tensors.append(
            {
                "name": name,
                "dtype": weight_dtype_name(helper.np_dtype_to_tensor_dtype(value.dtype)),
                "shape": list(value.shape),
                "offset": offset,
                "bytes": value.nbytes,
            }
        )
    digest = hashlib.sha256()

    def write_payload(path: Path) -> None:
        with path.open("wb") as file:
            for tensor, value in zip(tensors, model.weights.values(), strict=True):
                padding = bytes(tensor["offset"] - file.tell())
                for piece in itertools.chain([padding], pieces_of(value)):
                    digest.update(piece)
                    file.write(piece)

    def manifest_for(payload_name: str) -> bytes:
        header = {
            "format": "weft-model",
            "version": 1,
            "payload": {
                "file": payload_name,
                "byte_order": "little",
                "bytes": end,
                "sha256": digest.hexdigest(),
            },
            "tensors": tensors,
        }
        return format_manifest(header | model.manifest).encode()

    replace_model(folder, write_payload, manifest_for)
