// weft's convolution, fused and not, and the other operators on images.
#pragma once

#include <string>

#include "conv_cases.hpp"
#include "operator_case.hpp"

namespace bench {

inline weft::TensorDesc image(bool channels_last, weft::Index channels, weft::Index side) {
  return channels_last
             ? weft::TensorDesc{weft::DType::f32, {1, side, side, channels}, weft::Layout::nhwc}
             : weft::TensorDesc{weft::DType::f32, {1, channels, side, side}};
}

inline void convolve(benchmark::State& state, ConvData& d) {
  const weft::InputView x{d.x.data(), image(d.channels_last, d.inputs, d.side)};
  const weft::OutputView y{d.y.data(), image(d.channels_last, d.outputs, d.output_side())};
  const weft::TensorView<float> w{
      d.w.data(),
      {d.transposed ? d.inputs : d.outputs, (d.transposed ? d.outputs : d.inputs) / d.groups,
       d.taps, d.taps}};
  const weft::ConvOptions options{.bias = weft::TensorView<float>{d.bias.data(), {d.outputs}},
                                  .strides = {d.stride, d.stride},
                                  .pads = {d.pad(), d.pad(), d.pad(), d.pad()},
                                  .groups = d.groups,
                                  .activation = weft::Relu{}};
  const weft::Context context{context_options()};
  weft::Plan plan = d.transposed ? weft::plan_conv_transpose(context, x.desc(), w, options)
                                 : weft::plan_conv(context, x.desc(), w, options);
  if (is_vectorised(state, plan.kernel())) {
    state.counters["workspace"] = static_cast<double>(plan.workspace_bytes());
    d.measure(
        state, [&] { plan.run(x, y); }, [] {});
  }
}

enum class Chain { conv_norm_add_relu, conv_relu_norm, norm_relu };

/// Times a chain as one call or as a call for each step, after checking that the two agree. Its
/// `bytes` are those of the images that each call reads and writes.
inline void time_chain(benchmark::State& state, Chain chain, const ConvCase& layer, bool fused) {
  const weft::Context context{context_options()};
  const auto x = normal_tensor(image(false, layer.inputs, layer.side).shape(), 1);
  const auto w =
      normal_tensor({layer.outputs, layer.inputs / layer.groups, layer.taps, layer.taps}, 2);
  const auto residual = normal_tensor(image(false, layer.outputs, layer.side).shape(), 3);
  const auto values = normal_tensor({layer.outputs}, 4);
  weft::Tensor<float> variance{values.shape()};
  std::ranges::fill(variance, static_cast<float>(w.count()) / static_cast<float>(layer.outputs));
  const weft::BatchNorm norm{values, values, values, variance};
  weft::ConvOptions options{
      .bias = values, .groups = layer.groups, .padding = weft::Padding::same_upper};
  weft::Plan plain = weft::plan_conv(context, x.desc(), w, options);
  options.activation = weft::Relu{};
  (chain == Chain::conv_relu_norm ? options.batch_norm_after : options.batch_norm) = norm;
  options.residual =
      chain == Chain::conv_norm_add_relu ? weft::InputView{residual} : weft::InputView{};
  weft::Plan whole = weft::plan_conv(context, x.desc(), w, options);

  const auto run = [&](bool as_one, weft::Tensor<float>& y) {
    if (chain == Chain::norm_relu) {
      weft::batch_norm(context, residual, norm, y,
                       as_one ? options.activation : weft::Activation{});
      as_one ? void() : weft::relu(context, y, y);
    } else if (as_one) {
      chain == Chain::conv_relu_norm ? whole.run(x, y) : whole.run({x, residual}, y);
    } else if (plain.run(x, y); chain == Chain::conv_relu_norm) {
      weft::relu(context, y, y);
      weft::batch_norm(context, y, norm, y);
    } else {
      weft::batch_norm(context, y, norm, y);
      weft::add(context, y, residual, y);
      weft::relu(context, y, y);
    }
  };
  weft::Tensor<float> y{residual.shape()};
  weft::Tensor<float> other{residual.shape()};
  run(!fused, other);
  measure(
      state, [&] { run(fused, y); },
      [&] { return weft::testing::compare(y, other, {.atol = 1e-3}).ok(); });
  const int passes[][2] = {{8, 2}, {5, 1}, {4, 2}};  // Over images of y's size: unfused, fused.
  state.counters["bytes"] =
      static_cast<double>((chain == Chain::norm_relu ? 0 : x.desc().bytes()) +
                          passes[static_cast<int>(chain)][fused ? 1 : 0] * y.desc().bytes());
}

inline void add_image_cases() {
  add_conv_cases(convolve);

  const auto add_chain = [](const std::string& name, Chain chain, const ConvCase& layer) {
    for (const bool fused : {false, true}) {
      add("fusion/" + name + layer.name + (fused ? "-fused" : "-unfused"),
          [=](benchmark::State& state) { time_chain(state, chain, layer, fused); });
    }
  };
  for (const ConvCase& layer :
       {ConvCase{"", "-3x3-64-56", 64, 64, 56, 3}, ConvCase{"", "-1x1-64-256", 64, 256, 56, 1}}) {
    add_chain("conv-norm-add-relu", Chain::conv_norm_add_relu, layer);
    add_chain("conv-relu-norm", Chain::conv_relu_norm, layer);
  }
  add_chain("norm-relu", Chain::norm_relu, {"", "-64-56", 64, 64, 56, 1});

  const weft::PoolAttributes stem{.kernel = {3, 3}, .strides = {2, 2}, .pads = {1, 1, 1, 1}};
  const weft::PoolAttributes same{.kernel = {3, 3}, .pads = {1, 1, 1, 1}};
  const weft::TensorDesc channels{weft::DType::f32, {64}};
  for (const bool last : {false, true}) {
    const std::string family = last ? "images-nhwc/" : "images/";
    add_operator_case(family + "maxpool-64-112", "max_pool", {image(last, 64, 112)}, stem);
    add_operator_case(family + "avgpool-192-35", "average_pool", {image(last, 192, 35)}, same);
    add_operator_case(family + "global-avgpool-2048-7", "average_pool", {image(last, 2048, 7)});
    add_operator_case(family + "batchnorm-64-56", "batch_norm",
                      {image(last, 64, 56), channels, channels, channels, channels},
                      weft::BatchNormAttributes{.epsilon = 10});  // Past any negative variance.
    add_operator_case(family + "im2col-64-56", "im2col", {image(last, 64, 56)},
                      weft::Im2colAttributes{.kernel = {3, 3}, .pads = {1, 1, 1, 1}});
    add_operator_case(family + "reorder-64-56", "reorder", {image(last, 64, 56)});
    add_operator_case(family + "reorder-512-7", "reorder", {image(last, 512, 7)});
    add_operator_case(family + "reorder-3-224", "reorder", {image(last, 3, 224)});
  }
}

}  // namespace bench
