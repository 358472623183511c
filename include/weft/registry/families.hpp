// Operators come in families, and a program compiles the families that it names.
#pragma once

#include <cstddef>
#include <forward_list>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <weft/registry/kernel.hpp>

namespace weft {

/// Some operators and their kernels. Those of weft are in namespace `families`.
struct Family {
  const char* name;
  /// Each with the kernels that need no particular instruction set, reference last.
  std::span<const Operator> operators;
  /// The vectorised kernels, if they come from the headers and not from weft::dispatch.
  detail::KernelTable vectorised;
  /// All of an operator's kernels that this program has, best first.
  std::vector<Kernel> (*kernels_of)(const Operator& op, detail::KernelTable vectorised);
};

/// The built-in operators that a model may use: `{families::gemm(), families::softmax()}`. Copies
/// share one table.
class Families {
 public:
  Families(std::initializer_list<Family> named) : Families{std::span{named}} {}

  WEFT_COLD explicit Families(std::span<const Family> named) {
    const auto table = std::make_shared<Table>();
    for (const Family& family : named) {
      for (const Operator& op : family.operators) {
        table->kernels.push_front(family.kernels_of(op, family.vectorised));
        table->operators.push_back({op.contract, table->kernels.front()});
        table->family_names.push_back(family.name);
      }
    }
    for (const Operator& op : table->operators) {
      table->by_name[op.contract->name].push_back(&op);
      if (op.contract->node.op != nullptr) {
        table->by_node[op.contract->node.op].push_back(&op);
      }
    }
    table_ = table;
  }

  /// With the compositions and the views, which have no kernels.
  [[nodiscard]] std::span<const Operator> operators() const { return table_->operators; }

  /// For one of operators().
  [[nodiscard]] const char* family_of(const Operator& op) const {
    return table_->family_names[static_cast<std::size_t>(&op - table_->operators.data())];
  }

  /// Null if none of them has the operator.
  [[nodiscard]] const Operator* find(const Contract& contract) const {
    for (const Operator* op : look_up(table_->by_name, contract.name)) {
      if (op->contract == &contract) {
        return op;
      }
    }
    return nullptr;
  }

  /// The same by its contract's name.
  [[nodiscard]] const Operator* find(std::string_view name) const {
    const Found found = look_up(table_->by_name, name);
    return found.empty() ? nullptr : found[0];
  }

  /// Those that read a node with this `op`, in some domain and opset.
  [[nodiscard]] std::span<const Operator* const> for_node(std::string_view op) const {
    return look_up(table_->by_node, op);
  }

 private:
  using Found = std::span<const Operator* const>;
  using Lookup = std::unordered_map<std::string_view, std::vector<const Operator*>>;

  struct Table {
    std::vector<Operator> operators;
    std::vector<const char*> family_names;  // For each operator.
    std::forward_list<std::vector<Kernel>> kernels;
    Lookup by_name;
    Lookup by_node;
  };

  WEFT_NOINLINE static Found look_up(const Lookup& lookup, std::string_view key) {
    const auto found = lookup.find(key);
    return found == lookup.end() ? Found{} : Found{found->second};
  }

  std::shared_ptr<const Table> table_;
};

namespace detail {

/// By its contract's name, or null.
WEFT_COLD inline const Operator* find_named(std::span<const Operator> operators,
                                            std::string_view name) {
  for (const Operator& op : operators) {
    if (name == op.contract->name) {
      return &op;
    }
  }
  return nullptr;
}

}  // namespace detail
}  // namespace weft
