// What a graph declares about its inputs and outputs.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/formats/onnx/schema.hpp>
#include <weft/registry/node_reader.hpp>

namespace weft::detail::onnx {

/// Which of a TypeProto's fields counts, or 0 if it has none.
WEFT_COLD inline FieldNumber kind_of_type(const Message& type) {
  FieldNumber kind = 0;
  for (const FieldNumber number :
       {TypeProto::tensor_type, TypeProto::sequence_type, TypeProto::map_type,
        TypeProto::opaque_type, TypeProto::sparse_tensor_type, TypeProto::optional_type}) {
    kind = type.is_later(number, Wire::length_delimited, kind) ? number : kind;
  }
  return kind;
}

/// Exporters write an unknown size as nothing, -1, "?" or "None". Two such sizes may differ, so
/// each gets a symbol of its own.
WEFT_COLD inline Dimension read_dimension(const Message& dim, std::string own_symbol) {
  if (dim.is_later(TensorShapeProto::dim_value, Wire::varint, TensorShapeProto::dim_param)) {
    const Index size = dim.integer(TensorShapeProto::dim_value);
    return size >= 0 ? Dimension{size} : Dimension{std::move(own_symbol)};
  }
  std::string symbol = dim.name(TensorShapeProto::dim_param);
  const bool is_name =
      symbol.find_first_not_of("-0123456789? ") != std::string::npos && symbol != "None";
  return is_name ? std::move(symbol) : std::move(own_symbol);
}

/// A ZipMap's scores stay a tensor, and this is all that says if they are meant to be f64.
WEFT_COLD inline bool has_map_of_doubles(const Message& type) {
  const Message values = type.child(TypeProto::map_type).child(TypeProto::value_type);
  return onnx_type(values.child(TypeProto::tensor_type).integer(TypeProto::elem_type)) ==
         DType::f64;
}

struct DeclaredPort {
  Port port;
  std::string lack = {};  ///< If weft has no such type: why. The port then has no shape.
};

/// Of a ValueInfoProto.
WEFT_COLD inline DeclaredPort read_port(const Message& value, Tally& tally) {
  Port port{value.name(ValueInfoProto::name)};
  Message type = value.child(ValueInfoProto::type);
  const auto unwrap = [&](FieldNumber wrapper) {
    const bool is_wrapped = kind_of_type(type) == wrapper;
    if (is_wrapped) {
      type = type.child(wrapper).child(TypeProto::elem_type);
    }
    return is_wrapped;
  };
  port.is_optional = unwrap(TypeProto::optional_type);
  port.is_sequence = unwrap(TypeProto::sequence_type);
  if (const FieldNumber kind = kind_of_type(type); kind != 0 && kind != TypeProto::tensor_type) {
    return {{port.name, has_map_of_doubles(type) ? DType::f64 : DType::none},
            "it is not a tensor, or a sequence of tensors"};
  }

  const Message tensor = type.child(TypeProto::tensor_type);
  const Message shape = tensor.child(TypeProto::shape);
  const Index element = static_cast<std::int32_t>(tensor.integer(TypeProto::elem_type));
  std::string lack = element == 0 ? "" : lack_of(element);
  lack = lack.empty() ? lack_of_rank(shape.count(TensorShapeProto::dim)) : lack;
  if (!lack.empty()) {
    return {{port.name}, std::move(lack)};
  }
  port.dtype = element_types[element].dtype;
  if (tensor.has(TypeProto::shape)) {
    port.shape.emplace();
    for (const std::string_view dim : shape.items(TensorShapeProto::dim)) {
      std::string own_symbol = join({port.name, "_", port.shape->size()});
      tally.add_text(std::ssize(own_symbol));
      port.shape->push_back(read_dimension(shape.open(dim), std::move(own_symbol)));
    }
  }
  return {std::move(port)};
}

}  // namespace weft::detail::onnx
