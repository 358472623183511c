// The vector of floats that kernels are written over, and what xsimd does not give them in a form
// that is the same in all its versions: tails, NaN-keeping bounds and sums across lanes.
#pragma once

#include <cstddef>
#include <cstdint>

// It has functions named min and max, which <windows.h> makes macros.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max
#include <xsimd/xsimd.hpp>
#pragma pop_macro("min")
#pragma pop_macro("max")

#include <weft/core/integer.hpp>
#include <weft/simd/target.hpp>

namespace weft::detail::WEFT_TARGET {

#if WEFT_VECTOR_BITS == 512
using Arch = xsimd::avx512bw;
inline constexpr Isa isa = Isa::avx512;
#elif WEFT_VECTOR_BITS == 256
using Arch = xsimd::fma3<xsimd::avx2>;
inline constexpr Isa isa = Isa::avx2;
#else
using Arch = xsimd::sse2;
inline constexpr Isa isa = Isa::sse2;
#endif

using Vec = xsimd::batch<float, Arch>;
using Doubles = xsimd::batch<double, Arch>;
inline constexpr int lanes = static_cast<int>(Vec::size);

/// The value in every lane. Never write `Vec{value}`: xsimd 8 reads a whole vector from that list.
WEFT_INLINE Vec splat(float value) {
  return Vec(value);  // NOLINT(modernize-return-braced-init-list)
}

WEFT_INLINE Vec load(const float* from) {
  return Vec::load_unaligned(from);
}

WEFT_INLINE void store(float* to, Vec value) {
  value.store_unaligned(to);
}

/// a * b + c. Kernels never leave this to the compiler, which might fuse a loop's body but not its
/// tail. xsimd 8 does leave it to the compiler, for AVX-512.
WEFT_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_fmadd_ps(a, b, c);
#else
  return xsimd::fma(a, b, c);
#endif
}

WEFT_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_fmadd_pd(a, b, c);
#else
  return xsimd::fma(a, b, c);
#endif
}

// Tails go in pieces of 4, 2 and 1 where there are no mask registers. AVX's masked stores are slow
// on AMD, and its masked loads cannot take their data from a store that is still in flight.

WEFT_INLINE __m128 load_up_to_four(const float* from, int count) {
  if (count >= 4) {
    return _mm_loadu_ps(from);
  }
  if (count == 1) {
    return _mm_load_ss(from);
  }
  const __m128 pair = _mm_castsi128_ps(_mm_loadu_si64(from));
  return count == 2 ? pair : _mm_movelh_ps(pair, _mm_load_ss(from + 2));
}

WEFT_INLINE void store_up_to_four(float* to, __m128 value, int count) {
  if (count >= 4) {
    _mm_storeu_ps(to, value);
  } else if (count == 1) {
    _mm_store_ss(to, value);
  } else {
    _mm_storeu_si64(to, _mm_castps_si128(value));
    if (count == 3) {
      _mm_store_ss(to + 2, _mm_movehl_ps(value, value));
    }
  }
}

/// The first `count` lanes, from 1 to all, with zeros after them. Reads no other byte.
WEFT_INLINE Vec load_first(const float* from, int count) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1U << count) - 1), from);
#elif WEFT_VECTOR_BITS == 256
  return count > 4 ? _mm256_set_m128(load_up_to_four(from + 4, count - 4), _mm_loadu_ps(from))
                   : _mm256_zextps128_ps256(load_up_to_four(from, count));
#else
  return load_up_to_four(from, count);
#endif
}

/// Keeps the compiler from loading a vector again for each use.
WEFT_INLINE Vec in_register(Vec value) {
  asm("" : "+v"(value.data));
  return value;
}

/// Stores the first `count` lanes, from 1 to all. Writes no other byte.
WEFT_INLINE void store_first(float* to, Vec value, int count) {
#if WEFT_VECTOR_BITS == 512
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), value);
#elif WEFT_VECTOR_BITS == 256
  store_up_to_four(to, _mm256_castps256_ps128(value), count);
  if (count > 4) {
    store_up_to_four(to + 4, _mm256_extractf128_ps(value, 1), count - 4);
  }
#else
  store_up_to_four(to, value, count);
#endif
}

/// Stores the first four lanes.
WEFT_INLINE void store_four(float* to, Vec value) {
  _mm_storeu_ps(to, __builtin_shufflevector(value.data, value.data, 0, 1, 2, 3));
}

// A vector's groups of four lanes can each hold a row of `length` floats, up to four, with zeros
// after it. In memory the rows run on.

#if WEFT_VECTOR_BITS == 512
WEFT_INLINE __mmask16 lanes_in_groups(int length) {
  return static_cast<__mmask16>(((1U << length) - 1) * 0x1111);
}
#endif

WEFT_INLINE Vec load_in_groups(const float* from, int length, int rows) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_expand_ps(lanes_in_groups(length), load_first(from, length * rows));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_set_m128(load_up_to_four(from + (rows - 1) * length, length),
                         load_up_to_four(from, length));
#else
  return load_up_to_four(from, length * rows);
#endif
}

WEFT_INLINE void store_from_groups(float* to, Vec value, int length, int rows) {
#if WEFT_VECTOR_BITS == 512
  store_first(to, _mm512_maskz_compress_ps(lanes_in_groups(length), value), length * rows);
#elif WEFT_VECTOR_BITS == 256
  store_up_to_four(to + (rows - 1) * length, _mm256_extractf128_ps(value, 1), length);
  store_up_to_four(to, _mm256_castps256_ps128(value), length);
#else
  store_up_to_four(to, value, length * rows);
#endif
}

/// Calls `visit(i, count)` for each vector of a line.
template <class Visit>
WEFT_INLINE void for_each_vector(Index length, const Visit& visit) {
  Index i = 0;
  for (; i + lanes <= length; i += lanes) {
    visit(i, lanes);
  }
  if (i < length) {
    visit(i, static_cast<int>(length - i));
  }
}

/// Calls `visit(i)` for steps that cover a size of at least `Step`. The last may overlap another.
template <int Step, class Visit>
WEFT_INLINE void cover(Index size, const Visit& visit) {
  const Index last = size - Step;
  for (Index i = 0;; i = smaller(i + Step, last)) {
    visit(i);
    if (i == last) {
      return;
    }
  }
}

/// The first `count` lanes of `value`, and the others from `rest`.
WEFT_INLINE Vec keep_first(Vec value, int count, Vec rest) {
  static constexpr float positions[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return xsimd::select(load(positions) < splat(static_cast<float>(count)), value, rest);
}

/// keep_first() in each group of four lanes.
WEFT_INLINE Vec keep_first_in_groups(Vec value, int count, Vec rest) {
  static constexpr float positions[] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  return xsimd::select(load(positions) < splat(static_cast<float>(count)), value, rest);
}

/// load_first() for any stride. The lanes after `count` are unspecified.
WEFT_INLINE Vec gather(const float* from, Index stride, int count) {
  if (stride == 1) {
    return count == lanes ? load(from) : load_first(from, count);
  }
  if (stride == 0) {
    return splat(*from);
  }
  float values[lanes] = {};
  for (int lane = 0; lane < count; ++lane) {
    values[lane] = from[lane * stride];
  }
  return load(values);
}

/// store_first() for any stride.
WEFT_INLINE void scatter(float* to, Index stride, Vec value, int count) {
  if (stride == 1) {
    return count == lanes ? store(to, value) : store_first(to, value, count);
  }
  float values[lanes];
  store(values, value);
  for (int lane = 0; lane < count; ++lane) {
    to[lane * stride] = values[lane];
  }
}

WEFT_INLINE Vec square_root(Vec x) {
#if WEFT_VECTOR_BITS == 512
  // Here and below, a full mask stands in for the unmasked form, on which GCC 12 warns falsely.
  return _mm512_maskz_sqrt_ps(0xFFFF, x);
#else
  return xsimd::sqrt(x);
#endif
}

WEFT_INLINE Doubles square_root(Doubles x) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_sqrt_pd(0xFF, x);
#else
  return xsimd::sqrt(x);
#endif
}

/// A bit for each lane of a comparison, the first lane's lowest.
template <class T>
WEFT_INLINE unsigned true_lanes(xsimd::batch_bool<T, Arch> truths) {
#if WEFT_VECTOR_BITS == 512
  return truths.data;
#elif WEFT_VECTOR_BITS == 256
  return sizeof(T) == 4 ? _mm256_movemask_ps(__builtin_bit_cast(__m256, truths.data))
                        : _mm256_movemask_pd(__builtin_bit_cast(__m256d, truths.data));
#else
  return sizeof(T) == 4 ? _mm_movemask_ps(__builtin_bit_cast(__m128, truths.data))
                        : _mm_movemask_pd(__builtin_bit_cast(__m128d, truths.data));
#endif
}

// When either operand is NaN, x86's max and min give the second. xsimd's swap them in some
// versions.

/// The larger of the two, or `x` if either is NaN.
WEFT_INLINE Vec at_least(Vec x, Vec low) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_max_ps(0xFFFF, low, x);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_max_ps(low, x);
#else
  return _mm_max_ps(low, x);
#endif
}

/// The smaller of the two, or `x` if either is NaN.
WEFT_INLINE Vec at_most(Vec x, Vec high) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_min_ps(0xFFFF, high, x);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_min_ps(high, x);
#else
  return _mm_min_ps(high, x);
#endif
}

/// The larger of the two, or NaN if either is.
WEFT_INLINE Vec larger_or_nan(Vec a, Vec b) {
  return xsimd::select(xsimd::isnan(b), b, at_least(a, b));
}

/// In each group of four lanes: lanes A and B of `low`, then lanes C and D of `high`.
template <int A, int B, int C, int D>
WEFT_INLINE Vec pick_lanes(Vec low, Vec high) {
  constexpr int order = A | B << 2 | C << 4 | D << 6;
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_shuffle_ps(0xFFFF, low, high, order);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_shuffle_ps(low, high, order);
#else
  return _mm_shuffle_ps(low, high, order);
#endif
}

/// Combines the groups of four lanes, and leaves the result in every group. If `used` is 4 or less
/// the later groups must hold the identity, and only the first has the result.
template <class Combine>
WEFT_INLINE Vec across_groups(Vec v, [[maybe_unused]] const Combine& combine, Index used) {
  if (used > 4) {
#if WEFT_VECTOR_BITS == 512
    v = combine(v, Vec(_mm512_maskz_shuffle_f32x4(0xFFFF, v, v, 0b10'11'00'01)));
    v = combine(v, Vec(_mm512_maskz_shuffle_f32x4(0xFFFF, v, v, 0b01'00'11'10)));
#elif WEFT_VECTOR_BITS == 256
    v = combine(v, Vec(_mm256_permute2f128_ps(v, v, 1)));
#endif
  }
  return v;
}

/// Combines all lanes, in a fixed order, and leaves the result in each of the first `used`.
template <class Combine>
WEFT_INLINE Vec across_lanes(Vec v, const Combine& combine, Index used = lanes) {
  v = combine(v, pick_lanes<2, 3, 0, 1>(v, v));
  return across_groups(combine(v, pick_lanes<1, 0, 3, 2>(v, v)), combine, used);
}

/// across_lanes() of four vectors at once, in the same order. Lane i of each group has the i-th
/// result.
template <class Combine>
WEFT_INLINE Vec across_lanes(const Vec (&v)[4], const Combine& combine, Index used) {
  const Vec front = combine(pick_lanes<0, 1, 0, 1>(v[0], v[1]), pick_lanes<2, 3, 2, 3>(v[0], v[1]));
  const Vec back = combine(pick_lanes<0, 1, 0, 1>(v[2], v[3]), pick_lanes<2, 3, 2, 3>(v[2], v[3]));
  return across_groups(
      combine(pick_lanes<0, 2, 0, 2>(front, back), pick_lanes<1, 3, 1, 3>(front, back)), combine,
      used);
}

WEFT_INLINE float sum_of_lanes(Vec v) {
  float sums[lanes];
  store(sums, across_lanes(v, [](Vec a, Vec b) { return a + b; }));
  return sums[0];
}

WEFT_INLINE double sum_of_lanes(Doubles v) {
  double values[Doubles::size];
  v.store_unaligned(values);
  double sum = 0;
  for (const double value : values) {
    sum += value;
  }
  return sum;
}

/// An address for prefetch(), which need not be valid, and so is worked out as an integer.
template <class T>
WEFT_INLINE const T* advanced(const T* base, Index offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const T*>(reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(T));
}

/// The same for an address that will be written, if it is used at all.
WEFT_INLINE std::byte* advanced_bytes(void* base, Index bytes) {
  return const_cast<std::byte*>(advanced(static_cast<const std::byte*>(base), bytes));
}

/// Asks for a line in the cache of this level.
template <int Level = 1, class T>
WEFT_INLINE void prefetch(const T* base, Index offset) {
  __builtin_prefetch(advanced(base, offset), 0, 4 - Level);
}

/// For a loop that reads straight on. The processor's own foresight ends at each page.
WEFT_INLINE void read_ahead(const void* place) {
  prefetch<2>(static_cast<const std::byte*>(place), 4096);
}

/// Moves the low nine bits of each lane into its sign and exponent fields.
WEFT_INLINE Vec low_bits_as_exponent(Vec v) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_castsi512_ps(_mm512_maskz_slli_epi32(0xFFFF, _mm512_castps_si512(v), 23));
#elif WEFT_VECTOR_BITS == 256
  return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(v), 23));
#else
  return _mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(v), 23));
#endif
}

}  // namespace weft::detail::WEFT_TARGET
