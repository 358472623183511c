// Direct convolution, with pixels in the lanes. No channel is padded to a vector, so it suits few
// channels and small groups. On a 1x1 kernel it is the matrix product of w and x's planes.
//
// Each input channel is staged as a padded plane, or with a stride as one plane for each phase of
// the taps. Read as one long row, a plane shifted by a fixed offset is then what a tap sees from
// every output. The sums have the same row length, and the few past each row's end are dropped.
#pragma once

#include <weft/backends/cpu/conv/results.hpp>
#include <weft/simd/plane_tile.hpp>

namespace weft::detail::WEFT_TARGET {

/// A tile's stretch of every plane in a turn takes about half of L1.
WEFT_INLINE Index direct_inputs(const Filters& w) {
  return inputs_at_a_time(w, 256);
}

/// For each group and each turn of inputs, strips of outputs by input and tap.
inline constexpr FilterPacking strip_packing{
    [](const Filters& w) {
      return floats_for(w.group.size, round_up(w.output.size, plane_tile_for(w.output.size).rows),
                        w.input.size, w.taps());
    },
    [](const Filters& w, const float* from, float* to) noexcept {
      const Index rows = plane_tile_for(w.output.size).rows;
      const Index step = direct_inputs(w);
      const Index taps = w.taps();
      for (Index group = 0; group < w.group.size; ++group) {
        for (Index first = 0; first < w.input.size; first += step) {
          const Index inputs = smaller(step, w.input.size - first);
          for (Index output = 0; output < w.output.size; output += rows) {
            __builtin_memset(to, 0, inputs * taps * rows * sizeof(float));
            for (Index tap = 0; tap < taps; ++tap) {
              copy_rows(
                  from + w.offset(group, output, first, tap),
                  {inputs, smaller(rows, w.output.size - output), w.input.stride, w.output.stride},
                  to + tap * rows, taps * rows);
            }
            to += inputs * taps * rows;
          }
        }
      }
    }};

/// The workspace of a box: the taps' offsets, the planes, and the sums.
struct Planes {
  const PlaneTile& tile;
  Index inputs;  ///< Of one group, in a turn.
  Index phases;
  Index rows;
  Index pitch;
  Index length;  ///< From the first sum of a channel to its last.
  Index plane_floats;
  Index sum_plane_floats;
  Index offset_floats;
  Index staged_floats;
  Index sum_floats;

  WEFT_NOINLINE Planes(const Conv& conv, const Sizes& box)
      : tile{plane_tile_for(conv.w.output.size)},
        inputs{direct_inputs(conv.w)},
        phases{conv.rows().phases() * conv.columns().phases()},
        rows{box.rows + margin(conv.rows())},
        pitch{box.columns + margin(conv.columns())},
        length{floats_for(box.rows - 1, pitch) + box.columns},
        plane_floats{odd_lines(floats_for(rows, pitch))},
        sum_plane_floats{odd_lines(length + tile.columns)},
        offset_floats{odd_lines(floats_for(inputs, conv.w.taps(), 2))},
        staged_floats{floats_for(box.groups, inputs, phases, plane_floats) +
                      odd_lines(tile.columns)},
        sum_floats{floats_for(box.groups * box.outputs + tile.rows, sum_plane_floats)} {}

 private:
  WEFT_INLINE static Index margin(const Window& window) {
    return (window.taps - 1) / window.period() * window.shift();
  }
};

inline Blocking direct_blocking(const Conv& conv) {
  const Filters& w = conv.w;
  const Index strip = plane_tile_for(w.output.size).rows;
  const bool is_small = direct_inputs(w) == w.input.size && w.output.size <= 16;
  // With channels last, several groups share each cache line.
  const bool interleaved = conv.x.channel.stride == 1 || conv.y.channel.stride == 1;
  const Index groups = is_small && interleaved ? divide_up(32, w.output.size) : 1;
  const bool fits_l1 = is_small && !interleaved;
  return {.unit = {1, 1, 1, lanes, groups, is_small ? w.output.size : 4 * strip},
          .most = {1, 1, unbounded, unbounded, is_small ? unbounded : 1, 256},
          .floats = fits_l1 ? 7000 * w.input.size : assumed_l2_floats / 2};
}

inline Cost direct_cost(const Conv& conv, const Sizes& box) {
  const Planes planes{conv, box};
  const PlaneTile& tile = planes.tile;
  const Filters& w = conv.w;
  const double tiles = product(box.groups, divide_up(box.outputs, tile.rows),
                               divide_up(planes.length, tile.columns));
  const double turns = product(divide_up(w.input.size, planes.inputs));
  const double multiplying = tiles * (product(w.input.size, w.taps()) * tile.cycles + 20 * turns);
  const double lines = product(box.groups, w.input.size, planes.phases, planes.rows);
  const double moving =
      cycles_to_move(conv.x.column().stride * conv.columns().stride, conv.x.channel.stride);
  const double sum_lines = product(box.groups, box.outputs, box.rows);
  return {planes.offset_floats + planes.staged_floats + room_for_sums(conv, planes.sum_floats),
          multiplying + lines * (product(planes.pitch) * moving + 6) +
              sum_lines * (product(box.columns) * cycles_to_deliver(conv, false) + 6) + 500};
}

/// Where each input's each tap is, counted from the first plane of its group.
WEFT_INLINE void find_tap_offsets(const Conv& conv, const Planes& planes, Index* offsets) {
  const Window& down = conv.rows();
  const Window& across = conv.columns();
  const Index taps = down.taps * across.taps;
  for (Index i = 0; i < down.taps; ++i) {
    for (Index j = 0; j < across.taps; ++j) {
      const Index phase = i % down.period() * across.phases() + j % across.period();
      offsets[i * across.taps + j] = phase * planes.plane_floats +
                                     i / down.period() * down.shift() * planes.pitch +
                                     j / across.period() * across.shift();
    }
  }
  for (Index k = taps; k < planes.inputs * taps; ++k) {
    offsets[k] = offsets[k - taps] + planes.phases * planes.plane_floats;
  }
}

WEFT_INLINE void stage_planes(const Conv& conv, const float* x, const Box& box, Range channels,
                              const Planes& planes, float* to) {
  for (Index i = 0; i < conv.rows().phases(); ++i) {
    for (Index j = 0; j < conv.columns().phases(); ++j, to += planes.plane_floats) {
      stage(x, conv.x,
            {box.images.begin, channels, under_tap(conv.rows(), {box.rows.begin, planes.rows}, i),
             under_tap(conv.columns(), {box.columns.begin, planes.pitch}, j),
             source_slice(conv, box)},
            to, {planes.phases * planes.plane_floats, planes.pitch, 1});
    }
  }
}

inline void run_direct(const Conv& conv, const ConvData& data, const Box& box,
                       float* workspace) noexcept {
  const Filters& w = conv.w;
  const Planes planes{conv, sizes_of(box)};
  auto* offsets = reinterpret_cast<Index*>(workspace);
  float* staged = workspace + planes.offset_floats;
  const StagedSums sums{
      staged + planes.staged_floats, {planes.sum_plane_floats, planes.pitch, 1}, planes.sum_floats};
  find_tap_offsets(conv, planes, offsets);

  const Index taps = w.taps();
  const Index padded_outputs = round_up(w.output.size, planes.tile.rows);
  for (Index first = 0; first < w.input.size; first += planes.inputs) {
    const Index inputs = smaller(planes.inputs, w.input.size - first);
    stage_planes(conv, data.x, box,
                 {box.groups.begin * w.input.size + first, box.groups.size * inputs}, planes,
                 staged);
    for (Index i = 0; i < box.groups.size; ++i) {
      const Index before = ((box.groups.begin + i) * w.input.size + first) * padded_outputs;
      planes.tile.multiply({.weights = data.filters + (before + box.outputs.begin * inputs) * taps,
                            .planes = staged + i * inputs * planes.phases * planes.plane_floats,
                            .offsets = offsets,
                            .depth = inputs * taps,
                            .outputs = box.outputs.size,
                            .length = planes.length,
                            .sums = sums.data + i * box.outputs.size * sums.strides.channel,
                            .sum_stride = sums.strides.channel,
                            .adds = first > 0});
    }
  }
  deliver(conv, data, box, sums);
}

inline constexpr Algorithm direct_algorithm{
    ConvAlgorithm::direct, "direct",    &strip_packing, unless_flat,
    direct_blocking,       direct_cost, run_direct};

}  // namespace weft::detail::WEFT_TARGET
