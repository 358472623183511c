// 3x3 convolution by Winograd's method, in tiles of Side x Side outputs. A tile's (Side + 2)^2
// points each take one multiplication, where the plain method takes 9 Side^2 in all.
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

template <int Side>
class WinogradConv {
  using Transforms = Winograd<Side>;
  static constexpr int span = Side + 2;
  static constexpr Index points = span * span;
  static constexpr Index panel = tile_columns<float>;

  /// Outputs at a time: enough that reading v again is cheap, and few enough to keep m small.
  static constexpr Index outputs = larger(32, panel);

  /// Inputs staged at a time, so that a row of tiles stays in L1.
  static constexpr Index staged_inputs = 32;

  /// With this many tiles in a box, u arrives from L3 faster than it is used.
  static constexpr Index tiles_wanted = 30;

  /// The parts of a box's workspace.
  struct Room {
    Index down;
    Index across;
    Index tiles;
    Index v_row;
    Index v_point;
    Index m_point;
    Index sum_floats;
    Index floats;

    WEFT_NOINLINE Room(const Conv& conv, const Sizes& box)
        : down{divide_up(box.rows, Side)},
          across{divide_up(box.columns, Side)},
          tiles{floats_for(box.images, down, across)},
          v_row{round_up(conv.w.input.size, lanes)},
          v_point{odd_lines(floats_for(tiles, v_row))},
          m_point{odd_lines(tiles * outputs)},
          sum_floats{odd_lines(across * Side * Side * outputs)} {
      // The staged input is not needed by the time that m and the sums take its place.
      const Index staged = floats_for(down * Side + 2, across * Side + 2, staged_inputs) + 16;
      floats =
          points * v_point + larger(staged, points * m_point + room_for_sums(conv, sum_floats));
    }
  };

  static bool is_three_by_three(const Filters& w) {
    return w.along[slice_axis].size == 1 && w.along[row_axis].size == 3 &&
           w.along[column_axis].size == 3;
  }

  static Index packed_floats(const Filters& w) {
    return is_three_by_three(w)
               ? floats_for(w.group.size, round_up(w.output.size, outputs), points, w.input.size)
               : 0;
  }

  /// For each group, each few outputs and each point, panels of all the inputs.
  static void pack(const Filters& w, const float* from, float* to) noexcept {
    constexpr Index batch = 16;
    const Index point = w.input.size * outputs;
    const Index padded = round_up(w.output.size, outputs);
    for (Index group = 0; group < w.group.size; ++group, to += padded * points * w.input.size) {
      for (Index output = 0; output < padded; output += panel) {
        float* u = to + output / outputs * points * point + output % outputs * w.input.size;
        const Index used = smaller(panel, w.output.size - output);
        for (Index first = 0; first < w.input.size; first += batch) {
          const Index inputs = smaller(batch, w.input.size - first);
          float taps[9][batch * panel] = {};
          for (Index tap = 0; tap < 9 && used > 0; ++tap) {
            copy_rows(from + w.offset(group, output, first, tap),
                      {inputs, used, w.input.stride, w.output.stride}, taps[tap], panel);
          }
          for (Index i = 0; i < inputs * panel; i += lanes) {
            transform_square<3, span, Transforms::filter>(
                {&taps[0][0] + i, 3 * batch * panel, batch * panel},
                {u + first * panel + i, span * point, point});
          }
        }
      }
    }
  }

  static const char* declines(const Conv& conv) {
    if (!is_three_by_three(conv.w)) {
      return "the kernel is not 3x3";
    }
    const bool dense = conv.rows().stride == 1 && conv.rows().dilation == 1 &&
                       conv.columns().stride == 1 && conv.columns().dilation == 1;
    return dense ? nullptr : "it takes no stride or dilation";
  }

  static Blocking blocking(const Conv& conv) {
    const Index floats = Room{conv, {1, 1, Side, tiles_wanted * Side, 1, outputs}}.floats;
    return {.unit = {1, 1, Side, Side, 1, outputs},
            .most = {tiles_wanted, 1, unbounded, unbounded, 1, unbounded},
            .floats = larger(floats, assumed_l2_floats / 2)};
  }

  static Cost cost(const Conv& conv, const Sizes& box) {
    const Room room{conv, box};
    const Index inputs = conv.w.input.size;
    const Index vectors = divide_up(box.outputs, lanes);
    const double rows = product(larger(round_up(room.tiles, 2), short_tile_rows));
    const double width = product(vectors) + (vectors % tile_vectors == 1 ? 0.4 : 0);
    const double multiplying = points * (rows * width * (product(inputs) * 0.56 + 2) +
                                         product(divide_up(box.outputs, outputs), 60));
    // A core draws about 16 bytes a cycle from its share of L3, and 5 from memory.
    const bool is_cached = packed_floats(conv.w) < (5 << 20);
    const double streaming = product(points, inputs, vectors, sizeof(Vec)) / (is_cached ? 16 : 5);
    const double transforming = product(room.tiles, points, room.v_row / lanes + vectors) * 4;
    const double staging =
        product(box.images, room.down * Side + 2, room.across * Side + 2, inputs) *
        cycles_to_move(conv.x.channel.stride, conv.x.column().stride);
    const double delivering =
        product(box.images, box.rows, box.columns, box.outputs) * cycles_to_deliver(conv, true);
    return {room.floats, (multiplying > streaming ? multiplying : streaming) + transforming +
                             staging + delivering + 700};
  }

  WEFT_NOINLINE static void transform_inputs(const Conv& conv, const ConvData& data, const Box& box,
                                             const Room& room, float* v, float* staged) noexcept {
    const Index point = room.v_point;
    for (Index image = box.images.begin; image < box.images.end(); ++image) {
      for (Index first = 0; first < conv.w.input.size; first += staged_inputs) {
        const Index pixel = smaller(staged_inputs, conv.w.input.size - first);
        const Region region{image,
                            {box.groups.begin * conv.w.input.size + first, pixel},
                            under_all_taps(conv.rows(), {box.rows.begin, room.down * Side}),
                            under_all_taps(conv.columns(), {box.columns.begin, room.across * Side}),
                            source_slice(conv, box)};
        const Index row = region.columns.count * pixel;
        stage(data.x, conv.x, region, staged, {1, row, pixel});
        float* to = v + first;
        for (Index down = 0; down < room.down; ++down) {
          for (Index across = 0; across < room.across; ++across, to += room.v_row) {
            const float* corner = staged + (down * row + across * pixel) * Side;
            for (Index i = 0; i < pixel; i += lanes) {
              transform_square<span, span, Transforms::input>({corner + i, row, pixel},
                                                              {to + i, span * point, point});
            }
          }
        }
      }
      v += room.down * room.across * room.v_row;
    }
  }

  /// Each point's product, while the filters that come next are fetched.
  WEFT_NOINLINE static void multiply(const Room& room, Index inputs, Index columns, const float* v,
                                     const float* u, float* m) noexcept {
    const Index step = vector_tiling<Reals<float>>.depth_step(inputs);
    for (Index point = 0; point < points; ++point, u += inputs * outputs) {
      Block block{.rows = room.tiles,
                  .columns = round_up(columns, lanes),
                  .a_row_stride = room.v_row,
                  .b_depth_stride = panel,
                  .b_panel_bytes = inputs * panel * Index{sizeof(float)},
                  .is_far = true,
                  .epilogue = {.row_stride = outputs, .column_stride = 1, .contiguous = true}};
      Addresses at{.c = m + point * room.m_point};
      for (Index k = 0; k < inputs; k += step) {
        block.depth = smaller(step, inputs - k);
        block.ahead_bytes = block.depth * outputs * Index{sizeof(float)};
        at.a = v + point * room.v_point + k;
        at.b = reinterpret_cast<const std::byte*>(u + k * panel);
        at.ahead = reinterpret_cast<const std::byte*>(advanced(u, (inputs + k) * outputs));
        multiply_rows<Reals<float>>(block, at);
        accumulate_onto_c(block.epilogue, at);
      }
    }
  }

  /// A row of tiles at a time. `box` has only the outputs that m has.
  WEFT_NOINLINE static void transform_outputs(const Conv& conv, const ConvData& data,
                                              const Box& box, const Room& room, const float* m,
                                              float* sums) noexcept {
    const Index point = room.m_point;
    const Index row = room.across * Side * outputs;
    Box band = box;
    for (Index image = box.images.begin; image < box.images.end(); ++image) {
      for (Index top = box.rows.begin; top < box.rows.end(); top += Side) {
        for (Index across = 0; across < room.across; ++across, m += outputs) {
          for (Index i = 0; i < box.outputs.size; i += lanes) {
            transform_square<span, Side, Transforms::output>(
                {m + i, span * point, point}, {sums + across * Side * outputs + i, row, outputs});
          }
        }
        band.images = {image, 1};
        band.rows = {top, smaller(Side, box.rows.end() - top)};
        deliver(conv, data, band, {sums, {1, row, outputs}, room.sum_floats});
      }
    }
  }

  static void run(const Conv& conv, const ConvData& data, const Box& box,
                  float* workspace) noexcept {
    const Room room{conv, sizes_of(box)};
    const Index inputs = conv.w.input.size;
    float* v = workspace;
    float* m = v + points * room.v_point;
    transform_inputs(conv, data, box, room, v, m);
    Box some = box;
    for (Index first = box.outputs.begin; first < box.outputs.end(); first += outputs) {
      some.outputs = {first, smaller(outputs, box.outputs.end() - first)};
      const Index before = box.groups.begin * round_up(conv.w.output.size, outputs) + first;
      multiply(room, inputs, some.outputs.size, v, data.filters + before * points * inputs, m);
      transform_outputs(conv, data, some, room, m, m + points * room.m_point);
    }
  }

  static constexpr FilterPacking packing{packed_floats, pack};

 public:
  static constexpr Algorithm algorithm{
      Side == 2 ? ConvAlgorithm::winograd_2x2 : ConvAlgorithm::winograd_4x4,
      Side == 2 ? "winograd_2x2" : "winograd_4x4",
      &packing,
      declines,
      blocking,
      cost,
      run};
};

}  // namespace weft::detail::WEFT_TARGET
