// The element-wise operators. They share one loop, whose body is generated from the steps of an
// Expression, so a whole fused expression is one launch. A work-item takes a quad: four
// neighbouring elements, which are one vector load or store where they are contiguous.
#pragma once

#include <span>
#include <string>
#include <utility>

#include <weft/backends/gpu/elementwise/functions.hpp>
#include <weft/ops/elementwise/elementwise.hpp>
#include <weft/ops/norm/batch_norm.hpp>

namespace weft::detail::gpu {

/// $ is the body. An operand's QUAD_STRIDE is its stride within a quad, or -1 if a quad can
/// straddle two rows. Only 1 (contiguous) and 0 (broadcast) have paths of their own.
inline constexpr std::string_view elementwise_code = R"(
#define READ(X, to) \
  X##_TYPE to[4]; \
  if (X##_QUAD_STRIDE == 1 && is_whole) { \
    const JOIN(X##_TYPE, 4) four = X##_FOUR(X##_AT(first)); \
    to[0] = four.x, to[1] = four.y, to[2] = four.z, to[3] = four.w; \
  } else { \
    UNROLL for (int i = 0; i < 4; ++i) { \
      to[i] = X(X##_AT(X##_QUAD_STRIDE == 0 ? first : min(first + i, COUNT - 1))); \
    } \
  }

KERNEL(apply, GROUP_SIZE) {
  const Index first = ITEM * 4;
  if (first >= COUNT) {
    return;
  }
  const bool is_whole = COUNT % 4 == 0 || first + 4 <= COUNT;
  READ_INPUTS
  Y_TYPE y[4];
  UNROLL for (int i = 0; i < 4; ++i) {
$  }
  if (Y_QUAD_STRIDE == 1 && is_whole) {
    const JOIN(Y_TYPE, 4) four = {y[0], y[1], y[2], y[3]};
    SET_Y_FOUR(Y_AT(first), four);
  } else {
    UNROLL for (int i = 0; i < 4; ++i) {
      if (first + i < COUNT) {
        SET_Y(Y_AT(first + i), y[i]);
      }
    }
  }
}
)";

/// `body` sets y[i] from v0[i], v1[i] and so on.
inline void add_elementwise_loop(ProgramBuilder& program, const ElementwiseLoop& loop,
                                 const std::string& body) {
  const auto add_strides = [&](const std::string& name, int operand) {
    const bool in_fours = loop.rank() <= 1 || loop.inner().size % 4 == 0;
    program.loop(name + "_AT", loop, operand);
    program.number(name + "_QUAD_STRIDE", in_fours ? loop.inner().strides[operand] : -1);
  };
  std::string reads;
  for (std::size_t i = 0; i < program.problem().inputs.size(); ++i) {
    if (program.problem().input(i).present()) {
      program.input(join({"V", i}), i);
      add_strides(join({"V", i}), static_cast<int>(i));
      append(reads, {"READ(V", i, ", v", i, ") "});
    }
  }
  program.output("Y", 0);
  add_strides("Y", output_place);
  program.number("COUNT", loop.count());
  program.define("READ_INPUTS", {reads});
  program.add(elementwise_code, body);
  program.launch("apply", divide_up(loop.count(), 4), program.group_size());
}

/// Step i of the expression becomes `Value ri`, computed from its operands as a, b and c.
inline void add_expression(ProgramBuilder& program, const ElementwiseLoop& loop,
                           std::span<const Expression::Step> steps) {
  const DType type = computing_type(program.problem());
  int numbers = 0;
  const auto text_of = [&](const Term& term) -> std::string {
    if (term.kind == Term::Kind::input) {
      return join({"v", term.index, "[i]"});
    }
    if (term.kind == Term::Kind::result) {
      return join({"r", term.index});
    }
    if (term.kind != Term::Kind::number) {
      return "0";  // The function has no such operand.
    }
    std::string name = join({"NUMBER_", numbers++});
    if (is_floating(type)) {
      program.real(name, term.number);
    } else {
      program.integer(name, saturated(term.number, type));
    }
    return name;
  };
  std::string body;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto& [function, terms] = steps[i];
    const char* value =
        is_floating(type) ? real_texts[static_cast<int>(function)] : integer_text(function);
    append(body, {"    Value r", i, ";\n    {\n"});
    append(body, {"      const Value a = ", text_of(terms[0]), ", b = ", text_of(terms[1]),
                  ", c = ", text_of(terms[2]), ";\n"});
    append(body, {"      r", i, " = ", value, ";\n    }\n"});
    if (!is_floating(type) && can_fault(function)) {
      program.integer("LOWEST", lowest_of(type));
      program.fault("BY_ZERO", fault_of(Function::div, type, 0, 0));
      program.fault("TOO_LARGE", fault_of(Function::div, type, lowest_of(type), -1));
    }
  }
  program.define("Value", {names_of(type).loaded});
  program.add(function_helpers);
  add_elementwise_loop(program, loop, join({body, "    y[i] = r", steps.size() - 1, ";\n"}));
}

inline const char* unless_exponent_fits(const Problem& problem, const DeviceProfile& /*device*/) {
  const DType type = problem.output(0).dtype();
  const DType exponent = problem.input(1).present() ? problem.input(1).dtype() : type;
  return exponent == type || (is_floating(type) && is_floating(exponent))
             ? nullptr
             : "it does not mix an integer with another type";
}

template <Function function>
Recipes function_recipes() {
  const auto describe = [](const Problem& problem, ProgramBuilder& program) {
    const Expression::Step step = step_of(function, problem);
    add_expression(program, elementwise_loop(problem), {&step, 1});
  };
  return {&function_contract<function>,
          {{join({info_of(function).name, ".any.generated.gpu"}), describe,
            function == Function::pow ? unless_exponent_fits : nullptr}}};
}

template <Function function>
Recipes bias_recipes() {
  const auto describe = [](const Problem& problem, ProgramBuilder& program) {
    add_expression(program, elementwise_loop(problem, problem.attributes<BiasAttributes>().axis),
                   bias_steps<function>);
  };
  return {&biased_contract<function>,
          {{join({bias_operator_name(function), ".any.generated.gpu"}), describe}}};
}

inline void describe_evaluate(const Problem& problem, ProgramBuilder& program) {
  add_expression(program, elementwise_loop(problem), problem.attributes<Expression>().steps());
}

inline void describe_cast(const Problem& problem, ProgramBuilder& program) {
  const DType from = problem.input(0).dtype();
  const DType to = problem.output(0).dtype();
  std::string value = "v0[i]";
  if (to == DType::boolean) {
    value = "v0[i] != 0";
  } else if (is_floating(from) && !is_floating(to)) {
    value = join({"isnan(v0[i]) ? 0 : convert_", names_of(to).loaded, "_sat(v0[i])"});
  } else if (is_half_type(to) && size_of(from) >= 4 && from != DType::f32) {
    // A half is reached through FP32, which would round twice. So the first conversion rounds to
    // odd: it truncates, and sets the last bit if any were lost.
    value =
        "as_float(as_uint(convert_float_rtz(v0[i])) | (convert_float_rtp(v0[i]) != "
        "convert_float_rtn(v0[i])))";
  }
  add_elementwise_loop(program, elementwise_loop(problem), join({"    y[i] = ", value, ";\n"}));
}

inline void describe_batch_norm(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output(0);
  ElementwiseLoop loop;
  for_each_axis_by_stride(y, [&](int axis) {
    Offsets<max_fused_inputs + 1> strides{{x.stride(axis)}};
    if (axis == channel_axis(x)) {
      for (int i = 1; i <= 4; ++i) {  // The scale, the bias, the mean and the variance.
        strides.of[i] = problem.input(i).stride(0);
      }
    }
    strides.of[output_place] = y.stride(axis);
    loop.add(y.size(axis), strides);
  });
  const auto& [epsilon, activation] = problem.attributes<BatchNormAttributes>();
  program.real("EPSILON", epsilon);
  add_activation(program, activation);
  add_elementwise_loop(
      program, loop,
      "    y[i] = activate(GIVEN, fma(v0[i] - v3[i], v1[i] / sqrt(v4[i] + EPSILON), v2[i]));\n");
}

inline const char* declines_batch_norm(const Problem& problem, const DeviceProfile& /*device*/) {
  return problem.input(0).dtype() != DType::f32
             ? "it takes f32 only"
             : unless_builtin(problem.attributes<BatchNormAttributes>().activation);
}

inline std::vector<Recipes> elementwise_recipes() {
  return []<int... F>(std::integer_sequence<int, F...>) -> std::vector<Recipes> {
    return {function_recipes<static_cast<Function>(F)>()...,
            bias_recipes<Function::add>(),
            bias_recipes<Function::add_relu>(),
            bias_recipes<Function::gelu>(),
            {&evaluate_contract, {{"evaluate.any.generated.gpu", describe_evaluate}}},
            {&cast_contract, {{"cast.any.generated.gpu", describe_cast}}},
            {&batch_norm_contract,
             {{"batch_norm.f32.generated.gpu", describe_batch_norm, declines_batch_norm}}}};
  }(std::make_integer_sequence<int, function_count>{});
}

}  // namespace weft::detail::gpu
