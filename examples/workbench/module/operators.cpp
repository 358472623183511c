// The separate calls. Each is one of weft's public calls, which checks shapes and overlaps.
#include <weft/conv.hpp>
#include <weft/elementwise.hpp>
#include <weft/layer_norm.hpp>
#include <weft/matmul.hpp>
#include <weft/softmax.hpp>

#include "host.hpp"

namespace workbench {
namespace {

/// It keeps the workspace, so a repeated call allocates nothing.
const weft::Context context;

}  // namespace

/// c = a b
WORKBENCH_EXPORT("matmul")
void matmul(const float* a, const float* b, float* c) {
  weft::matmul(context, tensor_at("matmul: a", a), tensor_at("matmul: b", b),
               tensor_at("matmul: c", c));
}

/// y = x w + bias. The bias may be null.
WORKBENCH_EXPORT("dense")
void dense(const float* x, const float* w, const float* bias, float* y) {
  weft::matmul(context, tensor_at("dense: x", x), tensor_at("dense: w", w),
               tensor_at("dense: y", y), {.bias = optional_tensor_at("dense: bias", bias)});
}

/// y = max(x + bias, 0). y may be x.
WORKBENCH_EXPORT("bias_relu")
void bias_relu(const float* x, const float* bias, float* y) {
  const auto& result = tensor_at("bias_relu: y", y);
  weft::add(context, tensor_at("bias_relu: x", x), tensor_at("bias_relu: bias", bias), result);
  weft::relu(context, result, result);
}

/// Along the last axis. y may be x.
WORKBENCH_EXPORT("softmax")
void softmax(const float* x, float* y) {
  weft::softmax(context, tensor_at("softmax: x", x), tensor_at("softmax: y", y));
}

/// Along the last axis. The scale and the bias may be null, and y may be x.
WORKBENCH_EXPORT("layer_norm")
void layer_norm(const float* x, const float* scale, const float* bias, float* y, float epsilon) {
  weft::layer_norm(context, tensor_at("layer_norm: x", x), tensor_at("layer_norm: y", y),
                   {.scale = optional_tensor_at("layer_norm: scale", scale),
                    .bias = optional_tensor_at("layer_norm: bias", bias),
                    .epsilon = epsilon});
}

/// x and y are NCHW, and w is [filters, channels / groups, height, width]. The bias may be null.
WORKBENCH_EXPORT("conv2d")
void conv2d(const float* x, const float* w, const float* bias, float* y, int stride, int pad,
            int dilation, int groups) {
  weft::conv(context, tensor_at("conv2d: x", x), tensor_at("conv2d: w", w),
             tensor_at("conv2d: y", y),
             {.bias = optional_tensor_at("conv2d: bias", bias),
              .strides = {stride, stride},
              .pads = {pad, pad, pad, pad},
              .dilations = {dilation, dilation},
              .groups = groups});
}

}  // namespace workbench
