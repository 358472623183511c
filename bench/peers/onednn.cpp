// oneDNN's matmul primitive, with constant weights in the layout that it prefers.
#include <unordered_map>

#include <dnnl.hpp>

#include "../cases.hpp"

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

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(matmul<float>);
  bench::add_matmul_cases(matmul<weft::Float16>);
  bench::add_matmul_cases(matmul<std::int8_t>);
  const dnnl::version_t* version = dnnl::version();
  return bench::run_all(argc, argv,
                        std::to_string(version->major) + "." + std::to_string(version->minor));
}
