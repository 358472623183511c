// mel_weight_matrix: triangular filters that turn a one-sided spectrum into bands of the mel scale,
// mel(f) = 2595 log10(1 + f / 700). Column i rises from corner i to 1 at corner i + 1, and falls
// to corner i + 2. The corners are evenly spaced in mels, and rounded down to bins as ONNX does it.
#pragma once

#include <cmath>

#include <weft/maths/portable_exp.hpp>
#include <weft/ops/signal/windows.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct MelWeightAttributes {
  Index bands = 0;
  Index dft_length = 0;
  DType type = DType::f32;
};

namespace detail {

inline TensorDesc infer_mel_weight_matrix(const Problem& problem, int /*output*/) {
  const auto& [bands, dft_length, type] = problem.attributes<MelWeightAttributes>();
  check_number_type("mel_weight_matrix", type);
  for (const Operand& input : problem.inputs) {
    if (input.desc.count() != 1) {
      fail({"mel_weight_matrix: a frequency must be one number, but is ", input.desc});
    }
  }
  if (bands < 0 || dft_length < 0) {
    fail({"mel_weight_matrix: a size is negative: ", bands, " bands, a length of ", dft_length});
  }
  return {type, {dft_length / 2 + 1, bands}};
}

WEFT_COLD inline Attributes read_mel_weight_matrix(const NodeReader& node) {
  return MelWeightAttributes{.type = onnx_type(node.integer("output_datatype", 1))};
}

WEFT_UNIQUE inline constexpr Contract mel_weight_matrix_contract{
    .name = "mel_weight_matrix",
    .inputs = {{"sample_rate"}, {"lower_edge"}, {"upper_edge"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<MelWeightAttributes>,
    .infer = infer_mel_weight_matrix,
    .node = {"MelWeightMatrix", "output_datatype", read_mel_weight_matrix},
    .shape_operands = {{"num_mel_bins", 0,
                        set_index<MelWeightAttributes, &MelWeightAttributes::bands>, true},
                       {"dft_length", 1,
                        set_index<MelWeightAttributes, &MelWeightAttributes::dft_length>, true}},
    .types = {.inputs = {all_types},
              .result =
                  [](const void* attributes, const DType* /*inputs*/) {
                    return static_cast<const MelWeightAttributes*>(attributes)->type;
                  }},
};

namespace reference {

inline RunStatus run_mel_weight_matrix(const Call& call) noexcept {
  constexpr double knee_hertz = 700;
  const auto& attributes = call.attributes<MelWeightAttributes>();
  const double sample_rate = Input{call, 0}[0];
  // The scale's factor cancels, so these are mels in units of its own.
  const double lowest = portable::log1p(Input{call, 1}[0] / knee_hertz).value;
  const double highest = portable::log1p(Input{call, 2}[0] / knee_hertz).value;
  const bool is_valid =
      sample_rate > 0 && lowest >= 0 && highest >= lowest && std::isfinite(highest);
  if (!is_valid) {
    return {"the sample rate must be positive, and the edges must rise from 0 or more"};
  }
  const auto corner = [&](Index i) {
    const double share = static_cast<double>(i) / static_cast<double>(attributes.bands + 2);
    const double hertz =
        knee_hertz * portable::expm1(lowest + Real{share} * (highest - lowest)).value;
    return std::floor((static_cast<double>(attributes.dft_length) + 1) * hertz / sample_rate);
  };
  const TensorDesc& y = call.output(0);
  for (Index band = 0; band < attributes.bands; ++band) {
    const double left = corner(band);
    const double peak = corner(band + 1);
    const double right = corner(band + 2);
    for (Index row = 0; row < y.size(0); ++row) {
      const auto bin = static_cast<double>(row);
      const double weight = bin == peak  ? 1
                            : bin < peak ? (bin - left) / (peak - left)
                                         : (right - bin) / (right - peak);
      const bool is_inside = bin == peak || (bin > left && bin < right);
      set_value_at(y.dtype(), call.outputs[0].data, row * y.stride(0) + band * y.stride(1),
                   is_inside ? std::fmin(weight, 1) : 0);
    }
  }
  return {};
}

inline constexpr Kernel mel_weight_matrix{.name = "mel_weight_matrix.any.reference",
                                          .backend = "reference",
                                          .run = run_mel_weight_matrix};

}  // namespace reference
}  // namespace detail
}  // namespace weft
