// The epilogue of the convolutions and products of bytes: from raw sums to results, as
// ops/quantize/requantization.hpp defines them.
//
// The micro-kernels multiply the bytes as they are, a from x and b from w, and leave the zero
// points za and zb to the epilogue:
//
//   sum (a - za)(b - zb)  =  sum a b  -  zb sum a  +  (depth za zb - za sum b)
//
// The last term is the same down a column, so it joins the bias. Most weights have zb = 0.
#pragma once

#include <weft/backends/cpu/quantize/byte_rounding.hpp>
#include <weft/core/matrix.hpp>

namespace weft::detail::WEFT_TARGET {

/// What one vector of output channels needs.
struct SumTerms {
  Words offset;  ///< Added to the sums.
  Vec factor;
  Vec bias;  ///< The one of reals, in the result's units.
  Words w_zero;
};

/// A block of results, with a row for each pixel and a column for each channel.
struct ResultBlock {
  std::byte* first;
  Matrix matrix;
  const float* residual;  ///< Or null.
  Matrix of_residual;

  /// The part that has these rows and columns.
  [[nodiscard]] WEFT_INLINE ResultBlock part(Range rows, Range columns, Index element_bytes) const {
    return {
        first + matrix.offset(rows.begin, columns.begin) * element_bytes,
        {rows.size, columns.size, matrix.row_stride, matrix.column_stride},
        residual == nullptr ? nullptr : residual + of_residual.offset(rows.begin, columns.begin),
        of_residual};
  }
};

/// A source of sums gives them for four rows of one vector of columns at a time.
using FourSums = Words[4];

class Requantizer {
 public:
  /// `a_type` is that of the bytes of x as the micro-kernel takes them.
  WEFT_NOINLINE Requantizer(const Call& call, const Activation& activation, DType a_type,
                            Index depth)
      : call_{call},
        activation_{activation},
        type_{call.output(0).dtype()},
        has_real_bias_{call.input(In::bias).dtype() == DType::f32},
        depth_{static_cast<std::uint32_t>(depth)} {
    const std::uint32_t as_unsigned =
        zero_point_of(call, In::x_zero) ^ flip_of(call.input(In::x).dtype());
    a_zero_ = as_unsigned - flip_of(a_type);
    if (type_ == DType::u8 || type_ == DType::i8) {
      rounding_ = {call, In::y_scale, activation};
    }
  }

  [[nodiscard]] WEFT_INLINE Index element_bytes() const { return size_of(type_); }

  /// What a block of channels turns out to need, beyond the usual.
  struct Needs {
    bool sums_of_a = false;  ///< Some zb is not 0.
    bool taming = false;     ///< Some number of steps may be NaN or huge.
  };

  /// Fills in the terms for these channels. `sums_of_b(i)` gives those of the i-th vector.
  template <class SumsOfB>
  WEFT_INLINE Needs prepare(Range channels, SumTerms* terms, const SumsOfB& sums_of_b) const {
    Needs needs{.taming = has_real_bias_};
    for (Index done = 0; done < channels.size; done += lanes, ++terms) {
      const int count = static_cast<int>(smaller(lanes, channels.size - done));
      find_terms(channels.begin + done, count, sums_of_b(done / lanes), *terms, needs);
    }
    return needs;
  }

  /// Stores a block. `sums_from(column)` gives a function for that vector of columns, which takes a
  /// row and adds the sums of a b - zb a of four rows from there on to its second argument. Those
  /// of rows past the end are not used.
  template <class SumsFrom>
  WEFT_INLINE void store(const SumTerms* terms, Needs needs, const ResultBlock& y,
                         const SumsFrom& sums_from) const {
    const bool is_contiguous = y.matrix.column_stride == 1;
    if (element_bytes() == 1 && is_contiguous && !needs.taming) {
      store_tame_bytes(terms, y, sums_from);
    } else if (type_ == DType::f32 && is_contiguous &&
               (y.residual == nullptr || y.of_residual.column_stride == 1)) {
      store_reals(terms, y, sums_from);
    } else {
      store_any(terms, y, sums_from);
    }
    if (activation_.has_function()) {
      apply_function(y);
    }
  }

 private:
  using In = QuantizedInput;

  template <class T>
  WEFT_INLINE auto per_channel(std::size_t input, Index channel, int count) const {
    using Lane = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;
    const Index stride = channel_stride(call_.input(input));
    const T* first = call_.input_data<T>(input) + channel * stride;
    return stride == 0 ? splat_as<Lane>(*first) : gather_as<Lane>(first, stride, count);
  }

  WEFT_NOINLINE void find_terms(Index channel, int count, const Words& sums_of_b, SumTerms& terms,
                                Needs& needs) const {
    const auto has = [&](std::size_t input) { return call_.input(input).present(); };
    // Packing made the weights signed, and their zero points follow them.
    const Words given =
        has(In::w_zero) ? per_channel<std::uint8_t>(In::w_zero, channel, count) : Words{};
    const Words centred = (given ^ flip_of(call_.input(In::w).dtype())) - 0x80;
    terms.w_zero = same_bits<Words>(keep_first(same_bits<Vec>(centred), count, splat(0)));
    terms.offset = a_zero_ * (depth_ * terms.w_zero - sums_of_b);
    needs.sums_of_a = needs.sums_of_a || any_bit(terms.w_zero);

    const Vec y_scale = splat(scale_of(call_, In::y_scale));
    terms.bias = splat(-0.0F);  // Adding this changes nothing, not even the sign of a zero.
    if (has_real_bias_) {
      terms.bias = divide(per_channel<float>(In::bias, channel, count), y_scale);
    } else if (has(In::bias)) {
      terms.offset += per_channel<std::int32_t>(In::bias, channel, count);
    }
    terms.factor = splat(1);
    if (has(In::w_scale)) {
      const Vec w_scale = per_channel<float>(In::w_scale, channel, count);
      terms.factor = divide(splat(scale_of(call_, In::x_scale)) * w_scale, y_scale);
      const Vec factor = keep_first(terms.factor, count, splat(0));
      needs.taming = needs.taming || true_lanes(factor * factor < splat(1)) != (1U << lanes) - 1;
    }
  }

  /// Calls `visit(terms, sums, rows, column, count)` for the first four of the rows that are left,
  /// in one vector of `count` columns.
  template <class SumsFrom, class Visit>
  WEFT_INLINE static void for_each_four(const SumTerms* all_terms, const ResultBlock& y,
                                        const SumsFrom& sums_from, const Visit& visit) {
    const Index rows = y.matrix.rows;
    const Index columns = y.matrix.columns;
    for (Index column = 0; column < columns; column += lanes) {
      const SumTerms terms = *all_terms++;
      const int count = static_cast<int>(smaller(lanes, columns - column));
      const auto add_sums = sums_from(column);
      for (Index row = 0; row < rows; row += 4) {
        FourSums sums = {terms.offset, terms.offset, terms.offset, terms.offset};
        add_sums(row, sums);
        visit(terms, sums, Range{row, rows - row}, column, count);
      }
    }
  }

  WEFT_INLINE static Vec scaled(const SumTerms& terms, Words sums) {
    return unfused(to_floats(sums) * terms.factor) + terms.bias;
  }

  // These two copy what they need, since the compiler fears that any store could change it.

  template <class SumsFrom>
  WEFT_INLINE void store_tame_bytes(const SumTerms* all_terms, const ResultBlock& y,
                                    const SumsFrom& sums_from) const {
    const ByteRounding rounding = rounding_;
    auto* const first = reinterpret_cast<std::uint8_t*>(y.first);
    const Index stride = y.matrix.row_stride;
    const auto store_four = [&](const SumTerms& terms, const FourSums& sums, Range rows,
                                Index column, int count) WEFT_INLINE_LAMBDA {
      const Bytes levels = rounding.round<true>(
          {to_floats(sums[0]) * terms.factor, to_floats(sums[1]) * terms.factor,
           to_floats(sums[2]) * terms.factor, to_floats(sums[3]) * terms.factor});
      store_quarters(first + column + rows.begin * stride, stride, levels, rows.size, count);
    };
    for_each_four(all_terms, y, sums_from, store_four);
  }

  template <class SumsFrom>
  WEFT_INLINE void store_reals(const SumTerms* all_terms, const ResultBlock& y,
                               const SumsFrom& sums_from) const {
    const Vec low = splat(activation_.bounds().low);
    const Vec high = splat(activation_.bounds().high);
    auto* const first = reinterpret_cast<float*>(y.first);
    const float* const residual = y.residual;
    const Index stride = y.matrix.row_stride;
    const Index residual_stride = y.of_residual.row_stride;
    const auto store_four = [&](const SumTerms& terms, const FourSums& sums, Range rows,
                                Index column, int count) WEFT_INLINE_LAMBDA {
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (i > 0 && i >= rows.size) {
          break;
        }
        Vec real = scaled(terms, sums[i]);
        if (residual != nullptr) {
          real += gather(residual + column + (rows.begin + i) * residual_stride, 1, count);
        }
        scatter(first + column + (rows.begin + i) * stride, 1, clamp_between(real, low, high),
                count);
      }
    };
    for_each_four(all_terms, y, sums_from, store_four);
  }

  /// For any type and any strides.
  template <class SumsFrom>
  WEFT_INLINE void store_any(const SumTerms* all_terms, const ResultBlock& y,
                             const SumsFrom& sums_from) const {
    const auto store_four = [&](const SumTerms& terms, const FourSums& sums, Range rows,
                                Index column, int count) WEFT_INLINE_LAMBDA {
      store_slowly(terms, sums,
                   y.part({rows.begin, smaller(rows.size, 4)}, {column, count}, element_bytes()));
    };
    for_each_four(all_terms, y, sums_from, store_four);
  }

  /// Up to four rows of one vector.
  WEFT_NOINLINE void store_slowly(const SumTerms& terms, const FourSums& sums,
                                  const ResultBlock& y) const {
    const Index stride = y.matrix.column_stride;
    const int count = static_cast<int>(y.matrix.columns);
    Vec reals[] = {scaled(terms, sums[0]), scaled(terms, sums[1]), scaled(terms, sums[2]),
                   scaled(terms, sums[3])};
    std::uint8_t levels[byte_lanes];
    if (element_bytes() == 1) {
      const Bytes rounded = rounding_.round<false>(reals);
      if (stride == 1) {
        return store_quarters(reinterpret_cast<std::uint8_t*>(y.first), y.matrix.row_stride,
                              rounded, y.matrix.rows, count);
      }
      write(levels, rounded);
    }
    for (Index i = 0; i < y.matrix.rows; ++i) {
      std::byte* to = y.first + i * y.matrix.row_stride * element_bytes();
      if (element_bytes() == 1) {
        for (int lane = 0; lane < count; ++lane) {
          to[lane * stride] = std::byte{levels[i * lanes + lane]};
        }
      } else if (type_ == DType::i32) {
        scatter_as<std::int32_t>(reinterpret_cast<std::int32_t*>(to), stride, sums[i], count);
      } else {
        if (y.residual != nullptr) {
          reals[i] +=
              gather(y.residual + i * y.of_residual.row_stride, y.of_residual.column_stride, count);
        }
        const Clamp bounds = activation_.bounds();
        scatter(reinterpret_cast<float*>(to), stride,
                clamp_between(reals[i], splat(bounds.low), splat(bounds.high)), count);
      }
    }
  }

  /// A row at a time if that is contiguous, or else a column, or else an element.
  WEFT_NOINLINE void apply_function(const ResultBlock& y) const {
    const Matrix lines = y.matrix.column_stride == 1 ? y.matrix : y.matrix.transposed();
    const Index length = lines.column_stride == 1 ? lines.columns : 1;
    for (Index line = 0; line < lines.rows; ++line) {
      for (Index i = 0; i < lines.columns; i += length) {
        activation_.call_function(reinterpret_cast<float*>(y.first) + lines.offset(line, i), length,
                                  call_.precision);
      }
    }
  }

  ByteRounding rounding_;
  const Call& call_;
  const Activation& activation_;
  DType type_;
  bool has_real_bias_;
  std::uint32_t depth_;
  std::uint32_t a_zero_;
};

}  // namespace weft::detail::WEFT_TARGET
