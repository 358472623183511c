// top_k: the k largest, or smallest, elements of each line along an axis, best first, and their
// indices. Of equal elements the one with the lower index comes first. NaN is the largest number.
#pragma once

#include <algorithm>
#include <cstring>

#include <weft/ops/select/order.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/single_index.hpp>

namespace weft {

struct TopKAttributes {
  Index k = 1;
  int axis = -1;
  bool largest = true;
};

namespace detail {

inline TensorDesc infer_top_k(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<TopKAttributes>();
  const int axis = checked_axis("top_k", attributes.axis, x);
  if (x.dtype() == DType::boolean) {
    fail({"top_k: it takes numbers, but got ", x});
  }
  if (attributes.k < 0 || attributes.k > x.size(axis)) {
    fail({"top_k: k is ", attributes.k, ", but can be 0 to the size of axis ", axis, " of ", x});
  }
  Shape shape = x.shape();
  shape[axis] = attributes.k;
  return {output == 0 ? x.dtype() : DType::i64, shape};
}

inline double top_k_cost(const Problem& problem) {
  const auto& attributes = problem.attributes<TopKAttributes>();
  return static_cast<double>(problem.input(0).size(attributes.axis)) * sorting_steps(attributes.k) /
         static_cast<double>(larger(attributes.k, 1));
}

/// Without `sorted` any order would do, so the sorted one does.
WEFT_COLD inline Attributes read_top_k(const NodeReader& node) {
  return TopKAttributes{.axis = node.axis(-1), .largest = node.flag("largest", true)};
}

WEFT_UNIQUE inline constexpr Contract top_k_contract{
    .name = "top_k",
    .inputs = {{"x"}},
    .outputs = {{"values"}, {.name = "indices", .optional = true}},
    .attributes = &attribute_type<TopKAttributes>,
    .infer = infer_top_k,
    .node = {.op = "TopK",
             .attributes = "axis largest sorted",
             .read = read_top_k,
             .onnx_attributes = "k"},
    .shape_operands = {{"k", 1, set_index<TopKAttributes, &TopKAttributes::k>, true}},
    .cost = top_k_cost,
    .demands_sizes = true,
    .types = {.inputs = {number_types}, .outputs = {DType::none, DType::i64}},
};

namespace reference {

inline void plan_top_k(const Problem& problem, KernelPlan& plan) {
  const Index length = problem.input(0).size(problem.attributes<TopKAttributes>().axis);
  plan.workspace_bytes =
      problem.output(0).count() == 0 ? 0 : checked_product(length, sizeof(KeyedIndex));
}

inline RunStatus run_top_k(const Call& call) noexcept {
  const auto& attributes = call.attributes<TopKAttributes>();
  const TensorDesc& x = call.input(0);
  const int axis = (attributes.axis + x.rank()) % x.rank();
  const Index bytes = size_of(x.dtype());
  auto* keyed = reinterpret_cast<KeyedIndex*>(call.workspace);
  Shape lines = x.shape();
  lines[axis] = smaller(attributes.k, 1);
  for_each_index({x.dtype(), lines}, [&](Dims index) {
    const std::byte* line = element_at(call.inputs[0], index);
    for (Index i = 0; i < x.size(axis); ++i) {
      const std::uint64_t key = sort_key(x.dtype(), line, i * x.stride(axis));
      keyed[i] = {attributes.largest ? ~key : key, i};
    }
    std::partial_sort(keyed, keyed + attributes.k, keyed + x.size(axis));
    for (; index[axis] < attributes.k; ++index[axis]) {
      const Index chosen = keyed[index[axis]].index;
      std::memcpy(element_at(call.outputs[0], index), line + chosen * x.stride(axis) * bytes,
                  bytes);
      if (call.output(1).present()) {
        set_integer_at(DType::i64, element_at(call.outputs[1], index), 0, chosen);
      }
    }
  });
  return {};
}

inline constexpr Kernel top_k{
    .name = "top_k.any.reference", .backend = "reference", .plan = plan_top_k, .run = run_top_k};

}  // namespace reference
}  // namespace detail
}  // namespace weft
