// weft's kernels. Each case's label names the kernel that ran.
#include <weft/block_matmul.hpp>

#include "block_cases.hpp"
#include "cases.hpp"
#include "images.hpp"
#include "tensors.hpp"

namespace {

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
  if (!bench::is_vectorised(state, plan.kernel())) {
    return;
  }
  if (data.constant_b) {
    data.measure(state, [&] { plan.run(a, c); });
  } else {
    data.measure(state, [&] { plan.run({a, b}, c); });
  }
}

void block_matmul(benchmark::State& state, bench::BlockData& data) {
  const weft::Context context{bench::context_options()};
  const weft::TensorView<float> a{data.a.data(), {data.m, data.k}};
  const weft::TensorView<float> y{data.y.data(), {data.m, data.n}};
  const weft::QuantizedWeights w{
      "w",
      data.format,
      {data.n, data.k},
      weft::TensorView<std::uint8_t>{data.w.data(), {data.weight_bytes()}}};
  const bool is_fp32 = bench::setting("BENCH_ACTIVATIONS", "int8") == "fp32";
  weft::Plan plan = weft::plan_block_matmul(
      context, a.desc(), weft::pack_block_matmul(context, w),
      {is_fp32 ? weft::BlockActivations::fp32 : weft::BlockActivations::int8});
  if (bench::is_vectorised(state, plan.kernel())) {
    data.measure(
        state, [&] { plan.run(a, y); }, y.data());
  }
}

void add_attention_cases() {
  const auto attend = [](const char* name, const weft::Shape& q, const weft::Shape& kv,
                         weft::Causal causal = weft::Causal::none) {
    bench::add_float_case(name, "attention", {q, kv, kv}, weft::AttentionAttributes{causal});
  };
  attend("attention/encoder-128", {1, 12, 128, 64}, {1, 12, 128, 64});
  attend("attention/causal-1024", {1, 12, 1024, 64}, {1, 12, 1024, 64},
         weft::Causal::from_first_key);
  attend("attention/decode-grouped-4096", {1, 16, 1, 128}, {1, 4, 4096, 128});
  bench::add_float_case("attention/rmsnorm-32x4096", "rms_norm", {{32, 4096}, {4096}});
  bench::add_float_case("attention/bias-gelu", "bias_gelu", {{128, 1536}, {1536}});
  bench::add_float_case("attention/cdist", "cdist", {{256, 128}, {1024, 128}},
                        weft::CdistAttributes{weft::Metric::squared_euclidean});
  attend("attention-odd/encoder-197", {2, 6, 197, 40}, {2, 6, 197, 40});
  attend("attention-odd/decode-777", {1, 12, 1, 80}, {1, 12, 777, 80});
  bench::add_float_case("attention-odd/instancenorm-64-57", "group_norm",
                        {{1, 64, 57, 57}, {64}, {64}});
  bench::add_float_case("attention-odd/groupnorm-320-32", "group_norm",
                        {{1, 320, 32, 32}, {320}, {320}}, weft::GroupNormAttributes{32});
}

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(matmul<float>);
  bench::add_matmul_cases(matmul<double>);
  bench::add_matmul_cases(matmul<weft::Float16>);
  bench::add_matmul_cases(matmul<std::int8_t>);
  bench::add_block_cases(block_matmul);
  bench::add_image_cases();
  bench::add_float_case("rows/softmax-128x1024", "softmax", {{128, 1024}});
  bench::add_float_case("rows/softmax-8192x10", "softmax", {{8192, 10}});
  bench::add_float_case("rows/softmax-channel", "softmax", {{1, 21, 64, 64}},
                        weft::SoftmaxAttributes{.axis = 1});
  bench::add_float_case("rows/layernorm-128x768", "layer_norm", {{128, 768}, {768}, {768}});
  bench::add_float_case("rows/layernorm-2048x48", "layer_norm", {{2048, 48}, {48}, {48}});
  bench::add_tensor_cases();
  add_attention_cases();
  return bench::run_weft(argc, argv);
}
