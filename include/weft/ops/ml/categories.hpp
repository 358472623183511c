// Operators that look each element up in a list of keys.
//   find_keys        an i64: the key's place, or the number of keys for an element that is none
//   one_hot_encoder  a further axis, with 1 at that place and 0 elsewhere
// LabelEncoder gathers its values at those places.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/ops/ml/features.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

/// A list of integers or of reals, sorted for binary search.
class Keys {
 public:
  Keys() = default;

  WEFT_COLD explicit Keys(const std::vector<Index>& integers) {
    for (const Index key : integers) {
      sorted_.emplace_back(key, std::ssize(sorted_));
    }
    std::ranges::sort(sorted_);
  }

  WEFT_COLD explicit Keys(const std::vector<double>& reals) : are_real_{true} {
    for (const double key : reals) {
      sorted_.emplace_back(bits_of(key), std::ssize(sorted_));
    }
    std::ranges::sort(sorted_);
  }

  [[nodiscard]] Index count() const { return std::ssize(sorted_); }

  /// The place of the last key that equals an element, or count(). Among integers, a real stands
  /// for its whole part.
  [[nodiscard]] Index find(const Operand& x, Index offset) const {
    const DType type = x.desc.dtype();
    if (!are_real_ && !is_floating(type)) {
      return search(integer_at(type, x.data, offset));
    }
    const double value = value_at(type, x.data, offset);
    if (are_real_) {
      return search(bits_of(value));
    }
    return std::abs(value) < 0x1p63 ? search(static_cast<Index>(value)) : count();
  }

 private:
  /// The same for all NaNs, and for both zeros.
  static Index bits_of(double real) {
    return std::isnan(real) ? -1 : std::bit_cast<Index>(real == 0 ? 0.0 : real);
  }

  /// It halves the range without a branch, because the keys that rows have are unpredictable.
  [[nodiscard]] Index search(Index key) const {
    const std::pair<Index, Index>* last = sorted_.data();
    for (Index left = count(); left > 1; left -= left / 2) {
      last += last[left / 2].first <= key ? left / 2 : 0;
    }
    return count() > 0 && last->first == key ? last->second : count();
  }

  std::vector<std::pair<Index, Index>> sorted_;  // Each key, and its place.
  bool are_real_ = false;
};

WEFT_UNIQUE inline constexpr Contract find_keys_contract{
    .name = "find_keys",
    .inputs = {{"x"}},
    .outputs = {{"places"}},
    .attributes = &attribute_type<Keys>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return TensorDesc{DType::i64, problem.input(0).shape()};
        },
    .types = {.inputs = {all_types}, .outputs = {DType::i64}},
};

struct OneHotEncoderAttributes {
  Keys categories = {};
  bool allows_others = true;  ///< Whether an element that is no category gives zeros, or a fault.
  DType type = DType::f32;
};

WEFT_COLD inline void refuse_strings(const NodeReader& node, std::string_view name) {
  if (node.has_texts(name)) {
    fail({"it has ", name, ", but weft has no strings as data"});
  }
}

WEFT_COLD inline Attributes read_one_hot_encoder(const NodeReader& node) {
  refuse_strings(node, "cats_strings");
  if (node.integers("cats_int64s").empty()) {
    fail({"cats_int64s is missing"});
  }
  return OneHotEncoderAttributes{Keys{node.integers("cats_int64s")}, node.flag("zeros", true),
                                 read_result_type(node)};
}

inline TensorDesc infer_one_hot_encoder(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<OneHotEncoderAttributes>();
  Shape shape = problem.input(0).shape();
  if (shape.rank() == max_rank) {
    fail({"one_hot_encoder: x is ", problem.input(0), ", and cannot have a further axis"});
  }
  shape.push_back(attributes.categories.count());
  return {attributes.type, shape};
}

WEFT_UNIQUE inline constexpr Contract one_hot_encoder_contract{
    .name = "one_hot_encoder",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<OneHotEncoderAttributes>,
    .infer = infer_one_hot_encoder,
    .node = {.op = "OneHotEncoder",
             .attributes = "cats_int64s cats_strings zeros",
             .read = read_one_hot_encoder,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .types = {.inputs = {all_types},
              .result =
                  [](const void* attributes, const DType* /*inputs*/) {
                    return static_cast<const OneHotEncoderAttributes*>(attributes)->type;
                  }},
};

/// The values are in one of three forms. A tensor's are followed by `fallback`, if that is present.
struct LabelEncoderAttributes {
  Keys keys = {};
  std::vector<float> reals = {};  ///< They end with the default, as the next do.
  std::vector<Index> integers = {};
  Value tensor = {};
  Value fallback = {};
};

/// A tensor of integers is read as such, because doubles would round the largest.
WEFT_COLD inline Keys read_keys(const NodeReader& node) {
  if (!node.has("keys_tensor")) {
    return node.has("keys_floats") ? Keys{node.numbers("keys_floats")}
                                   : Keys{node.integers("keys_int64s")};
  }
  return node.has_integer_tensor("keys_tensor") ? Keys{node.integers("keys_tensor")}
                                                : Keys{node.numbers("keys_tensor")};
}

WEFT_COLD inline Attributes read_label_encoder(const NodeReader& node) {
  for (const char* name : {"classes_strings", "keys_strings", "values_strings"}) {
    refuse_strings(node, name);
  }
  LabelEncoderAttributes encoder{.keys = read_keys(node),
                                 .tensor = node.weight("values_tensor"),
                                 .fallback = node.weight("default_tensor")};
  const Index count = encoder.keys.count();
  if (encoder.tensor.present()) {
    read_list(node, "values_tensor", count);
  } else if (node.has("values_floats")) {
    const std::vector<double> values = read_list(node, "values_floats", count);
    encoder.reals.assign(values.begin(), values.end());
    encoder.reals.push_back(static_cast<float>(node.number("default_float", -0.0)));
  } else {
    read_list(node, "values_int64s", count);
    encoder.integers = node.integers("values_int64s");
    encoder.integers.push_back(node.integer("default_int64", -1));
  }
  return encoder;
}

WEFT_COLD inline std::vector<Value> compose_label_encoder(Composer& graph, const Composite& node) {
  const auto& [keys, reals, integers, tensor, fallback] = node.attributes<LabelEncoderAttributes>();
  Value values;
  if (tensor.present()) {
    const double usual = is_floating(graph.type_of(tensor)) ? -0.0 : -1;
    const Value last = fallback.present() ? fallback : graph.like(tensor, usual);
    values = graph.add("concat", {tensor, graph.add("reshape", {last, graph.integers({1})})});
  } else {
    values = reals.empty()
                 ? graph.integers(integers)
                 : graph.constant(TensorView<const float>{reals.data(), Shape{reals.size()}});
  }
  return {graph.add("gather", {values, graph.add("find_keys", node.inputs, keys)})};
}

WEFT_UNIQUE inline constexpr Contract label_encoder_contract{
    .name = "label_encoder",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<LabelEncoderAttributes>,
    .node = {.op = "LabelEncoder",
             .attributes = "classes_strings default_float default_int64 default_string "
                           "default_tensor keys_floats keys_int64s keys_strings keys_tensor "
                           "values_floats values_int64s values_strings values_tensor",
             .read = read_label_encoder,
             .domain = "ai.onnx.ml"},
    .compose = compose_label_encoder,
};

namespace reference {

/// `visit(place, offset)` gets what `keys` finds for each element of x, and where y has that one.
template <class Visit>
void for_each_key(const Call& call, const Keys& keys, const Visit& visit) {
  const TensorDesc& x = call.input(0);
  Loop<2> loop;
  for (int axis = 0; axis < x.rank(); ++axis) {
    loop.add(x.size(axis), {x.stride(axis), call.output(0).stride(axis)});
  }
  for (Index i = 0; i < x.count(); ++i) {
    const Offsets<2> offsets = loop.at(i);
    visit(keys.find(call.inputs[0], offsets[0]), offsets[1]);
  }
}

inline RunStatus run_find_keys(const Call& call) noexcept {
  for_each_key(call, call.attributes<Keys>(),
               [&](Index place, Index offset) { call.output_data<Index>(0)[offset] = place; });
  return {};
}

template <class T>
RunStatus encode_one_hot(const Call& call) noexcept {
  const auto& attributes = call.attributes<OneHotEncoderAttributes>();
  const Index count = attributes.categories.count();
  const Index stride = call.output(0).stride(-1);
  RunStatus status;
  for_each_key(call, attributes.categories, [&](Index place, Index offset) {
    T* line = call.output_data<T>(0) + offset;
    for (Index i = 0; i < count; ++i) {
      line[i * stride] = 0;
    }
    if (place < count) {
      line[place * stride] = 1;
    } else if (!attributes.allows_others) {
      status = {"an element is none of the categories"};
    }
  });
  return status;
}

inline RunStatus run_one_hot_encoder(const Call& call) noexcept {
  return call.output(0).dtype() == DType::f64 ? encode_one_hot<double>(call)
                                              : encode_one_hot<float>(call);
}

inline constexpr Kernel find_keys{
    .name = "find_keys.any.reference", .backend = "reference", .run = run_find_keys};
inline constexpr Kernel one_hot_encoder{
    .name = "one_hot_encoder.any.reference", .backend = "reference", .run = run_one_hot_encoder};

}  // namespace reference
}  // namespace weft::detail
