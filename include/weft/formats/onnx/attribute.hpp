// A node's attributes, other than graphs. What JSON could not hold, or not briefly, becomes a
// weight, so that a model that has been read can also be written as a folder.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/formats/onnx/ports.hpp>
#include <weft/formats/onnx/weights.hpp>

namespace weft::detail::onnx {

/// Which field has an AttributeProto's value. Old files do not state its type.
WEFT_COLD inline FieldNumber field_of(const Message& attribute) {
  const Index type = attribute.integer(AttributeProto::type);
  if (type >= 1 && type <= std::ssize(AttributeProto::field_by_type)) {
    return AttributeProto::field_by_type[type - 1];
  }
  for (const FieldNumber field : AttributeProto::field_by_type) {
    if (attribute.has(field) || attribute.has(field, Wire::varint) ||
        attribute.has(field, Wire::fixed32)) {
      return field;
    }
  }
  return AttributeProto::ints;
}

struct AttributeValue {
  NamedAttributes::Value value = {};
  std::string lack = {};  ///< If weft cannot hold it: why.
};

class AttributeCopier {
 public:
  AttributeCopier(const TensorReader& tensors, WeightTable& weights, Tally& tally)
      : tensors_{tensors}, weights_{weights}, tally_{tally} {}

  WEFT_COLD AttributeValue copy(const Message& attribute, const std::string& name) {
    switch (const FieldNumber field = field_of(attribute)) {
      case AttributeProto::f:
        return copy_float(attribute, name);
      case AttributeProto::i:
        return {attribute.integer(field)};
      case AttributeProto::s:
        return is_utf8(attribute.bytes(field)) ? AttributeValue{attribute.name(field)}
                                               : AttributeValue{.lack = not_text};
      case AttributeProto::t:
        return as_weight(name, tensors_.find(attribute.child(field)));
      case AttributeProto::sparse_tensor:
        return as_weight(name, tensors_.find_sparse(attribute.child(field)));
      case AttributeProto::floats:
        return copy_floats(attribute, name);
      case AttributeProto::ints:
        return copy_integers(attribute, name);
      case AttributeProto::strings:
        return copy_texts(attribute, field, name);
      case AttributeProto::tp:
        return copy_type(attribute.child(field));
      default:
        return {.lack = "weft takes no graph here, and no list of tensors, graphs or types"};
    }
  }

  WEFT_COLD AttributeValue as_weight(const std::string& name, FoundTensor tensor) {
    std::string lack = std::move(tensor.lack);
    return {weights_.add_attribute(name, std::move(tensor)), std::move(lack)};
  }

  /// A long list keeps each different text once, and a weight has their places.
  WEFT_NOINLINE AttributeValue copy_texts(const Message& holder, FieldNumber list,
                                          const std::string& name) {
    const Index count = holder.count(list);
    if (count == 0) {
      return {std::vector<Index>{}};
    }
    const bool is_long = count > longest_list;
    check_limit("bytes of weights", count * Index{sizeof(std::int32_t)}, "payload_bytes",
                tally_.limits.payload_bytes);
    const std::shared_ptr<char> elements = new_elements(count * Index{sizeof(std::int32_t)});
    auto* places = reinterpret_cast<std::int32_t*>(elements.get());
    Index done = 0;
    std::vector<std::string> texts;
    std::unordered_map<std::string_view, std::int32_t> known;
    holder.for_each_item(list, [&](std::string_view text) {
      const auto [entry, is_new] = known.try_emplace(text, static_cast<std::int32_t>(texts.size()));
      if (is_new || !is_long) {
        tally_.add_values(1);
        tally_.add_text(std::ssize(text));
        texts.emplace_back(text);
      }
      places[smaller(done++, count - 1)] = entry->second;  // A mapped file may have changed.
    });
    if (!std::ranges::all_of(texts, is_utf8)) {
      return {.lack = not_text};
    }
    if (!is_long) {
      return {std::move(texts)};
    }
    TensorAttribute reference =
        weights_.add_attribute(name, {.desc = {DType::i32, {count}}, .elements = elements});
    reference.texts = std::move(texts);
    return {std::move(reference)};
  }

 private:
  /// A longer list becomes a weight.
  static constexpr Index longest_list = 64;
  static constexpr const char* not_text = "it is not valid UTF-8";

  /// JSON has no infinity or NaN, and a whole number loses the sign of its zero.
  static bool fits_json(float number) {
    return std::isfinite(number) && (number != 0 || !std::signbit(number));
  }

  WEFT_COLD AttributeValue copy_float(const Message& attribute, const std::string& name) {
    const auto bits =
        static_cast<std::uint32_t>(attribute.integer(AttributeProto::f, Wire::fixed32));
    const auto number = std::bit_cast<float>(bits);
    if (fits_json(number)) {
      return {double{number}};
    }
    const std::shared_ptr<char> element = new_elements(sizeof bits);
    std::memcpy(element.get(), &bits, sizeof bits);
    return as_weight(name, {.desc = {DType::f32, Shape{}}, .elements = element});
  }

  WEFT_COLD AttributeValue copy_floats(const Message& attribute, const std::string& name) {
    const Index count = attribute.count_numbers(AttributeProto::floats, Wire::fixed32);
    if (count == 0) {
      return {std::vector<Index>{}};
    }
    if (count <= longest_list) {
      tally_.add_values(count);
      float numbers[longest_list] = {};
      attribute.read_numbers(AttributeProto::floats, Wire::fixed32, numbers, count, sizeof(float));
      if (std::ranges::all_of(numbers, fits_json)) {
        return {std::vector<double>(numbers, numbers + count)};
      }
    }
    return as_weight(name, tensors_.find_list(attribute, AttributeProto::floats, Wire::fixed32,
                                              {DType::f32, {count}}));
  }

  WEFT_COLD AttributeValue copy_integers(const Message& attribute, const std::string& name) {
    const Index count = attribute.count_numbers(AttributeProto::ints, Wire::varint);
    if (count <= longest_list) {
      return {attribute.integers(AttributeProto::ints)};
    }
    return as_weight(name, tensors_.find_list(attribute, AttributeProto::ints, Wire::varint,
                                              {DType::i64, {count}}));
  }

  WEFT_COLD static AttributeValue copy_type(const Message& type) {
    const FieldNumber kind = kind_of_type(type);
    if (kind != TypeProto::tensor_type && kind != TypeProto::sequence_type) {
      return {.lack = "it is the type of neither a tensor nor a sequence"};
    }
    return {std::string{kind == TypeProto::tensor_type ? "tensor" : "sequence"}};
  }

  const TensorReader& tensors_;
  WeightTable& weights_;
  Tally& tally_;
};

}  // namespace weft::detail::onnx
