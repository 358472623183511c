// Finds operators by name, and expands compositions until only kernels and views are left.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/registry/checks.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/families.hpp>

namespace weft::detail {

[[noreturn]] WEFT_COLD inline void refuse_name(std::string_view name,
                                               std::span<const Operator> operators) {
  std::string known;
  for (const Operator& op : operators) {
    append(known, {known.empty() ? "" : ", ", op.contract->name});
  }
  fail({"there is no operator named \"", name, "\"; there are ", known});
}

class Expander : public Composer {
 public:
  /// `own` are the user's operators. They hide built-in ones of the same name, except from weft's
  /// own compositions.
  Expander(Families families, std::vector<Operator> own)
      : families_{std::move(families)}, own_{std::move(own)} {}

  WEFT_COLD std::vector<Value> add_all(std::string_view name, const std::vector<Value>& inputs,
                                       const Attributes& attributes, std::size_t outputs) final {
    const Operator* op = is_in_builtin_ ? nullptr : find_named(own_, name);
    op = op != nullptr ? op : families_.find(name);
    if (op == nullptr) {
      refuse_name(name, families_.operators());
    }
    const Contract& contract = *op->contract;
    Composite use{inputs, {}, outputs, attributes};
    const std::size_t listed = parameter_count(contract.inputs);
    if (!repeats(contract.inputs) && inputs.size() > listed &&
        inputs.size() <= listed + parameter_count(contract.shape_operands)) {
      use.shape_operands.assign(inputs.begin() + static_cast<std::ptrdiff_t>(listed), inputs.end());
      use.inputs.resize(listed);
    }
    return expand(*op, std::move(use), {});
  }

 protected:
  ~Expander() = default;

  /// Adds an operator that is no composition, and gives a value for each of `wanted`. Those cover
  /// the contract's outputs, and one that is not wanted is optional.
  virtual std::vector<Value> emit(const Operator& op, const Composite& use,
                                  const std::vector<bool>& wanted) = 0;

  /// `wanted` says which of the use's outputs to make. If it is empty, all are.
  WEFT_COLD std::vector<Value> expand(const Operator& op, Composite use, std::vector<bool> wanted) {
    const Contract& contract = *op.contract;
    check_operand_counts(contract, use.inputs.size(), use.outputs);
    use.given_attributes = checked_attributes(contract, use.given_attributes);
    use.inputs.resize(operand_count(contract.inputs, use.inputs.size()));
    use.shape_operands.resize(parameter_count(contract.shape_operands));
    for (std::size_t i = 0; i < use.inputs.size(); ++i) {
      if (!use.inputs[i].present() && !parameter_of(contract.inputs, i).optional) {
        fail({contract.name, ": input ", OperandName{contract.inputs, i}, " is missing"});
      }
    }
    wanted.resize(use.outputs, true);
    wanted.resize(operand_count(contract.outputs, use.outputs), false);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (!wanted[i] && !parameter_of(contract.outputs, i).optional) {
        fail({"output ", OperandName{contract.outputs, i}, " is missing"});
      }
    }
    std::vector<Value> results =
        contract.compose != nullptr ? compose(contract, use) : emit(op, use, wanted);
    results.resize(use.outputs);
    return results;
  }

  [[nodiscard]] const Families& families() const { return families_; }
  [[nodiscard]] std::span<const Operator> own() const { return own_; }

 private:
  /// Far more than any composition needs, and far less than a stack holds.
  static constexpr int deepest = 32;

  /// Puts a variable back when its scope ends.
  template <class T>
  struct Restorer {
    T& variable;
    T before;

    ~Restorer() { variable = before; }
  };

  WEFT_COLD std::vector<Value> compose(const Contract& contract, const Composite& use) {
    if (depth_ == deepest) {
      fail({contract.name, ": compositions are nested more than ", deepest,
            " deep; does one use itself?"});
    }
    const Restorer<int> depth{depth_, depth_++};
    const Restorer<bool> origin{is_in_builtin_, is_in_builtin_};
    is_in_builtin_ = families_.find(contract) != nullptr;
    std::vector<Value> results = contract.compose(*this, use);
    for (std::size_t i = 0; i < use.outputs; ++i) {
      if (i >= results.size() || !results[i].present()) {
        fail({contract.name, ": its composition does not give output ",
              OperandName{contract.outputs, i}});
      }
    }
    return results;
  }

  Families families_;
  std::vector<Operator> own_;
  int depth_ = 0;
  bool is_in_builtin_ = false;
};

}  // namespace weft::detail
