// A multilayer perceptron: dense layers with a ReLU between them, and a softmax at the end.
#include <cstddef>
#include <memory>
#include <utility>

#include "host.hpp"
#include "layers.hpp"

namespace workbench {
namespace {

constexpr int most_layers = 8;

/// A layer's sums are taken in one block, whose rounding error grows with this.
constexpr Index widest_layer = 4096;

/// A batch goes through all layers this many rows at a time, so the activations take the same
/// memory for every batch. It is a whole number of tiles.
constexpr Index rows_at_once = 96;

struct Network {
  DenseLayer layers[most_layers];
  int layer_count = 0;

  /// Two halves, which the hidden layers write in turn. Nothing else changes during a run.
  std::unique_ptr<float[]> activations;
  Index half = 0;

  [[nodiscard]] const DenseLayer& last() const { return layers[layer_count - 1]; }
};

Network network;

void run_rows(const float* x, float* logits, float* probabilities, Index rows) {
  for (int i = 0; i + 1 < network.layer_count; ++i) {
    float* hidden = network.activations.get() + i % 2 * network.half;
    network.layers[i].run(x, hidden, rows, weft::Relu{});
    x = hidden;
  }
  network.last().run(x, logits, rows, {});
  softmax_rows(logits, probabilities, rows, network.last().outputs());
}

void check_layer(const weft::TensorDesc& w, const weft::TensorDesc& bias) {
  if (network.layer_count == most_layers) {
    weft::fail({"add_layer: a network has at most ", most_layers, " layers"});
  }
  if (w.rank() != 2 || w.count() == 0 || w.size(0) > widest_layer || w.size(1) > widest_layer) {
    weft::fail({"add_layer: w is ", w, ", but must have two sizes of 1 to ", widest_layer});
  }
  if (bias.shape() != weft::Shape{w.size(1)}) {
    weft::fail({"add_layer: bias is ", bias, ", but w is ", w});
  }
  if (network.layer_count > 0 && w.size(0) != network.last().outputs()) {
    weft::fail({"add_layer: w is ", w, ", but the layer before it has ", network.last().outputs(),
                " outputs"});
  }
}

}  // namespace

/// Packs copies of w[inputs, outputs] and bias[outputs], which are not needed afterwards.
WORKBENCH_EXPORT("add_layer")
void add_layer(const float* w_address, const float* bias_address) {
  const auto& w = tensor_at("add_layer: w", w_address);
  const auto& bias = tensor_at("add_layer: bias", bias_address);
  check_layer(w.desc(), bias.desc());
  const Index half = rows_at_once * w.desc().size(0);
  if (network.layer_count > 0 && half > network.half) {
    network.activations.reset(new float[static_cast<std::size_t>(2 * half)]);
    network.half = half;
  }
  network.layers[network.layer_count] = DenseLayer{w, bias};
  ++network.layer_count;
}

/// From input[batch, inputs] to output[2, batch, classes]: the logits, then the probabilities.
/// It allocates nothing.
WORKBENCH_EXPORT("run_mlp")
void run_mlp(const float* input_address, float* output_address) {
  const weft::TensorDesc& input = tensor_at("run_mlp: input", input_address).desc();
  const weft::TensorDesc& output = tensor_at("run_mlp: output", output_address).desc();
  if (network.layer_count == 0) {
    weft::fail({"run_mlp: the network has no layers; call add_layer first"});
  }
  const Index batch = input.size(0);
  const Index inputs = network.layers[0].inputs();
  const Index classes = network.last().outputs();
  if (input.rank() != 2 || input.size(1) != inputs) {
    weft::fail({"run_mlp: input is ", input, ", but must be f32[batch, ", inputs, "]"});
  }
  if (const weft::Shape wanted{2, batch, classes}; output.shape() != wanted) {
    weft::fail({"run_mlp: output is ", output, ", but the result is f32", wanted});
  }
  for (Index row = 0; row < batch; row += rows_at_once) {
    float* logits = output_address + row * classes;
    run_rows(input_address + row * inputs, logits, logits + batch * classes,
             weft::detail::smaller(rows_at_once, batch - row));
  }
}

/// 128 in the SIMD build, and 0 in the scalar one.
WORKBENCH_EXPORT("vector_bits")
int vector_bits() {
  return WEFT_VECTOR_BITS;
}

}  // namespace workbench
