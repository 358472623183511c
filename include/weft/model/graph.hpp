// A model as weft's own operators, connected by numbered values.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/io/manifest.hpp>
#include <weft/registry/constant.hpp>

namespace weft::detail {

using ValueId = std::size_t;

/// Value 0 is the absent operand, so every operand has a value to look up.
inline constexpr ValueId absent_value = 0;

struct Node;

using ReadAttributes = Attributes (*)(const NamedAttributes& named, Node& node);

/// Attributes of which some, such as a reduction's axes, come with the model's inputs.
struct LateAttributes {
  ReadAttributes read;
  NamedAttributes named;
  std::vector<std::pair<std::string, ValueId>> settings;
};

/// A node has every operand that its contract lists.
struct Node {
  std::string label;  ///< For messages.
  Operator op;
  Attributes attributes;
  std::vector<ValueId> inputs;  ///< A weight has no value: it is in `constants`.
  std::vector<ValueId> outputs;
  std::vector<SharedConstant> constants;  ///< For each input; null unless it is a weight.
  std::shared_ptr<const LateAttributes> late;

  /// A manifest's node with more outputs than a contract takes is shared among several of these.
  struct {
    Index outputs = 0;  ///< Of the manifest's node.
    Index first = 0;
  } share;
};

/// The value of a setting: a tensor of integers, as a list.
inline std::vector<Index> read_setting(std::string_view name, const InputView& tensor) {
  const TensorDesc& desc = tensor.desc();
  if ((desc.dtype() != DType::i64 && desc.dtype() != DType::i32) || desc.rank() > 1) {
    fail({"input ", name, " must be a list of i64 or i32, but is ", desc});
  }
  std::vector<Index> list;
  for (Index i = 0; i < desc.count(); ++i) {
    list.push_back(integer_at(desc.dtype(), tensor.data(), i * desc.stride(0)));
  }
  return list;
}

struct Graph {
  Manifest manifest;
  Limits limits;
  Tensor<std::uint8_t> payload;
  std::vector<AnyTensor> realigned;  ///< Copies of the weights whose offsets are misaligned.

  std::size_t value_count = 1;
  std::vector<ValueId> inputs;  ///< In the manifest's order, as are the outputs.
  std::vector<ValueId> outputs;
  std::vector<Node> nodes;  ///< Each after those that it reads from.

  /// Whether any node has LateAttributes, so that no shape is known before a run.
  bool is_shaped_by_inputs = false;
};

/// For each value: how many of these nodes' inputs, and of the graph's outputs, it is.
inline std::vector<int> count_readers(const Graph& graph, std::span<const Node> nodes) {
  std::vector<int> readers(graph.value_count);
  for (const Node& node : nodes) {
    for (const ValueId input : node.inputs) {
      ++readers[input];
    }
  }
  for (const ValueId output : graph.outputs) {
    ++readers[output];
  }
  return readers;
}

/// Validates a node against its inputs' descriptors, and sets its outputs' to contiguous ones.
inline void infer_node(const Node& node, std::span<TensorDesc> descs) {
  Operand inputs[max_operands];
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    inputs[i] = node.constants[i] != nullptr ? node.constants[i]->operand() : descs[node.inputs[i]];
  }
  const Problem problem{{inputs, node.inputs.size()}, {}, node.attributes.data()};
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != absent_value) {
      descs[node.outputs[i]] =
          within({node.label}, [&] { return infer_output(*node.op.contract, problem, i); });
    }
  }
}

}  // namespace weft::detail
