// Softmax and the norms for any floating-point type and any strides. A few lines at a time are
// staged: copied to contiguous rows in the workspace, worked on there in place, and copied back.
//
//   x  --copy_in-->  rows of FP32 or f64  --Algorithm-->  the same rows  --copy_out-->  y
//
// The half types are converted to FP32 on the way in, so their results are rounded only once. For
// f64, an Algorithm of lines.hpp needs a second function, which takes one row:
//
//   static void run_on_doubles(const LineData<N>& data, Offsets<N> start, Index length);
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/elementwise/conversions.hpp>
#include <weft/backends/cpu/norm/lines.hpp>

namespace weft::detail::WEFT_TARGET {

/// Calls `visit(i, count)` for each vector of a row of doubles, and adds up what it returns in the
/// lanes that are inside the row. It sums in blocks, which keeps the rounding error small.
template <class Visit>
WEFT_INLINE double sum_over_doubles(Index length, const Visit& visit) {
  constexpr int width = lanes_of<double>;
  double total = 0;
  for (Index i = 0; i < length;) {
    Doubles block = splat_as<double>(0);
    for (const Index end = smaller(length, i + terms_per_sum_block * width); i < end; i += width) {
      const int count = static_cast<int>(smaller(width, end - i));
      double values[width] = {};
      const Doubles term = visit(i, count);
      if (count == width) {
        block += term;
      } else {  // The trip through memory leaves zeros in the other lanes.
        scatter_as<double>(values, 1, term, count);
        block += load_as<double>(values);
      }
    }
    total += sum_of_lanes(block);
  }
  return total;
}

/// The plan of a staged kernel. Its operands are numbered as in LineData. Softmax has only x and y.
/// The norms also have a scale and a bias, which must be the same for neighbouring lines, a
/// residual that is added to x, and an output for that sum.
///
/// Each thread's share of the workspace has, in order:
///
///   the staged lines
///   a buffer of that size, for halves on their way in or out
///   another, for the staged lines of the residual
///   one row for each other input
template <int N>
class StagedLines {
 public:
  WEFT_INLINE StagedLines(const LinesPlan<N>& lines, DType type)
      : plan_{lines},
        type_{type},
        element_bytes_{size_of(type)},
        staged_element_bytes_{larger(element_bytes_, 4)},
        length_{lines.line.size} {
    const Index fitting = staged_bytes / (larger(length_, 1) * staged_element_bytes_);
    // Lines that lie side by side are taken 16 at a time, to use whole cache lines of the tensor.
    const bool side_by_side = lines.lines.inner().strides[x] == 1;
    const Index fewest = side_by_side ? 16 : 1;
    const Index wanted = larger(fitting / 16 * 16, larger(fitting % 16, fewest));
    staged_lines_ = smaller(wanted, lines.lines.inner().size);
    rows_bytes_ = round_up(staged_lines_ * length_ * staged_element_bytes_, 64);
  }

  [[nodiscard]] WEFT_INLINE ByteCount workspace_bytes() const {
    return plan_.lines.count() == 0 ? 0 : plan_.parts * part_bytes();
  }

  template <class Algorithm>
  WEFT_NOINLINE void run(const Call& call) const noexcept {
    parallel_for(
        call.executor, plan_.parts, plan_.lines.count(), [&](Index begin, Index end, int part) {
          plan_.lines.for_each_run(begin, end, [&](Offsets<N> start, Index count) {
            run_evenly_spaced<Algorithm>(call, start, count, call.workspace + part * part_bytes());
          });
        });
  }

 private:
  // The numbers of the operands.
  static constexpr int x = 0;
  static constexpr int y = N / 2;
  static constexpr int residual = 3;
  static constexpr int sum = y + residual;

  /// Staged lines of about this size stay in L1 from one pass to the next.
  static constexpr Index staged_bytes = 16 << 10;

  [[nodiscard]] WEFT_INLINE Index one_row_bytes() const {
    return round_up(length_ * staged_element_bytes_, 64);
  }

  [[nodiscard]] WEFT_INLINE Index part_bytes() const {
    return 3 * rows_bytes_ + (y - 1) * one_row_bytes();
  }

  /// Stages a matrix of lines. Halves are converted from contiguous rows, so strided ones are first
  /// gathered in `buffer`.
  WEFT_NOINLINE void copy_in(const std::byte* from, Matrix matrix, std::byte* buffer,
                             std::byte* to) const noexcept {
    const Routine convert = half_conversion(type_, /*to_half=*/false);
    if (convert == nullptr || matrix.column_stride != 1) {
      copy_block(element_bytes_, from, matrix, convert == nullptr ? to : buffer, length_, 1);
      from = buffer;
      matrix.row_stride = length_;
    }
    if (convert != nullptr) {
      convert_rows(convert, from, element_bytes_, matrix, to, staged_element_bytes_);
    }
  }

  /// The reverse of copy_in(). `matrix` is the layout of `to`.
  WEFT_NOINLINE void copy_out(const std::byte* from, const Matrix& matrix, std::byte* buffer,
                              std::byte* to) const noexcept {
    const Matrix rows{matrix.rows, length_, length_, 1};
    if (const Routine convert = half_conversion(type_, /*to_half=*/true)) {
      const bool is_contiguous =
          matrix.column_stride == 1 && (matrix.rows == 1 || matrix.row_stride == length_);
      convert_rows(convert, from, staged_element_bytes_, rows, is_contiguous ? to : buffer,
                   element_bytes_);
      if (is_contiguous) {
        return;
      }
      from = buffer;
    }
    // copy_block() is fast when the rows that it writes are contiguous.
    if (matrix.row_stride == 1) {
      copy_block(element_bytes_, from, rows.transposed(), to, matrix.column_stride, 1);
    } else {
      copy_block(element_bytes_, from, rows, to, matrix.row_stride, matrix.column_stride);
    }
  }

  /// Does `count` evenly spaced lines. `rows` is the start of the thread's share of the workspace.
  template <class Algorithm>
  WEFT_INLINE void run_evenly_spaced(const Call& call, Offsets<N> start, Index count,
                                     std::byte* rows) const {
    const auto given = LineData<N>::from(call);
    const Offsets<N> steps = plan_.lines.inner().strides;
    const auto lines = [&](int operand, Index line_count) {
      return Matrix{line_count, length_, steps[operand], plan_.line.strides[operand]};
    };
    const auto address = [&](int operand, Index line) {
      return advanced_bytes(given.of[operand],
                            (start[operand] + line * steps[operand]) * element_bytes_);
    };
    std::byte* buffer = rows + rows_bytes_;

    // The algorithm sees x and y as the same staged rows, and the scale and the bias as one row
    // each. The outputs that have one value for each line stay where they are.
    LineData<N> data = given;
    Offsets<N> across = steps;
    typename Loop<N>::Axis line{length_, {}};
    for (int operand = x; operand <= y; ++operand) {
      const bool is_other_input = operand != x && operand != y;
      line.strides.of[operand] = 1;
      across.of[operand] = is_other_input ? 0 : length_;
      if (!is_other_input) {
        data.of[operand] = rows;
      } else if (operand != residual && given.of[operand] != nullptr) {
        data.of[operand] = buffer + 2 * rows_bytes_ + (operand - 1) * one_row_bytes();
        copy_in(address(operand, 0), lines(operand, 1), buffer,
                data.template get<std::byte>(operand));
      }
    }

    for (Index first = 0; first < count; first += staged_lines_) {
      const Index line_count = smaller(staged_lines_, count - first);
      copy_in(address(x, first), lines(x, line_count), buffer, rows);
      if constexpr (residual < y) {
        if (given.of[residual] != nullptr) {
          copy_in(address(residual, first), lines(residual, line_count), buffer,
                  buffer + rows_bytes_);
          const Elements addends[3] = {{rows, false}, {buffer + rows_bytes_, false}, {rows, true}};
          const Routine add = type_ == DType::f64 ? plain_routine<Function::add, double>
                                                  : float_routine<Function::add>;
          add(addends, rows, line_count * length_);
        }
        if (given.of[sum] != nullptr) {
          copy_out(rows, lines(sum, line_count), buffer, address(sum, first));
        }
        data.of[residual] = nullptr;  // The algorithm must not add it again.
      }
      Offsets<N> at;
      for (int operand = y + 1; operand < N; ++operand) {
        at.of[operand] = start[operand] + first * steps[operand];
      }
      if (type_ == DType::f64) {
        for (Index i = 0; i < line_count; ++i) {
          Algorithm::run_on_doubles(data, at, length_);
          for (int operand = 0; operand < N; ++operand) {
            at.of[operand] += across[operand];
          }
        }
      } else if (call.is_reproducible()) {
        run_some_lines<Algorithm, Walk::ordered>(data, across, line, at, line_count);
      } else if (length_ >= long_row_length) {
        run_some_lines<Algorithm, Walk::long_rows>(data, across, line, at, line_count);
      } else {
        run_some_lines<Algorithm, Walk::short_rows>(data, across, line, at, line_count);
      }
      copy_out(rows, lines(y, line_count), buffer, address(y, first));
    }
  }

  LinesPlan<N> plan_;
  DType type_;
  Index element_bytes_;
  Index staged_element_bytes_;
  Index length_;        ///< Of a line.
  Index staged_lines_;  ///< How many are staged at a time.
  Index rows_bytes_;    ///< What those take.
};

template <int N>
WEFT_INLINE void plan_staged_lines(const Problem& problem, KernelPlan& plan,
                                   const LinesPlan<N>& lines) {
  plan.workspace_bytes =
      plan.emplace<StagedLines<N>>(lines, problem.input(0).dtype()).workspace_bytes();
}

template <class Algorithm, int N>
RunStatus run_staged_lines(const Call& call) noexcept {
  call.plan.state<StagedLines<N>>().template run<Algorithm>(call);
  return {};
}

}  // namespace weft::detail::WEFT_TARGET
