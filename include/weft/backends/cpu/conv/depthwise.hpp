// Depthwise convolution, in which each channel has a filter of its own. Channels are in the vector
// lanes, and a micro-tile is a few neighbouring pixels of one row. It has two forms:
//
//   depthwise_indirect.hpp   reads an x with its channels last where it lies
//   depthwise_strips.hpp     transposes any other x, a few rows at a time
#pragma once

#include <weft/backends/cpu/conv/depthwise_indirect.hpp>
#include <weft/backends/cpu/conv/depthwise_strips.hpp>
#include <weft/backends/cpu/entry.hpp>

namespace weft::detail::WEFT_TARGET {

WEFT_INLINE bool depthwise_reads_in_place(const Conv& conv) {
  return conv.x.channel.stride == 1 && conv.w.group.size >= depthwise_channels;
}

inline Blocking depthwise_blocking(const Conv& conv) {
  return depthwise_reads_in_place(conv) ? depthwise_indirect_blocking(conv)
                                        : depthwise_strips_blocking(conv);
}

inline RegionCost depthwise_cost(const Conv& conv, const RegionSizes& sizes) {
  return depthwise_reads_in_place(conv) ? depthwise_indirect_cost(conv, sizes)
                                        : depthwise_strips_cost(conv, sizes);
}

inline void run_depthwise(const Conv& conv, const ConvData& data, const OutputRegion& region,
                          float* workspace) noexcept {
  const auto run = depthwise_reads_in_place(conv) ? run_depthwise_indirect : run_depthwise_strips;
  run(conv, data, region, workspace);
}

inline const char* declines_depthwise(const Conv& conv) {
  if (conv.w.input.size != 1 || conv.w.output.size != 1) {
    return "a group has more than one input or output channel";
  }
  return declines_3d_kernels(conv);
}

inline constexpr Algorithm depthwise_algorithm{.id = ConvAlgorithm::depthwise,
                                               .name = "depthwise",
                                               .packing = &depthwise_filter_packing,
                                               .declines = declines_depthwise,
                                               .blocking = depthwise_blocking,
                                               .cost = depthwise_cost,
                                               .run = run_depthwise,
                                               .unless_reproducible = unless_fused};

}  // namespace weft::detail::WEFT_TARGET
