// stft: the short-time Fourier transform, which is the dft of a signal's windowed frames. The
// frames overlap, and are a view: [batch, samples, 1 or 2] becomes [batch, frames, length, 1 or 2].
#pragma once

#include <optional>
#include <vector>

#include <weft/ops/signal/dft.hpp>
#include <weft/registry/composer.hpp>

namespace weft {

struct StftAttributes {
  Index frame_step = 1;
  /// By default the window's, or without one the signal's.
  std::optional<Index> frame_length = {};
  bool onesided = true;
};

namespace detail {

/// A real signal may lack its last axis, as PyTorch exports it.
inline TensorDesc frames_of(const TensorDesc& signal, const StftAttributes& attributes) {
  const Index step = attributes.frame_step;
  const Index samples = signal.size(1);
  const Index length = attributes.frame_length.value_or(samples);
  if (signal.rank() != 2 && signal.rank() != 3) {
    fail({"stft: the signal must be [batch, samples, 1 or 2], but is ", signal});
  }
  if (step < 1 || length < 1 || length > samples) {
    fail({"stft: the step must be positive and a frame must fit, but the step is ", step,
          ", a frame has ", length, " samples and the signal is ", signal});
  }
  const Index frames = (samples - length) / step + 1;
  const Index frame_stride = frames > 1 ? step * signal.stride(1) : 0;
  return {signal.dtype(),
          {signal.size(0), frames, length, signal.size(2)},
          {signal.stride(0), frame_stride, signal.stride(1), signal.stride(2)}};
}

inline constexpr ShapeOperand frame_step_operand{
    "frame_step", 1, set_index<StftAttributes, &StftAttributes::frame_step>, true};
inline constexpr ShapeOperand frame_length_operand{
    "frame_length", 3, set_index<StftAttributes, &StftAttributes::frame_length>};

WEFT_UNIQUE inline constexpr Contract frames_view{
    .name = "frames_view",
    .inputs = {{"signal"}},
    .outputs = {{"frames"}},
    .attributes = &attribute_type<StftAttributes>,
    .infer =
        [](const Problem& problem, int /*output*/) {
          return frames_of(problem.input(0), problem.attributes<StftAttributes>());
        },
    .shape_operands = {frame_step_operand, frame_length_operand},
    .is_view = true,
    .demands_sizes = true,
    .types = keeps_type,
};

WEFT_COLD inline Attributes read_stft(const NodeReader& node) {
  return StftAttributes{.onesided = node.flag("onesided", true)};
}

WEFT_COLD inline std::vector<Value> compose_stft(Composer& graph, const Composite& node) {
  const auto& attributes = node.attributes<StftAttributes>();
  const Value window = node.inputs[1];
  Value length = node.shape_operands[1];
  if (!length.present() && !attributes.frame_length && window.present()) {
    length = graph.add("shape", {window});
  }
  const Value frames =
      graph.add("frames_view", {node.inputs[0], node.shape_operands[0], length}, attributes);
  return {graph.add("dft", {frames, window}, DftAttributes{.onesided = attributes.onesided})};
}

WEFT_UNIQUE inline constexpr Contract stft_contract{
    .name = "stft",
    .inputs = {{"signal"}, {.name = "window", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<StftAttributes>,
    .node = {"STFT", "onesided", read_stft},
    .shape_operands = {frame_step_operand, frame_length_operand},
    .compose = compose_stft,
};

}  // namespace detail
}  // namespace weft
