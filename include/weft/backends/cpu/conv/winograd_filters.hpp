// How the filters are packed for Winograd: transformed, or, for the lean algorithm, as they are.
// winograd.hpp explains the method and the names.
#pragma once

#include <weft/backends/cpu/conv/winograd_filter_transform.hpp>
#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/simd/microkernels/winograd.hpp>
#include <weft/simd/microkernels/winograd_products.hpp>

namespace weft::detail::WEFT_TARGET {

/// The size of u for one group.
WEFT_NOINLINE inline Index transformed_filter_floats(const WinogradForm& form, const Filters& w) {
  return capped_product(round_up(w.output.size, winograd_block_outputs), form.filter_points(),
                        w.input.size);
}

/// Whether an output's weights lie one after another, input by input and then tap by tap. One
/// transposition then moves them all.
WEFT_INLINE bool has_contiguous_outputs(const Filters& w) {
  const bool has_one_row = w.along[row_axis].size == 1;
  return w.along[column_axis].stride == 1 &&
         (has_one_row || w.along[row_axis].stride == w.along[column_axis].size) &&
         w.input.stride == w.taps();
}

/// u is in the order [group][block of outputs][filter point][panel of NR outputs][input][output].
template <class Visit>
WEFT_INLINE void for_each_filter_slab(const WinogradForm& form, const Filters& w,
                                      const Visit& visit) {
  constexpr Index block_outputs = winograd_block_outputs;
  const Index block_floats = form.filter_points() * w.input.size * block_outputs;
  const Index slab_inputs =
      smaller(FilterSlab::most_inputs, FilterSlab::buffer_floats / (w.taps() * FilterSlab::width));
  for (Index group = 0; group < w.group.size; ++group) {
    for (Index output = 0; output < round_up(w.output.size, block_outputs);
         output += FilterSlab::width) {
      const Index panel = group * transformed_filter_floats(form, w) +
                          output / block_outputs * block_floats +
                          output % block_outputs * w.input.size;
      for (Index first = 0; first < w.input.size; first += slab_inputs) {
        visit(FilterSlab{.in_w = w.offset(group, output, first, 0),
                         .in_u = panel + first * FilterSlab::width,
                         .inputs = smaller(slab_inputs, w.input.size - first),
                         .outputs = smaller(FilterSlab::width, w.output.size - output)});
      }
    }
  }
}

WEFT_NOINLINE inline void pack_transformed_filters(const WinogradForm& form, const Filters& w,
                                                   const float* from, float* to) noexcept {
  constexpr Index width = FilterSlab::width;
  const FilterTransform transform{form, w, false};
  const Index taps_at_once = has_contiguous_outputs(w) ? w.taps() : 1;
  alignas(64) float taps[FilterSlab::buffer_floats];
  for_each_filter_slab(form, w, [&](const FilterSlab& slab) {
    if (slab.outputs < width) {
      __builtin_memset(taps, 0, slab.inputs * w.taps() * width * sizeof(float));
    }
    const Matrix weights{slab.inputs * taps_at_once, slab.outputs, w.input.stride / taps_at_once,
                         w.output.stride};
    for (Index tap = 0; tap < w.taps() && slab.outputs > 0; tap += taps_at_once) {
      copy_rows(from + slab.in_w + w.tap_offset(tap), weights, taps + tap * width,
                w.taps() / taps_at_once * width);
    }
    transform.run(taps, to + slab.in_u, slab.inputs);
  });
}

/// The weights come back to within rounding of the largest in their filter.
WEFT_NOINLINE inline void unpack_transformed_filters(const WinogradForm& form, const Filters& w,
                                                     const float* from, float* to) noexcept {
  constexpr Index width = FilterSlab::width;
  const FilterTransform transform{form, w, true};
  alignas(64) float taps[FilterSlab::buffer_floats];
  for_each_filter_slab(form, w, [&](const FilterSlab& slab) {
    if (slab.outputs <= 0) {
      return;
    }
    transform.run(from + slab.in_u, taps, slab.inputs);
    if (has_contiguous_outputs(w)) {
      copy_rows(taps, {slab.outputs, slab.inputs * w.taps(), 1, width}, to + slab.in_w,
                w.output.stride);
      return;
    }
    for (Index line = 0; line < slab.inputs * w.taps(); ++line) {
      float* first =
          to + slab.in_w + line / w.taps() * w.input.stride + w.tap_offset(line % w.taps());
      for (Index output = 0; output < slab.outputs; ++output) {
        first[output * w.output.stride] = taps[line * width + output];
      }
    }
  });
}

template <Index Side>
inline constexpr FilterPacking winograd_filter_packing{
    .floats =
        [](const Filters& w) {
          return lacks_winograd_form(w, Side) != nullptr
                     ? 0
                     : capped_product(w.group.size, transformed_filter_floats({w, Side}, w));
        },
    .pack =
        [](const Filters& w, const float* from, float* to) noexcept {
          pack_transformed_filters({w, Side}, w, from, to);
        },
    .unpack =
        [](const Filters& w, const float* from, float* to) noexcept {
          unpack_transformed_filters({w, Side}, w, from, to);
        },
    .rounds = true};

/// The lean algorithm has only F(4x4, 3x3).
WEFT_INLINE bool has_lean_form(const Filters& w) {
  const auto suits = [&](int axis) { return w.along[axis].size == 3 && w.strides[axis] == 1; };
  return w.along[slice_axis].size == 1 && suits(row_axis) && suits(column_axis);
}

/// The size of one group's filters for the lean algorithm.
WEFT_INLINE Index lean_filter_floats(const Filters& w) {
  return capped_product(round_up(w.output.size, lanes), w.input.size, lean_taps);
}

/// The packed order is [group][vector of outputs][input][tap][lane].
inline void pack_lean_filters(const Filters& w, const float* from, float* to) noexcept {
  const Index taps_at_once = has_contiguous_outputs(w) ? lean_taps : 1;
  const Index floats = w.input.size * lean_taps * lanes;
  for (Index group = 0; group < w.group.size; ++group) {
    for (Index output = 0; output < w.output.size; output += lanes, to += floats) {
      const Index outputs = smaller(lanes, w.output.size - output);
      if (outputs < lanes) {
        __builtin_memset(to, 0, floats * sizeof(float));
      }
      const Matrix weights{w.input.size * taps_at_once, outputs, w.input.stride / taps_at_once,
                           w.output.stride};
      for (Index tap = 0; tap < lean_taps; tap += taps_at_once) {
        copy_rows(from + w.offset(group, output, 0, tap), weights, to + tap * lanes,
                  lean_taps / taps_at_once * lanes);
      }
    }
  }
}

inline constexpr FilterPacking lean_filter_packing{
    .floats =
        [](const Filters& w) {
          return has_lean_form(w) ? capped_product(w.group.size, lean_filter_floats(w)) : 0;
        },
    .pack = pack_lean_filters,
    .only_moves = true};

}  // namespace weft::detail::WEFT_TARGET
