// All that an operator is, apart from how it is computed: what it takes and gives, what it costs,
// and how a model's node names it. docs/internals/extending.md walks through it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <weft/registry/attributes.hpp>
#include <weft/registry/node_reader.hpp>
#include <weft/registry/problem.hpp>
#include <weft/registry/type_rule.hpp>

namespace weft {

class Composer;
struct Composite;

namespace detail {

/// How many inputs a contract can name, and how many outputs. One that repeats counts once.
inline constexpr std::size_t max_parameters = 16;
inline constexpr std::size_t max_shape_operands = 4;

class Frame;

/// How many inputs and outputs a node or a graph has.
struct Arity {
  std::size_t inputs = 0;
  std::size_t outputs = 0;
};

/// An attribute that is a graph.
struct SubgraphForm {
  const char* name = nullptr;
  /// What the graph must have, for a node of this arity.
  Arity (*arity)(Arity node, const void* attributes) = nullptr;
};

}  // namespace detail

/// How much of an input an operator reads.
enum class Access : std::uint8_t {
  all,
  some,   ///< No more elements than it writes, as a slice does.
  shape,  ///< Its descriptor, and none of its elements.
};

/// One input or output of an operator.
struct Parameter {
  const char* name = nullptr;
  bool optional = false;
  /// For an input: the first output may be exactly this tensor. For a later output: so may this
  /// one.
  bool in_place = false;
  /// For the last of a list: any number of further operands may follow, each like this one.
  bool repeats = false;
  Access access = {};  ///< `all`. Named here, GCC 12 could not convert braces to a Contract.
  /// For an input that the operator gained after its release. A call without it keeps the key
  /// under which tuning files have it.
  bool added_later = false;
  /// False for an input that has no bearing on which kernel is fastest.
  bool is_in_tuning_key = true;
};

/// An input of a model's node whose elements decide the result's shape, such as a reduction's axes.
/// Kernels never see it: it is put among the attributes before shapes are inferred.
struct ShapeOperand {
  const char* name = nullptr;
  std::size_t position = 0;  ///< Among the node's inputs. A list of these is in this order.
  /// It should not allocate if it has been called before.
  void (*apply)(const InputView& given, Attributes& attributes) = nullptr;
  bool is_required = false;
};

/// How a node of a model stands for an operator. Built-in operators follow ONNX.
struct NodeForm {
  /// The node's `op`. Without one, a user's operator goes by its contract's name.
  const char* op = nullptr;
  /// The names of its attributes, with spaces between. Any other is refused.
  const char* attributes = "";
  /// Makes the operator's attribute struct of them. Without it, the struct has its defaults.
  Attributes (*read)(const NodeReader& node) = nullptr;
  /// For a node that has fewer operands than the contract, whose others serve fusion.
  std::size_t most_inputs = SIZE_MAX;
  std::size_t most_outputs = SIZE_MAX;
  const char* domain = "";  ///< ONNX's name for the set that it is from. Its own set has none.
  /// More attributes, which only a node with an opset may have. One that has a shape operand's name
  /// stands for that operand, as in older opsets.
  const char* onnx_attributes = "";
  /// If not 0, this contract reads the nodes of opsets before that one, and another with the same
  /// `op` reads the rest. A composition that is only that has the `op` for its name.
  Index before_opset = 0;
};

/// An operator, apart from how it is computed. Make it a constant: weft keeps its address.
struct Contract {
  const char* name = nullptr;
  Parameter inputs[detail::max_parameters] = {};
  Parameter outputs[detail::max_parameters] = {};
  const AttributeType* attributes = nullptr;  ///< `&attribute_type<T>`, or null if it has none.

  /// Checks the inputs and attributes, refusing with fail(), and gives an output's contiguous
  /// descriptor. The required inputs are present; the problem's outputs are not to be read.
  TensorDesc (*infer)(const Problem& problem, int output) = nullptr;

  // Programs initialise this struct in order, so a new field goes at the end.

  NodeForm node = {};
  ShapeOperand shape_operands[detail::max_shape_operands] = {};

  /// At most how many elements it goes through for each element of its result, if that grows with
  /// the sizes. It bounds what a model can have computed before it runs.
  double (*cost)(const Problem& problem) = nullptr;

  /// For an operator that is a composition of others, in place of `infer` and of kernels.
  std::vector<Value> (*compose)(Composer& graph, const Composite& node) = nullptr;

  /// Whether its result is its first input's memory, under the descriptor that `infer` gives. It
  /// then needs no kernel.
  bool is_view = false;

  /// Whether it can demand sizes that no weight has, as a reshape does. A model with such a node is
  /// not refused at load for failing at every size that weft tries.
  bool demands_sizes = false;

  /// For one of weft's operators that runs between a session's segments (registry/frame.hpp), in
  /// place of `infer` and of kernels.
  void (*interpret)(detail::Frame& frame) = nullptr;
  detail::SubgraphForm subgraphs[2] = {};

  detail::TypeRule types = {};  ///< What can be said of its element types without any shapes.

  /// Called after a kernel has reported a fault, to look at the inputs again and say which element
  /// is wrong: "indices[2] is 7, but axis 0 of x has size 5". It gives an empty text if none is.
  /// It may read only inputs of integers that no kernel packs or overwrites.
  std::string (*locate_fault)(const Problem& problem) = nullptr;

  /// For a view that a pass makes: how many elements after its input's first one it begins.
  Index (*view_offset)(const Problem& problem) = nullptr;
};

namespace detail {

using Parameters = Parameter[max_parameters];

/// Of a contract's inputs, outputs or shape operands.
template <class Named, std::size_t Room>
constexpr std::size_t parameter_count(const Named (&list)[Room]) {
  std::size_t count = 0;
  while (count < Room && list[count].name != nullptr) {
    ++count;
  }
  return count;
}

constexpr bool repeats(const Parameters& list) {
  return list[0].name != nullptr && list[parameter_count(list) - 1].repeats;
}

/// Whether a call may have so many operands.
constexpr bool takes(const Parameters& list, std::size_t operands) {
  return operands <= parameter_count(list) || repeats(list);
}

/// How many operands a problem has for a call with `given` of them: omitted ones are filled in.
constexpr std::size_t operand_count(const Parameters& list, std::size_t given) {
  return given > parameter_count(list) ? given : parameter_count(list);
}

/// Past the end of the list it is the last one, which repeats.
constexpr const Parameter& parameter_of(const Parameters& list, std::size_t operand) {
  const bool is_listed = operand < max_parameters && list[operand].name != nullptr;
  return list[is_listed ? operand : parameter_count(list) - 1];
}

WEFT_COLD inline std::string describe_count(const Parameters& list) {
  return repeats(list) ? join({"any number"}) : join({parameter_count(list)});
}

/// For messages. Operands past the end of the list are numbered: x7 is followed by x8.
struct OperandName {
  const Parameters& list;
  std::size_t operand;

  WEFT_COLD friend std::string to_string(const OperandName& named) {
    const std::string_view name = parameter_of(named.list, named.operand).name;
    if (named.operand < parameter_count(named.list)) {
      return join({name});
    }
    return join({name.substr(0, name.find_last_not_of("0123456789") + 1), named.operand});
  }
};

/// A caller's tensor need not state its layout, but may not contradict the one wanted.
WEFT_INLINE bool layout_fits(const TensorDesc& given, const TensorDesc& wanted) {
  return given.layout() == Layout::plain ||
         (given.layout() == Layout::nhwc) == (wanted.layout() == Layout::nhwc);
}

/// Whether a caller's tensor, with whatever strides, can take a result.
inline bool can_hold(const TensorDesc& given, const TensorDesc& wanted) {
  return given.dtype() == wanted.dtype() && given.shape() == wanted.shape() &&
         layout_fits(given, wanted);
}

WEFT_NOINLINE inline void check_floating(const char* op, const TensorDesc& x) {
  if (!is_floating(x.dtype())) {
    fail({op, ": it takes f32, f64, f16 or bf16, but got ", x});
  }
}

/// For contracts: an operand, if present, has the first input's element type.
WEFT_NOINLINE inline void check_same_dtype(const char* op, const char* name,
                                           const TensorDesc& operand, const TensorDesc& first) {
  if (operand.present() && operand.dtype() != first.dtype()) {
    fail({op, ": element types differ: ", name, " is ", operand, ", the first input is ", first});
  }
}

/// For costs: the elements at one index of an axis.
inline double count_without_axis(const TensorDesc& desc, int axis) {
  return static_cast<double>(desc.count()) / static_cast<double>(larger(desc.size(axis), 1));
}

}  // namespace detail
}  // namespace weft
