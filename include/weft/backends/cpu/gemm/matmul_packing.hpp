// Packs a constant B once, ahead of the runs, for any GemmStrategy. It can also unpack one, so
// that the packed form may be the only copy of the weights. PackedB, in panels.hpp, is the layout.
#pragma once

#include <weft/backends/cpu/gemm/strategy.hpp>

namespace weft::detail::WEFT_TARGET {

/// The size of the packed form, or 0 if this strategy leaves B as it is.
WEFT_COLD inline ByteCount packed_b_bytes(const GemmStrategy& strategy, const Problem& problem) {
  const Matrix b = matmul_b(problem);
  const TensorDesc& desc = problem.input(gemm_matrix::b);
  const bool is_integer_product = problem.attribute_data == nullptr;
  const DType type = desc.dtype() == DType::u8 && is_integer_product ? DType::i8 : desc.dtype();
  const bool needs_no_packing =
      strategy.b_in_place == GemmStrategy::InPlace::columns && b.row_stride == 1;
  const bool is_a_batch = desc.count() != b.rows * b.columns;
  if (needs_no_packing || type != strategy.b_type || is_a_batch) {
    return 0;
  }
  return PackedB{strategy.tiling, b.rows, b.columns, strategy.kc_for(problem, b.rows)}.bytes();
}

WEFT_COLD inline void pack_whole_b(const GemmStrategy& strategy, const Problem& problem, void* to) {
  const Matrix b = matmul_b(problem);
  const PackedB packed{strategy.tiling, b.rows, b.columns, strategy.kc_for(problem, b.rows)};
  for (Index k = 0; k < b.rows; k += packed.kc) {
    const Range block = packed.block_at(k);
    const UnpackedBlock from =
        block_of(problem.inputs[gemm_matrix::b], 0, b, block, {0, b.columns});
    auto* bytes = static_cast<std::byte*>(to);
    strategy.pack_b(from, bytes + packed.offset(k, 0), packed.panel.bytes(block.size));
    if (strategy.tiling.profile_b != nullptr) {
      strategy.tiling.profile_b(from, reinterpret_cast<float*>(bytes + packed.profile_offset(k)));
    }
  }
}

/// Only for panels that hold B's own elements, with KR of the depth side by side in each column.
WEFT_COLD inline void unpack_whole_b(const GemmStrategy& strategy, const Problem& problem,
                                     const void* from, void* plain) {
  const Matrix b = matmul_b(problem);
  const PackedB packed{strategy.tiling, b.rows, b.columns, strategy.kc_for(problem, b.rows)};
  const auto [width, element_bytes, depth_unit, header_bytes, footer_bytes] = packed.panel;
  const Index kr = strategy.b_depth_stride / width;
  // Packing made unsigned bytes signed, by flipping their top bit.
  const bool is_unsigned = problem.input(gemm_matrix::b).dtype() == DType::u8;
  const std::byte flip{static_cast<std::uint8_t>(is_unsigned ? 0x80 : 0)};
  for (Index k = 0; k < b.rows; ++k) {
    const Index k_in_block = k % packed.kc;
    const Index place_in_panel = k_in_block / kr * kr * width + k_in_block % kr;
    for (Index first = 0; first < b.columns; first += width) {
      const std::byte* panel =
          static_cast<const std::byte*>(from) + packed.offset(k - k_in_block, first);
      const std::byte* in = panel + header_bytes + place_in_panel * element_bytes;
      for (Index column = 0; column < smaller(width, b.columns - first); ++column) {
        std::byte* out =
            static_cast<std::byte*>(plain) + b.offset(k, first + column) * element_bytes;
        for (Index byte = 0; byte < element_bytes; ++byte) {
          out[byte] = in[column * kr * element_bytes + byte] ^ flip;
        }
      }
    }
  }
}

/// Strategies whose panels are the same use the Packing of one of them, so that their kernels share
/// one packed copy. It is `reversible` if unpack_whole_b() can read the panels.
template <const GemmStrategy& strategy, bool reversible = true>
inline constexpr Packing packing_of{
    .input = gemm_matrix::b,
    .bytes = [](const Problem& problem) { return packed_b_bytes(strategy, problem); },
    .pack = [](const Problem& problem, void* to) { pack_whole_b(strategy, problem, to); },
    .unpack = reversible ? +[](const Problem& problem, const void* from,
                               void* plain) { unpack_whole_b(strategy, problem, from, plain); }
                         : nullptr,
    .for_any_precision = true,
    .has_reproducible_form = strategy.sums_reals};

}  // namespace weft::detail::WEFT_TARGET
