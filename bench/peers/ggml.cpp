// ggml's product with quantised weights: as they are, and in each buffer type that repacks them.
#include <memory>

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml-cpp.h>
#include <ggml-cpu.h>

#include "../block_cases.hpp"

namespace {

ggml_type type_of(weft::WeightEncoding encoding) {
  constexpr ggml_type types[] = {GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1,
                                 GGML_TYPE_Q8_0, GGML_TYPE_Q4_K, GGML_TYPE_Q5_K, GGML_TYPE_Q6_K};
  return types[static_cast<int>(encoding) - 1];
}

ggml_context_ptr new_context() {
  return ggml_context_ptr{
      ggml_init({8 * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true})};
}

/// The first of the processor's own buffer types that takes this product, as llama.cpp chooses it.
ggml_backend_buffer_type_t repacking_type(ggml_backend_t backend, ggml_tensor* w,
                                          const ggml_tensor* y) {
  ggml_backend_dev_t device = ggml_backend_get_device(backend);
  const auto list_types =
      reinterpret_cast<ggml_backend_dev_get_extra_bufts_t>(ggml_backend_reg_get_proc_address(
          ggml_backend_dev_backend_reg(device), "ggml_backend_dev_get_extra_bufts"));
  for (ggml_backend_buffer_type_t* type = list_types(device); *type != nullptr; ++type) {
    const ggml_backend_buffer_ptr empty{ggml_backend_buft_alloc_buffer(*type, 0)};
    w->buffer = empty.get();
    const bool takes_it = ggml_backend_dev_supports_op(device, y);
    w->buffer = nullptr;
    if (takes_it) {
      return *type;
    }
  }
  return ggml_backend_cpu_buffer_type();
}

template <bool repacks>
void multiply(benchmark::State& state, bench::BlockData& data) {
  const ggml_backend_ptr backend{ggml_backend_cpu_init()};
  ggml_backend_cpu_set_n_threads(backend.get(), bench::context_options().threads);
  const ggml_context_ptr weights = new_context();
  const ggml_context_ptr values = new_context();
  ggml_tensor* w = ggml_new_tensor_2d(weights.get(), type_of(data.format.encoding), data.k, data.n);
  ggml_tensor* a = ggml_new_tensor_2d(values.get(), GGML_TYPE_F32, data.k, data.m);
  ggml_tensor* y = ggml_mul_mat(values.get(), w, a);
  ggml_backend_buffer_type_t type =
      repacks ? repacking_type(backend.get(), w, y) : ggml_backend_cpu_buffer_type();
  const ggml_backend_buffer_ptr of_weights{
      ggml_backend_alloc_ctx_tensors_from_buft(weights.get(), type)};
  const ggml_backend_buffer_ptr of_values{
      ggml_backend_alloc_ctx_tensors(values.get(), backend.get())};
  ggml_backend_tensor_set(w, data.w.data(), 0, ggml_nbytes(w));
  ggml_backend_tensor_set(a, data.a.data(), 0, ggml_nbytes(a));
  ggml_cgraph* graph = ggml_new_graph(values.get());
  ggml_build_forward_expand(graph, y);
  state.SetLabel(ggml_backend_buft_name(type));
  data.measure(
      state, [&] { ggml_backend_graph_compute(backend.get(), graph); },
      static_cast<const float*>(y->data));
}

}  // namespace

int main(int argc, char** argv) {
  ggml_log_set([](ggml_log_level /*level*/, const char* /*text*/, void* /*data*/) {}, nullptr);
  bench::add_block_cases(multiply<false>);
  bench::add_block_cases(multiply<true>, "#repacked");
  return bench::run_all(argc, argv, ggml_version());
}
