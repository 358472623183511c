// Several Functions of the same elements, as a list of steps. It is the one form in which text,
// users' lists and a model's fused chains reach the kernels.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/core/integer.hpp>
#include <weft/ops/elementwise/function.hpp>

namespace weft {

/// An operand of a step: an input tensor's element, an earlier step's result, or a number.
struct Term {
  enum class Kind : std::uint8_t { none, input, result, number };
  Kind kind = Kind::none;
  int index = 0;
  double number = 0;

  constexpr Term() = default;
  WEFT_INLINE constexpr Term(double value) : kind{Kind::number}, number{value} {}
  WEFT_INLINE static constexpr Term input(int index) { return {Kind::input, index}; }
  WEFT_INLINE static constexpr Term result(int step) { return {Kind::result, step}; }

 private:
  WEFT_INLINE constexpr Term(Kind which, int place) : kind{which}, index{place} {}
};

/// Its value is the last step's result.
class Expression {
 public:
  static constexpr int max_inputs = 8;
  static constexpr int max_steps = 32;
  static constexpr int max_numbers = 32;
  static constexpr int max_nesting = 16;

  /// Operands that have defaults may be left off the end.
  struct Step {
    Function function;
    Term operands[3] = {};
  };

  Expression() = default;

  WEFT_ON_DEMAND
  explicit Expression(std::span<const Step> steps) {
    for (const Step& step : steps) {
      detail::within({"expression: step ", steps_.size()}, [&] { append(step); });
    }
  }
  WEFT_ON_DEMAND
  Expression(std::initializer_list<Step> steps) : Expression(std::span{steps}) {}

  /// Checks a step and adds it, with its defaults filled in. After a refusal nothing has changed.
  WEFT_ON_DEMAND
  Term append(Step step) {
    if (static_cast<int>(step.function) >= detail::function_count) {
      fail({"there is no function ", static_cast<int>(step.function)});
    }
    const detail::FunctionInfo& info = detail::info_of(step.function);
    if (info.domain == detail::Domain::integers) {
      fail({info.name, " takes integers, and an expression is of reals"});
    }
    const auto place = static_cast<int>(steps_.size());
    int inputs = inputs_;
    int numbers = numbers_;
    for (int i = 0; i < 3; ++i) {
      Term& term = step.operands[i];
      if (term.kind == Term::Kind::none && i == info.limit_operand) {
        continue;  // The kernels read it as 0, so it takes none of the room for numbers.
      }
      if (term.kind == Term::Kind::none && i < info.arity() && info.has_default(i)) {
        term = info.defaults[i];
      }
      if ((term.kind == Term::Kind::none) == (i < info.arity())) {
        fail({arity_rule(info)});
      }
      if (term.kind == Term::Kind::input && (term.index < 0 || term.index >= max_inputs)) {
        fail({"there is no input ", term.index, ": they are 0 to ", max_inputs - 1});
      }
      if (term.kind == Term::Kind::result && (term.index < 0 || term.index >= place)) {
        fail({"result ", term.index, " is not that of an earlier step"});
      }
      inputs = term.kind == Term::Kind::input && term.index >= inputs ? term.index + 1 : inputs;
      numbers += term.kind == Term::Kind::number ? 1 : 0;
    }
    if (place == max_steps || numbers > max_numbers) {
      fail({"there can be at most ", max_steps, " steps and ", max_numbers, " numbers"});
    }
    steps_.push_back(step);
    inputs_ = inputs;
    numbers_ = numbers;
    return Term::result(place);
  }

  [[nodiscard]] WEFT_INLINE std::span<const Step> steps() const {
    return {steps_.data(), steps_.size()};
  }

  /// One more than the highest input that it reads.
  [[nodiscard]] int inputs() const { return inputs_; }

 private:
  WEFT_COLD static std::string arity_rule(const detail::FunctionInfo& info) {
    std::string rule = detail::join({info.name, " takes "});
    for (int i = 0; i < info.arity(); ++i) {
      detail::append(
          rule, {i == 0 ? "(" : ", ", info.has_default(i) ? "optional " : "", info.operands[i]});
    }
    return rule + ")";
  }

  std::vector<Step> steps_;
  int inputs_ = 0;
  int numbers_ = 0;
};

}  // namespace weft
