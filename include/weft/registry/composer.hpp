// Writes one operator in terms of others.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include <weft/registry/contract.hpp>

namespace weft {

/// What a composition adds its operators to: a model's graph, or a call that runs them at once.
class Composer {
 public:
  /// Adds an operator, by its contract's name, and gives its first `outputs` outputs. `inputs` are
  /// in the contract's order, and may go on with its shape operands.
  virtual std::vector<Value> add_all(std::string_view op, const std::vector<Value>& inputs,
                                     const Attributes& attributes, std::size_t outputs) = 0;

  /// The same for its first output alone.
  Value add(std::string_view op, const std::vector<Value>& inputs,
            const Attributes& attributes = {}) {
    return add_all(op, inputs, attributes, 1)[0];
  }

  /// A copy of the elements.
  virtual Value constant(const InputView& elements) = 0;

  /// None if it is not known until a run, as for what a loop carries.
  [[nodiscard]] virtual DType type_of(Value value) const = 0;

  /// A constant with no axes.
  template <class T>
  Value scalar(T number) {
    return constant(TensorView<const T>{&number, Shape{}});
  }

  /// A constant with no axes, in the element type of `other`.
  Value like(Value other, double number) { return add("cast_like", {scalar(number), other}); }

  /// A constant of i64 with one axis, as shapes and lists of axes are.
  Value integers(const std::vector<Index>& list) {
    return constant(TensorView<const Index>{list.data(), Shape{list.size()}});
  }

 protected:
  ~Composer() = default;
};

/// One use of a composition. It has every input and shape operand that the contract lists; an
/// omitted one is not present(). `compose` gives `outputs` values.
struct Composite {
  std::vector<Value> inputs;
  std::vector<Value> shape_operands;
  std::size_t outputs = 1;
  Attributes given_attributes;

  /// `T` must be the type that the contract names.
  template <class T>
  [[nodiscard]] const T& attributes() const {
    return *static_cast<const T*>(given_attributes.data());
  }
};

namespace detail {

/// The composition for a second kind of node that stands for an operator, as Gemm does for matmul.
template <const Contract& target>
constexpr Contract spelling_of(const char* name, const NodeForm& form) {
  Contract contract = target;
  contract.name = name;
  contract.node = form;
  contract.infer = nullptr;
  contract.cost = nullptr;
  contract.compose = [](Composer& graph, const Composite& node) {
    return graph.add_all(target.name, node.inputs, node.given_attributes, node.outputs);
  };
  return contract;
}

}  // namespace detail
}  // namespace weft
