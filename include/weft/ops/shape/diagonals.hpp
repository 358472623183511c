// A Toeplitz matrix is constant along each diagonal, as a causal mask is. So a vector can hold it,
// from the bottom left corner to the top right, and a view with a row stride of -1 shows it whole:
//
//   a b c d e        c d e       diagonal_offsets gives -2 -1 0 1 2
//                    b c d
//                    a b c
//
// graph/passes/compress_diagonals.hpp uses these.
#pragma once

#include <weft/registry/kernel.hpp>

namespace weft::detail {

/// Of the matrices in the last two axes.
inline Index diagonal_count(const TensorDesc& matrices) {
  return larger(matrices.size(-2) + matrices.size(-1) - 1, 0);
}

/// For each diagonal of `like`, its columns less its rows.
WEFT_UNIQUE inline constexpr Contract diagonal_offsets_contract{
    .name = "diagonal_offsets",
    .inputs = {{.name = "like", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer =
        [](const Problem& problem, int /*output*/) {
          return TensorDesc{DType::i64, {diagonal_count(problem.input(0))}};
        },
    .types = {.inputs = {all_types}, .outputs = {DType::i64}},
};

/// One element stands for all diagonals.
inline TensorDesc infer_toeplitz(const Problem& problem, int /*output*/) {
  const TensorDesc& diagonals = problem.input(0);
  const TensorDesc& like = problem.input(1);
  if (like.rank() < 2 || diagonals.count() != diagonals.size(-1) ||
      (diagonals.count() != 1 && diagonals.count() != diagonal_count(like))) {
    fail({"toeplitz: ", diagonals, " are not the diagonals of ", like});
  }
  Strides strides;
  while (strides.rank() < like.rank() - 2) {
    strides.push_back(0);
  }
  strides.push_back(-diagonals.stride(-1));
  strides.push_back(diagonals.stride(-1));
  return {diagonals.dtype(), like.shape(), strides};
}

WEFT_UNIQUE inline constexpr Contract toeplitz_view{
    .name = "toeplitz",
    .inputs = {{"diagonals"}, {.name = "like", .access = Access::shape}},
    .outputs = {{"y"}},
    .infer = infer_toeplitz,
    .is_view = true,
    .view_offset =
        [](const Problem& problem) {
          const TensorDesc& like = problem.input(1);
          return like.count() == 0 ? 0 : (like.size(-2) - 1) * problem.input(0).stride(-1);
        },
};

WEFT_UNIQUE inline constexpr Contract first_element_view{
    .name = "first_element",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .infer =
        [](const Problem& problem, int /*output*/) {
          if (problem.input(0).count() == 0) {
            fail({"first_element: ", problem.input(0), " is empty"});
          }
          return TensorDesc{problem.input(0).dtype(), Shape{}};
        },
    .is_view = true,
};

namespace reference {

inline RunStatus run_diagonal_offsets(const Call& call) noexcept {
  const TensorDesc& y = call.output(0);
  for (Index i = 0; i < y.count(); ++i) {
    call.output_data<Index>(0)[i * y.stride(0)] = i + 1 - call.input(0).size(-2);
  }
  return {};
}

inline constexpr Kernel diagonal_offsets{
    .name = "diagonal_offsets.any.reference", .backend = "reference", .run = run_diagonal_offsets};

}  // namespace reference
}  // namespace weft::detail
