// Turns packed codes into FP32 weights, a little at a time: to store, or to multiply at once.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/quantize/block_panels.hpp>

namespace weft::detail::WEFT_TARGET {

/// Gives a step's codes as floats, less a zero point that is an integer, exactly.
///
/// The lowest byte of the float 2^23 counts ones, and so does the second byte of 2^15. So a code
/// that is masked into one of those needs no conversion, and every other one no shift.
class CentredCodes {
 public:
  CentredCodes() = default;
  WEFT_INLINE CentredCodes(const BlockLayout& layout, const GroupScales& scales, int v) {
    const Vec zero = layout.shift == Shift::zero_point ? scales.shift[v]
                                                       : splat(static_cast<float>(layout.zero));
    raised_zeros_[0] = zero + splat(bases[0]);
    raised_zeros_[1] = zero + splat(bases[1]);
  }

  WEFT_INLINE Vec operator()(Words step, int i) const {
    const Words byte = step >> i / 2 * 16 & 0xFFU << i % 2 * 8;
    return same_bits<Vec>(byte | same_bits<std::uint32_t>(bases[i % 2])) - raised_zeros_[i % 2];
  }

 private:
  static constexpr float bases[] = {0x1p23F, 0x1p15F};
  Vec raised_zeros_[2];
};

/// Zero points that need not be integers become offsets.
WEFT_INLINE BlockLayout layout_for_floats(const BlockPanels& sizes) {
  BlockLayout layout = sizes.layout;
  if (layout.shift == Shift::zero_point && sizes.format.zero_point_type == DType::f32) {
    layout.shift = Shift::offset;
  }
  return layout;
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
      const CentredCodes centred{layout, *scales, v};
      const Vec scale = scales->scale[v];
      const Vec offset = has_offsets ? scales->shift[v] : splat(-0.0F);
      for (Index step = done; step < done + steps; ++step) {
        const Words four = codes_of_step<Bits>(chunk, static_cast<unsigned>(step) % chunk_steps, v);
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          store(to + (4 * step + i) * block_panel_columns + v * lanes,
                multiply_add(centred(four, i), scale, offset));
        }
      }
    }
  }
}

/// The same for any number of chunks, from the start of a stretch. `scales` is room for those of a
/// stretch.
WEFT_NOINLINE inline void decode_chunks(const BlockPanels& sizes, const BlockPanel& panel,
                                        Range chunks, GroupScales* scales, float* to) noexcept {
  const BlockLayout layout = layout_for_floats(sizes);
  const auto decode = for_plane_bits(sizes.bits, []<int Bits>() { return decode_stretch<Bits>; });
  for (Index chunk = chunks.begin; chunk < chunks.end(); chunk += stretch_chunks) {
    const Index count = smaller(stretch_chunks, chunks.end() - chunk);
    read_scales(sizes, panel, {chunk, count}, layout.shift, scales);
    decode(layout, panel.codes + chunk * sizes.chunk_vectors(), scales, count,
           to + (chunk - chunks.begin) * chunk_depth * block_panel_columns);
  }
}

/// A Kernel::unless_reproducible. Only a zero point that is no integer makes a weight that FMA
/// rounds otherwise.
inline const char* unless_decoding_is_exact(const Problem& problem) {
  return problem.attributes<WeightFormat>().zero_point_type == DType::f32 ? unless_fused(problem)
                                                                          : nullptr;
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
    CentredCodes centred[nr_vectors];
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      centred[v] = {layout, *scales, v};
      products[0][v] = products[1][v] = splat(0);
    }
    // A plane has two steps, so taking them in pairs makes the shifts constants.
    for (Index first = done; first < done + steps; first += 2) {
      const auto pair = static_cast<unsigned>(first) % chunk_steps / 2;
      WEFT_UNROLL
      for (int j = 0; j < 2 * nr_vectors; ++j) {
        const int v = j / 2;
        const Words four = codes_of_step<Bits>(chunk, 2 * pair + j % 2, v);
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          products[i % 2][v] = multiply_add(centred[v](four, i), splat(a[4 * (first + j % 2) + i]),
                                            products[i % 2][v]);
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

/// The same for Precision::reproducible, in which each weight is scaled, and the products are one
/// chain.
template <int Bits>
WEFT_NOINLINE void multiply_floats_in_order(const BlockLayout& layout, const Words* codes,
                                            const GroupScales* scales, Index chunks, const float* a,
                                            Vec* given_sums) noexcept {
  const int steps = layout.group / 4;
  auto sums = Vecs<nr_vectors>::from([&](int v) { return given_sums[v]; });
  for (Index done = 0; done < chunks * chunk_steps; done += steps, ++scales) {
    const Words* chunk = codes + done / chunk_steps * Bits * nr_vectors;
    if (done % chunk_steps == 0) {
      prefetch_chunk<Bits>(chunk);
    }
    CentredCodes centred[nr_vectors];
    Vec offsets[nr_vectors];
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      centred[v] = {layout, *scales, v};
      offsets[v] = layout.shift == Shift::offset ? scales->shift[v] : splat(-0.0F);
    }
    for (Index first = done; first < done + steps; first += 2) {
      const auto pair = static_cast<unsigned>(first) % chunk_steps / 2;
      WEFT_UNROLL
      for (int j = 0; j < 8; ++j) {
        sums = sums.from([&](int v) WEFT_INLINE_LAMBDA {
          const Vec code = centred[v](codes_of_step<Bits>(chunk, 2 * pair + j / 4, v), j % 4);
          const Vec weight = multiply_add(code, scales->scale[v], offsets[v]);
          return multiply_add(weight, splat(a[4 * first + j]), sums[v]);
        });
      }
    }
  }
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    given_sums[v] = sums[v];
  }
}

}  // namespace weft::detail::WEFT_TARGET
