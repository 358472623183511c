// Decides which rows of A and panels of B may take the paired micro-kernel, and packs for it.
//
// A pair adds an element of A to one of B, so its rounding error goes with the norms of the row and
// the column. That is as good as the plain error only if both are dense, even and of one size, and
// if their large elements meet. So each block of the depth is examined while it is packed:
//
//   a column of B   must have few zeros, no dominant elements, and a norm near the typical one.
//                   Otherwise its whole panel goes to the GEMM micro-kernel.
//   a row of A      must have enough elements that use all their bits, no dominant ones, and its
//                   weight where B has its own. It is then scaled to the size of B's elements.
//                   Otherwise it goes to a micro-panel whose steps are all plain.
//
// So products of small integers, of the identity, or with NaN or infinity are never paired. A row's
// fate depends only on itself and on B, and a panel's on B alone, whatever the number of threads.
//
// The "power" of some elements is their mean square. Their "spread" is the square of their mean
// magnitude over their power: 1 if all are of one size, 0.64 if they are normally distributed, and
// 1/n if one of n dominates.
#pragma once

#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/simd/microkernels/paired.hpp>

namespace weft::detail::WEFT_TARGET {

/// What a precision asks of the operands.
struct PairingLimits {
  float norm_ratio;     ///< How far a column's norm may be from the typical one, either way.
  float row_spread;     ///< The least spread of a row.
  float row_meeting;    ///< The least power of a row's products, over that of independent operands.
  float row_long_part;  ///< The least share of a row's elements that use their last eight bits.
};

/// Each limit alone keeps the error below that of the GEMM micro-kernel, or near it.
inline constexpr PairingLimits standard_pairing{
    .norm_ratio = 3, .row_spread = 0.125F, .row_meeting = 0.33F, .row_long_part = 0.33F};
inline constexpr PairingLimits fast_pairing{
    .norm_ratio = 8, .row_spread = 0.02F, .row_meeting = 0.05F, .row_long_part = 0.05F};

inline constexpr float least_column_spread = 0.25F;
inline constexpr float least_column_nonzero_part = 0.75F;

/// The pairs of a row or a column add up, in their correction, to about sqrt(depth) / 2 times its
/// power. One that has a pattern in step with the signs gives more. Four times as much is allowed.
WEFT_INLINE float most_correction(float power, Index depth) {
  return 2 * power * __builtin_sqrtf(static_cast<float>(depth));
}

/// Within this range nothing that is computed overflows, and what underflows does not matter. It is
/// false for NaN.
WEFT_INLINE bool is_moderate(float power) {
  return power >= 0x1p-50F && power <= 0x1p50F;
}

WEFT_INLINE Vec magnitudes(Vec x) {
  return same_bits<Vec>(same_bits<Words>(x) & 0x7FFF'FFFFU);
}

/// Counts, in each lane, the elements that have any of `Mask`'s bits.
template <std::uint32_t Mask>
struct BitCounter {
  SignedWords without{};

  WEFT_INLINE void add(Vec x) { without -= (same_bits<Words>(x) & Mask) == 0; }

  [[nodiscard]] WEFT_INLINE Vec count(Index added) const {
    return splat(static_cast<float>(added)) -
           same_bits<Vec>(__builtin_convertvector(without, NativeFloats));
  }
};

// B.

inline constexpr Index profiled_columns = 64;

/// Writes a block's profile: the typical power of B's columns, and from profile_header_floats on
/// the power of each of its rows, over their mean. `block` must have all of B's columns. A sample
/// of them is read, the same one for any layout.
WEFT_NOINLINE inline void profile_for_pairs(const UnpackedBlock& block, float* profile) noexcept {
  constexpr int samples = profiled_columns / lanes;
  const auto [depth, columns, row_stride, column_stride] = block.matrix;
  if (depth < least_noted_depth) {
    return;
  }
  if (columns < nr<float>) {
    profile[0] = __builtin_nanf("");
    return;
  }
  const Index sample_stride = (columns - lanes) / (samples - 1) * column_stride;
  float* const of_rows = profile + profile_header_floats;
  Vec of_columns[samples] = {};
  float total = 0;
  for (Index k = 0; k < depth; ++k) {
    const float* row = static_cast<const float*>(block.data) + k * row_stride;
    Vec squares = splat(0);
    WEFT_UNROLL
    for (int i = 0; i < samples; ++i) {
      const Vec x = gather(row + i * sample_stride, column_stride, lanes);
      of_columns[i] = multiply_add(x, x, of_columns[i]);
      squares = multiply_add(x, x, squares);
    }
    of_rows[k] = sum_of_lanes(squares);
    total += of_rows[k];
  }

  const float mean_row = total / static_cast<float>(depth);
  for_each_vector(depth, [&](Index k, int count) {
    store(of_rows + k, divide(load_first(of_rows + k, count), splat(mean_row)));
  });
  // The mean of the norms is swayed less by a few large columns than that of the powers.
  Vec norms = splat(0);
  for (const Vec squares : of_columns) {
    norms += square_root(squares);
  }
  const float mean_norm = sum_of_lanes(norms) / profiled_columns;
  profile[0] = mean_norm * mean_norm / static_cast<float>(depth);
}

/// Fills in the notes of a whole panel.
WEFT_INLINE void examine_panel(const float* panel, Index depth, PanelNotes& notes) {
  const Index in_pairs = paired_depth(depth);
  const auto count = static_cast<float>(depth);
  bool suits = true;
  notes.least_power = __builtin_inff();
  notes.most_power = 0;
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    const auto row = [&](Index k) { return load(panel + k * nr<float> + v * lanes); };
    Vec squares[2] = {};
    Vec sizes[2] = {};
    BitCounter<0x7FFF'FFFF> nonzero;
    const auto add = [&](Vec x, int chain) {
      squares[chain] = multiply_add(x, x, squares[chain]);
      sizes[chain] += magnitudes(x);
      nonzero.add(x);
    };
    Vec correction = splat(0);
    for (Index k = 0; k < in_pairs; k += paired_steps) {
      WEFT_UNROLL
      for (int step = 0; step < paired_steps; ++step) {
        add(row(k + step), step % 2);
      }
      Vec pairs = splat(0);
      WEFT_UNROLL
      for (int step = 0; step < paired_steps; step += 2) {
        if (const int sign = pair_signs[v][step / 2]; sign != 0) {
          pairs = multiply_add(sign > 0 ? row(k + step) : -row(k + step), row(k + step + 1), pairs);
        }
      }
      correction += pairs;
    }
    for (Index k = in_pairs; k < depth; ++k) {
      add(row(k), 0);
    }
    store(notes.corrections + v * lanes, correction);

    const Vec power = divide(squares[0] + squares[1], splat(count));
    const Vec mean_size = divide(sizes[0] + sizes[1], splat(count));
    const unsigned suitable_lanes =
        true_lanes(mean_size * mean_size >= power * splat(least_column_spread)) &
        true_lanes(nonzero.count(depth) >= splat(count * least_column_nonzero_part)) &
        true_lanes(magnitudes(correction) <= power * splat(most_correction(1, depth)));
    suits = suits && suitable_lanes == (1U << lanes) - 1;
    float extremes[2][lanes];
    store(extremes[0], across_lanes(power, at_most));
    store(extremes[1], across_lanes(power, at_least));
    notes.least_power = extremes[0][0] < notes.least_power ? extremes[0][0] : notes.least_power;
    notes.most_power = extremes[1][0] > notes.most_power ? extremes[1][0] : notes.most_power;
  }
  if (!suits) {
    notes.least_power = __builtin_nanf("");
  }
}

/// Adds their notes to panels that have been packed. A last panel that is not whole gets none.
WEFT_NOINLINE inline void examine_panels(std::byte* panels, Index panel_bytes, Index depth,
                                         Index columns) noexcept {
  for (; columns >= nr<float> && depth >= least_noted_depth; columns -= nr<float>) {
    auto* notes = reinterpret_cast<PanelNotes*>(panels + panel_bytes - sizeof(PanelNotes));
    examine_panel(reinterpret_cast<const float*>(panels), depth, *notes);
    panels += panel_bytes;
  }
}

inline void pack_panels_for_pairs(const UnpackedBlock& from, std::byte* to,
                                  Index panel_bytes) noexcept {
  pack_panels<float>(from, to, panel_bytes);
  examine_panels(to, panel_bytes, from.matrix.rows, from.matrix.columns);
}

// A.

/// pair_signs, with each sign in the lane of its pair's first step.
inline constexpr auto signs_in_lanes = [] {
  struct {
    alignas(64) float of_vector[nr_vectors][paired_steps];
  } signs{};
  for (int v = 0; v < nr_vectors; ++v) {
    for (Index pair = 0; pair < paired_steps / 2; ++pair) {
      signs.of_vector[v][2 * pair] = static_cast<float>(pair_signs[v][pair]);
    }
  }
  return signs;
}();

/// How one row is to be packed.
struct RowVerdict {
  bool is_paired = false;
  float scale = 1;
  float corrections[nr_vectors] = {};  ///< Of the scaled row.
};

WEFT_INLINE RowVerdict examine_row(const float* row, Index row_stride, Index depth,
                                   const float* profile, const PairingLimits& limits) {
  const Index in_pairs = paired_depth(depth);
  Vec squares = splat(0);
  Vec weighted_squares = splat(0);
  Vec sizes = splat(0);
  Vec pairs = splat(0);  // The even lanes hold the sums of a0 a1, for each step of an iteration.
  BitCounter<0xFF> long_elements;
  for (Index k = 0; k < in_pairs; k += lanes) {
    const Vec x = in_register(load(row + k));
    prefetch(row, 2 * row_stride + k);
    const Vec square = x * x;
    squares = multiply_add(x, x, squares);
    weighted_squares =
        multiply_add(square, load(profile + profile_header_floats + k), weighted_squares);
    sizes += magnitudes(x);
    pairs = multiply_add(x, pick_lanes<1, 0, 3, 2>(x, x), pairs);
    long_elements.add(x);
  }
  // The last few elements are never in a pair. They matter only if they are large, or not finite.
  if (in_pairs < depth) {
    const Vec x = load_first(row + in_pairs, static_cast<int>(depth - in_pairs));
    squares = multiply_add(x, x, squares);
  }
  const auto add = [](Vec x, Vec y) { return x + y; };
  const auto count = static_cast<float>(in_pairs);
  const Vec four[] = {squares, weighted_squares, sizes, long_elements.count(in_pairs / lanes)};
  float means[lanes];
  store(means, across_lanes(four, add, lanes) * splat(1 / count));
  const float power = means[0];
  const float product_power = means[1];
  const float mean_size = means[2];
  const float long_part = means[3];

  Vec signed_pairs[4] = {};
  WEFT_UNROLL
  for (int v = 0; v < nr_vectors; ++v) {
    signed_pairs[v] = pairs * load(signs_in_lanes.of_vector[v]);
  }
  const Vec corrections = across_lanes(signed_pairs, add, lanes);

  if (!is_moderate(power) || long_part < limits.row_long_part ||
      mean_size * mean_size < power * limits.row_spread ||
      !(product_power >= power * limits.row_meeting) ||
      true_lanes(magnitudes(corrections) > splat(most_correction(power, depth))) != 0) {
    return {};
  }
  const float squared_scale = profile[0] / power;
  RowVerdict verdict{.is_paired = true, .scale = __builtin_sqrtf(squared_scale)};
  store_first(verdict.corrections, corrections * splat(squared_scale), nr_vectors);
  return verdict;
}

/// Writes a row, scaled, to one of a micro-panel's places.
WEFT_INLINE void place_row(const float* from, Index depth, int row, const RowVerdict& verdict,
                           PairedMicroPanel& to, int place) {
  to.is_paired = verdict.is_paired;
  to.rows[place] = row;
  to.inverse_scales[place] = 1 / verdict.scale;
  for (int v = 0; v < nr_vectors; ++v) {
    to.corrections[place][v] = -verdict.corrections[v];
  }
  float* elements = reinterpret_cast<float*>(&to + 1) + place * lanes;
  const Vec scale = splat(verdict.scale);
  for_each_vector(depth, [&](Index k, int count) {
    store(elements + k * paired_mr, gather(from + k, 1, count) * scale);
  });
}

/// Packs contiguous rows of floats as PairedRows. Each row goes to the micro-panel of its kind that
/// is being filled, so at most one of each kind is left with spare places.
WEFT_NOINLINE inline void pack_paired_rows(const UnpackedBlock& from, const PairingLimits& limits,
                                           std::byte* to) noexcept {
  const Index depth = from.matrix.columns;
  const float typical_power = depth < least_noted_depth ? 0 : from.b_profile[0];
  const float power_ratio = limits.norm_ratio * limits.norm_ratio;
  auto& packed = *new (to) PairedRows{.original = static_cast<const float*>(from.data),
                                      .original_stride = from.matrix.row_stride,
                                      .micro_panels = 0,
                                      .least_power = typical_power / power_ratio,
                                      .most_power = typical_power * power_ratio};
  if (!is_moderate(typical_power)) {
    return;
  }

  struct Filling {
    PairedMicroPanel* micro_panel = nullptr;
    int places_taken = paired_mr;
    int last_row = 0;
    RowVerdict last_verdict;
  };
  const auto place = [&](Filling& filling) {
    place_row(packed.original + filling.last_row * packed.original_stride, depth, filling.last_row,
              filling.last_verdict, *filling.micro_panel, filling.places_taken++);
  };
  Filling kinds[2];
  for (int row = 0; row < from.matrix.rows; ++row) {
    const RowVerdict verdict = examine_row(packed.original + row * packed.original_stride,
                                           packed.original_stride, depth, from.b_profile, limits);
    Filling& filling = kinds[verdict.is_paired ? 0 : 1];
    if (filling.places_taken == paired_mr) {
      const Index offset = packed.micro_panels++ * PairedMicroPanel::bytes(depth);
      filling.micro_panel = new (to + sizeof(PairedRows) + offset) PairedMicroPanel;
      filling.places_taken = 0;
    }
    filling.last_row = row;
    filling.last_verdict = verdict;
    place(filling);
  }
  if (kinds[0].micro_panel == nullptr) {  // The GEMM micro-kernel gives the same bits, sooner.
    packed.micro_panels = 0;
    return;
  }
  for (Filling& filling : kinds) {
    while (filling.places_taken < paired_mr) {
      place(filling);
    }
  }
}

template <const PairingLimits& limits>
void pack_rows_for_pairs(const UnpackedBlock& from, std::byte* to, Index /*panel_bytes*/) noexcept {
  pack_paired_rows(from, limits, to);
}

// The product.

/// The paired MacroKernel. It hands each run of panels to the micro-kernel that suits them.
WEFT_NOINLINE inline void multiply_in_pairs(const Block& block, const Addresses& at) noexcept {
  const auto& a = *static_cast<const PairedRows*>(at.a);
  const Index whole_panels = block.columns / nr<float>;
  const Index panels = divide_up(block.columns, nr<float>);
  const auto can_pair = [&](Index panel) {
    if (panel == whole_panels || a.micro_panels == 0 || !block.epilogue.contiguous) {
      return false;
    }
    const PanelNotes& notes = notes_of(at.b + panel * block.b_panel_bytes, block.b_panel_bytes);
    return notes.least_power >= a.least_power && notes.most_power <= a.most_power;
  };

  const Index ahead_per_panel = divide_up(block.ahead_bytes, panels);
  for (Index first = 0, end = 0; first < panels; first = end) {
    const bool is_paired = can_pair(first);
    do {
      ++end;
    } while (end < panels && can_pair(end) == is_paired);

    Block run = block;
    run.columns = smaller(end * nr<float>, block.columns) - first * nr<float>;
    run.ahead_bytes = (end - first) * ahead_per_panel;
    Addresses from = moved_in_c(at, block.epilogue, sizeof(float), 0, first * nr<float>);
    from.b += first * block.b_panel_bytes;
    from.ahead = advanced(at.ahead, first * ahead_per_panel);
    if (is_paired) {
      multiply_paired_tiles(run, from);
    } else {
      run.a_row_stride = a.original_stride;
      from.a = a.original;
      multiply_rows<Reals<float>>(run, from);
    }
  }
}

/// Vector additions run beside a full load of multiply-adds on AMD's cores from Zen 3 on, which are
/// also its first to have VPCLMULQDQ.
inline const char* unless_adders_are_separate() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq")) {
    return nullptr;
  }
#endif
  return "this processor's additions would wait for its multipliers";
}

/// An estimate of a product's time over the GEMM micro-kernel's, fitted on a Zen 3.
WEFT_NOINLINE inline double time_in_pairs(Index rows, Index columns, Index depth,
                                          bool packs_b_in_each_run) {
  const auto real = [](Index size) { return static_cast<double>(larger(size, 1)); };
  // The rows are not rounded up but padded by half a tile, so that once pairs pay, they pay for
  // every larger batch.
  const double multiplying = 0.865 * real(rows + paired_mr / 2) / real(rows);
  const double finishing_tiles = 10 / real(float_tiling.kc_for(depth));
  const double packing_a = 10 / real(columns / nr<float> * nr<float>);
  const double examining_b = packs_b_in_each_run ? 4 / real(rows) : 0;
  // Pairs must gain clearly, because they take more instructions, and lose when another thread
  // keeps the same core busy.
  constexpr double margin = 0.04;
  return multiplying + finishing_tiles + packing_a + examining_b + margin;
}

/// Rows are sorted into their two kinds this many at a time, which leaves few places spare.
inline constexpr Index paired_rows_at_a_time = 32 * paired_mr;

/// The GEMM micro-kernel's blocks and panels, with room for what packing notes about them.
inline constexpr Tiling paired_tiling = [] {
  constexpr Index deepest_block = float_tiling.kc * 3 / 2;
  constexpr Index micro_panels = paired_rows_at_a_time / paired_mr + 1;
  // Beside the headers, there is a spare micro-panel, and padding to a cache line after each.
  constexpr Index header_bytes = sizeof(PairedRows) + paired_mr * deepest_block * sizeof(float) +
                                 micro_panels * (sizeof(PairedMicroPanel) + 64);
  Tiling tiling = float_tiling;
  tiling.mr = paired_mr;
  tiling.mc = 4 * paired_rows_at_a_time;
  tiling.macro_tile_columns = 4096;
  tiling.wanted_panels = 4;
  tiling.a = {.width = paired_rows_at_a_time,
              .element_bytes = sizeof(float),
              .depth_unit = lanes,
              .header_bytes = header_bytes};
  tiling.b.footer_bytes = sizeof(PanelNotes);
  tiling.profile_b = profile_for_pairs;
  tiling.macro_kernel = multiply_in_pairs;
  return tiling;
}();

}  // namespace weft::detail::WEFT_TARGET
