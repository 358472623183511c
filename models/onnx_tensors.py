"""ONNX's tensors as arrays. Those in files of their own are mapped, and not read."""

import math
from pathlib import Path, PurePosixPath

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx_operators import NIBBLES, UnsupportedError, weight_dtype_name

MAX_RANK = 8
# Each mapping keeps a file open, and a process may have as few as 256 open.
MOST_MAPPED_FILES = 128


class TensorReader:
    """A tensor that weft cannot hold is an UnsupportedError, and a damaged one a ValueError."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mapped: dict[Path, np.ndarray] = {}

    def read(self, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> np.ndarray:
        if len(tensor.dims) > MAX_RANK:
            raise UnsupportedError(f"it has more than {MAX_RANK} axes")
        if min(tensor.dims, default=0) < 0:
            raise ValueError(f"a tensor has the shape {list(tensor.dims)}")
        if isinstance(tensor, onnx.SparseTensorProto):
            return self.read_sparse(tensor)
        weight_dtype_name(tensor.data_type)
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return self.read_external(tensor)
        return numpy_helper.to_array(tensor)

    def read_sparse(self, tensor: onnx.SparseTensorProto) -> np.ndarray:
        """Its indices are places among all elements, or else a row for each value."""
        values, indices = self.read(tensor.values), self.read(tensor.indices)
        dense = np.zeros(tuple(tensor.dims), values.dtype)
        if values.size > 0:
            is_flat = indices.ndim == 1
            shape = (dense.size,) if is_flat else dense.shape
            rows = indices.reshape(values.size, len(shape))
            dense.reshape(-1)[np.ravel_multi_index(tuple(rows.T), shape)] = values
        return dense

    def read_external(self, tensor: onnx.TensorProto) -> np.ndarray:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.data_type))
        count = math.prod(tensor.dims)
        size = (count + 1) // 2 if tensor.data_type in NIBBLES else count * dtype.itemsize
        offset = int(entries.get("offset", 0))
        path = self.path_of(entries.get("location", ""))
        if int(entries.get("length", size)) != size:
            raise ValueError(f'"{tensor.name}" takes {size} bytes, not {entries["length"]}')
        if not 0 <= offset <= path.stat().st_size - size:
            raise ValueError(f'{path} does not hold the {size} bytes of "{tensor.name}"')
        if size > 0 and path not in self.mapped and len(self.mapped) < MOST_MAPPED_FILES:
            self.mapped[path] = np.memmap(path, np.uint8, "r")
        if path in self.mapped:
            data = self.mapped[path][offset : offset + size]
        else:
            data = np.fromfile(path, np.uint8, size, offset=offset)
        if tensor.data_type in NIBBLES:
            data = np.stack([data & 15, data >> 4], axis=-1).reshape(-1)[:count]
        return data.view(dtype.newbyteorder("<")).reshape(tuple(tensor.dims))

    def path_of(self, location: str) -> Path:
        """Only the name is judged: the file may be a symbolic link, as model caches make them."""
        name = PurePosixPath(location)
        if not location or name.is_absolute() or ".." in name.parts or set(location) & set("\\:"):
            raise ValueError(f'external data at "{location}" is not inside the model\'s folder')
        if not (self.folder / name).is_file():
            raise ValueError(f'external data at "{location}" is missing, or not a regular file')
        return self.folder / name
