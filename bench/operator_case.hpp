// Times any of weft's operators, after checking it against the reference.
#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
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

/// A case's tensors and right result. The reference is slow, so they are made only once.
struct OperatorData {
  std::vector<weft::Tensor<float>> inputs;
  weft::AnyTensor want;

  OperatorData(const weft::Operator& op, const std::vector<weft::TensorDesc>& descs,
               const weft::Attributes& attributes, const weft::TensorDesc& output)
      : want{output} {
    const std::string_view name = op.contract->name;
    for (const weft::TensorDesc& desc : descs) {
      auto& input = inputs.emplace_back(
          normal_tensor(desc.shape(), static_cast<unsigned>(inputs.size()), desc.layout()));
      if (name == "log" || name == "pow") {  // As in the corpus.
        std::ranges::transform(input, input.begin(), [](float x) { return std::abs(x) + 0.01F; });
      }
    }
    weft::Context reference;
    reference.registry().set_priority("reference", 1);
    weft::call(reference, op, {inputs.begin(), inputs.end()}, {want}, attributes);
  }
};

inline void add_operator_case(const std::string& name, const char* op_name,
                              const std::vector<weft::TensorDesc>& descs,
                              const weft::Attributes& attributes = {}) {
  add(name, [=, data = std::make_shared<std::optional<OperatorData>>()](benchmark::State& state) {
    const weft::Context context{context_options()};
    const weft::Operator op = weft::find_operator(context, op_name);
    weft::Plan plan = weft::plan(context, op, descs, attributes);
    const OperatorData& given =
        *data ? **data : data->emplace(op, descs, attributes, plan.output());
    weft::AnyTensor y{plan.output()};
    // A sum's error grows with the root of its length.
    const double terms = static_cast<double>(descs[0].count()) / static_cast<double>(y.count());
    const weft::testing::Tolerance tolerance{.atol = std::max(1e-5, 1e-6 * std::sqrt(terms)),
                                             .rtol = 1e-5};
    if (is_vectorised(state, plan.kernel())) {
      measure(
          state, [&] { plan.run(given.inputs, y); },
          [&] { return weft::testing::compare(y, given.want, tolerance).ok(); });
      state.SetBytesProcessed(state.iterations() * (descs[0].bytes() + y.desc().bytes()));
    }
  });
}

inline void add_float_case(const std::string& name, const char* op_name,
                           const std::vector<weft::Shape>& shapes,
                           const weft::Attributes& attributes = {}) {
  std::vector<weft::TensorDesc> descs;
  descs.reserve(shapes.size());
  for (const weft::Shape& shape : shapes) {
    descs.emplace_back(weft::DType::f32, shape);
  }
  add_operator_case(name, op_name, descs, attributes);
}

}  // namespace bench
