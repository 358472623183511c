// Computes a mask that follows from shapes alone on its diagonals, in linear time and memory.
//
// Exporters build a causal mask from a Trilu of one repeated number, or by comparing the positions
// of the queries with those of the keys. Either is a Toeplitz matrix (ops/shape/diagonals.hpp), and
// so is every element-wise function of such matrices. Each of those nodes gets a twin, which does
// the same to the vector of diagonals. Steps that read a mask get a view of its twin. The original
// nodes stay, to say what the shapes are, but are no longer computed.
//
// A mask that is such a matrix and a row that marks padding, joined by And, reaches attention as
// those two.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <weft/graph/rewriter.hpp>
#include <weft/graph/signature.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/ops/copy/trilu.hpp>
#include <weft/ops/shape/diagonals.hpp>
#include <weft/ops/shape/range.hpp>

namespace weft::detail {

inline bool has_same_matrices(const TensorDesc& a, const TensorDesc& b) {
  return a.rank() >= 2 && b.rank() >= 2 && a.size(-2) == b.size(-2) && a.size(-1) == b.size(-1);
}

template <const Contract& contract>
WEFT_COLD void guard_matrices(const Problem& problem) {
  if (!has_same_matrices(problem.input(0), contract.infer(problem, 0))) {
    fail({contract.name, ": the mask changes its shape"});
  }
}

inline bool are_column_and_row(const TensorDesc& column, const TensorDesc& row) {
  return column.rank() >= 2 && column.count() == column.size(-2) && row.count() == row.size(-1);
}

template <std::size_t column>
WEFT_COLD void guard_positions(const Problem& problem) {
  if (!are_column_and_row(problem.input(column), problem.input(1 - column))) {
    fail({"the positions are not a column and a row"});
  }
}

class DiagonalCompressor {
 public:
  DiagonalCompressor(const Graph& graph, Program& program)
      : graph_{graph}, program_{program}, forms_(program.values.size()) {}

  WEFT_COLD void run() {
    const std::size_t value_count = program_.values.size();
    for (Node& node : program_.nodes) {
      const ValueId result = node.outputs[0];
      const Form form = checked_form_of(node);
      if (form.kind == Kind::other && node.is_step()) {
        read_diagonals(node);
      }
      forms_[result] = result != absent_value ? form : Form{};
      const NodeLabel label = node.label;
      nodes_.push_back(std::move(node));
      for (Node& twin : twins_) {
        twin.label = label;
        nodes_.push_back(std::move(twin));
      }
      twins_.clear();
    }
    drop_unread(value_count);
    program_.nodes = std::move(nodes_);
  }

 private:
  enum class Kind : std::uint8_t {
    other,
    scalar,    ///< One element, whatever the shapes, that is known at plan time.
    uniform,   ///< Copies of such an element.
    ramp,      ///< Consecutive i64.
    toeplitz,  ///< In its last two axes, and the same along the others.
    padded,    ///< The same, except that the columns of padding hold one number.
  };

  struct Form {
    Kind kind = Kind::other;
    NodeInput twin = {};      ///< Its one element, or its diagonals. A ramp has none.
    NodeInput unpadded = {};  ///< These two are for Kind::padded.
    float at_padding = 0;
  };

  /// Gives a step views in the place of the masks that it reads.
  WEFT_COLD void read_diagonals(Node& step) {
    const auto view_of = [&](const NodeInput& mask) {
      NodeInput view = add_twin({{&toeplitz_view}, {}, {forms_[mask.value].twin, mask}});
      twins_.back().label = step.label;
      nodes_.push_back(std::move(twins_.back()));
      twins_.pop_back();
      return view;
    };
    for (NodeInput& input : step.inputs) {
      if (forms_[input.value].kind == Kind::toeplitz) {
        input = view_of(input);
      }
    }
    if (step.is(attention_contract) && !step.inputs[attention_input::replaced].present()) {
      NodeInput& mask = step.inputs[attention_input::mask];
      if (const Form form = forms_[mask.value]; form.kind == Kind::padded) {
        mask = view_of(mask);
        step.inputs[attention_input::unpadded] = form.unpadded;
        step.attributes_as<AttentionAttributes>().mask_at_padding = form.at_padding;
      }
    }
  }

  [[nodiscard]] TensorDesc desc(const NodeInput& source) const {
    return source.constant != nullptr ? source.constant->operand().desc
                                      : program_.values[source.value].desc;
  }

  [[nodiscard]] WEFT_COLD Form form_of(const NodeInput& source) const {
    if (source.constant == nullptr) {
      return forms_[source.value];
    }
    const Operand held = source.constant->operand();
    if (held.desc.count() == 1) {
      return {Kind::scalar, source};
    }
    const auto* numbers = static_cast<const Index*>(held.data);
    bool is_ramp = held.desc.dtype() == DType::i64 && held.desc.contiguous() && numbers != nullptr;
    for (Index i = 1; is_ramp && i < held.desc.count(); ++i) {
      is_ramp = numbers[i - 1] < numbers[i] && numbers[i - 1] + 1 == numbers[i];
    }
    return {is_ramp ? Kind::ramp : Kind::other};
  }

  /// It may add twins, and give the node a guard.
  WEFT_COLD Form checked_form_of(Node& node) try {
    const Form form = node.outputs.size() == 1 ? form_of(node) : Form{};
    return form.kind == Kind::ramp && !node.is_plan_time ? Form{} : form;  // Twins read a ramp.
  } catch (const Error&) {
    return {};  // A twin's operands do not broadcast the way that its function needs.
  }

  WEFT_COLD Form form_of(Node& node) {
    const NodeInput result{node.outputs[0]};
    if (desc(result).count() == 0) {
      return {};
    }
    if (node.is_plan_time && desc(result).rank() == 0) {
      return {Kind::scalar, result};
    }
    if (node.is(range_contract)) {
      const auto& range = node.attributes_as<RangeAttributes>();
      const bool counts =
          range.type == DType::i64 && range.step.integer == 1 && !node.computes_shape_operand(2);
      return {counts ? Kind::ramp : Kind::other};
    }
    if (node.is(trilu_contract)) {
      return form_of_trilu(node);
    }
    if (function_of(node) || node.is(cast_contract)) {
      return form_of_function(node);
    }
    return form_of_moved(node);
  }

  WEFT_COLD Form form_of_moved(Node& node) const {
    const bool keeps_shape = node.is(copy_contract) || node.is(same_view);
    const bool keeps_order = keeps_shape || node.is(reshape_view) || node.is(unsqueeze_view);
    if (!keeps_order && !node.is(expand_view) &&
        !(node.is(slice_contract) && has_unit_steps(node))) {
      return {};
    }
    Form form = form_of(node.inputs[0]);
    if (form.kind == Kind::scalar || form.kind == Kind::uniform) {
      return {keeps_order ? form.kind : Kind::uniform, form.twin};
    }
    if (form.kind == Kind::ramp) {
      return keeps_order ? form : Form{};
    }
    if (form.kind == Kind::padded && !keeps_shape && !node.is(expand_view)) {
      return {};
    }
    if (form.kind == Kind::other ||
        !has_same_matrices(desc(node.inputs[0]), desc({node.outputs[0]}))) {
      return {};
    }
    if (node.is(reshape_view)) {
      node.guard = guard_matrices<reshape_view>;
    } else if (node.is(unsqueeze_view)) {
      node.guard = guard_matrices<unsqueeze_view>;
    } else if (node.is(expand_view)) {
      node.guard = guard_matrices<expand_view>;
    } else if (node.is(slice_contract)) {
      node.guard = guard_matrices<slice_contract>;
    }
    return form;
  }

  WEFT_COLD Form form_of_trilu(const Node& node) {
    const Form x = form_of(node.inputs[0]);
    const Form k = form_of(node.inputs[1]);
    if (!x.twin.present() || x.kind == Kind::padded ||
        (node.inputs[1].present() && k.kind != Kind::scalar)) {
      return {};
    }
    const bool is_upper = node.attributes_as<TriluAttributes>().upper;
    const NodeInput is_kept = add_twin(is_upper ? "greater_equal" : "less_equal",
                                       FunctionAttributes{{{}, 0}}, {offsets_of(node), k.twin});
    return {Kind::toeplitz, add_twin("where", FunctionAttributes{{{}, {}, 0}}, {is_kept, x.twin})};
  }

  WEFT_COLD Form form_of_function(Node& node) {
    std::vector<Form> operands;
    operands.reserve(node.inputs.size());
    for (const NodeInput& input : node.inputs) {
      operands.push_back(form_of(input));
    }
    if (std::ranges::count(operands, Kind::ramp, &Form::kind) != 0) {
      return operands.size() == 2 ? form_of_positions(node, operands[0].kind, operands[1].kind)
                                  : Form{};
    }
    if (Form padded = form_with_padding(node, operands); padded.kind == Kind::padded) {
      return padded;
    }
    Kind kind = Kind::scalar;
    std::vector<NodeInput> twins;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const bool is_broadcast = operands[i].kind == Kind::toeplitz &&
                                !has_same_matrices(desc(node.inputs[i]), desc({node.outputs[0]}));
      if (node.inputs[i].present() &&
          (operands[i].kind == Kind::other || operands[i].kind == Kind::padded || is_broadcast)) {
        return {};
      }
      kind = operands[i].kind > kind ? operands[i].kind : kind;
      twins.push_back(operands[i].twin);
    }
    return {kind, add_twin({node.op, node.attributes, twins})};
  }

  /// For And(mask, unpadded), and for Where(that, number, number).
  WEFT_COLD Form form_with_padding(const Node& node, const std::vector<Form>& operands) {
    for (std::size_t i = 0; i < 2 && node.is(function_contract<Function::logical_and>); ++i) {
      const TensorDesc row = desc(node.inputs[1 - i]);
      const bool is_row = row.dtype() == DType::boolean && row.rank() <= 4 && row.size(-2) == 1 &&
                          row.size(-3) == 1;
      if (operands[i].kind == Kind::toeplitz && operands[1 - i].kind == Kind::other && is_row &&
          has_same_matrices(desc(node.inputs[i]), desc({node.outputs[0]}))) {
        return {Kind::padded, operands[i].twin, node.inputs[1 - i]};
      }
    }
    if (!node.is(function_contract<Function::where>) || operands[0].kind != Kind::padded ||
        !number_in(node.inputs[1]) || !number_in(node.inputs[2]) ||
        desc(node.inputs[2]).dtype() == DType::f64) {
      return {};
    }
    return {Kind::padded,
            add_twin({node.op, {}, {operands[0].twin, node.inputs[1], node.inputs[2]}}),
            operands[0].unpadded, static_cast<float>(*number_in(node.inputs[2]))};
  }

  /// A ramp stays one if it is shifted. What depends only on the difference of two is Toeplitz.
  WEFT_COLD Form form_of_positions(Node& node, Kind first, Kind second) {
    using enum Function;
    const std::optional<Function> function = function_of(node);
    if (first == Kind::scalar || second == Kind::scalar) {
      return {function == add || (function == sub && first == Kind::ramp) ? Kind::ramp
                                                                          : Kind::other};
    }
    const bool compares = function >= equal && function <= greater_equal;
    const std::size_t column =
        are_column_and_row(desc(node.inputs[0]), desc(node.inputs[1])) ? 0 : 1;
    if (first != second || (!compares && function != sub) ||
        !are_column_and_row(desc(node.inputs[column]), desc(node.inputs[1 - column]))) {
      return {};
    }
    node.guard = column == 0 ? guard_positions<0> : guard_positions<1>;
    std::vector<NodeInput> twins{add_twin({{&first_element_view}, {}, {node.inputs[0]}}),
                                 add_twin({{&first_element_view}, {}, {node.inputs[1]}})};
    twins[1 - column] = add_twin("add", {}, {twins[1 - column], offsets_of(node)});
    return {Kind::toeplitz, add_twin({node.op, node.attributes, twins})};
  }

  NodeInput offsets_of(const Node& node) {
    return add_twin("diagonal_offsets", {}, {{node.outputs[0]}});
  }

  WEFT_COLD NodeInput add_twin(const char* name, const Attributes& attributes,
                               std::vector<NodeInput> inputs) {
    return add_twin({*graph_.model->families.find(name), attributes, std::move(inputs)});
  }

  /// It goes after the node that is being looked at.
  WEFT_COLD NodeInput add_twin(Node twin) {
    twin.is_plan_time = true;
    twin.outputs[0] = program_.values.size();
    program_.values.push_back(NodeProblem{twin, program_.values}.infer(0));
    forms_.emplace_back();
    return {twins_.emplace_back(std::move(twin)).outputs[0]};
  }

  /// Twins are the values from `first_twin` on.
  WEFT_COLD void drop_unread(ValueId first_twin) {
    std::vector<bool> is_read = graph_.are_outputs(program_.values.size());
    std::for_each(nodes_.rbegin(), nodes_.rend(), [&](Node& node) {
      const ValueId result = node.outputs[0];
      const bool is_replaceable = result >= first_twin || forms_[result].kind != Kind::other;
      if (is_read[result] || node.decides_shapes || !is_replaceable) {
        node.for_each_read_of_elements([&](ValueId value) { is_read[value] = true; });
      } else if (result >= first_twin) {
        node = {};
      } else {
        node.keep_only_shapes();
      }
    });
    erase_dropped(nodes_);
  }

  const Graph& graph_;
  Program& program_;
  std::vector<Form> forms_;  // For each value.
  std::vector<Node> nodes_;
  std::vector<Node> twins_;
};

WEFT_COLD inline void compress_diagonals(const Graph& graph, Program& program) {
  const auto is_missing = [&](const char* name) {
    return graph.model->families.find(name) == nullptr;
  };
  if (std::ranges::none_of(std::initializer_list<const char*>{"diagonal_offsets", "add", "where",
                                                              "less_equal", "greater_equal"},
                           is_missing)) {
    DiagonalCompressor{graph, program}.run();
  }
}

}  // namespace weft::detail
