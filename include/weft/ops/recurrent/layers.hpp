// lstm, gru and rnn: a matmul for the inputs of all steps and directions, and then the recurrence.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/transform.hpp>
#include <weft/ops/gemm/matmul_shape.hpp>
#include <weft/ops/recurrent/recurrence.hpp>
#include <weft/registry/composer.hpp>

namespace weft::detail {

/// A contiguous w, [D, G H, inputs], as one matrix.
inline TensorDesc stacked_directions(const TensorDesc& w, const RecurrentAttributes& attributes) {
  const Index directions = direction_count(attributes.direction);
  if (w.rank() != 3 || w.size(0) != directions) {
    fail({cell_name(attributes.cell), ": w is ", w, ", but needs three axes, the first of ",
          directions, " for its directions"});
  }
  return reshaped(w, {directions * w.size(1), w.size(2)}, Layout::plain);
}

WEFT_UNIQUE inline constexpr Contract stacked_directions_view{
    .name = "stacked_directions_view",
    .inputs = {{"w"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RecurrentAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return stacked_directions(problem.input(0), problem.attributes<RecurrentAttributes>());
        },
    .is_view = true,
    .types = keeps_type,
};

/// ONNX's name for an activation, and the defaults of the numbers that it takes.
struct NamedGateFunction {
  std::string_view name;
  int numbers;
  GateActivation activation;
};

inline constexpr NamedGateFunction gate_functions[] = {
    {"Sigmoid", 0, {GateFunction::sigmoid}},
    {"Tanh", 0, {GateFunction::tanh}},
    {"Relu", 0, {GateFunction::relu}},
    {"Softsign", 0, {GateFunction::softsign}},
    {"Softplus", 0, {GateFunction::softplus}},
    {"LeakyRelu", 1, {GateFunction::leaky_relu, 0.01F}},
    {"ThresholdedRelu", 1, {GateFunction::thresholded_relu, 1}},
    {"Elu", 1, {GateFunction::elu, 1}},
    {"Affine", 2, {GateFunction::affine, 1, 0}},
    {"HardSigmoid", 2, {GateFunction::hard_sigmoid, 0.2F, 0.5F}},
    {"ScaledTanh", 2, {GateFunction::scaled_tanh, 1, 1}},
};

/// Exporters differ in the case of the letters.
WEFT_COLD inline const NamedGateFunction& gate_function_named(std::string_view name) {
  const auto lower_case = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  std::string known;
  for (const NamedGateFunction& candidate : gate_functions) {
    if (std::ranges::equal(name, candidate.name, {}, lower_case, lower_case)) {
      return candidate;
    }
    append(known, {known.empty() ? "" : ", ", candidate.name});
  }
  fail({"an activation is \"", name, "\"; it can be ", known});
}

/// The alphas and betas go in order to the functions that take them.
WEFT_COLD inline void read_gate_activations(const NodeReader& node,
                                            RecurrentAttributes& attributes) {
  const std::vector<std::string> names = node.texts("activations");
  const std::vector<double> alphas = node.numbers("activation_alpha");
  const std::vector<double> betas = node.numbers("activation_beta");
  const Index roles = larger(gate_count(attributes.cell) - 1, 1);
  const Index needed = roles * direction_count(attributes.direction);
  // ONNX's own default for an RNN lists both directions, even if it has one.
  if (!names.empty() && std::ssize(names) != needed && std::ssize(names) != 2 * roles) {
    fail({"it has ", names.size(), " activations, but needs ", needed});
  }
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  for (Index i = 0; i < std::ssize(names); ++i) {
    const NamedGateFunction& named = gate_function_named(names[i]);
    GateActivation& activation = attributes.activations[i / roles][i % roles];
    activation = named.activation;
    if (named.numbers >= 1 && alpha != alphas.end()) {
      activation.alpha = static_cast<float>(*alpha++);
    }
    if (named.numbers >= 2 && beta != betas.end()) {
      activation.beta = static_cast<float>(*beta++);
    }
  }
}

WEFT_COLD inline Attributes read_recurrent_layer(const NodeReader& node, RecurrentCell cell) {
  RecurrentAttributes attributes{
      .direction = read_choice<Direction>(node, "direction", "forward",
                                          {"forward", "reverse", "bidirectional"}),
      .batch_first = numbered("layout", node.integer("layout", 0), 1) == 1,
      .input_forget = node.flag("input_forget"),
      .linear_before_reset = node.flag("linear_before_reset"),
      .clip = static_cast<float>(node.number("clip", INFINITY)),
      .hidden_size = node.integer("hidden_size", -1),
      .cell = cell};
  read_gate_activations(node, attributes);
  return attributes;
}

WEFT_COLD inline std::vector<Value> compose_recurrent_layer(Composer& graph, const Composite& node,
                                                            RecurrentCell cell) {
  RecurrentAttributes attributes = node.attributes<RecurrentAttributes>();
  attributes.cell = cell;
  const Value w =
      graph.add("stacked_directions_view", {graph.add("copy", {node.inputs[1]})}, attributes);
  // The projection takes the place of x and w, and the other inputs follow as they are.
  std::vector<Value> inputs(node.inputs.begin() + 1, node.inputs.end());
  inputs[0] = graph.add("matmul", {node.inputs[0], w}, MatmulAttributes{.transpose_b = true});
  return graph.add_all("recurrence", inputs, attributes, node.outputs == 0 ? 1 : node.outputs);
}

template <RecurrentCell cell>
constexpr Contract recurrent_layer(const char* op, const char* attributes) {
  Contract contract{
      .name = cell_name(cell),
      .inputs = {{"x"},
                 {"w"},
                 {"r"},
                 {.name = "bias", .optional = true},
                 {.name = "lengths", .optional = true},
                 {.name = "initial_h", .optional = true}},
      .outputs = {{.name = "y", .optional = true}, {.name = "final_h", .optional = true}},
      .attributes = &attribute_type<RecurrentAttributes>,
      .node = {.op = op,
               .attributes = attributes,
               .read = [](const NodeReader& node) { return read_recurrent_layer(node, cell); },
               .onnx_attributes = "output_sequence"},
      .compose = [](Composer& graph, const Composite& node) {
        return compose_recurrent_layer(graph, node, cell);
      }};
  if (cell == RecurrentCell::lstm) {
    contract.inputs[6] = {.name = "initial_c", .optional = true};
    contract.inputs[7] = {.name = "peepholes", .optional = true};
    contract.outputs[2] = {.name = "final_c", .optional = true};
  }
  return contract;
}

WEFT_UNIQUE inline constexpr Contract rnn_contract = recurrent_layer<RecurrentCell::rnn>(
    "RNN", "activation_alpha activation_beta activations clip direction hidden_size layout");
WEFT_UNIQUE inline constexpr Contract gru_contract = recurrent_layer<RecurrentCell::gru>(
    "GRU",
    "activation_alpha activation_beta activations clip direction hidden_size layout "
    "linear_before_reset");
WEFT_UNIQUE inline constexpr Contract lstm_contract = recurrent_layer<RecurrentCell::lstm>(
    "LSTM",
    "activation_alpha activation_beta activations clip direction hidden_size input_forget layout");

}  // namespace weft::detail
