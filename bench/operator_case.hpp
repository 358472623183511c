// Times any of weft's operators, after checking it against the reference.
#pragma once

#include <string>
#include <vector>

#include <weft/testing/compare.hpp>
#include <weft/weft.hpp>

#include "setup.hpp"

namespace bench {

inline weft::Tensor<float> normal_tensor(const weft::Shape& shape, unsigned seed,
                                         weft::Layout layout = weft::Layout::plain) {
  weft::Tensor<float> tensor{shape, layout};
  std::ranges::copy(normal_values(tensor.count(), seed), tensor.begin());
  return tensor;
}

inline bool is_vectorised(benchmark::State& state, std::string_view kernel) {
  state.SetLabel(std::string{kernel});
  if (kernel.ends_with("reference")) {
    state.SkipWithError("the reference kernel was chosen");
  }
  return !state.error_occurred();
}

inline void add_operator_case(const std::string& name, const char* op_name,
                              const std::vector<weft::TensorDesc>& descs,
                              const weft::Attributes& attributes = {}) {
  add(name, [=](benchmark::State& state) {
    const weft::Context context{context_options()};
    weft::Context reference;
    reference.registry().set_priority("reference", 1);
    std::vector<weft::Tensor<float>> tensors;
    tensors.reserve(descs.size());
    for (const weft::TensorDesc& desc : descs) {
      tensors.push_back(
          normal_tensor(desc.shape(), static_cast<unsigned>(tensors.size()), desc.layout()));
    }
    const std::vector<weft::InputView> inputs(tensors.begin(), tensors.end());
    const weft::Operator op = weft::find_operator(context, op_name);
    weft::Plan plan = weft::plan(context, op, descs, attributes);
    weft::Tensor<float> y{plan.output()};
    weft::Tensor<float> want{plan.output()};
    weft::call(reference, op, inputs, {want}, attributes);
    if (is_vectorised(state, plan.kernel())) {
      measure(
          state, [&] { plan.run(inputs, y); },
          [&] { return weft::testing::compare(y, want, {.atol = 1e-5, .rtol = 1e-5}).ok(); });
      state.SetBytesProcessed(state.iterations() * (descs[0].bytes() + y.desc().bytes()));
    }
  });
}

}  // namespace bench
