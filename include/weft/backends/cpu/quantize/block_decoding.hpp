// Turns packed codes into FP32 weights, a little at a time: to store, or to multiply at once.
#pragma once

#include <weft/backends/cpu/quantize/block_panels.hpp>

namespace weft::detail::WEFT_TARGET {

/// One code of each of a step's lanes, as a float.
WEFT_INLINE Vec code_as_float(Words step, int i) {
  const Words moved = step >> 8 * i;
  return to_floats(i == 3 ? moved : moved & 0xFF);
}

/// What is taken off each code of a group.
WEFT_INLINE Vec zero_of(const BlockLayout& layout, const GroupScales& scales, int v) {
  return layout.shift == Shift::zero_point ? scales.shift[v]
                                           : splat(static_cast<float>(layout.zero));
}

/// Writes up to a stretch as a panel of floats: NR for each step of the depth.
template <int Bits>
WEFT_NOINLINE void decode_stretch(const BlockLayout& layout, const Words* codes,
                                  const GroupScales* scales, Index chunks, float* to) noexcept {
  const bool has_offsets = layout.shift == Shift::offset;
  const int steps = layout.group / 4;
  for (Index done = 0; done < chunks * chunk_steps; done += steps, ++scales) {
    const Words* chunk = codes + done / chunk_steps * Bits * nr_vectors;
    prefetch_chunk<Bits>(chunk);
    for (int v = 0; v < nr_vectors; ++v) {
      const Vec zero = zero_of(layout, *scales, v);
      const Vec scale = scales->scale[v];
      const Vec offset = has_offsets ? scales->shift[v] : splat(-0.0F);
      for (Index step = done; step < done + steps; ++step) {
        const Words four =
            codes_of_step<Bits>(chunk, static_cast<int>(step & (chunk_steps - 1)), v);
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          store(to + (4 * step + i) * block_panel_columns + v * lanes,
                multiply_add(code_as_float(four, i) - zero, scale, offset));
        }
      }
    }
  }
}

/// The same for any number of chunks. `scales` is room for those of a stretch.
WEFT_NOINLINE inline void decode_chunks(const BlockPanels& sizes, const BlockPanel& panel,
                                        Range chunks, GroupScales* scales, float* to) noexcept {
  const auto decode = for_plane_bits(sizes.bits, []<int Bits>() { return decode_stretch<Bits>; });
  for (Index chunk = chunks.begin; chunk < chunks.end(); chunk += stretch_chunks) {
    const Index count = smaller(stretch_chunks, chunks.end() - chunk);
    read_scales(sizes, panel, {chunk, count}, false, scales);
    decode(sizes.layout, panel.codes + chunk * sizes.chunk_vectors(), scales, count,
           to + (chunk - chunks.begin) * chunk_depth * block_panel_columns);
  }
}

/// The most groups that a stretch has.
inline constexpr Index most_stretch_groups = 2 * stretch_chunks;

/// GEMV: adds the products of a row of floats and up to a stretch to its NR sums. A group's
/// products are added up first, and then scaled.
template <int Bits>
WEFT_NOINLINE void multiply_floats_by_codes(const BlockLayout& layout, const Words* codes,
                                            const GroupScales* scales, Index chunks, const float* a,
                                            Vec* sums) noexcept {
  const int steps = layout.group / 4;
  for (Index done = 0; done < chunks * chunk_steps; done += steps, ++scales) {
    const Words* chunk = codes + done / chunk_steps * Bits * nr_vectors;
    if (done % chunk_steps == 0) {
      prefetch_chunk<Bits>(chunk);
    }
    // Two sums for each vector, so that no multiply-add waits for the one before.
    Vec products[2][nr_vectors];
    Vec zeros[nr_vectors];
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      zeros[v] = zero_of(layout, *scales, v);
      products[0][v] = products[1][v] = splat(0);
    }
    for (Index step = done; step < done + steps; ++step) {
      WEFT_UNROLL
      for (int v = 0; v < nr_vectors; ++v) {
        const Words four =
            codes_of_step<Bits>(chunk, static_cast<int>(step & (chunk_steps - 1)), v);
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          products[i % 2][v] = multiply_add(code_as_float(four, i) - zeros[v],
                                            splat(a[4 * step + i]), products[i % 2][v]);
        }
      }
    }
    Vec sum_of_a = splat(0);
    if (layout.shift == Shift::offset) {
      for (int i = 0; i < layout.group; i += lanes) {
        sum_of_a += load(a + 4 * done + i);
      }
      sum_of_a = across_lanes(sum_of_a, [](Vec x, Vec y) { return x + y; });
    }
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      const Vec sum = multiply_add(products[0][v] + products[1][v], scales->scale[v], sums[v]);
      sums[v] = layout.shift == Shift::offset ? multiply_add(sum_of_a, scales->shift[v], sum) : sum;
    }
  }
}

}  // namespace weft::detail::WEFT_TARGET
