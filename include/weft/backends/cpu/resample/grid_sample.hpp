// grid_sample in two dimensions, for a tile of points at a time. First the lanes hold points, whose
// taps become offsets and weights. Then they hold channels: see channel_block.hpp.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/resample/channel_block.hpp>
#include <weft/ops/resample/grid_sample.hpp>

namespace weft::detail::WEFT_TARGET {

/// Their sums, offsets and weights about fill L1.
inline constexpr Index tile_points = 128;

/// Below this, rounded() and the reflections are exact in FP32.
inline constexpr Index longest_grid_side = Index{1} << 20;

/// The offset of a tap that is in the padding of zeros.
inline constexpr std::int32_t outside_x = INT32_MIN;

/// To the nearest whole number, with ties to even, for magnitudes below 2^22.
WEFT_INLINE NativeFloats rounded(NativeFloats value) {
  constexpr float shift = 0x1.8p23F;
  return value + shift - shift;
}

WEFT_INLINE NativeFloats rounded_down(NativeFloats value) {
  const NativeFloats nearest = rounded(value);
  return nearest > value ? nearest - 1 : nearest;
}

WEFT_INLINE NativeFloats clamped(NativeFloats value, Index low, Index high) {
  return same_bits<NativeFloats>(clamp_between(
      same_bits<Vec>(value), splat(static_cast<float>(low)), splat(static_cast<float>(high))));
}

/// centre + coordinate * radius, rounded once.
WEFT_INLINE NativeFloats exact_positions(NativeFloats coordinates, const GridAxis& axis) {
  if constexpr (has_fma) {
    return same_bits<NativeFloats>(multiply_add(same_bits<Vec>(coordinates),
                                                splat(static_cast<float>(axis.radius)),
                                                splat(static_cast<float>(axis.centre))));
  } else {
    NativeFloats positions{};
    for (int lane = 0; lane < lanes; ++lane) {
      positions[lane] = static_cast<float>(axis.centre + coordinates[lane] * axis.radius);
    }
    return positions;
  }
}

/// The same, brought near x in a way that does not change the results.
WEFT_INLINE NativeFloats positions_of(const float* from, const GridAxis& axis,
                                      GridPadding padding) {
  auto coordinates = read<NativeFloats>(from);
  if (padding != GridPadding::reflection) {
    return clamped(exact_positions(coordinates, axis), -grid_margin, axis.size + grid_margin);
  }
  if (any_bit(
          same_bits<Words>(coordinates * coordinates >= reflection_period * reflection_period))) {
    for (int lane = 0; lane < lanes; ++lane) {
      coordinates[lane] = __builtin_fmodf(coordinates[lane], reflection_period);
    }
  }
  return exact_positions(coordinates, axis);
}

/// The taps of a vector of points along one side.
template <int Taps>
struct SideTaps {
  SignedWords offsets[Taps];
  SignedWords is_outside[Taps];
  NativeFloats weights[Taps];

  WEFT_INLINE SideTaps(NativeFloats positions, const GridAxis& axis, GridPadding padding,
                       Index stride) {
    const NativeFloats cell = Taps == 1 ? rounded(positions) : rounded_down(positions);
    find_weights(positions - cell);
    WEFT_UNROLL
    for (int tap = 0; tap < Taps; ++tap) {
      constexpr int taps_before = (Taps - 1) / 2;
      NativeFloats index = cell + static_cast<float>(tap - taps_before);
      if (padding == GridPadding::reflection) {
        const auto period = static_cast<float>(axis.period());
        index -= period * rounded_down(index / period);
        index = index < static_cast<float>(axis.size) ? index
                                                      : static_cast<float>(axis.mirror()) - index;
      }
      const NativeFloats inside = clamped(index, 0, axis.size - 1);
      is_outside[tap] = padding == GridPadding::zeros ? inside != index : SignedWords{};
      offsets[tap] =
          __builtin_convertvector(inside, SignedWords) * static_cast<std::int32_t>(stride);
    }
  }

 private:
  /// filter_weight(), at the distances that this fraction of a pixel gives.
  WEFT_INLINE void find_weights(NativeFloats t) {
    const NativeFloats u = 1 - t;
    if constexpr (Taps == 1) {
      weights[0] = NativeFloats{} + 1;
    } else if constexpr (Taps == 2) {
      weights[0] = u;
      weights[1] = t;
    } else {
      constexpr float a = usual_cubic_coefficient;
      weights[0] = a * t * u * u;
      weights[1] = u * (1 + t - (a + 2) * t * t);
      weights[2] = t * (1 + u - (a + 2) * u * u);
      weights[3] = a * u * t * t;
    }
  }
};

struct GridSamplePlan {
  Image x;
  Image y;
  Image grid;  ///< Its channels are the two coordinates.
  Index staged_images = 0;
  int parts = 1;
  Index part_bytes = 0;

  /// The rows of points are made one, if they are evenly spaced.
  WEFT_INLINE explicit GridSamplePlan(const Problem& problem)
      : x{problem.input(0)},
        y{problem.output(0), problem.input(0).layout()},
        grid{problem.input(1), Layout::nhwc} {
    if (y.pixels().size >= 0 && grid.pixels().size >= 0) {
      y.along[column_axis] = y.pixels();
      grid.along[column_axis] = grid.pixels();
      y.along[row_axis] = grid.along[row_axis] = {1, 0};
    }
  }

  [[nodiscard]] WEFT_INLINE Index blocks() const {
    return divide_up(y.channel.size, block_channels);
  }
  [[nodiscard]] WEFT_INLINE Index row_tiles() const {
    return divide_up(y.column().size, tile_points);
  }
  [[nodiscard]] WEFT_INLINE Index tiles() const {
    return y.batch.size * blocks() * y.row().size * row_tiles();
  }
};

/// One thread's work, with its part of the workspace.
class GridSampler {
 public:
  WEFT_INLINE GridSampler(const Problem& problem, const GridSamplePlan& plan, Carver& memory)
      : attributes_{problem.attributes<GridSampleAttributes>()},
        plan_{plan},
        grid_{problem.input_data<float>(1)},
        block_{problem.input_data<float>(0), plan.x, plan.staged_images, memory},
        coordinates_{memory.take(2 * tile_points)},
        offsets_{memory.take<std::int32_t>(most_taps * tile_points)},
        weights_{memory.take(most_taps * tile_points)},
        tile_{memory.take(tile_points * block_channels + lanes)} {}

  WEFT_INLINE void write_tile(Index tile, float* y) {
    const Index first = tile % plan_.row_tiles() * tile_points;
    const Index line = tile / plan_.row_tiles();
    const Index row = line % plan_.y.row().size;
    const Index channel = line / plan_.y.row().size % plan_.blocks() * block_channels;
    const Index image = line / plan_.y.row().size / plan_.blocks();
    const Index count = smaller(plan_.y.column().size - first, tile_points);

    block_.move_to(image, channel);
    read_coordinates(grid_ + plan_.grid.offset(image, 0, 0, row, first), count);
    if (attributes_.mode == Interpolation::nearest) {
      sample<1>(count);
    } else if (attributes_.mode == Interpolation::linear) {
      sample<2>(count);
    } else {
      sample<4>(count);
    }
    copy_pixels(tile_, {count, block_.width(), block_.width(), 1},
                y + plan_.y.offset(image, channel, 0, row, first), plan_.y.column().stride,
                plan_.y.channel.stride);
  }

 private:
  static constexpr Index most_taps = 16;

  /// Into a row for each coordinate, filled up to whole vectors.
  WEFT_INLINE void read_coordinates(const float* from, Index count) {
    const Index last_vector = (count - 1) / lanes * lanes;
    store(coordinates_ + last_vector, splat(0));
    store(coordinates_ + tile_points + last_vector, splat(0));
    copy_block(sizeof(float), from,
               {2, count, plan_.grid.channel.stride, plan_.grid.column().stride}, coordinates_,
               tile_points, 1);
  }

  template <int Taps>
  WEFT_NOINLINE void sample(Index count) noexcept {
    find_taps<Taps>(count);
    const auto for_each_tap = [offsets = offsets_, weights = weights_](Index point, const auto& add)
                                  WEFT_INLINE_LAMBDA {
                                    WEFT_UNROLL_IF_SHORT
                                    for (Index tap = 0; tap < Index{Taps} * Taps; ++tap) {
                                      if (const Index offset = offsets[tap * tile_points + point];
                                          offset != outside_x) [[likely]] {
                                        add(offset, weights[tap * tile_points + point]);
                                      }
                                    }
                                  };
    block_.sum_pixels(count, for_each_tap, tile_);
  }

  template <int Taps>
  WEFT_INLINE void find_taps(Index count) {
    const Extent row = block_.image().row();
    const Extent column = block_.image().column();
    const GridAxis down{row.size, attributes_.align_corners};
    const GridAxis across{column.size, attributes_.align_corners};
    const GridPadding padding = attributes_.padding;
    const NativeFloats zero{};
    for (Index point = 0; point < count; point += lanes) {
      const NativeFloats w = positions_of(coordinates_ + point, across, padding);
      const NativeFloats h = positions_of(coordinates_ + tile_points + point, down, padding);
      // A point that is not a number reads the first pixel, with a weight that is not one either.
      const NativeFloats sum = w + h;
      const auto is_nan = same_bits<SignedWords>(nan_lanes(same_bits<Vec>(sum)));
      const SideTaps<Taps> columns{is_nan ? zero : w, across, padding, column.stride};
      const SideTaps<Taps> rows{is_nan ? zero : h, down, padding, row.stride};
      WEFT_UNROLL
      for (int tap = 0; tap < Taps * Taps; ++tap) {
        const int i = tap / Taps;
        const int j = tap % Taps;
        const SignedWords is_outside = rows.is_outside[i] | columns.is_outside[j];
        const Index place = tap * tile_points + point;
        write(offsets_ + place,
              is_outside ? SignedWords{} + outside_x : rows.offsets[i] + columns.offsets[j]);
        write(weights_ + place, is_nan ? sum : rows.weights[i] * columns.weights[j]);
      }
    }
  }

  GridSampleAttributes attributes_;
  const GridSamplePlan& plan_;
  const float* grid_;
  ChannelBlock block_;
  float* coordinates_;
  std::int32_t* offsets_;  // A row for each tap, as are the weights.
  float* weights_;
  float* tile_;
};

inline RunStatus run_grid_sample(const Call& call) noexcept {
  const auto& plan = call.plan.state<GridSamplePlan>();
  parallel_for(call.executor, plan.parts, plan.tiles(), [&](Index begin, Index end, int part) {
    Carver memory{call.workspace + part * plan.part_bytes};
    GridSampler sampler{call, plan, memory};
    for (Index tile = begin; tile < end; ++tile) {
      sampler.write_tile(tile, call.output_data<float>(0));
    }
  });
  return {};
}

inline const char* declines_grid_sample(const Problem& problem) {
  if (problem.input(0).dtype() != DType::f32 || problem.input(1).dtype() != DType::f32) {
    return "it takes f32 only";
  }
  if (problem.input(0).rank() != 4) {
    return "it takes two spatial axes only";
  }
  const Image x{problem.input(0)};
  const Extent row = x.row();
  const Extent column = x.column();
  const bool fits =
      larger(row.size, column.size) <= longest_grid_side &&
      row.size * column.size * block_channels < INT32_MAX &&
      row.size * magnitude(row.stride) + column.size * magnitude(column.stride) < INT32_MAX;
  return fits ? nullptr : "its offsets have only 32 bits";
}

inline void plan_grid_sample(const Problem& problem, KernelPlan& kernel_plan) {
  auto& plan = kernel_plan.emplace<GridSamplePlan>(problem);
  const int taps = taps_of(problem.attributes<GridSampleAttributes>().mode);
  const double reads = static_cast<double>(plan.y.row().size * plan.y.column().size) * taps * taps;
  const auto vectors =
      static_cast<double>(plan.y.batch.size * divide_up(plan.y.channel.size, lanes));
  constexpr double cycles_per_read = 2;
  plan.staged_images = is_worth_staging(plan.x, 1, reads) ? 1 : 0;
  plan.parts = parts_for(kernel_plan.threads, plan.tiles(), vectors * reads * cycles_per_read);
  Carver memory{nullptr};
  [[maybe_unused]] const GridSampler measured{problem, plan, memory};
  plan.part_bytes = memory.bytes();
  kernel_plan.workspace_bytes = plan.parts * plan.part_bytes;
}

inline constexpr KernelName grid_sample_name = cpu_name("grid_sample.f32.channels");
inline constexpr Kernel grid_sample_kernels[] = {cpu_kernel(
    grid_sample_name,
    {.declines = declines_grid_sample, .plan = plan_grid_sample, .run = run_grid_sample})};

}  // namespace weft::detail::WEFT_TARGET
