// Random FP32 numbers, with a counter in each lane. The bits are the reference's, and the normal
// numbers differ from its only by rounding.
#pragma once

#include <numbers>

#include <weft/backends/cpu/entry.hpp>
#include <weft/maths/elementary.hpp>
#include <weft/ops/random/random.hpp>
#include <weft/simd/wide_vecs.hpp>

namespace weft::detail::WEFT_TARGET {

/// A round of the generator waits for the one before, so this many vectors are drawn side by side.
inline constexpr int drawn_vectors = 4;
using Draws = Vecs<drawn_vectors>;

WEFT_INLINE Vec random_fraction(Words bits) {
  const auto top_bits = same_bits<SignedWords>(bits >> (32 - significant_bits(DType::f32)));
  return same_bits<Vec>(__builtin_convertvector(top_bits, NativeFloats) * 0x1p-24F);
}

/// The draws from counter `first` on, before they are scaled.
WEFT_INLINE Draws draw_from(std::uint64_t seed, Distribution distribution, Index first) {
  static constexpr std::uint32_t positions[] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                8, 9, 10, 11, 12, 13, 14, 15};
  WordPair<Words> bits[drawn_vectors];
  WEFT_UNROLL
  for (int i = 0; i < drawn_vectors; ++i) {
    const Index counter = first + i * lanes;
    const Words low = read<Words>(positions) + static_cast<std::uint32_t>(counter);
    // A comparison gives -1 in the lanes whose low word has wrapped round.
    const auto carries = same_bits<Words>(low < static_cast<std::uint32_t>(counter));
    bits[i] = {low, static_cast<std::uint32_t>(counter >> 32) - carries};
  }
  threefry(seed, bits);
  const Draws u = Draws::from([&](int i) { return random_fraction(bits[i].first); });
  if (distribution == Distribution::uniform) {
    return u;
  }
  const Draws v = Draws::from([&](int i) { return random_fraction(bits[i].second); });
  if constexpr (has_fma) {
    return normal_draw(u, v);
  } else {  // Slowly, but as a model's draws are when they are folded at load.
    return lane_by_lane(
        u, v, [](float one, float other) { return normal_draw<maths::Lane>(one, other).value; });
  }
}

WEFT_NOINLINE WEFT_FLATTEN inline void write_draws(const RandomAttributes& attributes,
                                                   std::uint64_t seed, Index first, Index count,
                                                   float* y, Index stride) {
  for (Index done = 0; done < count; done += drawn_vectors * lanes) {
    const Draws draws = draw_from(seed, attributes.distribution, first + done);
    const Draws values = Draws::from([&](int i) {
      return fused_multiply_add(draws[i], Vecs<1>{attributes.scale}[0],
                                Vecs<1>{attributes.offset}[0]);
    });
    for (int i = 0; i < drawn_vectors && done + i * lanes < count; ++i) {
      const Index place = done + i * lanes;
      scatter(y + place * stride, stride, values[i],
              static_cast<int>(smaller(lanes, count - place)));
    }
  }
}

inline RunStatus run_random(const Call& call) noexcept {
  constexpr double cycles_per_vector = 40;
  const auto& attributes = call.attributes<RandomAttributes>();
  const TensorDesc& y = call.output(0);
  Loop<1> loop;
  for (int axis = 0; axis < y.rank(); ++axis) {
    loop.add(y.size(axis), {y.stride(axis)});
  }
  const int parts = parts_for(call.plan.threads, y.count(),
                              cycles_per_vector * static_cast<double>(y.count()) / lanes);
  parallel_for(call.executor, parts, y.count(), [&](Index begin, Index end, int /*part*/) {
    Index first = begin;
    loop.for_each_run(begin, end, [&](Offsets<1> at, Index length) {
      write_draws(attributes, attributes.seed.value_or(0), first, length,
                  call.output_data<float>(0) + at[0], loop.inner().strides[0]);
      first += length;
    });
  });
  return {};
}

inline const char* declines_other_draws(const Problem& problem) {
  return problem.output(0).dtype() == DType::f32 ? nullptr : "it makes f32 only";
}

inline constexpr KernelName random_name = cpu_name("random.f32.vector");
inline constexpr Kernel random_kernels[] = {
    exact_kernel(random_name, {.declines = declines_other_draws, .run = run_random})};

}  // namespace weft::detail::WEFT_TARGET
