// cosine_window: the windows of Hann, Hamming and Blackman, which are sums of cosines.
//
//   y[j] = a0 - a1 cos(2 pi j / period) + a2 cos(4 pi j / period)
#pragma once

#include <cmath>
#include <numbers>
#include <vector>

#include <weft/maths/portable_circular.hpp>
#include <weft/ops/signal/dft.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/kernel.hpp>

namespace weft {

struct CosineWindowAttributes {
  Index size = 0;
  double coefficients[3] = {0.5, 0.5, 0};
  bool periodic = true;  ///< Whether the period is the size. If not, it is one less.
  DType type = DType::f32;
};

namespace detail {

inline void check_number_type(const char* op, DType type) {
  if ((only(type) & number_types) == 0) {
    fail({op, ": its result must have one of weft's types of numbers"});
  }
}

inline TensorDesc infer_cosine_window(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<CosineWindowAttributes>();
  check_number_type("cosine_window", attributes.type);
  for (const double coefficient : attributes.coefficients) {
    if (!(std::fabs(coefficient) <= static_cast<double>(largest_size))) {
      fail({"cosine_window: a coefficient is NaN or past 2^60"});
    }
  }
  return {attributes.type, {attributes.size}};
}

WEFT_UNIQUE inline constexpr Contract cosine_window_contract{
    .name = "cosine_window",
    .outputs = {{"y"}},
    .attributes = &attribute_type<CosineWindowAttributes>,
    .infer = infer_cosine_window,
    .shape_operands = {{"size", 0, set_index<CosineWindowAttributes, &CosineWindowAttributes::size>,
                        true}},
    .types = {.inputs = {index_types},
              .result =
                  [](const void* attributes, const DType* /*inputs*/) {
                    return static_cast<const CosineWindowAttributes*>(attributes)->type;
                  }},
};

WEFT_COLD inline Attributes read_cosine_window(const NodeReader& node, double a0, double a1,
                                               double a2) {
  return CosineWindowAttributes{.coefficients = {a0, a1, a2},
                                .periodic = node.flag("periodic", true),
                                .type = onnx_type(node.integer("output_datatype", 1))};
}

WEFT_COLD inline Attributes read_hann_window(const NodeReader& node) {
  return read_cosine_window(node, 0.5, 0.5, 0);
}

/// Opset 29 changed the coefficients, and lets a node choose them.
WEFT_COLD inline Attributes read_hamming_window(const NodeReader& node) {
  const double alpha = node.opset() < 29 ? 25.0 / 46 : 0.54;
  return read_cosine_window(node, node.number("alpha", alpha), node.number("beta", 1 - alpha), 0);
}

WEFT_COLD inline Attributes read_blackman_window(const NodeReader& node) {
  return read_cosine_window(node, 0.42, 0.5, 0.08);
}

/// A node stands for cosine_window, with the coefficients that its reader gives.
constexpr Contract named_window(const NodeForm& form) {
  Contract contract = spelling_of<cosine_window_contract>(form.op, form);
  contract.compose = [](Composer& graph, const Composite& node) {
    return graph.add_all("cosine_window", node.shape_operands, node.given_attributes, 1);
  };
  return contract;
}

WEFT_UNIQUE inline constexpr Contract hann_window_contract =
    named_window({"HannWindow", "output_datatype periodic", read_hann_window});
WEFT_UNIQUE inline constexpr Contract hamming_window_contract =
    named_window({"HammingWindow", "alpha beta output_datatype periodic", read_hamming_window});
WEFT_UNIQUE inline constexpr Contract blackman_window_contract =
    named_window({"BlackmanWindow", "output_datatype periodic", read_blackman_window});

namespace reference {

inline RunStatus run_cosine_window(const Call& call) noexcept {
  const auto& [size, a, periodic, type] = call.attributes<CosineWindowAttributes>();
  const Operand& y = call.outputs[0];
  const auto period = static_cast<double>(periodic ? size : size - 1);
  for (Index j = 0; j < size; ++j) {
    // A symmetric window of one sample is its peak.
    const double angle = std::numbers::pi * (period == 0 ? 1 : 2 * static_cast<double>(j) / period);
    const double value =
        (a[0] - a[1] * portable::cos(angle) + a[2] * portable::cos(2 * angle)).value;
    if (is_floating(type)) {
      set_value_at(type, y.data, j * y.desc.stride(0), value);
    } else {
      set_integer_at(type, y.data, j * y.desc.stride(0), static_cast<Index>(value));
    }
  }
  return {};
}

inline constexpr Kernel cosine_window{
    .name = "cosine_window.any.reference", .backend = "reference", .run = run_cosine_window};

}  // namespace reference
}  // namespace detail
}  // namespace weft
