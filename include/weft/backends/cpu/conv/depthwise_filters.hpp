// What both forms of depthwise convolution (depthwise.hpp) share: how the filters are packed, how
// their taps are grouped into runs, and where regions may part the channels.
#pragma once

#include <weft/backends/cpu/conv/algorithm.hpp>
#include <weft/simd/microkernels/depthwise.hpp>

namespace weft::detail::WEFT_TARGET {

inline Index depthwise_filter_floats(const Filters& w) {
  return capped_product(round_up(w.group.size, depthwise_channels), w.taps());
}

/// The packed order is [panel of channels][tap][channel]. The last panel ends with the last
/// channel, so it may overlap the one before it. With too few channels for one, it has zeros.
inline void pack_depthwise_filters(const Filters& w, const float* from, float* to) noexcept {
  const Index count = smaller(depthwise_channels, w.group.size);
  __builtin_memset(to, 0, w.taps() * depthwise_channels * sizeof(float));
  cover<depthwise_channels>(larger(w.group.size, depthwise_channels), [&](Index first) {
    for (Index tap = 0; tap < w.taps(); ++tap, to += depthwise_channels) {
      copy_rows(from + w.offset(first, 0, 0, tap), {1, count, 0, w.group.stride}, to, 0);
    }
  });
}

inline constexpr FilterPacking depthwise_filter_packing{
    .floats = depthwise_filter_floats, .pack = pack_depthwise_filters, .only_moves = true};

/// Regions begin at multiples of this many channels. The last panel overlaps the one before it, and
/// must not reach into another region. So the unit grows from `least` until what is left over for
/// the last region is nothing, or at least a panel.
WEFT_INLINE Index depthwise_channel_unit(const Filters& w, Index least) {
  const Index channels = w.group.size;
  Index unit = least;
  while (unit < channels && channels % unit != 0 && channels % unit < depthwise_channels) {
    unit += depthwise_channels;
  }
  return unit;
}

WEFT_INLINE const DepthwiseMicroKernels& depthwise_microkernels_for(const Window& across) {
  for (const DepthwiseMicroKernels& microkernels : whole_row_microkernels) {
    if (across.taps == microkernels.taps && across.stride == microkernels.stride &&
        across.dilation == 1) {
      return microkernels;
    }
  }
  return single_tap_microkernels;
}

/// The time to compute one accumulator. A tap costs less in a run, where it shares its loads.
WEFT_INLINE double cycles_per_depthwise_accumulator(const Conv& conv) {
  const bool has_runs = depthwise_microkernels_for(conv.columns()).taps > 1;
  return real_product(conv.w.taps()) * (has_runs ? 0.55 : 0.7) + 2;
}

}  // namespace weft::detail::WEFT_TARGET
