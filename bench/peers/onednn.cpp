// oneDNN's matmul primitive, with constant weights in the layout that it prefers.
#include <unordered_map>

#include <dnnl.hpp>

#include "../cases.hpp"

namespace {

void matmul(benchmark::State& state, bench::MatmulData& d) {
  using dnnl::memory;
  using Tag = memory::format_tag;
  const dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  const auto describe = [&](std::int64_t rows, std::int64_t columns, bool any_layout = false) {
    return d.batch == 1 ? memory::desc{{rows, columns},
                                       memory::data_type::f32,
                                       any_layout ? Tag::any : Tag::ab}
                        : memory::desc{{d.batch, rows, columns}, memory::data_type::f32, Tag::abc};
  };
  const dnnl::matmul::primitive_desc chosen{engine, describe(d.m, d.k),
                                            describe(d.k, d.n, d.constant_b), describe(d.m, d.n)};
  memory b{describe(d.k, d.n), engine, d.b.data()};
  if (d.constant_b) {
    memory packed{chosen.weights_desc(), engine};
    dnnl::reorder{b, packed}.execute(stream, b, packed);
    b = packed;
  }
  const dnnl::matmul primitive{chosen};
  const std::unordered_map<int, memory> arguments{
      {DNNL_ARG_SRC, {describe(d.m, d.k), engine, d.a.data()}},
      {DNNL_ARG_WEIGHTS, b},
      {DNNL_ARG_DST, {describe(d.m, d.n), engine, d.c.data()}}};
  state.SetLabel(chosen.impl_info_str());
  bench::measure(state, d, [&] {
    primitive.execute(stream, arguments);
    stream.wait();
  });
}

}  // namespace

int main(int argc, char** argv) {
  bench::add_matmul_cases(matmul);
  const dnnl::version_t* version = dnnl::version();
  return bench::run_all(argc, argv,
                        std::to_string(version->major) + "." + std::to_string(version->minor));
}
