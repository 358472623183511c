// multinomial: draws classes from each row of logits, in proportion to exp(logit). A uniform draw
// is looked up among the row's running sums.
#pragma once

#include <algorithm>
#include <cmath>

#include <weft/maths/portable_exp.hpp>
#include <weft/ops/random/nodes.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail {

inline DType multinomial_type(const void* attributes, const DType* /*inputs*/) {
  const DType chosen_type = static_cast<const RandomAttributes*>(attributes)->type;
  return chosen_type == DType::none ? DType::i32 : chosen_type;
}

inline TensorDesc infer_multinomial(const Problem& problem, int /*output*/) {
  const TensorDesc& logits = problem.input(0);
  const Index samples = problem.attributes<RandomAttributes>().samples;
  const DType type = multinomial_type(problem.attribute_data, nullptr);
  check_floating("multinomial", logits);
  if (logits.rank() != 2 || logits.size(1) == 0) {
    fail({"multinomial: logits must be a matrix with a column for each class, but is ", logits});
  }
  if ((only(type) & index_types) == 0 || samples < 0) {
    fail({"multinomial: it draws 0 or more of i32 or i64, but is asked for ", samples, " of ",
          type});
  }
  return {type, {logits.size(0), samples}};
}

WEFT_COLD inline Attributes read_multinomial(const NodeReader& node) {
  RandomAttributes attributes = read_seed_and_type(node);
  attributes.samples = node.integer("sample_size", 1);
  return attributes;
}

WEFT_UNIQUE inline constexpr Contract multinomial_contract{
    .name = "multinomial",
    .inputs = {{"logits"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RandomAttributes>,
    .infer = infer_multinomial,
    .node = {"Multinomial", "dtype sample_size seed", read_multinomial},
    .cost = [](const Problem& /*problem*/) { return work_per_draw; },
    .types = {.inputs = {real_types}, .result = multinomial_type},
};

namespace reference {

inline RunStatus run_multinomial(const Call& call) noexcept {
  const auto& attributes = call.attributes<RandomAttributes>();
  const TensorDesc& logits = call.input(0);
  const TensorDesc& y = call.output(0);
  const Index classes = logits.size(1);
  auto* sums = reinterpret_cast<double*>(call.workspace);
  for (Index row = 0; row < logits.size(0); ++row) {
    for (Index i = 0; i < classes; ++i) {
      sums[i] = Input{call, 0}[row * logits.stride(0) + i * logits.stride(1)];
    }
    const double highest = *std::max_element(sums, sums + classes);
    double total = 0;
    for (Index i = 0; i < classes; ++i) {
      total += portable::exp(sums[i] - highest).value;
      sums[i] = total;
    }
    if (std::isnan(total)) {
      return {"a row of logits has NaN or +inf, or only -inf"};
    }
    for (Index i = 0; i < attributes.samples; ++i) {
      const auto [high, low] = random_words(attributes.seed.value_or(0), row * y.size(1) + i);
      const double draw = total * random_fraction(high, low, DType::f64);
      set_integer_at(y.dtype(), call.outputs[0].data, row * y.stride(0) + i * y.stride(1),
                     std::upper_bound(sums, sums + classes - 1, draw) - sums);
    }
  }
  return {};
}

inline constexpr Kernel multinomial{
    .name = "multinomial.any.reference",
    .backend = "reference",
    .plan =
        [](const Problem& problem, KernelPlan& plan) {
          plan.workspace_bytes = problem.input(0).size(1) * sizeof(double);
        },
    .run = run_multinomial,
};

}  // namespace reference
}  // namespace weft::detail
