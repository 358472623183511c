// oneDNN's matmul and convolution, with constant weights in the layout that it prefers, and its
// softmax and layer norm.
#include <numeric>
#include <string_view>
#include <unordered_map>

#include <dnnl.hpp>

#include "../cases.hpp"
#include "../conv_cases.hpp"

namespace {

using dnnl::memory;

template <class T>
constexpr memory::data_type type_of(const bench::Aligned<T>& /*values*/) {
  using Type = memory::data_type;
  if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 4 ? Type::s32 : std::is_signed_v<T> ? Type::s8 : Type::u8;
  }
  return sizeof(T) == 4 ? Type::f32 : Type::f16;
}

template <class B>
void matmul(benchmark::State& state, bench::MatmulData<B>& d) {
  using Tag = memory::format_tag;
  const dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  const auto describe = [&](const auto& values, std::int64_t rows, std::int64_t columns,
                            bool any_layout = false) {
    return d.batch == 1
               ? memory::desc{{rows, columns}, type_of(values), any_layout ? Tag::any : Tag::ab}
               : memory::desc{{d.batch, rows, columns}, type_of(values), Tag::abc};
  };
  const dnnl::matmul::primitive_desc chosen{engine,
                                            describe(d.a, d.m, d.k),
                                            describe(d.b, d.k, d.n, d.constant_b),
                                            describe(d.c, d.m, d.n),
                                            {},
                                            true};
  if (!chosen) {
    state.SkipWithError("not on this processor");
    return;
  }
  memory b{describe(d.b, d.k, d.n), engine, d.b.data()};
  if (d.constant_b) {
    memory packed{chosen.weights_desc(), engine};
    dnnl::reorder{b, packed}.execute(stream, b, packed);
    b = packed;
  }
  const dnnl::matmul primitive{chosen};
  const std::unordered_map<int, memory> arguments{
      {DNNL_ARG_SRC, {chosen.src_desc(), engine, d.a.data()}},
      {DNNL_ARG_WEIGHTS, b},
      {DNNL_ARG_DST, {chosen.dst_desc(), engine, d.c.data()}}};
  state.SetLabel(chosen.impl_info_str());
  d.measure(state, [&] {
    primitive.execute(stream, arguments);
    stream.wait();
  });
}

/// Images are in the layout `tag`. For an NCHW case, getting them there and back is timed too.
template <class Primitive>
void convolve(benchmark::State& state, bench::ConvData& d, memory::format_tag tag) {
  using Tag = memory::format_tag;
  constexpr auto f32 = memory::data_type::f32;
  const dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  const memory::dims x_shape{1, d.inputs, d.side, d.side};
  const memory::dims y_shape{1, d.outputs, d.output_side(), d.output_side()};
  const memory::dims w_shape = d.groups == 1 ? memory::dims{d.outputs, d.inputs, d.taps, d.taps}
                                             : memory::dims{d.groups, d.outputs / d.groups,
                                                            d.inputs / d.groups, d.taps, d.taps};
  const memory::desc bias{{d.outputs}, f32, Tag::a};
  dnnl::post_ops relu;
  relu.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(relu);
  const typename Primitive::primitive_desc chosen{
      engine,
      dnnl::prop_kind::forward_inference,
      d.transposed ? dnnl::algorithm::deconvolution_direct : dnnl::algorithm::convolution_auto,
      {x_shape, f32, tag == Tag::nChw8c && d.inputs < 8 ? Tag::nchw : tag},
      {w_shape, f32, Tag::any},
      bias,
      {y_shape, f32, tag},
      {d.stride, d.stride},
      {d.pad(), d.pad()},
      {d.pad(), d.pad()},
      attributes,
      true};
  if (!chosen || std::string_view{chosen.impl_info_str()}.find("ref") != std::string_view::npos) {
    state.SkipWithError("no fast kernel for this layout");
    return;
  }

  struct Reorder {
    memory from;
    memory to;
    dnnl::reorder primitive{from, to};
  };
  const auto other = [&](const memory& given, const memory::desc& wanted) {
    return given.get_desc() == wanted ? given : memory{wanted, engine};
  };
  const auto perform = [&](Reorder& reorder) {
    if (reorder.from != reorder.to) {
      reorder.primitive.execute(stream, reorder.from, reorder.to);
      stream.wait();
    }
  };
  const Tag given = d.channels_last ? Tag::nhwc : Tag::nchw;
  const Tag w_tag = d.transposed ? Tag::iohw : d.groups == 1 ? Tag::oihw : Tag::goihw;
  const memory x{{x_shape, f32, given}, engine, d.x.data()};
  const memory w{{w_shape, f32, w_tag}, engine, d.w.data()};
  const memory y{{y_shape, f32, given}, engine, d.y.data()};
  Reorder weights{w, other(w, chosen.weights_desc())};
  Reorder in{x, other(x, chosen.src_desc())};
  Reorder out{other(y, chosen.dst_desc()), y};
  perform(weights);
  perform(in);
  const Primitive primitive{chosen};
  const std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, in.to},
                                                  {DNNL_ARG_WEIGHTS, weights.to},
                                                  {DNNL_ARG_BIAS, {bias, engine, d.bias.data()}},
                                                  {DNNL_ARG_DST, out.from}};
  state.SetLabel(chosen.impl_info_str());
  d.measure(
      state,
      [&] {
        d.channels_last ? void() : perform(in);
        primitive.execute(stream, arguments);
        stream.wait();
        d.channels_last ? void() : perform(out);
      },
      [&] { perform(out); });
}

/// Softmax, or else layer norm, along rows. The last row is checked.
void normalise_rows(benchmark::State& state, std::int64_t rows, std::int64_t length,
                    bool is_softmax) {
  const dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  bench::Floats x = bench::normal_values(rows * length, 1);
  bench::Floats scale = bench::normal_values(length, 2);
  bench::Floats shift = bench::normal_values(length, 3);
  bench::Floats y(x.size());
  const memory::desc matrix{{rows, length}, memory::data_type::f32, memory::format_tag::ab};
  const memory::desc row{{length}, memory::data_type::f32, memory::format_tag::a};
  std::unordered_map<int, memory> arguments{{DNNL_ARG_SRC, {matrix, engine, x.data()}},
                                            {DNNL_ARG_DST, {matrix, engine, y.data()}}};
  constexpr auto inference = dnnl::prop_kind::forward_inference;
  constexpr float epsilon = 1e-5F;
  dnnl::primitive primitive;
  if (is_softmax) {
    primitive = dnnl::softmax_forward{dnnl::softmax_forward::primitive_desc{
        engine, inference, dnnl::algorithm::softmax_accurate, matrix, matrix, 1}};
  } else {
    using Flags = dnnl::normalization_flags;
    primitive = dnnl::layer_normalization_forward{dnnl::layer_normalization_forward::primitive_desc{
        engine, inference, matrix, matrix, epsilon, Flags::use_scale | Flags::use_shift}};
    arguments.insert({{DNNL_ARG_SCALE, {row, engine, scale.data()}},
                      {DNNL_ARG_SHIFT, {row, engine, shift.data()}}});
  }

  const auto right = [&] {
    const auto mean_of = [&](const auto& f) {
      return std::transform_reduce(x.end() - length, x.end(), 0.0, std::plus{}, f) /
             static_cast<double>(length);
    };
    const double mean = mean_of([](double v) { return v; });
    const double variance = mean_of([&](double v) { return (v - mean) * (v - mean); });
    const double total =
        mean_of([](double v) { return std::exp(v); }) * static_cast<double>(length);
    const double want =
        is_softmax
            ? std::exp(x.back()) / total
            : (x.back() - mean) / std::sqrt(variance + epsilon) * scale.back() + shift.back();
    return std::abs(y.back() - want) <= (is_softmax ? 1e-4 * want : 1e-4);
  };
  bench::measure(
      state,
      [&] {
        primitive.execute(stream, arguments);
        stream.wait();
      },
      right);
}

void add_layout(const char* way, memory::format_tag tag) {
  bench::add_conv_cases(
      [=](benchmark::State& state, bench::ConvData& data) {
        data.transposed ? convolve<dnnl::deconvolution_forward>(state, data, tag)
                        : convolve<dnnl::convolution_forward>(state, data, tag);
      },
      way);
}

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(matmul<float>);
  bench::add_matmul_cases(matmul<weft::Float16>);
  bench::add_matmul_cases(matmul<std::int8_t>);
  add_layout("#any", memory::format_tag::any);
  add_layout("#nhwc", memory::format_tag::nhwc);
  add_layout("#blocked", memory::format_tag::nChw8c);
  for (const bench::SweptCase& rows : bench::swept_cases("sweep-rows/")) {
    bench::add(rows.name, [=](benchmark::State& state) {
      normalise_rows(state, rows.sizes[0], rows.sizes[1],
                     rows.name.starts_with("sweep-rows/softmax"));
    });
  }
  const dnnl::version_t* version = dnnl::version();
  return bench::run_all(argc, argv,
                        std::to_string(version->major) + "." + std::to_string(version->minor));
}
