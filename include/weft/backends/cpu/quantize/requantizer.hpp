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
struct ChannelTerms {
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
  WEFT_INLINE Needs prepare(Range channels, ChannelTerms* terms, const SumsOfB& sums_of_b) const {
    Needs needs{.taming = has_real_bias_};
    for (Index done = 0; done < channels.size; done += lanes, ++terms) {
      const int count = static_cast<int>(smaller(lanes, channels.size - done));
      find_terms(channels.begin + done, count, sums_of_b(done / lanes), *terms, needs);
    }
    return needs;
  }

  /// Stores a block. `sums_at(rows, column, sums)` adds the sums of a b - zb a for one vector of
  /// columns, in four rows that it is given the numbers of. Past the end, the last row repeats.
  template <class SumsAt>
  WEFT_INLINE void store(const ChannelTerms* terms, Needs needs, const ResultBlock& block,
                         const SumsAt& sums_at) const {
    const ResultBlock y = block;  // A copy, which no store can be thought to change.
    const bool is_contiguous = y.matrix.column_stride == 1;
    if (element_bytes() == 1 && is_contiguous && !needs.taming) {
      const ByteRounding rounding = rounding_;
      for_each_four(terms, y, sums_at, [&](const Four& four) WEFT_INLINE_LAMBDA {
        store_tame_bytes(rounding, four, y);
      });
    } else {
      for_each_four(terms, y, sums_at,
                    [&](const Four& four) WEFT_INLINE_LAMBDA { store_any(four, y); });
    }
    if (activation_.has_function()) {
      apply_function(y);
    }
  }

 private:
  using In = QuantizedInput;

  /// The sums of four rows, for `count` columns.
  struct Four {
    FourSums sums;
    Index rows[4];
    Index column;
    int count;
    Vec factor;
    Vec bias;
  };

  template <class T>
  WEFT_INLINE auto per_channel(std::size_t input, Index channel, int count) const {
    using Lane = std::conditional_t<std::is_integral_v<T>, std::int32_t, float>;
    const Index stride = channel_stride(call_.input(input));
    const T* first = call_.input_data<T>(input) + channel * stride;
    return stride == 0 ? splat_as<Lane>(*first) : gather_as<Lane>(first, stride, count);
  }

  WEFT_NOINLINE void find_terms(Index channel, int count, const Words& sums_of_b,
                                ChannelTerms& terms, Needs& needs) const {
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
    if (has(In::w_scale)) {
      const Vec w_scale = per_channel<float>(In::w_scale, channel, count);
      terms.factor = divide(splat(scale_of(call_, In::x_scale)) * w_scale, y_scale);
      const Vec factor = keep_first(terms.factor, count, splat(0));
      needs.taming = needs.taming || true_lanes(factor * factor < splat(1)) != (1U << lanes) - 1;
    }
  }

  template <class SumsAt, class Store>
  WEFT_INLINE static void for_each_four(const ChannelTerms* terms, const ResultBlock& y,
                                        const SumsAt& sums_at, const Store& store_four) {
    for (Index column = 0; column < y.matrix.columns; column += lanes, ++terms) {
      const Words offset = terms->offset;
      Four four;
      four.column = column;
      four.count = static_cast<int>(smaller(lanes, y.matrix.columns - column));
      four.factor = terms->factor;
      four.bias = terms->bias;
      for (Index row = 0; row < y.matrix.rows; row += 4) {
        WEFT_UNROLL
        for (int i = 0; i < 4; ++i) {
          four.rows[i] = i == 0 ? row : smaller(row + i, y.matrix.rows - 1);
          four.sums[i] = offset;
        }
        sums_at(four.rows, column, four.sums);
        store_four(four);
      }
    }
  }

  WEFT_INLINE static void store_tame_bytes(const ByteRounding& rounding, const Four& four,
                                           const ResultBlock& y) {
    Vec steps[4];
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      steps[i] = to_floats(four.sums[i]) * four.factor;
    }
    const Bytes levels = rounding.round<true>(steps);
    const auto row = [&](int i) WEFT_INLINE_LAMBDA {
      return reinterpret_cast<std::uint8_t*>(y.first) + four.rows[i] * y.matrix.row_stride +
             four.column;
    };
    store_quarter<0>(row(0), levels, four.count);
    store_quarter<1>(row(1), levels, four.count);
    store_quarter<2>(row(2), levels, four.count);
    store_quarter<3>(row(3), levels, four.count);
  }

  WEFT_INLINE void store_any(const Four& four, const ResultBlock& y) const {
    Vec reals[4];
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      reals[i] = unfused(to_floats(four.sums[i]) * four.factor) + four.bias;
    }
    if (type_ != DType::f32 || y.matrix.column_stride != 1) {
      const Four copy = four;  // So that only this branch needs it in memory.
      const Vec copies[] = {reals[0], reals[1], reals[2], reals[3]};
      return store_slowly(copy, copies, y);
    }
    add_residual_and_clamp(four, reals, y);
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      scatter(reinterpret_cast<float*>(y.first) + four.rows[i] * y.matrix.row_stride + four.column,
              1, reals[i], four.count);
    }
  }

  /// It reads all four rows before any is stored, since the residual may be y, and a row repeat.
  WEFT_INLINE void add_residual_and_clamp(const Four& four, Vec (&reals)[4],
                                          const ResultBlock& y) const {
    if (y.residual != nullptr) {
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        reals[i] += gather(y.residual + y.of_residual.offset(four.rows[i], four.column),
                           y.of_residual.column_stride, four.count);
      }
    }
    const Clamp bounds = activation_.bounds();
    WEFT_UNROLL
    for (Vec& real : reals) {
      real = clamp_between(real, splat(bounds.low), splat(bounds.high));
    }
  }

  /// For any type and any strides.
  WEFT_NOINLINE void store_slowly(const Four& four, const Vec (&given)[4],
                                  const ResultBlock& y) const {
    Vec reals[] = {given[0], given[1], given[2], given[3]};
    std::uint8_t levels[byte_lanes];
    if (element_bytes() == 1) {
      write(levels, rounding_.round<false>(reals));
    } else if (type_ == DType::f32) {
      add_residual_and_clamp(four, reals, y);
    }
    const Index stride = y.matrix.column_stride;
    for (int i = 0; i < 4; ++i) {
      std::byte* to = y.first + y.matrix.offset(four.rows[i], four.column) * element_bytes();
      if (element_bytes() == 1) {
        scatter_bytes(reinterpret_cast<std::uint8_t*>(to), stride,
                      load_bytes(levels + i * lanes, lanes), four.count);
      } else if (type_ == DType::f32) {
        scatter(reinterpret_cast<float*>(to), stride, reals[i], four.count);
      } else {
        scatter_as<std::int32_t>(reinterpret_cast<std::int32_t*>(to), stride, four.sums[i],
                                 four.count);
      }
    }
  }

  /// A row at a time if that is contiguous, or else a column, or else an element.
  WEFT_NOINLINE void apply_function(const ResultBlock& y) const {
    const Matrix lines = y.matrix.column_stride == 1 ? y.matrix : y.matrix.transposed();
    const Index length = lines.column_stride == 1 ? lines.columns : 1;
    for (Index line = 0; line < lines.rows; ++line) {
      for (Index i = 0; i < lines.columns; i += length) {
        activation_.call_function(reinterpret_cast<float*>(y.first) + lines.offset(line, i),
                                  length);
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
