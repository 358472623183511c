// padding_mask: turns any of the masks of ONNX Runtime's attention operators into one that
// `attention` adds to its scores. That has 0 for a key that counts, and `filter` for padding.
//
//   [batch], [3 * batch + 2]   where each batch's keys end; what follows those numbers is ignored
//   [2 * batch]                the same, and then where they start
//   [batch, key]               positive for a key that counts; either size may be 1
//   [batch, query, key]        the same for each query
//   [batch, 1, most, most]     the same for each position of a longest sequence
//
// It reads only the shapes of q, k and past_k, which are attention's.
#pragma once

#include <weft/core/matrix.hpp>
#include <weft/core/values.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail {

struct PaddingMaskAttributes {
  double filter = -10000;
};

struct PaddingShape {
  Index batch;
  Index queries;
  Index past;
  Index keys;

  explicit PaddingShape(const Problem& problem)
      : batch{problem.input(1).size(0)},
        queries{problem.input(1).size(-2)},
        past{problem.input(3).present() ? problem.input(3).size(-2) : 0},
        keys{past + problem.input(2).size(-2)} {}

  [[nodiscard]] bool takes(const TensorDesc& mask) const {
    const Index first = mask.size(0);
    const Index last = mask.size(-1);
    switch (mask.rank()) {
      case 1:
        return first == batch || first == 2 * batch || first == 3 * batch + 2;
      case 2:
        return (first == batch || first == 1) && (last == keys || last == 1);
      case 3:
        return mask.shape() == Shape{batch, queries, keys};
      default:
        return mask.shape() == Shape{batch, 1, last, last} && last >= larger(keys, past + queries);
    }
  }
};

inline TensorDesc infer_padding_mask(const Problem& problem, int /*output*/) {
  const TensorDesc& mask = problem.input(0);
  const PaddingShape shape{problem};
  check_floating("padding_mask", problem.input(1));
  if ((only(mask.dtype()) & index_types) == 0 || !shape.takes(mask)) {
    fail({"padding_mask: the mask is ", mask, ", which is no mask of i32 or i64 for a batch of ",
          shape.batch, " with ", shape.queries, " queries and ", shape.keys, " keys"});
  }
  return {problem.input(1).dtype(),
          {shape.batch, 1, mask.rank() > 2 ? shape.queries : 1, shape.keys}};
}

WEFT_UNIQUE inline constexpr Contract padding_mask_contract{
    .name = "padding_mask",
    .inputs = {{"mask"},
               {.name = "q", .access = Access::shape},
               {.name = "k", .access = Access::shape},
               {.name = "past_k", .optional = true, .access = Access::shape}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PaddingMaskAttributes>,
    .infer = infer_padding_mask,
    .types = {.inputs = {index_types, real_types}, .alike = 0b10},
};

namespace reference {

inline RunStatus run_padding_mask(const Call& call) noexcept {
  const PaddingShape shape{call};
  const TensorDesc& mask = call.input(0);
  const TensorDesc& y = call.output(0);
  const auto read = [&](Index offset) {
    return integer_at(mask.dtype(), call.inputs[0].data, offset);
  };
  const auto counts = [&](Index batch, Index query, Index key) {
    if (mask.rank() == 1) {
      const bool has_starts = mask.size(0) == 2 * shape.batch;
      const Index start = has_starts ? read((shape.batch + batch) * mask.stride(0)) : 0;
      return start <= key && key < read(batch * mask.stride(0));
    }
    const Index row = mask.rank() == 4 ? shape.past + query : query;
    return read(batch * mask.stride(0) + last_two_axes(mask).offset(row, key)) > 0;
  };
  const double filter = call.attributes<PaddingMaskAttributes>().filter;
  for (Index batch = 0; y.count() > 0 && batch < shape.batch; ++batch) {
    for (Index query = 0; query < y.size(2); ++query) {
      for (Index key = 0; key < shape.keys; ++key) {
        set_value_at(y.dtype(), call.outputs[0].data,
                     batch * y.stride(0) + last_two_axes(y).offset(query, key),
                     counts(batch, query, key) ? 0 : filter);
      }
    }
  }
  return {};
}

inline constexpr Kernel padding_mask{
    .name = "padding_mask.any.reference", .backend = "reference", .run = run_padding_mask};

}  // namespace reference
}  // namespace weft::detail
