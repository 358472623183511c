// Operators that compute each output from the inputs at the same place, with NumPy's broadcasting.
// All may run in place. Half types are computed in FP32.
//   each Function  see ops/elementwise/definition.hpp
//   bias_add       y = x + bias, for a vector `bias` that lies along one axis
//   bias_relu      y = relu(x + bias), likewise
//   cast           y = x in another type
//   evaluate       y = an Expression of up to eight inputs, each of its steps rounded as if alone
#pragma once

#include <cfloat>
#include <optional>
#include <string_view>

#include <weft/core/broadcast.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/ops/elementwise/expression.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

struct FunctionAttributes {
  /// Each stands for that operand if it is absent: `{.numbers = {{}, 2}}` makes mul a doubling.
  std::optional<double> numbers[3] = {};
};

struct BiasAttributes {
  int axis = -1;
};

struct CastAttributes {
  DType type = DType::f32;
};

namespace detail {

/// The inputs of a fused element-wise call.
inline constexpr std::size_t max_fused_inputs = 8;

/// The operands of an element-wise loop are the inputs and then the output.
inline constexpr int output_place = max_fused_inputs;
using ElementwiseLoop = Loop<max_fused_inputs + 1>;

/// The second input's last axis lines up with the output's `second_last_axis`. The axes are in the
/// order of the output's memory.
WEFT_INLINE ElementwiseLoop elementwise_loop(const Problem& problem, int second_last_axis = -1) {
  const TensorDesc& y = problem.output(0);
  second_last_axis += second_last_axis < 0 ? y.rank() : 0;
  ElementwiseLoop loop;
  for_each_axis_by_stride(y, [&](int axis) WEFT_INLINE_LAMBDA {
    Offsets<max_fused_inputs + 1> strides;
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      strides.of[i] =
          stride_along(problem.input(i), axis, i == 1 ? second_last_axis : y.rank() - 1);
    }
    strides.of[output_place] = y.stride(axis);
    loop.add(y.size(axis), strides);
  });
  return loop;
}

/// The type of the first input that is not bool, or else bool. With halves it is FP32.
WEFT_INLINE DType computing_type(const Problem& problem) {
  for (const Operand& input : problem.inputs) {
    if (const DType type = input.desc.dtype(); type != DType::none && type != DType::boolean) {
      return is_half_type(type) ? DType::f32 : type;
    }
  }
  return DType::boolean;
}

WEFT_INLINE Expression::Step step_of(Function function, const Problem& problem) {
  Expression::Step step{function};
  for (int i = 0; i < info_of(function).arity(); ++i) {
    const std::optional<double>& number = problem.attributes<FunctionAttributes>().numbers[i];
    step.operands[i] = problem.input(i).present() ? Term::input(i)
                       : number                   ? Term{*number}
                                                  : Term{info_of(function).defaults[i]};
  }
  return step;
}

/// For add, add_relu and gelu, which follows an add.
template <Function function>
inline constexpr Expression::Step bias_steps[function == Function::gelu ? 2 : 1] = {
    {function, {Term::input(0), Term::input(1)}}};

template <>
inline constexpr Expression::Step bias_steps<Function::gelu>[2] = {bias_steps<Function::add>[0], {
                                                                     Function::gelu, {
                                                                       Term::result(0)
                                                                     }
                                                                   }};

/// `a is f32[2], b is f32[3]`
WEFT_COLD inline std::string describe_inputs(const char* const* names, const Problem& problem) {
  std::string text;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.input(i).present()) {
      append(text, {text.empty() ? "" : ", ", names[i], " is ", problem.input(i)});
    }
  }
  return text;
}

/// What all the inputs stretch to.
WEFT_NOINLINE inline TensorDesc broadcast_inputs(const char* op, const char* const* names,
                                                 const Problem& problem, DType type) {
  Shape shape;
  const TensorDesc* image = nullptr;
  for (const Operand& input : problem.inputs) {
    if (!broadcast_together(Shape{shape}, input.desc.shape(), shape)) {
      fail({op, ": shapes do not broadcast: ", describe_inputs(names, problem)});
    }
    if (input.desc.layout() != Layout::plain) {
      if (image != nullptr && image->layout() != input.desc.layout()) {
        fail({op, ": layouts differ: ", describe_inputs(names, problem)});
      }
      image = &input.desc;
    }
  }
  const bool is_image = image != nullptr && image->rank() == shape.rank();
  return {type, shape, is_image ? image->layout() : Layout::plain};
}

WEFT_NOINLINE inline void check_domain(const char* op, Domain domain, const TensorDesc& x) {
  if (domain == Domain::reals) {
    check_floating(op, x);
  } else if (!is_in(domain, x.dtype())) {
    const char* wanted = domain == Domain::truths     ? "bool"
                         : domain == Domain::integers ? "integers"
                                                      : "numbers";
    fail({op, ": it takes ", wanted, ", but got ", x});
  }
}

WEFT_COLD inline Attributes read_alpha_and_beta(const NodeReader& node) {
  FunctionAttributes attributes;
  for (const int operand : {1, 2}) {
    if (const char* name = operand == 1 ? "alpha" : "beta"; node.has(name)) {
      attributes.numbers[operand] = node.number(name, 0);
    }
  }
  return attributes;
}

/// Before opset 6, the defaults have fewer digits.
WEFT_ON_DEMAND
WEFT_COLD Attributes read_selu(const NodeReader& node) {
  const bool is_old = node.opset() < 6;
  const auto& defaults = info_of(Function::selu).defaults;
  return FunctionAttributes{{{},
                             node.number("alpha", is_old ? 1.6732F : defaults[1]),
                             node.number("gamma", is_old ? 1.0507F : defaults[2])}};
}

constexpr TypeSet types_in(Domain domain) {
  constexpr TypeSet sets[] = {real_types, number_types, only(DType::boolean), all_types,
                              integer_types};
  return sets[static_cast<int>(domain)];
}

constexpr TypeRule type_rule_of(Function function) {
  const TypeSet domain = types_in(info_of(function).domain);
  if (function == Function::where) {
    return {.inputs = {only(DType::boolean)}, .alike = 0b110};
  }
  if (function == Function::pow) {
    return {{domain, domain}};
  }
  return {.inputs = {domain},
          .alike = 0b111,
          .outputs = {is_predicate(function) ? DType::boolean : DType::none}};
}

/// Fills in what the table of functions says. Operands named alpha, beta and gamma are a node's
/// attributes, and the others its inputs.
constexpr Contract with_operands_of(Function function, Contract contract) {
  const FunctionInfo& info = info_of(function);
  contract.name = info.name;
  for (int i = 0; i < info.arity(); ++i) {
    contract.inputs[i] = {.name = info.operands[i],
                          .optional = true,
                          .in_place = true,
                          .added_later = i == info.limit_operand};
  }
  contract.types = type_rule_of(function);
  contract.node.op = info.node;
  if (function == Function::selu) {
    contract.node = {info.node, "alpha gamma", read_selu<>, 1};
  } else if (function == Function::mish) {
    contract.node.most_inputs = 1;
  } else if (info.arity() > 1 && std::string_view{info.operands[1]} == "alpha") {
    const bool has_beta = info.arity() == 3 && info.limit_operand != 2;
    contract.node = {info.node, has_beta ? "alpha beta" : "alpha", read_alpha_and_beta, 1};
  }
  return contract;
}

WEFT_NOINLINE inline TensorDesc infer_function(Function function, const Problem& problem) {
  const FunctionInfo& info = info_of(function);
  const auto& numbers = problem.attributes<FunctionAttributes>().numbers;
  const TensorDesc* first = nullptr;
  for (int i = 0; i < info.arity(); ++i) {
    const TensorDesc& input = problem.input(i);
    if (function == Function::where && i == 0) {
      if (input.dtype() != DType::boolean) {
        fail({"where: the condition must be a tensor of bool, but is ", input});
      }
    } else if (input.present()) {
      first = first == nullptr ? &input : first;
      check_domain(info.name, info.domain, input);
      if (function != Function::pow) {  // As in ONNX, an exponent may have any type.
        check_same_dtype(info.name, info.operands[i], input, *first);
      }
    } else if (!numbers[i] && !info.has_default(i)) {
      fail({info.name, ": input ", info.operands[i], " is missing"});
    }
  }
  if (first == nullptr) {
    fail({info.name, ": it needs a tensor to take the element type from"});
  }
  const DType type = first->dtype();
  for (int i = 0; i < info.arity(); ++i) {
    // FP32's extremes bound no integer, so they are as good as clamp's defaults.
    const bool is_no_bound =
        function == Function::clamp && numbers[i] == (i == 1 ? -FLT_MAX : FLT_MAX);
    if (numbers[i] && *numbers[i] != info.defaults[i] && !is_no_bound && !is_floating(type) &&
        !is_value_of(*numbers[i], type)) {
      fail({info.name, ": the number given as ", info.operands[i], " is not a value of ", type});
    }
  }
  return broadcast_inputs(info.name, info.operands, problem,
                          is_predicate(function) ? DType::boolean : type);
}

template <Function function>
WEFT_UNIQUE inline constexpr Contract function_contract = with_operands_of(
    function, {
                  .outputs = {{"y"}},
                  .attributes = &attribute_type<FunctionAttributes>,
                  .infer = [](const Problem& problem,
                              int /*output*/) { return infer_function(function, problem); },
              });

WEFT_NOINLINE inline TensorDesc infer_bias(const char* op, Domain domain, const Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& bias = problem.input(1);
  check_domain(op, domain, x);
  check_same_dtype(op, "bias", bias, x);
  const int axis = checked_axis(op, problem.attributes<BiasAttributes>().axis, x);
  if (bias.shape() != Shape{x.size(axis)}) {
    fail({op, ": bias needs one value for each index of axis ", axis, ": x is ", x, ", bias is ",
          bias});
  }
  return {x.dtype(), x.shape(), x.layout()};
}

constexpr const char* bias_operator_name(Function function) {
  return function == Function::add    ? "bias_add"
         : function == Function::gelu ? "bias_gelu"
                                      : "bias_relu";
}

template <Function function>
WEFT_UNIQUE inline constexpr Contract biased_contract{
    .name = bias_operator_name(function),
    .inputs = {{.name = "x", .in_place = true}, {"bias"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BiasAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return infer_bias(bias_operator_name(function), info_of(function).domain, problem);
        },
    .node = {.op = function == Function::gelu ? "BiasGelu" : nullptr, .domain = "com.microsoft"},
    .types = {.inputs = {types_in(info_of(function).domain)}, .alike = 0b11},
};

inline TensorDesc infer_cast(const Problem& problem, int /*output*/) {
  const DType type = problem.attributes<CastAttributes>().type;
  if (type == DType::none) {
    fail({"cast: there is no type to cast to"});
  }
  return {type, problem.input(0).shape(), problem.input(0).layout()};
}

/// `saturate` and `round_mode` matter only to 8-bit floats. Before opset 6, `to` is a name.
WEFT_COLD inline Attributes read_cast(const NodeReader& node) {
  const Index to =
      node.opset() >= 6
          ? node.integer("to", 0)
          : read_choice<Index>(node, "to", "",
                               {"UNDEFINED", "FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32",
                                "INT64", "STRING", "BOOL", "FLOAT16", "DOUBLE"});
  if (onnx_type(to) == DType::none) {
    fail({"to is ", to, ", which is not one of weft's element types"});
  }
  return CastAttributes{onnx_type(to)};
}

WEFT_UNIQUE inline constexpr Contract cast_contract{
    .name = "cast",
    .inputs = {{.name = "x", .in_place = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CastAttributes>,
    .infer = infer_cast,
    .node = {"Cast", "round_mode saturate to", read_cast},
    .types = {.inputs = {all_types},
              .result =
                  [](const void* attributes, const DType* /*inputs*/) {
                    return static_cast<const CastAttributes*>(attributes)->type;
                  }},
};

inline constexpr const char* fused_input_names[max_fused_inputs] = {"v0", "v1", "v2", "v3",
                                                                    "v4", "v5", "v6", "v7"};

constexpr Contract with_eight_inputs(Contract contract) {
  for (std::size_t i = 0; i < max_fused_inputs; ++i) {
    contract.inputs[i] = {.name = fused_input_names[i], .optional = true, .in_place = true};
  }
  return contract;
}

/// For `count` inputs that have one floating-point type, or are bool.
WEFT_NOINLINE inline TensorDesc infer_fused(const char* op, const Problem& problem, int count) {
  const TensorDesc* first = nullptr;
  for (int i = 0; i < int{max_fused_inputs}; ++i) {
    const TensorDesc& input = problem.input(i);
    if (input.present() != (i < count)) {
      fail({op, ": it reads ", count, " inputs, but v", i, " is ", input});
    }
    if (input.present() && input.dtype() != DType::boolean) {
      first = first == nullptr ? &input : first;
      check_domain(op, Domain::reals, input);
      check_same_dtype(op, fused_input_names[i], input, *first);
    }
  }
  if (first == nullptr) {
    fail({op, ": it needs an input of a floating-point type"});
  }
  return broadcast_inputs(op, fused_input_names, problem, first->dtype());
}

inline TensorDesc infer_evaluate(const Problem& problem, int /*output*/) {
  const auto& expression = problem.attributes<Expression>();
  if (expression.steps().empty()) {
    fail({"evaluate: the expression has no steps"});
  }
  const TensorDesc y = infer_fused("evaluate", problem, expression.inputs());
  return {is_predicate(expression.steps().back().function) ? DType::boolean : y.dtype(), y.shape(),
          y.layout()};
}

WEFT_UNIQUE inline constexpr Contract evaluate_contract = with_eight_inputs({
    .name = "evaluate",
    .outputs = {{"y"}},
    .attributes = &attribute_type<Expression>,
    .infer = infer_evaluate,
});

}  // namespace detail
}  // namespace weft
