// What the operators of ai.onnx.ml share: they take rows of features in any type, hold their
// parameters in lists of FP32, and give FP32.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/core/transform.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

struct RowsAttributes {
  Index features = -1;  ///< Unless -1, x must be a matrix with that many columns.
};

inline TensorDesc infer_rows(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Index features = problem.attributes<RowsAttributes>().features;
  if (features >= 0 && (x.rank() < 1 || x.rank() > 2 || x.size(-1) != features)) {
    fail({"x is ", x, ", but must be rows of ", features, " features"});
  }
  return x.rank() < 2 ? reshaped(x, {1, x.count()}, Layout::plain) : x;
}

/// A vector is one row.
WEFT_UNIQUE inline constexpr Contract rows_view{
    .name = "rows_view",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RowsAttributes>,
    .infer = infer_rows,
    .is_view = true,
    .types = keeps_type,
};

/// ONNX has no such attribute: loading sets it for results that a model declares as f64.
WEFT_COLD inline DType read_result_type(const NodeReader& node) {
  return onnx_type(node.integer("output_dtype", 0)) == DType::f64 ? DType::f64 : DType::f32;
}

/// Gives how many times `part` goes into the length of a list.
WEFT_COLD inline Index checked_quotient(std::string_view name, std::size_t length, Index part,
                                        std::string_view of_what) {
  const auto whole = static_cast<Index>(length);
  if (part < 1 || whole < 1 || whole % part != 0) {
    fail({name, " has ", length, " values, which cannot be divided among ", part, " ", of_what});
  }
  return whole / part;
}

WEFT_COLD inline std::vector<double> read_list(const NodeReader& node, std::string_view name,
                                               Index length) {
  std::vector<double> list = node.numbers(name);
  if (std::ssize(list) != length) {
    fail({name, " has ", list.size(), " values, but needs ", length});
  }
  return list;
}

WEFT_COLD inline Value in_type(Composer& graph, Value x, DType type) {
  return graph.type_of(x) == type ? x : graph.add("cast", {x}, CastAttributes{type});
}

/// Adds operators that compute in one type: f64 if x or the result has it, and else FP32.
class FeatureComposer {
 public:
  Composer& graph;

  FeatureComposer(Composer& composer, Value x, DType result)
      : graph{composer},
        result_{result},
        type_{graph.type_of(x) == DType::f64 ? DType::f64 : result} {}

  [[nodiscard]] Value input(Value x) const { return in_type(graph, x, type_); }
  [[nodiscard]] Value result(Value y) const { return in_type(graph, y, result_); }

  [[nodiscard]] WEFT_COLD Value rows(Value x, Index features) const {
    return input(graph.add("rows_view", {x}, RowsAttributes{features}));
  }

  /// `shape` must have as many elements as there are numbers.
  [[nodiscard]] WEFT_COLD Value constant(std::span<const double> numbers,
                                         const Shape& shape) const {
    AnyTensor tensor{TensorDesc{type_, shape}};
    for (Index i = 0; i < tensor.count(); ++i) {
      set_value_at(type_, tensor.data(), i, numbers[i]);
    }
    return graph.constant(tensor);
  }

  /// A vector, or a scalar if there is one number.
  [[nodiscard]] Value constant(std::span<const double> numbers) const {
    return constant(numbers, numbers.size() == 1 ? Shape{} : Shape{numbers.size()});
  }

  /// An element-wise function of x and a number.
  [[nodiscard]] WEFT_COLD Value apply(std::string_view function, Value x, double number) const {
    return graph.add(function, {x}, FunctionAttributes{.numbers = {{}, number}});
  }

 private:
  DType result_;
  DType type_;
};

}  // namespace weft::detail
