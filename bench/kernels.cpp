// weft's kernels. Each case's label names the kernel that ran.
#include <string>
#include <vector>

#include <weft/testing/compare.hpp>
#include <weft/weft.hpp>

#include "cases.hpp"
#include "setup.hpp"

namespace {

using weft::Index;

weft::Tensor<float> normal_tensor(const weft::Shape& shape, unsigned seed,
                                  weft::Layout layout = weft::Layout::plain) {
  weft::Tensor<float> tensor{shape, layout};
  std::ranges::copy(bench::normal_values(tensor.count(), seed), tensor.begin());
  return tensor;
}

bool is_vectorised(benchmark::State& state, std::string_view kernel) {
  state.SetLabel(std::string{kernel});
  if (kernel.ends_with("reference")) {
    state.SkipWithError("the reference kernel was chosen");
  }
  return !state.error_occurred();
}

template <class B>
void matmul(benchmark::State& state, bench::MatmulData<B>& data) {
  using Data = bench::MatmulData<B>;
  const weft::Context context{bench::context_options()};
  const weft::TensorView<typename Data::A> a{data.a.data(), {data.batch, data.m, data.k}};
  const weft::TensorView<B> b{data.b.data(), {data.batch, data.k, data.n}};
  const weft::TensorView<typename Data::C> c{data.c.data(), {data.batch, data.m, data.n}};
  weft::Plan plan =
      data.integers
          ? weft::plan_matmul_integer(context, a.desc(), weft::pack_matmul_integer(context, b))
      : data.constant_b ? weft::plan_matmul(context, a.desc(), weft::pack_matmul(context, b))
                        : weft::plan_matmul(context, a.desc(), b.desc());
  if (!is_vectorised(state, plan.kernel())) {
    return;
  }
  if (data.constant_b) {
    data.measure(state, [&] { plan.run(a, c); });
  } else {
    data.measure(state, [&] { plan.run({a, b}, c); });
  }
}

struct ConvCase {
  const char* name;
  Index inputs;
  Index outputs;
  Index side;
  Index taps;
  Index stride = 1;
  Index groups = 1;
};

constexpr ConvCase conv_cases[] = {
    {"stem-7x7", 3, 64, 224, 7, 2},
    {"3x3-64-56", 64, 64, 56, 3},
    {"3x3-128-28", 128, 128, 28, 3},
    {"3x3-256-14", 256, 256, 14, 3},
    {"3x3-512-7", 512, 512, 7, 3},
    {"3x3-stride2", 64, 128, 56, 3, 2},
    {"1x1-256-64", 256, 64, 56, 1},
    {"grouped-32", 128, 128, 56, 3, 1, 32},
    {"depthwise-144", 144, 144, 56, 3, 1, 144},
};

void conv(benchmark::State& state, const ConvCase& c, weft::Layout layout) {
  const auto x =
      normal_tensor(layout == weft::Layout::nhwc ? weft::Shape{1, c.side, c.side, c.inputs}
                                                 : weft::Shape{1, c.inputs, c.side, c.side},
                    1, layout);
  const auto w = normal_tensor({c.outputs, c.inputs / c.groups, c.taps, c.taps}, 2);
  const auto bias = normal_tensor({c.outputs}, 3);
  const Index pad = c.taps / 2;
  const weft::ConvOptions options{.bias = bias,
                                  .strides = {c.stride, c.stride},
                                  .pads = {pad, pad, pad, pad},
                                  .groups = c.groups,
                                  .activation = weft::Relu{}};
  weft::Context context{bench::context_options()};
  weft::Plan plan = weft::plan_conv(context, x.desc(), w, options);
  weft::Tensor<float> y{plan.output()};
  weft::Tensor<float> want{plan.output()};
  context.registry().set_priority("reference", 1);
  weft::conv(context, x, w, want, options);
  if (is_vectorised(state, plan.kernel())) {
    bench::measure(
        state, [&] { plan.run(x, y); },
        [&] { return weft::testing::compare(y, want, {.atol = 1e-3}).ok(); },
        2.0 * static_cast<double>(y.count() * w.count()) / static_cast<double>(c.outputs));
  }
}

/// The output has the first shape.
void add_row_case(const char* name, const char* op_name, const std::vector<weft::Shape>& shapes,
                  const weft::Attributes& attributes = {}) {
  bench::add(name, [=](benchmark::State& state) {
    weft::Context context{bench::context_options()};
    weft::Context reference;
    reference.registry().set_priority("reference", 1);
    std::vector<weft::Tensor<float>> tensors;
    tensors.reserve(shapes.size());
    for (const weft::Shape& shape : shapes) {
      tensors.push_back(normal_tensor(shape, static_cast<unsigned>(tensors.size())));
    }
    const std::vector<weft::InputView> inputs(tensors.begin(), tensors.end());
    weft::Tensor<float> y{shapes[0]};
    weft::Tensor<float> want{shapes[0]};
    const weft::Operator op = weft::find_operator(context, op_name);
    weft::call(reference, op, inputs, {want}, attributes);

    std::vector<weft::TensorDesc> descs;
    descs.reserve(inputs.size());
    for (const weft::InputView& input : inputs) {
      descs.push_back(input.desc());
    }
    weft::Plan plan = weft::plan(context, op, descs, attributes);
    if (is_vectorised(state, plan.kernel())) {
      bench::measure(
          state, [&] { plan.run(inputs, y); },
          [&] { return weft::testing::compare(y, want, {.atol = 1e-5, .rtol = 1e-5}).ok(); });
      state.SetBytesProcessed(state.iterations() * 2 * y.desc().bytes());
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(matmul<float>);
  bench::add_matmul_cases(matmul<double>);
  bench::add_matmul_cases(matmul<weft::Float16>);
  bench::add_matmul_cases(matmul<std::int8_t>);
  for (const ConvCase& shape : conv_cases) {
    bench::add(std::string{"conv/"} + shape.name,
               [=](benchmark::State& state) { conv(state, shape, weft::Layout::nchw); });
    bench::add(std::string{"conv-nhwc/"} + shape.name,
               [=](benchmark::State& state) { conv(state, shape, weft::Layout::nhwc); });
  }
  add_row_case("rows/softmax-128x1024", "softmax", {{128, 1024}});
  add_row_case("rows/softmax-8192x10", "softmax", {{8192, 10}});
  add_row_case("rows/softmax-channel", "softmax", {{1, 21, 64, 64}},
               weft::SoftmaxAttributes{.axis = 1});
  add_row_case("rows/layernorm-128x768", "layer_norm", {{128, 768}, {768}, {768}});
  add_row_case("rows/layernorm-2048x48", "layer_norm", {{2048, 48}, {48}, {48}});
  add_row_case("elementwise/add-channel", "add", {{8, 64, 14, 14}, {64, 1, 1}});
  add_row_case("elementwise/bias-relu", "bias_relu", {{128, 1024}, {1024}});
  return bench::run_weft(argc, argv);
}
