// Rounds rows of activations to int8, group by group, for the micro-kernels of block_codes.hpp.
// BlockActivations::int8 has the definition.
#pragma once

#include <weft/backends/cpu/quantize/block_panels.hpp>
#include <weft/ops/quantize/block_matmul_in_order.hpp>
#include <weft/simd/ordered_lines.hpp>

namespace weft::detail::WEFT_TARGET {

/// Where one row's results go, within a tile of `rows` rows: see Stretch.
struct RowOfLevels {
  std::int8_t* levels;
  LevelTerms* terms;
  Index rows;
  float factor;  ///< Of all its scales.
};

/// Four groups at once, so that they share the reductions across lanes and the divisions.
template <int Group>
WEFT_INLINE void round_four_groups(const float* x, int zero, const RowOfLevels& to) {
  constexpr int vectors = Group / lanes;
  // As integers, magnitudes keep their order, and those that are not finite come last.
  const auto larger_bits = [](Vec a, Vec b) WEFT_INLINE_LAMBDA {
    const auto left = same_bits<SignedWords>(a);
    const auto right = same_bits<SignedWords>(b);
    return same_bits<Vec>(left > right ? left : right);
  };
  Vec sizes[4];
  WEFT_UNROLL
  for (int i = 0; i < 4 * vectors; ++i) {
    const Vec size = same_bits<Vec>(read<Words>(x + i * lanes) & 0x7FFF'FFFF);
    sizes[i / vectors] = i % vectors == 0 ? size : larger_bits(sizes[i / vectors], size);
  }
  const Vec largest = across_lanes(sizes, larger_bits, lanes);
  const auto counts = same_bits<Words>(same_bits<NativeFloats>(largest) >= least_leveled_magnitude);
  const Vec inverse =
      same_bits<Vec>(same_bits<Words>(divide(splat(highest_level), largest)) & counts);
  const Vec inverses[] = {
      pick_lanes<0, 0, 0, 0>(inverse, inverse), pick_lanes<1, 1, 1, 1>(inverse, inverse),
      pick_lanes<2, 2, 2, 2>(inverse, inverse), pick_lanes<3, 3, 3, 3>(inverse, inverse)};

  Words levels[vectors][4];
  Vec sums[4];
  WEFT_UNROLL
  for (int i = 0; i < 4 * vectors; ++i) {
    const Words level = to_nearest_integers(load(x + i * lanes) * inverses[i / vectors]);
    levels[i / 4][i % 4] = level;
    sums[i / vectors] = i % vectors == 0
                            ? same_bits<Vec>(level)
                            : add_as_integers(sums[i / vectors], same_bits<Vec>(level));
  }
  std::int8_t bytes[4 * Group];
  WEFT_UNROLL
  for (int i = 0; i < vectors; ++i) {
    write(bytes + i * byte_lanes, saturate_to_bytes(levels[i], 0x80) ^ 0x80);
  }
  WEFT_UNROLL
  for (int chunk = 0; chunk < 4 * Group / chunk_depth; ++chunk) {
    __builtin_memcpy(to.levels + chunk * to.rows * chunk_depth, bytes + chunk * chunk_depth,
                     chunk_depth);
  }

  // Adding 0 times the largest turns infinity into NaN.
  const Vec exact_scale = largest * splat(to.factor * (1 / highest_level)) + splat(0) * largest;
  const Vec scale = same_bits<Vec>(same_bits<Words>(exact_scale) & ~3U);
  const auto sum = same_bits<Words>(across_lanes(sums, add_as_integers, lanes));
  const auto start = same_bits<Vec>(same_bits<std::uint32_t>(LevelTerms::origin) -
                                    sum * static_cast<std::uint32_t>(zero));
  const Vec scaled_origin = splat(-LevelTerms::origin) * scale;
  const Vec scaled_sum = to_floats(sum) * scale;
  // Each of those has the four groups in its first lanes. This transposes them.
  const Vec front[] = {pick_lanes<0, 1, 0, 1>(start, scale),
                       pick_lanes<0, 1, 0, 1>(scaled_origin, scaled_sum)};
  const Vec back[] = {pick_lanes<2, 3, 2, 3>(start, scale),
                      pick_lanes<2, 3, 2, 3>(scaled_origin, scaled_sum)};
  const Vec terms[] = {
      pick_lanes<0, 2, 0, 2>(front[0], front[1]), pick_lanes<1, 3, 1, 3>(front[0], front[1]),
      pick_lanes<0, 2, 0, 2>(back[0], back[1]), pick_lanes<1, 3, 1, 3>(back[0], back[1])};
  WEFT_UNROLL
  for (int group = 0; group < 4; ++group) {
    __builtin_memcpy(static_cast<void*>(to.terms + group * to.rows), &terms[group],
                     sizeof(LevelTerms));
  }
}

/// The part of an RMS norm that comes before the rounding: writes x times the scale, in whole
/// vectors, and gives the reciprocal of the root mean square.
WEFT_NOINLINE inline float scale_for_norm(const Call& call, const float* x, Index stride,
                                          float* to) noexcept {
  const auto& attributes = call.attributes<BlockMatmulAttributes>();
  const auto* scale = call.input_data<float>(4);
  const Index scale_stride = call.input(4).stride(0);
  const RowLine line{attributes.depth, [&](Index k, int count) WEFT_INLINE_LAMBDA {
                       const Vec some = gather(x + k * stride, stride, count);
                       store(to + k, some * gather(scale + k * scale_stride, scale_stride, count));
                       return some;
                     }};
  const Vecs<1> squares =
      line.sum([](const Vecs<1>& some) WEFT_INLINE_LAMBDA { return some * some; });
  return rms_factor(attributes, same_bits<NativeFloats>(squares[0])[0], x, stride);
}

/// Up to a stretch of one row, with zeros after it to a whole number of four groups.
template <int Group>
WEFT_NOINLINE void round_to_levels(const float* x, Index stride, Index depth, int zero,
                                   RowOfLevels to) noexcept {
  constexpr Index four_groups = Index{4} * Group;
  for (Index k = 0; k < round_up(depth, chunk_depth); k += four_groups) {
    const float* from = x + k * stride;
    float gathered[four_groups];
    if (stride != 1 || k + four_groups > depth) {
      for (Index i = 0; i < four_groups; i += lanes) {
        const int count = static_cast<int>(smaller(lanes, depth - k - i));
        store(gathered + i,
              count <= 0 ? splat(0)
                         : keep_first(gather(from + i * stride, stride, count), count, splat(0)));
      }
      from = gathered;
    }
    round_four_groups<Group>(from, zero, to);
    to.levels += four_groups * to.rows;
    to.terms += 4 * to.rows;
  }
}

}  // namespace weft::detail::WEFT_TARGET
