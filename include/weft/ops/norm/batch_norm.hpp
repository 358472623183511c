// y = activation((x - mean) / sqrt(variance + epsilon) * scale + bias), as ONNX's
// BatchNormalization defines inference. The four vectors have a value for each channel: axis 1 of
// x, or its last axis if it states NHWC. An x with one axis has one channel.
#pragma once

#include <weft/core/loop.hpp>
#include <weft/ops/elementwise/activation.hpp>
#include <weft/registry/contract.hpp>

namespace weft {

/// What a batch norm has learned.
struct BatchNorm {
  InputView scale = {};
  InputView bias = {};
  InputView mean = {};
  InputView variance = {};
  float epsilon = 1e-5F;
};

struct BatchNormAttributes {
  float epsilon = 1e-5F;
  Activation activation = {};
};

namespace detail {

WEFT_INLINE int channel_axis(const TensorDesc& x) {
  return x.layout() == Layout::nhwc ? x.rank() - 1 : 1;
}

/// The offsets in x and in y, and the channel.
WEFT_INLINE Loop<3> batch_norm_loop(const Problem& problem) {
  const TensorDesc& x = problem.input(0);
  Loop<3> loop;
  for (int axis = 0; axis < x.rank(); ++axis) {
    loop.add(x.size(axis),
             {x.stride(axis), problem.output(0).stride(axis), axis == channel_axis(x) ? 1 : 0});
  }
  return loop;
}

inline void check_per_channel(const char* op, const char* name, const TensorDesc& vector,
                              const TensorDesc& x) {
  check_same_dtype(op, name, vector, x);
  if (vector.shape() != Shape{x.size(channel_axis(x))}) {
    fail({op, ": ", name, " is ", vector, ", not one value for each channel of ", x});
  }
}

/// `vectors` are the scale, the bias, the mean and the variance.
inline void check_statistics(const char* op, std::span<const Operand> vectors, float epsilon,
                             const TensorDesc& x) {
  constexpr const char* names[] = {"scale", "bias", "mean", "variance"};
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    check_per_channel(op, names[i], vectors[i].desc, x);
  }
  if (!(epsilon >= 0)) {
    fail({op, ": epsilon must be 0 or more"});
  }
}

inline TensorDesc infer_batch_norm(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  check_statistics("batch_norm", problem.inputs.subspan(1),
                   problem.attributes<BatchNormAttributes>().epsilon, x);
  return {x.dtype(), x.shape(), x.layout()};
}

/// `momentum` matters only to training.
WEFT_COLD inline Attributes read_batch_norm(const NodeReader& node) {
  if (node.flag("training_mode")) {
    fail({"training_mode must be 0: weft does not train"});
  }
  if (node.output_count() > 1) {
    fail({"its further outputs are for training, and weft does not train"});
  }
  return BatchNormAttributes{.epsilon = read_epsilon(node)};
}

WEFT_UNIQUE inline constexpr Contract batch_norm_contract{
    .name = "batch_norm",
    .inputs = {{.name = "x", .in_place = true}, {"scale"}, {"bias"}, {"mean"}, {"variance"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BatchNormAttributes>,
    .infer = infer_batch_norm,
    .node = {"BatchNormalization", "epsilon momentum training_mode", read_batch_norm},
    .types = {.inputs = {all_types},
              .alike = 0b11111,
              .with_kernels = only(DType::f32),
              .widens_halves = true},
};

}  // namespace detail
}  // namespace weft
