// Winograd's steps for one region of the output. winograd.hpp explains the method and the names.
#pragma once

#include <weft/backends/cpu/conv/epilogue.hpp>
#include <weft/backends/cpu/conv/winograd_filters.hpp>
#include <weft/backends/cpu/conv/winograd_tiles.hpp>

namespace weft::detail::WEFT_TARGET {

/// The layout, the cost and the work of a region of given sizes. Its workspace begins with v. What
/// follows is first the staged input, and once v is made, m and the sums of one band of rows.
class WinogradRegion {
 public:
  WEFT_NOINLINE WinogradRegion(Index side, bool is_lean, const Conv& conv, const RegionSizes& sizes)
      : form_{conv.w, side},
        is_lean_{is_lean},
        conv_{conv},
        down_{form_.down, conv.rows(), sizes.rows},
        across_{form_.across, conv.columns(), sizes.columns},
        tiles_{round_up(capped_product(sizes.images, down_.tiles(), across_.tiles()),
                        is_lean ? lean_tiles : 1)},
        v_{is_lean ? PointLayout::for_lean(tiles_, conv.w.input.size, block_inputs)
                   : PointLayout::for_products(form_, tiles_, v_row_floats(), block_inputs)},
        m_{is_lean ? PointLayout::for_lean(tiles_, block_outputs, lanes)
                   : PointLayout::for_products(form_, tiles_ + narrow_point_rows - 1, block_outputs,
                                               block_outputs)},
        sum_floats_{
            odd_cache_lines(capped_product(down_.band(), across_.outputs(), block_outputs))},
        staged_pixels_{capped_product(conv.rows().reach(down_.outputs()),
                                      conv.columns().reach(across_.outputs()))} {}

  [[nodiscard]] WEFT_NOINLINE Index workspace_floats() const {
    // The input transform reads whole vectors, and so up to one past the last pixel.
    const Index staged_floats = staged_pixels_ * smaller(block_inputs, conv_.w.input.size) + lanes;
    return v_.floats + larger(staged_floats, m_.floats + workspace_for_sums(conv_, sum_floats_));
  }

  [[nodiscard]] WEFT_NOINLINE double cycles(const RegionSizes& sizes) const {
    constexpr double setting_up = 700;
    const double staging =
        real_product(sizes.images, staged_pixels_) * cycles_to_stage_pixel(conv_);
    const double finishing = real_product(sizes.images, sizes.rows, sizes.columns) *
                             cycles_to_finish_pixel(conv_, sizes.outputs);
    return cycles_of_products(sizes.outputs) + cycles_of_transforms(sizes.outputs) + staging +
           finishing + setting_up;
  }

  WEFT_NOINLINE void run(const ConvData& data, const OutputRegion& region,
                         float* workspace) const noexcept {
    float* v = workspace;
    float* after_v = v + v_.floats;
    transform_inputs(data, region, v, after_v);

    float* m = after_v;
    const float* filters = data.filters + region.groups.begin * group_floats();
    OutputRegion some = region;
    for (Index first = region.outputs.begin; first < region.outputs.end(); first += block_outputs) {
      some.outputs = {first, smaller(block_outputs, region.outputs.end() - first)};
      const Index inputs = conv_.w.input.size;
      if (is_lean_) {
        for (Index i = 0; i < some.outputs.size; i += lanes) {
          const float* g = filters + (first + i) * lean_taps * inputs;
          multiply_lean(g, v, m_.grid(m, i).first, inputs, tiles_);
        }
      } else {
        multiply_points(some.outputs.size, v, filters + first * form_.filter_points() * inputs, m);
      }
      transform_outputs(data, some, m, m + m_.floats);
    }
  }

 private:
  static constexpr Index block_inputs = winograd_block_inputs;
  static constexpr Index block_outputs = winograd_block_outputs;

  /// In a row of v, from one subfilter's channels to the next one's. If they fill no vector they
  /// lie close together, and each subfilter's overwrite the spare lanes of the one before.
  [[nodiscard]] WEFT_INLINE Index subfilter_stride() const {
    const Index inputs = conv_.w.input.size;
    return inputs < lanes ? inputs : round_up(inputs, lanes);
  }

  [[nodiscard]] WEFT_INLINE Index v_row_floats() const {
    const Index last_subfilter = (form_.subfilters() - 1) * subfilter_stride();
    const Index floats = round_up(last_subfilter, lanes) + round_up(conv_.w.input.size, lanes);
    // Rows that are a multiple of 2 KiB apart would crowd into a few of L1's sets.
    return floats % 512 == 0 ? floats + floats_per_cache_line : floats;
  }

  /// The size of one group's packed filters.
  [[nodiscard]] WEFT_NOINLINE Index group_floats() const {
    return is_lean_ ? lean_filter_floats(conv_.w) : transformed_filter_floats(form_, conv_.w);
  }

  /// The time of the input and output transforms.
  [[nodiscard]] WEFT_INLINE double cycles_of_transforms(Index outputs) const {
    const Index inputs = conv_.w.input.size;
    const double passes = form_.down.points == 1 || form_.across.points == 1 ? 1 : 2;
    const double elements = real_product(form_.products(), divide_up(inputs, lanes)) +
                            real_product(form_.points(), divide_up(outputs, lanes));
    const double calls = real_product(form_.subfilters(), divide_up(inputs, block_inputs)) +
                         real_product(divide_up(outputs, m_.block_channels));
    const double each_element = 1.2 + 0.9 * passes;  // v and m are in L2, and the rest in L1.
    const double each_call = 14 * passes;
    return real_product(tiles_) * (elements * each_element + calls * each_call);
  }

  /// The time of the products for this many outputs, including any wait for the filters.
  [[nodiscard]] WEFT_INLINE double cycles_of_products(Index outputs) const {
    // A layer can hope to keep 4 MiB in L3, which it shares with the other layers.
    constexpr double l3_share_floats = 1 << 20;
    const Filters& w = conv_.w;
    const double floats = real_product(w.group.size, group_floats());
    const double cached = floats > l3_share_floats ? l3_share_floats / floats : 1;
    // The vectors of weights for one point or one tap, and the time that they take to arrive.
    const double vectors = real_product(w.input.size, divide_up(outputs, lanes));
    const double from_l3 = vectors * sizeof(Vec) * cached / bytes_per_cycle(true);
    const double from_memory = vectors * sizeof(Vec) * (1 - cached) / bytes_per_cycle(false);
    // Multiplying and reading overlap. Filters that come from memory also evict what the next
    // layers need, which costs about half as long again as reading them.
    const auto with_waiting = [&](double multiplying, Index matrices) {
      const double reading = real_product(matrices) * (from_l3 + from_memory);
      const double overlapped = reading > multiplying ? reading : multiplying;
      return overlapped + real_product(matrices) * from_memory / 2;
    };
    if (is_lean_) {
      // This micro-kernel has more loads for each multiply-add than GEMM's.
      const double each_product = lean_tiles == 4 ? 0.65 : 0.87;
      const double transforming_filter = tiles_ > lean_tiles ? 45 : 20;
      const double each_vector =
          real_product(tiles_, form_.points()) * each_product + transforming_filter;
      const double storing_sums = real_product(tiles_, form_.points(), divide_up(outputs, lanes));
      return with_waiting(vectors * each_vector + storing_sums, lean_taps);
    }
    // A last panel that is one vector wide has a taller micro-tile, with more loads.
    const Index output_vectors = divide_up(outputs, lanes);
    const Index narrow = output_vectors % nr_vectors == 1 ? 1 : 0;
    const double accumulators = real_product(larger(tiles_, mr - 2), output_vectors - narrow) +
                                real_product(round_up(tiles_, narrow_point_rows), narrow) * 1.25;
    const double depth = real_product(form_.products(), w.input.size);
    const double runs = real_product(form_.products(), divide_up(w.input.size, form_.kc()));
    const double partial_sums = real_product(form_.points()) + depth / real_product(form_.kc());
    const double each_accumulator = depth * 0.53 + runs * 0.3 + partial_sums * 1.5;
    const double calling = real_product(divide_up(outputs, block_outputs), 60) * partial_sums;
    return with_waiting(accumulators * each_accumulator + calling, form_.filter_points());
  }

  /// Makes v. One block of an image's channels is staged at a time.
  // NOLINTNEXTLINE(readability-non-const-parameter): it is written through a struct
  WEFT_NOINLINE void transform_inputs(const ConvData& data, const OutputRegion& region, float* v,
                                      float* staged) const {
    const Index image_floats = down_.tiles() * across_.tiles() * v_.tile_stride;
    if (is_lean_) {
      // The tiles that only round up the count are zeroed. Their sums are never used, but leftover
      // subnormal numbers would be slow to multiply.
      const Index used = region.images.size * image_floats;
      for (Index row = 0; row < v_.floats; row += v_.row_stride) {
        __builtin_memset(v + row + used, 0, (v_.row_stride - used) * sizeof(float));
      }
    }
    const Index inputs = conv_.w.input.size;
    for (Index image = region.images.begin; image < region.images.end(); ++image) {
      for (Index first = 0; first < inputs; first += block_inputs) {
        const Index channels = smaller(block_inputs, inputs - first);
        const InputPatch patch{
            .image = image,
            .channels = {region.groups.begin * inputs + first, channels},
            .rows = under_all_taps(conv_.rows(), {region.rows.begin, down_.outputs()}),
            .columns = under_all_taps(conv_.columns(), {region.columns.begin, across_.outputs()}),
            .slice = input_slice(conv_, region)};
        const Index row_stride = patch.columns.count * channels;
        stage_patch(data.x, conv_.x, patch, staged, {1, row_stride, channels});
        ChannelGrid<float> to = v_.grid(v, first);
        for (Index row = 0; row < down_.tiles(); ++row) {
          const Index output = row / down_.spacing * down_.band() + row % down_.spacing;
          const Index top = output * conv_.rows().stride;
          transform_row_of_inputs({staged + top * row_stride, row_stride, channels}, to);
          to.first += across_.tiles() * v_.tile_stride;
        }
      }
      v += image_floats;
    }
  }

  /// The input transform, for each subfilter, of the tiles whose windows begin on the first row of
  /// `pixels`.
  WEFT_INLINE void transform_row_of_inputs(const ChannelGrid<const float>& pixels,
                                           ChannelGrid<float> first_tile) const {
    const Window& rows = conv_.rows();
    const Window& columns = conv_.columns();
    const Index channels = pixels.column_stride;
    for (Index a = 0; a < form_.down.subfilters; ++a) {
      for (Index b = 0; b < form_.across.subfilters; ++b, first_tile.first += subfilter_stride()) {
        const TileTransform transform{input_transform(form_.down, a),
                                      input_transform(form_.across, b)};
        const float* first_tap = pixels.first +
                                 form_.down.first_tap(a) * rows.dilation * pixels.row_stride +
                                 form_.across.first_tap(b) * columns.dilation * channels;
        TileRow<const float> from{
            {first_tap, down_.pixel_step * pixels.row_stride, across_.pixel_step * channels},
            across_.band() * columns.stride * channels};
        TileRow<float> to{first_tile, across_.spacing * v_.tile_stride};
        for (Index in_band = 0; in_band < across_.spacing; ++in_band) {
          from.tile.first = first_tap + in_band * columns.stride * channels;
          to.tile.first = first_tile.first + in_band * v_.tile_stride;
          transform(from, to, across_.bands, channels);
        }
      }
    }
  }

  /// Makes m for one block of outputs. A point's depth has the inputs of each subfilter that takes
  /// part in it, and is cut into partial sums of at most KC.
  // NOLINTNEXTLINE(readability-non-const-parameter): as above
  WEFT_NOINLINE void multiply_points(Index outputs, const float* v, const float* u,
                                     float* m) const {  // NOLINT(readability-non-const-parameter)
    const Index inputs = conv_.w.input.size;
    const Index kc = form_.kc();
    const Index longest_run = round_up(divide_up(inputs, divide_up(inputs, kc)), k_unroll);
    const Index runs_per_sum = kc / longest_run;
    const Index matrix_floats = inputs * block_outputs;
    FilterPoints places[winograd_max_taps];
    for (Index a = 0; a < form_.down.subfilters; ++a) {
      for (Index b = 0; b < form_.across.subfilters; ++b) {
        places[a * form_.across.subfilters + b] = form_.filter_points_of(a, b);
      }
    }
    DepthRun runs[WinogradForm::longest_kc];
    PointProduct product{.v = v,
                         .next_v = v + v_.column_stride,
                         .v_stride = v_.tile_stride,
                         .tiles = tiles_,
                         .runs = runs,
                         .run_count = 0,
                         .u_panel_stride = inputs * nr<float>,
                         .u_ahead = matrix_floats,
                         .ahead_per_step = divide_up(nr<float>, divide_up(tiles_, mr)),
                         .m = m,
                         .adds_to_m = false};
    const auto add_partial_sum = [&] {
      multiply_point(product, divide_up(outputs, lanes));
      product.run_count = 0;
      product.adds_to_m = true;
    };
    // The subfilters take turns, so that m grows evenly and its roundings stay small for longer.
    const auto add_runs = [&](Index i, Index j, Range channels) WEFT_INLINE_LAMBDA {
      for (Index a = 0; a < form_.down.subfilters_at(i); ++a) {
        for (Index b = 0; b < form_.across.subfilters_at(j); ++b) {
          if (product.run_count == runs_per_sum) {
            add_partial_sum();
          }
          const Index number = a * form_.across.subfilters + b;
          runs[product.run_count++] = {
              .in_v = {number * subfilter_stride() + channels.begin, channels.size},
              .u = u + places[number].at(i, j) * matrix_floats + channels.begin * nr<float>};
        }
      }
    };
    for (Index i = 0; i < form_.down.points; ++i) {
      for (Index j = 0; j < form_.across.points; ++j) {
        for (Index first = 0; first < inputs; first += longest_run) {
          add_runs(i, j, {first, smaller(longest_run, inputs - first)});
        }
        add_partial_sum();
        product.v += v_.column_stride;
        product.next_v = advanced(product.v, v_.column_stride);
        product.m += m_.column_stride;
        product.adds_to_m = false;
      }
    }
  }

  /// Turns m into results, one band of rows at a time. `region` has only the outputs that m has.
  WEFT_INLINE void transform_outputs(const ConvData& data, const OutputRegion& region,
                                     const float* m, float* sums) const {
    const Index row_stride = across_.outputs() * block_outputs;
    OutputRegion band = region;
    for (Index image = region.images.begin; image < region.images.end(); ++image) {
      for (Index top = region.rows.begin; top < region.rows.end(); top += down_.band()) {
        for (Index row = 0; row < down_.spacing; ++row) {
          transform_row_of_outputs(m, {sums + row * row_stride, row_stride, block_outputs},
                                   region.outputs.size);
          m += across_.tiles() * m_.tile_stride;
        }
        // Outputs that a tile has beyond the region's edges are dropped here.
        band.images = {image, 1};
        band.rows = {top, smaller(down_.band(), region.rows.end() - top)};
        run_epilogue(conv_, data, band, {sums, {1, row_stride, block_outputs}, sum_floats_});
      }
    }
  }

  /// The output transform of the tiles that begin on the first row of `sums`.
  WEFT_INLINE void transform_row_of_outputs(const float* m, const ChannelGrid<float>& sums,
                                            Index outputs) const {
    const TileTransform transform{output_transform(form_.down), output_transform(form_.across)};
    TileRow<const float> from{{m, m_.row_stride, m_.column_stride},
                              across_.spacing * m_.tile_stride};
    TileRow<float> to{
        {sums.first, down_.spacing * sums.row_stride, across_.spacing * sums.column_stride},
        across_.band() * sums.column_stride};
    for (Index first = 0, block = 0; first < outputs; first += m_.block_channels, ++block) {
      for (Index in_band = 0; in_band < across_.spacing; ++in_band) {
        from.tile.first = m + block * m_.block_stride + in_band * m_.tile_stride;
        to.tile.first = sums.first + first + in_band * sums.column_stride;
        transform(from, to, across_.bands, smaller(m_.block_channels, outputs - first));
      }
    }
  }

  WinogradForm form_;
  bool is_lean_;
  const Conv& conv_;
  TileAxis down_;  // In one image.
  TileAxis across_;
  Index tiles_;  // In all the images, rounded up to what the micro-kernel takes.
  PointLayout v_;
  PointLayout m_;
  Index sum_floats_;
  Index staged_pixels_;
};

}  // namespace weft::detail::WEFT_TARGET
