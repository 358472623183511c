// The operations on a Vec of floats that kernels are written with. They cover what xsimd lacks, or
// does differently from one version or processor to the next: partial loads and stores, minima and
// maxima that keep NaN, and reductions across lanes in a fixed order.
//
// A tail is what is left of a row after its last whole vector. A group is four neighbouring lanes,
// or 128 bits. Shuffles within groups are cheaper than those between them.
#pragma once

#include <weft/core/integer.hpp>
#include <weft/simd/native.hpp>

namespace weft::detail::WEFT_TARGET {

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

/// a * b + c, fused if has_fma. Kernels never leave that choice to the compiler, which might fuse a
/// loop's body but not its tail, so that an element's bits would depend on its position. For
/// AVX-512, xsimd 8 does leave it to the compiler.
WEFT_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return xsimd::fma(a, b, c);
#endif
}

WEFT_INLINE Doubles multiply_add(Doubles a, Doubles b, Doubles c) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f64(c, a, b);
#else
  return xsimd::fma(a, b, c);
#endif
}

/// a / b. On Arm, xsimd's own operator multiplies by an estimate of 1 / b.
WEFT_INLINE Vec divide(Vec a, Vec b) {
  return same_bits<Vec>(same_bits<NativeFloats>(a) / same_bits<NativeFloats>(b));
}

// Without AVX-512's mask registers, a tail is moved 4, 2 and 1 floats at a time. AVX has masked
// moves too, but its stores are slow on AMD, and its loads get no store-to-load forwarding.

WEFT_INLINE FourFloats load_up_to_four(const float* from, int count) {
  if (count >= 4) {
    return read<FourFloats>(from);
  }
  if (count == 1) {
    return read_low<float>(from);
  }
  const auto pair = same_bits<FourFloats>(read_low<std::uint64_t>(from));
  return count == 2 ? pair : __builtin_shufflevector(pair, read_low<float>(from + 2), 0, 1, 4, 5);
}

WEFT_INLINE void store_up_to_four(float* to, FourFloats value, int count) {
  if (count >= 4) {
    write(to, value);
  } else if (count == 1) {
    *to = value[0];
  } else {
    write(to, same_bits<NativeVector<std::uint64_t, 16>::Type>(value)[0]);
    if (count == 3) {
      to[2] = value[2];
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
  return same_bits<Vec>(load_up_to_four(from, count));
#endif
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
  store_up_to_four(to, same_bits<FourFloats>(value), count);
#endif
}

/// Stores the first four lanes.
WEFT_INLINE void store_four(float* to, Vec value) {
  write(to, __builtin_shufflevector(value.data, value.data, 0, 1, 2, 3));
}

// These move `rows` contiguous rows of `length` floats, up to four, to and from a group each:
//
//   memory   a0 a1 a2 b0 b1 b2
//   vector   a0 a1 a2 0  b0 b1 b2 0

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
  return load_first(from, length * rows);
#endif
}

WEFT_INLINE void store_from_groups(float* to, Vec value, int length, int rows) {
#if WEFT_VECTOR_BITS == 512
  store_first(to, _mm512_maskz_compress_ps(lanes_in_groups(length), value), length * rows);
#elif WEFT_VECTOR_BITS == 256
  store_up_to_four(to + (rows - 1) * length, _mm256_extractf128_ps(value, 1), length);
  store_up_to_four(to, _mm256_castps256_ps128(value), length);
#else
  store_first(to, value, length * rows);
#endif
}

/// Calls `visit(i, count)` for each vector of a row. `count` is `lanes`, except for the tail.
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

/// Calls `visit(i)` for blocks of `Width` that cover `size`, which is at least `Width`. There is no
/// tail: the last block moves back to overlap the one before, so visiting twice must do no harm.
template <int Width, class Visit>
WEFT_INLINE void cover(Index size, const Visit& visit) {
  const Index last = size - Width;
  for (Index i = 0;; i = smaller(i + Width, last)) {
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
#elif defined(__aarch64__)
  return vsqrtq_f32(x);  // xsimd's is an estimate.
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

/// A comparison as a bit mask, with lane 0 in the lowest bit.
template <class T>
WEFT_INLINE unsigned true_lanes(xsimd::batch_bool<T, Arch> truths) {
#if WEFT_VECTOR_BITS == 512
  return truths.data;
#elif WEFT_VECTOR_BITS == 256
  return sizeof(T) == 4 ? _mm256_movemask_ps(__builtin_bit_cast(__m256, truths.data))
                        : _mm256_movemask_pd(__builtin_bit_cast(__m256d, truths.data));
#elif defined(__SSE2__)
  return sizeof(T) == 4 ? _mm_movemask_ps(__builtin_bit_cast(__m128, truths.data))
                        : _mm_movemask_pd(__builtin_bit_cast(__m128d, truths.data));
#elif defined(__aarch64__)
  const Words bits = sizeof(T) == 4 ? Words{1, 2, 4, 8} : Words{1, 0, 2, 0};
  return vaddvq_u32(same_bits<Words>(truths.data) & bits);
#else
  return truths.mask();
#endif
}

// When either operand is NaN, x86's max and min give the second. xsimd's swap them in some
// versions, and Arm's give NaN.

/// The larger of the two, or `x` if either is NaN.
WEFT_INLINE Vec at_least(Vec x, Vec low) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_max_ps(0xFFFF, low, x);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_max_ps(low, x);
#elif defined(__SSE2__)
  return _mm_max_ps(low, x);
#elif defined(__wasm__)
  return wasm_f32x4_pmax(x, low);
#else
  return xsimd::select(x < low, low, x);
#endif
}

/// The smaller of the two, or `x` if either is NaN.
WEFT_INLINE Vec at_most(Vec x, Vec high) {
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_min_ps(0xFFFF, high, x);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_min_ps(high, x);
#elif defined(__SSE2__)
  return _mm_min_ps(high, x);
#elif defined(__wasm__)
  return wasm_f32x4_pmin(x, high);
#else
  return xsimd::select(high < x, high, x);
#endif
}

/// The larger of the two, or NaN if either is.
WEFT_INLINE Vec larger_or_nan(Vec a, Vec b) {
  return xsimd::select(xsimd::isnan(b), b, at_least(a, b));
}

/// In each group of four lanes: lanes A and B of `low`, then lanes C and D of `high`.
template <int A, int B, int C, int D>
WEFT_INLINE Vec pick_lanes(Vec low, Vec high) {
  [[maybe_unused]] constexpr int order = A | B << 2 | C << 4 | D << 6;
#if WEFT_VECTOR_BITS == 512
  return _mm512_maskz_shuffle_ps(0xFFFF, low, high, order);
#elif WEFT_VECTOR_BITS == 256
  return _mm256_shuffle_ps(low, high, order);
#elif defined(__SSE2__)
  return _mm_shuffle_ps(low, high, order);
#else
  return __builtin_shufflevector(low.data, high.data, A, B, 4 + C, 4 + D);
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

/// A horizontal reduction: combines all lanes, in a fixed order, and leaves the result in each of
/// the first `used`. The lanes after those must hold the identity.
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

/// `base + offset`, for an address that may be outside any object, as a prefetch's may. Pointer
/// arithmetic would be undefined there, so it is worked out as an integer.
template <class T>
WEFT_INLINE const T* advanced(const T* base, Index offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<const T*>(reinterpret_cast<std::uintptr_t>(base) + offset * sizeof(T));
}

/// The same for an address that will be written, if it is used at all.
WEFT_INLINE std::byte* advanced_bytes(void* base, Index bytes) {
  return const_cast<std::byte*>(advanced(static_cast<const std::byte*>(base), bytes));
}

/// Prefetches the cache line at `base + offset` into L1 or L2. The address need not be valid.
template <int Level = 1, class T>
WEFT_INLINE void prefetch(const T* base, Index offset) {
  __builtin_prefetch(advanced(base, offset), 0, 4 - Level);
}

/// Prefetches one page ahead of a sequential read, since the hardware prefetcher stops at the end
/// of each page.
WEFT_INLINE void read_ahead(const void* place) {
  prefetch<2>(static_cast<const std::byte*>(place), 4096);
}

}  // namespace weft::detail::WEFT_TARGET
