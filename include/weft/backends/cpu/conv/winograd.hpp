// Convolution by Winograd's method, in square tiles of outputs. Each of a tile's points takes one
// multiplication: 36 for the 4x4 outputs of a 3x3 kernel, where the plain method takes 144.
//
// A box has a few dozen tiles, so nothing transformed goes farther than the cache:
//
//   v[point][tile, input] = the input transform of each staged tile
//   for a few outputs at a time
//     m[point][tile, output] = v[point] u[point], on the matrix tile; u is the packed filters
//     y = the output transform of m
#pragma once

#include <weft/backends/cpu/conv/results.hpp>
#include <weft/backends/cpu/panels.hpp>
#include <weft/simd/winograd.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr const Winograd* winograd_forms[] = {
    &winograd<FourPoints>, &winograd<FivePoints>, &winograd<SixPoints<3>>, &winograd<SixPoints<5>>,
    &winograd<NinePoints>};

/// The form with this side that is for these filters, or null.
WEFT_INLINE const Winograd* find_winograd(Index side, const Filters& w) {
  for (const Winograd* form : winograd_forms) {
    if (form->side == side && form->stride == w.stride && w.along[slice_axis].size == 1 &&
        form->taps == w.along[row_axis].size && form->taps == w.along[column_axis].size) {
      return form;
    }
  }
  return nullptr;
}

/// Outputs at a time: enough that reading v again is cheap, and few enough to keep m small.
inline constexpr Index winograd_outputs = larger(32, tile_columns<float>);

/// Inputs staged at a time, so that a row of tiles stays in L1.
inline constexpr Index winograd_inputs = 32;

/// Of u, for one group.
WEFT_INLINE Index winograd_floats(const Winograd& form, const Filters& w) {
  return floats_for(round_up(w.output.size, winograd_outputs), form.filters, form.filters,
                    w.input.size);
}

/// For each group, each few outputs and each point, panels of all the inputs.
WEFT_NOINLINE inline void pack_winograd(const Winograd& form, const Filters& w, const float* from,
                                        float* to) noexcept {
  constexpr Index panel = tile_columns<float>;
  constexpr Index tap_floats = 256;
  const Index point = w.input.size * winograd_outputs;
  for (Index group = 0; group < w.group.size; ++group, to += winograd_floats(form, w)) {
    for (Index output = 0; output < round_up(w.output.size, winograd_outputs); output += panel) {
      float* u = to + output / winograd_outputs * form.filters * form.filters * point +
                 output % winograd_outputs * w.input.size;
      const Index used = smaller(panel, w.output.size - output);
      float taps[5 * 5 * tap_floats] = {};
      for (Index first = 0; first < w.input.size; first += tap_floats / panel) {
        const Index inputs = smaller(tap_floats / panel, w.input.size - first);
        for (Index tap = 0; tap < w.taps() && used > 0; ++tap) {
          copy_rows(from + w.offset(group, output, first, tap),
                    {inputs, used, w.input.stride, w.output.stride}, taps + tap * tap_floats,
                    panel);
        }
        form.filter({taps, form.taps * tap_floats, tap_floats},
                    {u + first * panel, form.filters * point, point}, inputs * panel);
      }
    }
  }
}

/// The work on a box of some sizes. Its workspace has v, and then either the staged input, or m and
/// a row of tiles' sums.
class WinogradBox {
 public:
  WEFT_NOINLINE WinogradBox(const Winograd& form, const Conv& conv, const Sizes& box)
      : form_{form},
        conv_{conv},
        points_{form.span * form.span},
        down_{divide_up(box.rows, form.side)},
        across_{divide_up(box.columns, form.side)},
        tiles_{floats_for(box.images, down_, across_)},
        v_row_{round_up(conv.w.input.size, lanes)},
        v_point_{odd_lines(floats_for(tiles_, v_row_))},
        m_point_{odd_lines(tiles_ * outputs)},
        sum_floats_{odd_lines(across_ * form.side * form.side * outputs)},
        staged_pixels_{floats_for(conv.rows().reach(down_ * form.side),
                                  conv.columns().reach(across_ * form.side))} {}

  [[nodiscard]] WEFT_INLINE Index floats() const {
    return points_ * v_point_ + larger(staged_pixels_ * winograd_inputs + lanes,
                                       points_ * m_point_ + room_for_sums(conv_, sum_floats_));
  }

  [[nodiscard]] WEFT_NOINLINE double cycles(const Sizes& box) const {
    const Filters& w = conv_.w;
    const Index vectors = divide_up(box.outputs, lanes);
    const double multiplying = cycles_to_multiply(tiles_, box.outputs, w.input.size) * 1.05 +
                               product(divide_up(box.outputs, outputs), 130);
    // 12 MiB can be hoped to stay in L3.
    const bool is_cached = floats_for(w.group.size, winograd_floats(form_, w)) < (3 << 20);
    const double streaming =
        product(w.input.size, vectors, sizeof(Vec)) / bytes_per_cycle(is_cached);
    const double waiting = streaming > multiplying ? streaming - multiplying : 0;
    const double transforming = product(tiles_, points_, v_row_ / lanes + vectors) * 3.5;
    const double staging = product(box.images, staged_pixels_) * cycles_to_stage_pixel(conv_);
    const double delivering =
        product(box.images, box.rows, box.columns) * cycles_to_deliver_pixel(conv_, box.outputs);
    return product(points_) * multiplying + product(form_.filters, form_.filters) * waiting +
           transforming + staging + delivering + 700;
  }

  WEFT_NOINLINE void run(const ConvData& data, const Box& box, float* v) const noexcept {
    float* m = v + points_ * v_point_;
    transform_inputs(data, box, v, m);
    const float* u = data.filters + box.groups.begin * winograd_floats(form_, conv_.w);
    Box some = box;
    for (Index first = box.outputs.begin; first < box.outputs.end(); first += outputs) {
      some.outputs = {first, smaller(outputs, box.outputs.end() - first)};
      multiply(some.outputs.size, v, u + first * form_.filters * form_.filters * conv_.w.input.size,
               m);
      transform_outputs(data, some, m, m + points_ * m_point_);
    }
  }

 private:
  static constexpr Index outputs = winograd_outputs;

  // NOLINTNEXTLINE(readability-non-const-parameter): it is written through a struct
  WEFT_INLINE void transform_inputs(const ConvData& data, const Box& box, float* v,
                                    float* staged) const {
    const Index inputs = conv_.w.input.size;
    const Index step = form_.side * form_.stride;
    for (Index image = box.images.begin; image < box.images.end(); ++image) {
      for (Index first = 0; first < inputs; first += winograd_inputs) {
        const Index pixel = smaller(winograd_inputs, inputs - first);
        const Region region{
            image,
            {box.groups.begin * inputs + first, pixel},
            under_all_taps(conv_.rows(), {box.rows.begin, down_ * form_.side}),
            under_all_taps(conv_.columns(), {box.columns.begin, across_ * form_.side}),
            source_slice(conv_, box)};
        const Index row = region.columns.count * pixel;
        stage(data.x, conv_.x, region, staged, {1, row, pixel});
        SquareOfRuns<float> to{v + first, form_.span * v_point_, v_point_};
        for (Index down = 0; down < down_; ++down) {
          for (Index across = 0; across < across_; ++across, to.first += v_row_) {
            form_.input({staged + (down * row + across * pixel) * step, row, pixel}, to, pixel);
          }
        }
      }
      v += down_ * across_ * v_row_;
    }
  }

  /// Each point's product, filter by filter, while the next filter is fetched.
  // NOLINTNEXTLINE(readability-non-const-parameter): as above
  WEFT_INLINE void multiply(Index columns, const float* v, const float* u, float* m) const {
    constexpr Index panel = tile_columns<float>;
    const Index inputs = conv_.w.input.size;
    const Index step = float_tiling.depth_step(inputs);
    const auto multiply_point = [&](Index point) {
      Block block{.rows = tiles_,
                  .columns = round_up(columns, lanes),
                  .a_row_stride = v_row_,
                  .b_depth_stride = panel,
                  .b_panel_bytes = inputs * panel * Index{sizeof(float)},
                  .is_far = true,
                  .epilogue = {.row_stride = outputs, .column_stride = 1, .contiguous = true}};
      Addresses at{.c = m + point * m_point_};
      for (Index k = 0; k < inputs; k += step) {
        block.depth = smaller(step, inputs - k);
        block.ahead_bytes = block.depth * outputs * Index{sizeof(float)};
        at.a = v + point * v_point_ + k;
        at.b = reinterpret_cast<const std::byte*>(u + k * panel);
        at.ahead = reinterpret_cast<const std::byte*>(advanced(u, (inputs + k) * outputs));
        float_tiling.multiply(block, at);
        accumulate_onto_c(block.epilogue, at);
      }
    };
    const auto end_of = [&](Index filter) {
      return filter + 1 < form_.filters ? filter + 1 : form_.span;
    };
    for (Index i = 0; i < form_.filters; ++i) {
      for (Index j = 0; j < form_.filters; ++j, u += inputs * outputs) {
        for (Index row = i; row < end_of(i); ++row) {
          for (Index column = j; column < end_of(j); ++column) {
            multiply_point(row * form_.span + column);
          }
        }
      }
    }
  }

  /// A row of tiles at a time. `box` has only the outputs that m has.
  WEFT_INLINE void transform_outputs(const ConvData& data, const Box& box, const float* m,
                                     float* sums) const {
    const Index side = form_.side;
    const Index row = across_ * side * outputs;
    Box band = box;
    for (Index image = box.images.begin; image < box.images.end(); ++image) {
      for (Index top = box.rows.begin; top < box.rows.end(); top += side) {
        for (Index across = 0; across < across_; ++across, m += outputs) {
          form_.output({m, form_.span * m_point_, m_point_},
                       {sums + across * side * outputs, row, outputs}, box.outputs.size);
        }
        band.images = {image, 1};
        band.rows = {top, smaller(side, box.rows.end() - top)};
        deliver(conv_, data, band, {sums, {1, row, outputs}, sum_floats_});
      }
    }
  }

  const Winograd& form_;
  const Conv& conv_;
  Index points_;
  Index down_;
  Index across_;
  Index tiles_;
  Index v_row_;
  Index v_point_;
  Index m_point_;
  Index sum_floats_;
  Index staged_pixels_;
};

/// With 30 tiles in a box, u arrives from L3 faster than it is used. Points that share their
/// filters need fewer.
WEFT_NOINLINE inline Blocking winograd_blocking(const Winograd& form, const Conv& conv) {
  const Index tiles = form.filters == form.span ? 30 : 16;
  const Index floats =
      WinogradBox{form, conv, {1, 1, form.side, tiles * form.side, 1, winograd_outputs}}.floats();
  return {.unit = {1, 1, form.side, form.side, 1, winograd_outputs},
          .most = {tiles, 1, unbounded, unbounded, 1, unbounded},
          .floats = larger(floats, assumed_l2_floats / 2)};
}

template <Index Side>
inline constexpr FilterPacking winograd_packing{
    [](const Filters& w) {
      const Winograd* form = find_winograd(Side, w);
      return form == nullptr ? 0 : floats_for(w.group.size, winograd_floats(*form, w));
    },
    [](const Filters& w, const float* from, float* to) noexcept {
      pack_winograd(*find_winograd(Side, w), w, from, to);
    }};

template <Index Side>
inline constexpr Algorithm winograd_algorithm{
    .id = Side == 2 ? ConvAlgorithm::winograd_2x2 : ConvAlgorithm::winograd_4x4,
    .name = Side == 2 ? "winograd_2x2" : "winograd_4x4",
    .least_precision = Precision::standard,
    .packing = &winograd_packing<Side>,
    .declines = [](const Conv& conv) -> const char* {
      if (conv.rows().dilation != 1 || conv.columns().dilation != 1) {
        return "it takes no dilation";
      }
      if (find_winograd(Side, conv.w) == nullptr || conv.columns().stride != conv.rows().stride) {
        return Side == 2 ? "the kernel, or each transposed phase, is not 3x3 or 5x5 at stride 1"
                         : "the kernel, or each transposed phase, is not 2x2 at stride 1 or 3x3 at "
                           "1 or 2";
      }
      return nullptr;
    },
    .blocking =
        [](const Conv& conv) { return winograd_blocking(*find_winograd(Side, conv.w), conv); },
    .cost =
        [](const Conv& conv, const Sizes& box) {
          const WinogradBox work{*find_winograd(Side, conv.w), conv, box};
          return Cost{work.floats(), work.cycles(box)};
        },
    .run =
        [](const Conv& conv, const ConvData& data, const Box& box, float* workspace) noexcept {
          WinogradBox{*find_winograd(Side, conv.w), conv, sizes_of(box)}.run(data, box, workspace);
        }};

}  // namespace weft::detail::WEFT_TARGET
