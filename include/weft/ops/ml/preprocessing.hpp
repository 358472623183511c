// The operators of ai.onnx.ml that scale, fill in, select and join numeric features.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/ops/ml/features.hpp>
#include <weft/ops/reduce/reduce.hpp>
#include <weft/ops/shape/shape.hpp>
#include <weft/ops/shape/views.hpp>

namespace weft::detail {

struct ScalerAttributes {
  std::vector<double> offset = {};
  std::vector<double> scale = {};
  DType type = DType::f32;
};

WEFT_COLD inline Attributes read_scaler(const NodeReader& node) {
  const std::vector<double> offset = node.numbers("offset");
  if (offset.empty()) {
    fail({"offset is missing"});
  }
  return ScalerAttributes{offset, read_list(node, "scale", std::ssize(offset)),
                          read_result_type(node)};
}

WEFT_COLD inline std::vector<Value> compose_scaler(Composer& graph, const Composite& node) {
  const auto& [offset, scale, type] = node.attributes<ScalerAttributes>();
  const FeatureComposer in{graph, node.inputs[0], type};
  const Value centred = graph.add("sub", {in.input(node.inputs[0]), in.constant(offset)});
  return {in.result(graph.add("mul", {centred, in.constant(scale)}))};
}

WEFT_UNIQUE inline constexpr Contract scaler_contract{
    .name = "scaler",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ScalerAttributes>,
    .node = {.op = "Scaler",
             .attributes = "offset scale",
             .read = read_scaler,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_scaler,
};

enum class RowNorm : std::uint8_t { largest, l1, l2 };

struct NormalizerAttributes {
  RowNorm norm = RowNorm::largest;
  DType type = DType::f32;
};

WEFT_COLD inline Attributes read_normalizer(const NodeReader& node) {
  return NormalizerAttributes{read_choice<RowNorm>(node, "norm", "MAX", {"MAX", "L1", "L2"}),
                              read_result_type(node)};
}

/// A row whose divisor is 0 stays as it is. For MAX that is the largest value, not magnitude.
WEFT_COLD inline std::vector<Value> compose_normalizer(Composer& graph, const Composite& node) {
  constexpr const char* reductions[] = {"reduce_max", "reduce_sum", "reduce_l2"};
  const auto& [norm, type] = node.attributes<NormalizerAttributes>();
  const FeatureComposer in{graph, node.inputs[0], type};
  const Value x = in.input(node.inputs[0]);
  const Value size =
      graph.add(reductions[static_cast<int>(norm)],
                {norm == RowNorm::l1 ? graph.add("abs", {x}) : x}, ReduceAttributes{.axes = {-1}});
  const Value divisor = graph.add("where", {in.apply("equal", size, 0), {}, size},
                                  FunctionAttributes{.numbers = {{}, 1}});
  return {in.result(graph.add("div", {x, divisor}))};
}

WEFT_UNIQUE inline constexpr Contract normalizer_contract{
    .name = "normalizer",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<NormalizerAttributes>,
    .node = {.op = "Normalizer",
             .attributes = "norm",
             .read = read_normalizer,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_normalizer,
};

struct BinarizerAttributes {
  double threshold = 0;
};

WEFT_COLD inline Attributes read_binarizer(const NodeReader& node) {
  return BinarizerAttributes{node.number("threshold", 0)};
}

/// Integers are compared as doubles.
WEFT_COLD inline std::vector<Value> compose_binarizer(Composer& graph, const Composite& node) {
  const Value x = node.inputs[0];
  const FeatureComposer in{graph, x, graph.type_of(x) == DType::f32 ? DType::f32 : DType::f64};
  const double threshold = node.attributes<BinarizerAttributes>().threshold;
  return {graph.add("cast_like", {in.apply("greater", in.input(x), threshold), x})};
}

WEFT_UNIQUE inline constexpr Contract binarizer_contract{
    .name = "binarizer",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BinarizerAttributes>,
    .node = {.op = "Binarizer",
             .attributes = "threshold",
             .read = read_binarizer,
             .domain = "ai.onnx.ml"},
    .compose = compose_binarizer,
};

/// One of the two lists is empty.
struct ImputerAttributes {
  std::vector<double> reals = {};
  double missing_real = 0;
  std::vector<Index> integers = {};
  Index missing_integer = 0;
};

WEFT_COLD inline Attributes read_imputer(const NodeReader& node) {
  const ImputerAttributes imputer{
      node.numbers("imputed_value_floats"), node.number("replaced_value_float", 0),
      node.integers("imputed_value_int64s"), node.integer("replaced_value_int64", 0)};
  if (imputer.reals.empty() == imputer.integers.empty()) {
    fail({"it needs either imputed_value_floats or imputed_value_int64s"});
  }
  return imputer;
}

WEFT_COLD inline std::vector<Value> compose_imputer(Composer& graph, const Composite& node) {
  const auto& [reals, missing_real, integers, missing_integer] =
      node.attributes<ImputerAttributes>();
  const Value x = node.inputs[0];
  const auto like_x = [&](Value constant) { return graph.add("cast_like", {constant, x}); };
  const Value imputed =
      reals.empty() ? graph.integers(integers)
                    : graph.constant(TensorView<const double>{reals.data(), Shape{reals.size()}});
  const Value missing = reals.empty() ? graph.scalar(missing_integer) : graph.scalar(missing_real);
  const Value is_missing = !reals.empty() && std::isnan(missing_real)
                               ? graph.add("is_nan", {x})
                               : graph.add("equal", {x, like_x(missing)});
  return {graph.add("where", {is_missing, like_x(imputed), x})};
}

WEFT_UNIQUE inline constexpr Contract imputer_contract{
    .name = "imputer",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ImputerAttributes>,
    .node = {.op = "Imputer",
             .attributes = "imputed_value_floats imputed_value_int64s replaced_value_float "
                           "replaced_value_int64",
             .read = read_imputer,
             .domain = "ai.onnx.ml"},
    .compose = compose_imputer,
};

/// The indices may have any shape, and a vector x gives a matrix of one row.
WEFT_COLD inline std::vector<Value> compose_feature_extractor(Composer& graph,
                                                              const Composite& node) {
  const Value indices = graph.add("reshape", {node.inputs[1], graph.integers({-1})});
  return {
      graph.add("gather", {graph.add("rows_view", {node.inputs[0]}), indices}, AxisAttributes{-1})};
}

WEFT_UNIQUE inline constexpr Contract feature_extractor_contract{
    .name = "array_feature_extractor",
    .inputs = {{"x"}, {"indices"}},
    .outputs = {{"y"}},
    .node = {.op = "ArrayFeatureExtractor", .domain = "ai.onnx.ml"},
    .compose = compose_feature_extractor,
};

struct VectorizerAttributes {
  std::vector<Index> widths = {};
  DType type = DType::f32;
};

WEFT_COLD inline Attributes read_feature_vectorizer(const NodeReader& node) {
  return VectorizerAttributes{node.integers("inputdimensions"), read_result_type(node)};
}

/// Each input's rows are cut to its width, or filled up with zeros.
WEFT_COLD inline std::vector<Value> compose_feature_vectorizer(Composer& graph,
                                                               const Composite& node) {
  const auto& [widths, type] = node.attributes<VectorizerAttributes>();
  if (widths.size() != node.inputs.size()) {
    fail({"inputdimensions has ", widths.size(), " values for ", node.inputs.size(), " inputs"});
  }
  std::vector<Value> parts;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    const Value rows = graph.add("rows_view", {node.inputs[i]});
    const Value x = in_type(graph, graph.add("flatten", {rows}, AxisAttributes{1}), type);
    const Value given = graph.add("shape", {x}, ShapeAttributes{.start = 1});
    const Value lacking = graph.add("sub", {graph.integers({widths[i]}), given});
    const Value pads = graph.add("concat", {graph.integers({0, 0, 0}), lacking});
    parts.push_back(graph.add("pad", {x, {}, pads}));
  }
  return {graph.add("concat", parts, AxisAttributes{1})};
}

WEFT_UNIQUE inline constexpr Contract feature_vectorizer_contract{
    .name = "feature_vectorizer",
    .inputs = {{.name = "x", .repeats = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<VectorizerAttributes>,
    .node = {.op = "FeatureVectorizer",
             .attributes = "inputdimensions",
             .read = read_feature_vectorizer,
             .domain = "ai.onnx.ml",
             .onnx_attributes = "output_dtype"},
    .compose = compose_feature_vectorizer,
};

}  // namespace weft::detail
