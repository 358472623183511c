// The numbers that onnx.proto gives to the fields that weft reads, and to element types.
#pragma once

#include <iterator>
#include <string>

#include <weft/core/dtype.hpp>
#include <weft/formats/onnx/message.hpp>

namespace weft::detail::onnx {

struct ModelProto {
  enum : FieldNumber { ir_version = 1, graph = 7, opset_import = 8, functions = 25 };
};

struct OperatorSetIdProto {
  enum : FieldNumber { domain = 1, version = 2 };
};

struct FunctionProto {
  enum : FieldNumber {
    name = 1,
    input = 4,
    output = 5,
    node = 7,
    opset_import = 9,
    domain = 10,
    attribute_proto = 11,
    overload = 13,
  };
};

struct GraphProto {
  enum : FieldNumber {
    node = 1,
    initializer = 5,
    input = 11,
    output = 12,
    sparse_initializer = 15
  };
};

struct NodeProto {
  enum : FieldNumber {
    input = 1,
    output = 2,
    name = 3,
    op_type = 4,
    attribute = 5,
    domain = 7,
    overload = 8,
  };
};

struct AttributeProto {
  enum : FieldNumber {
    name = 1,
    f = 2,
    i = 3,
    s = 4,
    t = 5,
    g = 6,
    floats = 7,
    ints = 8,
    strings = 9,
    tensors = 10,
    graphs = 11,
    tp = 14,
    type_protos = 15,
    type = 20,
    ref_attr_name = 21,
    sparse_tensor = 22,
    sparse_tensors = 23,
  };

  /// The field that holds the value, for each `type` from 1.
  static constexpr FieldNumber field_by_type[] = {f,
                                                  i,
                                                  s,
                                                  t,
                                                  g,
                                                  floats,
                                                  ints,
                                                  strings,
                                                  tensors,
                                                  graphs,
                                                  sparse_tensor,
                                                  sparse_tensors,
                                                  tp,
                                                  type_protos};
};

struct TensorProto {
  enum : FieldNumber {
    dims = 1,
    data_type = 2,
    segment = 3,
    float_data = 4,
    int32_data = 5,
    string_data = 6,
    int64_data = 7,
    name = 8,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    data_location = 14,
  };

  static constexpr Index string_type = 8;
  static constexpr Index external_location = 1;
};

struct SparseTensorProto {
  enum : FieldNumber { values = 1, indices = 2, dims = 3 };
};

struct StringStringEntryProto {
  enum : FieldNumber { key = 1, value = 2 };
};

struct ValueInfoProto {
  enum : FieldNumber { name = 1, type = 2 };
};

struct TypeProto {
  enum : FieldNumber {
    tensor_type = 1,
    sequence_type = 4,
    map_type = 5,
    opaque_type = 7,
    sparse_tensor_type = 8,
    optional_type = 9,
  };
  /// Of the tensor, sequence or optional type within it.
  enum : FieldNumber { elem_type = 1, shape = 2 };
  /// Of the map type within it.
  enum : FieldNumber { value_type = 2 };
};

struct TensorShapeProto {
  enum : FieldNumber { dim = 1 };
  /// Of each `dim`.
  enum : FieldNumber { dim_value = 1, dim_param = 2 };
};

struct ElementType {
  const char* name;
  DType dtype = DType::none;  ///< None if weft lacks it.
  /// The list that holds the elements of a tensor that has no raw data.
  FieldNumber list = TensorProto::int32_data;
  Wire wire = Wire::varint;
};

/// By number.
inline constexpr ElementType element_types[] = {
    {"UNDEFINED"},
    {"FLOAT", DType::f32, TensorProto::float_data, Wire::fixed32},
    {"UINT8", DType::u8},
    {"INT8", DType::i8},
    {"UINT16", DType::u16},
    {"INT16", DType::i16},
    {"INT32", DType::i32},
    {"INT64", DType::i64, TensorProto::int64_data},
    {"STRING"},
    {"BOOL", DType::boolean},
    {"FLOAT16", DType::f16},
    {"DOUBLE", DType::f64, TensorProto::double_data, Wire::fixed64},
    {"UINT32", DType::u32, TensorProto::uint64_data},
    {"UINT64", DType::u64, TensorProto::uint64_data},
    {"COMPLEX64"},
    {"COMPLEX128"},
    {"BFLOAT16", DType::bf16},
    {"FLOAT8E4M3FN"},
    {"FLOAT8E4M3FNUZ"},
    {"FLOAT8E5M2"},
    {"FLOAT8E5M2FNUZ"},
    {"UINT4"},
    {"INT4"},
    {"FLOAT4E2M1"},
    {"FLOAT8E8M0"},
    {"UINT2"},
    {"INT2"},
    {"FLOAT6E2M3"},
    {"FLOAT6E3M2"},
};

/// UINT4 and INT4, which only a weight may have; for any other number, none.
constexpr DType nibble_type(Index type) {
  return type == 21 ? DType::u4 : type == 22 ? DType::i4 : DType::none;
}

/// Why weft cannot hold a tensor of this element type, or nothing if it can.
WEFT_COLD inline std::string lack_of(Index type) {
  if (type < 0 || type >= std::ssize(element_types)) {
    return join({"weft has no element type ", type});
  }
  const ElementType& element = element_types[type];
  return element.dtype == DType::none ? join({"weft has no element type ", element.name}) : "";
}

/// The same for a number of axes.
WEFT_COLD inline std::string lack_of_rank(Index rank) {
  return rank > max_rank ? join({"it has more than ", max_rank, " axes"}) : "";
}

}  // namespace weft::detail::onnx
