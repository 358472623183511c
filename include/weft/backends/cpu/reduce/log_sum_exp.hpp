// The inner loops of reduce_log_sum_exp, which is an online softmax without the division. A
// result's totals are its largest element so far, m, and the sum of exp(x - m). When a block raises
// m, the sum is scaled down to match. So no exponential overflows, and x comes from memory only
// once.
//
// Milakov and Gimelshein, "Online normalizer calculation for softmax", 2018.
#pragma once

#include <cfloat>

#include <weft/backends/cpu/reduce/reducers.hpp>
#include <weft/simd/exp.hpp>

namespace weft::detail::WEFT_TARGET {

/// The last step of reduce_log_sum or reduce_log_sum_exp. An m that is not finite is the result.
WEFT_INLINE void take_logarithms(Totals& totals, Index count, bool has_exp_sums) {
  for (Index i = 0; i < count; ++i) {
    double& total = totals.reals[i];
    if (!has_exp_sums) {
      total = __builtin_log(total);
    } else if (__builtin_isfinite(total) != 0) {
      total += __builtin_log(totals.exp_sums[i]);
    }
  }
}

/// T is float. As a template, this is compiled only where it is used.
template <class T>
struct LogSumExpLoops {
  using Largest = ReduceLoops<Reduction::largest, T>;
  static constexpr int unrolled = 4;

  WEFT_INLINE static double rescaled(double sum, double old_top, double new_top) {
    return old_top < new_top ? sum * __builtin_exp(old_top - new_top) : sum;
  }

  /// Takes the block into each m, and sets `shifts` to what to subtract from its elements. That is
  /// finite even if m is -inf, so that the exponentials are then 0 and not NaN.
  WEFT_NOINLINE static void raise_tops(Reducer::Reduce find_largest, const ReduceBlock& block,
                                       Index results, Totals& totals, T* shifts) noexcept {
    for (Index i = 0; !block.is_first && i < results; ++i) {
      shifts[i] = static_cast<T>(totals.reals[i]);
    }
    find_largest(block, totals);
    for (Index i = 0; i < results; ++i) {
      const double top = totals.reals[i];
      totals.exp_sums[i] = block.is_first ? 0 : rescaled(totals.exp_sums[i], shifts[i], top);
      shifts[i] = static_cast<T>(top < -FLT_MAX ? -FLT_MAX : top);
    }
  }

  /// The exponentials of `unrolled` vectors that are `stride` apart.
  WEFT_INLINE static Vecs<unrolled> exponentials(const T* x, Index stride, Vec shift) {
    return exp_of_nonpositive(
        Vecs<unrolled>::from([&](int i) { return load(x + i * stride) - shift; }));
  }

  WEFT_FLATTEN static void horizontal(const ReduceBlock& block, Totals& totals) noexcept {
    T shifts[most_results];
    raise_tops(Largest::horizontal, block, block.rows, totals, shifts);
    const Index length = block.columns;
    for (Index row = 0; row < block.rows; ++row) {
      const T* x = static_cast<const T*>(block.data) + row * block.row_stride;
      const Vec shift = splat(shifts[row]);
      Vecs<unrolled> sums = 0;
      Index i = 0;
      for (; i + unrolled * lanes <= length; i += unrolled * lanes) {
        sums += exponentials(x + i, lanes, shift);
      }
      Vec sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      for_each_vector(length - i, [&](Index rest, int count) {
        const Vec terms = exp_of_nonpositive(gather(x + i + rest, 1, count) - shift);
        sum = sum + keep_first(terms, count, splat(0));
      });
      totals.exp_sums[row] += sum_of_lanes(sum);
    }
  }

  WEFT_FLATTEN static void vertical(const ReduceBlock& block, Totals& totals) noexcept {
    alignas(Vec) T shifts[most_results];
    alignas(Vec) T sums[most_results];
    raise_tops(Largest::vertical, block, block.columns, totals, shifts);
    const Index stride = block.row_stride;
    for (Index row = 0; row < block.rows;) {
      const T* x = static_cast<const T*>(block.data) + row * stride;
      const Index rows = smaller(unrolled, block.rows - row);
      for_each_vector(block.columns, [&](Index column, int count) {
        const Vec shift = gather(shifts + column, 1, count);
        Vec sum = row == 0 ? splat(0) : load(sums + column);
        if (rows == unrolled && count == lanes) {
          const Vecs<unrolled> terms = exponentials(x + column, stride, shift);
          sum = sum + terms[0] + terms[1] + terms[2] + terms[3];
        } else {
          for (Index i = 0; i < rows; ++i) {
            sum = sum + exp_of_nonpositive(gather(x + i * stride + column, 1, count) - shift);
          }
        }
        store(sums + column, sum);
      });
      row += rows;
    }
    for (Index column = 0; column < block.columns; ++column) {
      totals.exp_sums[column] += sums[column];
    }
  }

  static void join(Totals& totals, const Totals& later, Index count, bool /*last_index*/) noexcept {
    for (Index i = 0; i < count; ++i) {
      const double top = Largest::combine(totals.reals[i], later.reals[i]);
      totals.exp_sums[i] = rescaled(totals.exp_sums[i], totals.reals[i], top) +
                           rescaled(later.exp_sums[i], later.reals[i], top);
      totals.reals[i] = top;
    }
  }

  static constexpr Reducer reducer{horizontal, vertical, join};
};

}  // namespace weft::detail::WEFT_TARGET
