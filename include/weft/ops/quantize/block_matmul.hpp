// Products with quantised weights, and rows of them as reals. weight_format.hpp describes `w`.
//
//   block_matmul   y = activation(a w^T + bias + residual), where a is [..., depth], w has a row
//                  for each column of y, and the bias and the residual broadcast to y
//   block_gather   y = the rows of w that `indices` names, or without indices all of them
//
// All but w and the indices is f32. With `norm_scale`, a product takes the RMS norm of a, with that
// scale, in the place of a. A gated one has twice the rows in w, and no addends:
//
//   y = activation(a gate^T) * (a up^T),  where w is the rows of `gate` and then those of `up`
#pragma once

#include <cstdint>
#include <string>

#include <weft/ops/gemm/matmul_shape.hpp>
#include <weft/ops/quantize/weight_format.hpp>
#include <weft/registry/bad_index.hpp>

namespace weft {

struct BlockMatmulAttributes {
  WeightFormat format = {};
  Index depth = 0;  ///< How many weights a row has.
  BlockActivations activations = BlockActivations::int8;
  Activation activation = {};
  bool is_gated = false;
  float epsilon = 0;  ///< Of the norm.
};

struct BlockGatherAttributes {
  WeightFormat format = {};
  Index depth = 0;
  bool zeros_outside =
      false;  ///< Whether an index that is out of range gives zeros, or is a fault.
};

namespace detail {

/// Int8 activations are from minus this to this.
inline constexpr float highest_level = 127;
/// A run whose largest magnitude is below this counts as zeros, since its reciprocal could
/// overflow.
inline constexpr float least_leveled_magnitude = 0x1p-100F;

/// The fast kernels take a gated product whose columns are a multiple of this, and so of a panel.
inline constexpr Index gated_columns_step = 64;

/// A valid problem as a loop over matrices of rows.
struct BlockMatmulShape {
  /// The places of the operands among the offsets.
  enum { of_a, of_bias, of_residual, of_y };

  Loop<4> batch;
  Matrix matrices[4];

  WEFT_INLINE explicit BlockMatmulShape(const Problem& problem) {
    const TensorDesc* operands[] = {&problem.input(0), &problem.input(2), &problem.input(3),
                                    &problem.output(0)};
    const TensorDesc& y = problem.output(0);
    const int last = y.rank() - 1;
    for (int axis = 0; axis < last; ++axis) {
      Offsets<4> strides;
      for (int i = 0; i < 4; ++i) {
        strides.of[i] = stride_along(*operands[i], axis, last);
      }
      batch.add(y.size(axis), strides);
    }
    const Loop<4>::Axis rows = batch.take_inner();
    for (int i = 0; i < 4; ++i) {
      const Index columns = i == of_a ? operands[i]->size(-1) : y.size(-1);
      matrices[i] = {rows.size, columns, rows.strides[i],
                     columns <= 1 ? 1 : stride_along(*operands[i], last, last)};
    }
  }
};

inline TensorDesc infer_block_matmul(const Problem& problem, int /*output*/) {
  constexpr const char* op = "block_matmul";
  const auto& attributes = problem.attributes<BlockMatmulAttributes>();
  const TensorDesc& a = problem.input(0);
  within({op}, [&] { check_weight_rows(attributes.format, problem.input(1), attributes.depth); });
  if (a.dtype() != DType::f32 || a.rank() == 0 || a.size(-1) != attributes.depth) {
    fail({op, ": a is ", a, ", but must be f32, with rows of ", attributes.depth,
          " as the weights have"});
  }
  Shape shape = a.shape();
  const Index rows = problem.input(1).size(0);
  if (attributes.is_gated &&
      (rows % 2 != 0 || problem.input(2).present() || problem.input(3).present())) {
    fail({op, ": a gated product has an even number of rows in w, and no bias or residual"});
  }
  if (const TensorDesc& scale = problem.input(4);
      scale.present() &&
      (!can_hold(scale, {DType::f32, {attributes.depth}}) || !(attributes.epsilon >= 0))) {
    fail({op, ": norm_scale is ", scale, ", but must be f32[", attributes.depth,
          "], with an epsilon that is not negative"});
  }
  shape[a.rank() - 1] = attributes.is_gated ? rows / 2 : rows;
  check_same_dtype(op, "bias", problem.input(2), a);
  check_same_dtype(op, "residual", problem.input(3), a);
  check_addends(op, problem, shape);
  return {DType::f32, shape};
}

WEFT_UNIQUE inline constexpr Contract block_matmul_contract{
    .name = "block_matmul",
    .inputs = {{"a"},
               {"w"},
               {.name = "bias", .optional = true},
               {.name = "residual", .optional = true, .in_place = true},
               {.name = "norm_scale", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BlockMatmulAttributes>,
    .infer = infer_block_matmul,
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(0).size(-1)); },
    .types = {.inputs = {only(DType::f32), only(DType::u8)}, .alike = 0b11101},
};

inline TensorDesc infer_block_gather(const Problem& problem, int /*output*/) {
  constexpr const char* op = "block_gather";
  const auto& attributes = problem.attributes<BlockGatherAttributes>();
  const TensorDesc& indices = problem.input(0);
  within({op}, [&] { check_weight_rows(attributes.format, problem.input(1), attributes.depth); });
  if (indices.present() &&
      ((only(indices.dtype()) & index_types) == 0 || indices.rank() == max_rank)) {
    fail({op, ": indices must be i32 or i64, with fewer than ", max_rank, " axes, but are ",
          indices});
  }
  Shape shape = indices.present() ? indices.shape() : Shape{problem.input(1).size(0)};
  shape.push_back(attributes.depth);
  return {DType::f32, shape};
}

inline constexpr const char* row_out_of_range = "an index is out of range";

WEFT_COLD inline std::string locate_bad_row(const Problem& problem) {
  const Index rows = problem.input(1).size(0);
  const IndexRange allowed{-rows, rows - 1};
  const BadIndex bad{"indices", problem.inputs[0], {&allowed, 1}};
  return bad.is_found ? join({bad, ", but w has ", rows, " rows"}) : "";
}

/// w is the second input, as a product's is, so that the two can share its packed form.
WEFT_UNIQUE inline constexpr Contract block_gather_contract{
    .name = "block_gather",
    .inputs = {{.name = "indices", .optional = true}, {.name = "w", .access = Access::some}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<BlockGatherAttributes>,
    .infer = infer_block_gather,
    .types = {.inputs = {index_types, only(DType::u8)}, .outputs = {DType::f32}},
    .locate_fault = locate_bad_row,
};

/// The rows that a valid gather reads, and where in y each goes.
class GatheredRows {
 public:
  WEFT_INLINE explicit GatheredRows(const Problem& problem) {
    const TensorDesc& y = problem.output(0);
    for (int axis = 0; axis + 1 < y.rank(); ++axis) {
      loop_.add(y.size(axis), {problem.input(0).stride(axis), y.stride(axis)});
    }
  }

  [[nodiscard]] WEFT_INLINE Index count() const { return loop_.count(); }
  [[nodiscard]] WEFT_INLINE Index offset_in_y(Index i) const { return loop_.at(i)[1]; }

  /// Its number in w, or -1 if its index is out of range.
  [[nodiscard]] WEFT_INLINE Index row(const Problem& problem, Index i) const {
    const Index rows = problem.input(1).size(0);
    const DType type = problem.input(0).dtype();
    const Index at = loop_.at(i)[0];
    Index index = type == DType::none  ? i
                  : type == DType::i32 ? problem.input_data<std::int32_t>(0)[at]
                                       : problem.input_data<Index>(0)[at];
    index += index < 0 ? rows : 0;
    return index < 0 || index >= rows ? -1 : index;
  }

  /// Its blocks, or null.
  [[nodiscard]] WEFT_INLINE const std::uint8_t* bytes(const Problem& problem, Index i) const {
    const Index index = row(problem, i);
    return index < 0 ? nullptr
                     : problem.input_data<std::uint8_t>(1) + index * problem.input(1).stride(0);
  }

 private:
  Loop<2> loop_;
};

}  // namespace detail
}  // namespace weft
