// weft's GPU kernels. With BENCH_UNFUSED=1, it is the baseline of the fused convolutions.
#include <weft/gpu.hpp>

#include "../operator_case.hpp"
#include "cases.hpp"

namespace {

using There = weft::gpu::Tensor<float>;
using Here = weft::TensorView<float>;

struct Gpu : weft::Context {
  std::shared_ptr<weft::gpu::Device> device = weft::gpu::open();

  Gpu() : weft::Context{bench::context_options()} { weft::gpu::install(*this, device); }

  template <class Run, class Right>
  void measure(benchmark::State& state, std::string_view kernel, const Run& run,
               const Right& right) const {
    state.SetLabel(std::string{kernel});
    if (!kernel.ends_with("gpu")) {
      return state.SkipWithError("it would not run on the device");
    }
    bench::measure_on_device(
        state, [&] { return device->nanoseconds_for(run) / 1e9; }, right);
  }
};

const Gpu& gpu() {
  static const Gpu only;
  return only;
}

void matmul(benchmark::State& state, bench::MatmulData<float>& d) {
  const There a{gpu().device, Here{d.a.data(), {d.batch, d.m, d.k}}};
  const There b{gpu().device, Here{d.b.data(), {d.batch, d.k, d.n}}};
  There c{gpu().device, {d.batch, d.m, d.n}};
  weft::Plan plan = weft::plan_matmul(gpu(), a.desc(), b.desc());
  gpu().measure(
      state, plan.kernel(),
      [&] {
        plan.run({a, b}, c);
      },
      [&] {
        return c.download(Here{d.c.data(), c.shape()}), d.right(d.c);
      });
}

/// The layer, with its bias and ReLU.
struct Layer {
  There x;
  Here w;
  There y;
  weft::ConvOptions options;

  explicit Layer(bench::ConvData& d)
      : x{gpu().device, Here{d.x.data(), {d.batch, d.inputs, d.side, d.side}}},
        w{d.w.data(),
          {d.transposed ? d.inputs : d.outputs, (d.transposed ? d.outputs : d.inputs) / d.groups,
           d.taps, d.taps}},
        y{gpu().device, {d.batch, d.outputs, d.output_side(), d.output_side()}},
        options{.bias = Here{d.bias.data(), {d.outputs}},
                .strides = {d.stride, d.stride},
                .pads = {d.pad(), d.pad(), d.pad(), d.pad()},
                .groups = d.groups,
                .activation = weft::Relu{}} {}
};

void convolve(benchmark::State& state, bench::ConvData& d) {
  Layer layer{d};
  weft::Plan plan = d.transposed
                        ? weft::plan_conv_transpose(gpu(), layer.x.desc(), layer.w, layer.options)
                        : weft::plan_conv(gpu(), layer.x.desc(), layer.w, layer.options);
  gpu().measure(
      state, plan.kernel(), [&] { plan.run(layer.x, layer.y); },
      [&] {
        return layer.y.download(Here{d.y.data(), layer.y.shape()}), d.right();
      });
}

/// The batch norm only adds the layer's bias, so that the result can be checked as the layer's is.
void convolve_and_normalise(benchmark::State& state, bench::ConvData& d, bool fused) {
  Layer layer{d};
  const weft::InputView bias = std::exchange(layer.options.bias, {});
  const weft::Tensor<float> zeros({d.outputs});
  weft::Tensor<float> ones({d.outputs});
  std::ranges::fill(ones, 1);
  if (fused) {
    layer.options.batch_norm = weft::BatchNorm{ones, bias, zeros, ones, 0};
  } else {
    layer.options.activation = {};
  }
  weft::Plan plan = weft::plan_conv(gpu(), layer.x.desc(), layer.w, layer.options);
  const There vectors[] = {{gpu().device, ones}, {gpu().device, bias}, {gpu().device, zeros}};
  const weft::TensorDesc each = ones.desc();
  weft::Plan norm =
      weft::plan(gpu(), weft::batch_norm_operator(), {layer.y.desc(), each, each, each, each},
                 weft::BatchNormAttributes{0});
  weft::Plan relu = weft::plan(gpu(), find_operator(gpu(), "relu"), {layer.y.desc()});
  const auto run = [&] {
    plan.run(layer.x, layer.y);
    if (!fused) {
      norm.run({layer.y, vectors[0], vectors[1], vectors[2], vectors[0]}, layer.y);
      relu.run(layer.y, layer.y);
    }
  };
  gpu().measure(state, plan.kernel(), run, [&] {
    return layer.y.download(Here{d.y.data(), layer.y.shape()}), d.right();
  });
}

void stream(benchmark::State& state, const bench::BandwidthCase& given) {
  const std::string_view name = given.op;
  const weft::Operator op = find_operator(gpu(), name);
  const weft::Attributes attributes =
      name == "evaluate"
          ? weft::Attributes{weft::parse_expression("mul(relu(add(mul(v0, v1), v2)), v0)")}
      : name == "reduce_sum" ? weft::ReduceAttributes{.axes = {given.axis}}
                             : weft::Attributes{};
  const weft::Tensor<float> x = bench::normal_tensor({given.rows, given.columns}, 1);
  std::vector<There> inputs;
  while (std::ssize(inputs) < std::max(1, given.tensors - 1)) {
    inputs.emplace_back(gpu().device, x);
  }
  weft::Plan plan = weft::plan(gpu(), op, std::vector(inputs.size(), x.desc()), attributes);
  There y{gpu().device, plan.output()};
  weft::AnyTensor want{plan.output()};
  weft::call({}, op, std::vector<weft::InputView>(inputs.size(), x), {want}, attributes);
  gpu().measure(
      state, plan.kernel(), [&] { plan.run(inputs, y); },
      [&] {
        return weft::testing::compare(y.download(), want,
                                      {name == "reduce_sum" ? 1e-3 : 1e-5, 1e-5})
            .ok();
      });
}

}  // namespace

int main(int argc, char** argv) {
  const bool fused = bench::setting("BENCH_UNFUSED", "0") == "0";
  if (fused) {
    bench::add_gpu_matmul_cases(matmul);
    bench::add_gpu_conv_cases(convolve);
    for (const bench::BandwidthCase& given : bench::bandwidth_cases) {
      bench::add_on_device(given.name, [=](benchmark::State& state) { stream(state, given); });
    }
  }
  for (const bench::ConvCase& shape : bench::conv_cases) {
    if (shape.family == std::string_view{"conv"} && !shape.transposed) {
      bench::add_on_device(std::string{"gpu-fusion/"} + shape.name, [=](benchmark::State& state) {
        bench::ConvData data{shape, false, bench::gpu_batch};
        convolve_and_normalise(state, data, fused);
      });
    }
  }
  benchmark::AddCustomContext("device", gpu().device->name());
  return bench::run_weft(argc, argv);
}
