"""What weft takes of ONNX: element types, operators and attributes."""

from onnx import TensorProto

DTYPES: dict[int, str] = {
    TensorProto.FLOAT: "f32",
    TensorProto.DOUBLE: "f64",
    TensorProto.FLOAT16: "f16",
    TensorProto.BFLOAT16: "bf16",
    TensorProto.INT8: "i8",
    TensorProto.UINT8: "u8",
    TensorProto.INT32: "i32",
    TensorProto.INT64: "i64",
    TensorProto.BOOL: "bool",
}

WINDOW = {"auto_pad", "dilations", "kernel_shape", "pads", "strides"}
REDUCTIONS = ["ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"]
WITHOUT_ATTRIBUTES = """
    Abs Add And BiasGelu Ceil Clip Cos Div DynamicQuantizeLinear Equal Erf Exp Expand Floor
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSwish Identity IsNaN Less LessOrEqual
    Log MatMul MatMulInteger Max Min Mul Neg Not Or Pow PRelu Reciprocal Relu Sigmoid Sin Slice
    Softplus Sqrt Squeeze Sub Tanh Unsqueeze Where Xor
"""

ATTENTION = """
    is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size
    scale softcap softmax_precision
"""
TREE_NODES = """
    nodes_falsenodeids nodes_featureids nodes_missing_value_tracks_true nodes_modes
    nodes_truenodeids post_transform
"""
NUMBERED_TREES = f"{TREE_NODES} base_values nodes_nodeids nodes_treeids nodes_values"
TREE_ENSEMBLE = f"""
    {TREE_NODES} aggregate_function leaf_targetids leaf_weights membership_values n_targets
    nodes_falseleafs nodes_splits nodes_trueleafs tree_roots
"""
TREE_REGRESSOR = f"""
    {NUMBERED_TREES} aggregate_function n_targets target_ids target_nodeids target_treeids
    target_weights
"""
TREE_CLASSIFIER = f"""
    {NUMBERED_TREES} class_ids class_nodeids class_treeids class_weights classlabels_int64s
"""

# The operators that weft runs, with their attributes.
OPERATORS: dict[str, set[str]] = {
    **{name: set() for name in WITHOUT_ATTRIBUTES.split()},
    **{name: {"keepdims", "noop_with_empty_axes"} for name in REDUCTIONS},
    **{name: {"axis", "keepdims", "select_last_index"} for name in ("ArgMax", "ArgMin")},
    **{name: {"axis"} for name in ("Concat", "Flatten", "Gather", "LogSoftmax", "Softmax")},
    **{name: {"alpha"} for name in ("Elu", "LeakyRelu", "Swish")},
    "Attention": set(ATTENTION.split()),
    "AveragePool": WINDOW | {"ceil_mode", "count_include_pad"},
    "BatchNormalization": {"epsilon", "momentum", "training_mode"},
    "Cast": {"round_mode", "saturate", "to"},
    "CDist": {"metric"},
    "ConstantOfShape": {"value"},
    "Conv": WINDOW | {"group"},
    "ConvTranspose": WINDOW | {"group", "output_padding", "output_shape"},
    "CumSum": {"exclusive", "reverse"},
    "DequantizeLinear": {"axis", "block_size", "output_dtype"},
    "Dropout": {"seed"},
    "GatherND": {"batch_dims"},
    "Gelu": {"approximate"},
    "Gemm": {"alpha", "beta", "transA", "transB"},
    "GroupNormalization": {"epsilon", "num_groups", "stash_type"},
    "HardSigmoid": {"alpha", "beta"},
    "InstanceNormalization": {"epsilon"},
    "LayerNormalization": {"axis", "epsilon", "stash_type"},
    "MaxPool": WINDOW | {"ceil_mode", "storage_order"},
    "Pad": {"mode"},
    "QuantizeLinear": {"axis", "block_size", "output_dtype", "precision", "saturate"},
    "Range": {"stash_type"},
    "Reshape": {"allowzero"},
    "RMSNormalization": {"axis", "epsilon", "stash_type"},
    "RotaryEmbedding": {"interleaved", "num_heads", "rotary_embedding_dim"},
    "Shape": {"end", "start"},
    "Split": {"axis", "num_outputs"},
    "Transpose": {"perm"},
    "TreeEnsemble": set(TREE_ENSEMBLE.split()),
    "TreeEnsembleClassifier": set(TREE_CLASSIFIER.split()),
    "TreeEnsembleRegressor": set(TREE_REGRESSOR.split()),
    "Trilu": {"upper"},
}

# Those that are not in ONNX's own domain. Another domain may use a name for something else.
DOMAINS: dict[str, str] = {
    **{name: "com.microsoft" for name in ("BiasGelu", "CDist")},
    **{name: "ai.onnx.ml" for name in OPERATORS if name.startswith("TreeEnsemble")},
}

# The inputs after the first that older opsets have as attributes, by those names.
LATER_INPUTS: dict[str, list[str]] = {
    **{name: ["axes"] for name in [*REDUCTIONS, "Squeeze", "Unsqueeze"]},
    "Clip": ["min", "max"],
    "Pad": ["pads", "value", "axes"],
    "Reshape": ["shape"],
    "Slice": ["starts", "ends", "axes", "steps"],
    "Split": ["split"],
}
# Those that are elements. The others decide a shape.
ELEMENT_INPUTS = {"min", "max", "value"}

FLOAT: list[int] = [TensorProto.FLOAT]
REALS: list[int] = [
    TensorProto.FLOAT,
    TensorProto.DOUBLE,
    TensorProto.FLOAT16,
    TensorProto.BFLOAT16,
]
BYTES: list[int] = [TensorProto.UINT8, TensorProto.INT8]

# The element types of each input and then of the first output, unless any of weft's will do.
ELEMENT_TYPES: dict[str, list[list[int]]] = {
    "AveragePool": [REALS] * 2,
    "BatchNormalization": [FLOAT] * 6,
    "BiasGelu": [REALS] * 3,
    "CDist": [[TensorProto.FLOAT, TensorProto.DOUBLE]] * 3,
    "Conv": [FLOAT] * 4,
    "ConvTranspose": [FLOAT] * 4,
    "DequantizeLinear": [[*BYTES, TensorProto.INT32], FLOAT, [*BYTES, TensorProto.INT32], FLOAT],
    "DynamicQuantizeLinear": [FLOAT, BYTES],
    "Gemm": [REALS] * 4,
    "GlobalAveragePool": [REALS] * 2,
    "GlobalMaxPool": [REALS] * 2,
    "MatMul": [REALS] * 3,
    "MatMulInteger": [*[BYTES] * 4, [TensorProto.INT32]],
    "MaxPool": [REALS + BYTES] * 2,
    "QuantizeLinear": [FLOAT, FLOAT, BYTES, BYTES],
}

# Attributes that never change a result.
IGNORED_ATTRIBUTES = {"broadcast", "consumed_inputs", "nodes_hitrates", "ratio"}
IGNORED_VALUES = [("is_test", 1), ("spatial", 1)]

ONNX_DOMAINS = ("", "ai.onnx")


class UnsupportedError(Exception):
    """One reason, for one part of the model."""


def dtype_name(element_type: int) -> str:
    if element_type not in DTYPES:
        raise UnsupportedError(
            f"weft has no element type {TensorProto.DataType.Name(element_type)}"
        )
    return DTYPES[element_type]
