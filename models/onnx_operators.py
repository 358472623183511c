"""weft's element types, by ONNX's numbers for them."""

from onnx import TensorProto

DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT16: "i16",
    TensorProto.UINT16: "u16",
    TensorProto.INT32: "i32",
    TensorProto.UINT32: "u32",
    TensorProto.INT64: "i64",
    TensorProto.UINT64: "u64",
    TensorProto.BOOL: "bool",
}
# Only a weight may have these. A model folder gives each element a byte.
NIBBLES: dict[int, str] = {TensorProto.INT4: "i4", TensorProto.UINT4: "u4"}


class UnsupportedError(Exception):
    """One reason, for one part of the model."""


def dtype_name(element_type: int) -> str:
    if element_type not in DTYPES:
        is_named = element_type in TensorProto.DataType.values()
        name = TensorProto.DataType.Name(element_type) if is_named else element_type
        raise UnsupportedError(f"weft has no element type {name}")
    return DTYPES[element_type]


def weight_dtype_name(element_type: int) -> str:
    return NIBBLES.get(element_type) or dtype_name(element_type)
