// Running sums, of FP32 in double, and of f64 and the integers of 32 and 64 bits in their own
// types.
//
// Along an outer axis, each lane has a line of its own. Along the contiguous axis, a vector's own
// running sums take a shift and an add for each doubling of its width, and only adding the total of
// the vectors before it has to wait for them:
//
//   a   b     c       d
//   a   a+b   b+c     c+d        plus itself, shifted by 1
//   a   a+b   a+b+c   a+b+c+d    plus itself, shifted by 2
//
// Threads divide the lines. Hillis and Steele, "Data Parallel Algorithms", 1986.
#pragma once

#include <utility>

#include <weft/backends/cpu/entry.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/reduce/cumsum.hpp>
#include <weft/simd/typed.hpp>
#include <weft/simd/widening.hpp>

namespace weft::detail::WEFT_TARGET {

/// The operands of its loops are x and y. A reverse sum has negative strides along its lines.
struct CumSumPlan {
  /// The most lines that are summed side by side. Their sums stay in L1.
  static constexpr Index most_columns = 1024;

  Loop<2> outer;
  Loop<2>::Axis columns;  ///< The innermost axis that is not summed along.
  Loop<2>::Axis line;
  Offsets<2> first;  ///< Where a line's sums begin, from its first element.
  bool is_exclusive;
  bool is_across;  ///< Whether a vector holds one element of each of several lines.
  Index tile_columns;
  int parts;

  WEFT_INLINE CumSumPlan(const Problem& problem, int threads) {
    const TensorDesc& x = problem.input(0);
    const TensorDesc& y = problem.output(0);
    const auto& attributes = problem.attributes<CumSumAttributes>();
    const int along = attributes.axis < 0 ? attributes.axis + x.rank() : attributes.axis;
    for_each_axis_by_stride(x, [&](int axis) WEFT_INLINE_LAMBDA {
      outer.add(axis == along ? 1 : x.size(axis), {x.stride(axis), y.stride(axis)});
    });
    columns = outer.take_inner();
    const Index direction = attributes.reverse ? -1 : 1;
    const Index start = attributes.reverse ? x.size(along) - 1 : 0;
    line = {x.size(along), {direction * x.stride(along), direction * y.stride(along)}};
    first = {start * x.stride(along), start * y.stride(along)};
    is_exclusive = attributes.exclusive;
    is_across = columns.strides[0] == 1 && columns.strides[1] == 1 && columns.size > 1;

    constexpr Index elements_per_tile = 8192;  // Enough to hide the cost of finding it.
    tile_columns = is_across ? most_columns : divide_up(elements_per_tile, line.size);
    parts = parts_for(threads, tiles(), static_cast<double>(x.count()));
  }

  [[nodiscard]] WEFT_INLINE Index tiles() const {
    return outer.count() * divide_up(columns.size, tile_columns);
  }
};

/// An integer T is unsigned, so that it wraps.
template <class T, class Sum>
struct RunningSums {
  static constexpr int width = lanes_of<Sum>;
  using Sums = typename NativeVector<Sum>::Type;
  using Narrow = typename NativeVector<T, width * sizeof(T)>::Type;
  using Lanes = std::make_integer_sequence<int, width>;

  WEFT_INLINE static void write_sums(T* to, Sums sums) {
    write(to, __builtin_convertvector(sums, Narrow));
  }
  WEFT_INLINE static void write_sums(T* to, Sum sum) { *to = static_cast<T>(sum); }

  /// The running sums of a vector's lanes, upwards for a `step` of 1 and downwards for -1.
  template <int step, int... Lane>
  WEFT_INLINE static Sums within_vector(Sums v, std::integer_sequence<int, Lane...> all) {
    if constexpr (step == width || step == -width) {
      return v;
    } else {  // The lanes from `width` on are zeros.
      const Sums shifted = __builtin_shufflevector(
          v, Sums{}, (Lane - step >= 0 && Lane - step < width ? Lane - step : width + Lane)...);
      return within_vector<2 * step>(v + shifted, all);
    }
  }

  /// Sums the whole vectors of a line whose strides are `step`, and gives their total.
  template <int step>
  WEFT_INLINE static Sum along_vectors(const T* x, T* y, Index vectors) {
    constexpr int last_lane = step > 0 ? width - 1 : 0;
    Sums before{};
    for (Index i = 0; i < vectors; ++i) {
      const Index place = step > 0 ? i * width : 1 - (i + 1) * width;
      const Sums sums = within_vector<step>(read_widened<Sums, Sum>(x + place), Lanes{});
      write_sums(y + place, before + sums);
      before += sums[last_lane];
    }
    return before[0];
  }

  WEFT_INLINE static void along(const T* x, T* y, Index length, const Offsets<2> strides) {
    const bool is_contiguous = strides[0] == strides[1] && magnitude(strides[0]) == 1;
    const Index vectors = is_contiguous ? length / width : 0;
    Sum sum = strides[0] > 0 ? along_vectors<1>(x, y, vectors) : along_vectors<-1>(x, y, vectors);
    for (Index i = vectors * width; i < length; ++i) {
      sum += x[i * strides[0]];
      y[i * strides[1]] = static_cast<T>(sum);
    }
  }

  /// Takes `Rows` steps along a V of lines, whose sums stay in a register meanwhile.
  template <class V, int Rows>
  WEFT_INLINE static void step_down(const T* x, T* y, const Offsets<2>& strides, Sum* sums) {
    V sum = read<V>(sums);
    WEFT_UNROLL
    for (int row = 0; row < Rows; ++row) {
      sum += read_widened<V, Sum>(x + row * strides[0]);
      write_sums(y + row * strides[1], sum);
    }
    write(sums, sum);
  }

  template <int Rows>
  WEFT_INLINE static void sweep(const T* x, T* y, const Offsets<2>& strides, Sum* sums,
                                Index columns) {
    Index i = 0;
    for (; i + width <= columns; i += width) {
      step_down<Sums, Rows>(x + i, y + i, strides, sums + i);
    }
    for (; i < columns; ++i) {
      step_down<Sum, Rows>(x + i, y + i, strides, sums + i);
    }
  }

  WEFT_INLINE static void across(const T* x, T* y, Index length, const Offsets<2> strides,
                                 Index columns) {
    constexpr int rows_per_sweep = 4;  // The hardware prefetcher follows only a few streams.
    alignas(Vec) Sum sums[CumSumPlan::most_columns];
    __builtin_memset(sums, 0, static_cast<std::size_t>(columns) * sizeof(Sum));
    Index row = 0;
    for (; row + rows_per_sweep <= length; row += rows_per_sweep) {
      sweep<rows_per_sweep>(x + row * strides[0], y + row * strides[1], strides, sums, columns);
    }
    for (; row < length; ++row) {
      sweep<1>(x + row * strides[0], y + row * strides[1], strides, sums, columns);
    }
  }

  WEFT_FLATTEN static void run_tile(const Call& call, const CumSumPlan& plan, Index tile) noexcept {
    const Index tiles_across = divide_up(plan.columns.size, plan.tile_columns);
    const Index column = tile % tiles_across * plan.tile_columns;
    const Index columns = smaller(plan.tile_columns, plan.columns.size - column);
    const Offsets<2> start = plan.outer.at(tile / tiles_across);
    const Offsets<2> apart = plan.columns.strides;
    const T* x = call.input_data<T>(0) + start[0] + column * apart[0] + plan.first[0];
    T* y = call.output_data<T>(0) + start[1] + column * apart[1] + plan.first[1];

    // Exclusive sums are a zero, and then the inclusive sums of all but the last element.
    Index length = plan.line.size;
    if (plan.is_exclusive) {
      for (Index i = 0; i < columns; ++i) {
        y[i * apart[1]] = 0;
      }
      y += --length > 0 ? plan.line.strides[1] : 0;
    }
    if (plan.is_across) {
      return across(x, y, length, plan.line.strides, columns);
    }
    for (Index i = 0; i < columns; ++i) {
      along(x + i * apart[0], y + i * apart[1], length, plan.line.strides);
    }
  }
};

inline const char* declines_cumsum(const Problem& problem) {
  const DType type = problem.input(0).dtype();
  if (size_of(type) < 4) {
    return "it takes types of 32 and 64 bits";
  }
  return problem.input(0).count() == 0 ? "x is empty" : nullptr;
}

inline const char* unless_integers(const Problem& problem) {
  return is_floating(problem.input(0).dtype()) ? for_other_orders : nullptr;
}

inline void plan_cumsum(const Problem& problem, KernelPlan& plan) {
  plan.emplace<CumSumPlan>(problem, plan.threads);
}

/// The types are parameters so that only a program that uses this compiles their loops.
template <class Float, class Double = double, class Word = std::uint32_t,
          class Long = std::uint64_t>
RunStatus run_cumsum(const Call& call) noexcept {
  const DType type = call.input(0).dtype();
  const auto run_tile = type == DType::f32   ? RunningSums<Float, Double>::run_tile
                        : type == DType::f64 ? RunningSums<Double, Double>::run_tile
                        : size_of(type) == 4 ? RunningSums<Word, Word>::run_tile
                                             : RunningSums<Long, Long>::run_tile;
  const auto& plan = call.plan.state<CumSumPlan>();
  parallel_for(call.executor, plan.parts, plan.tiles(), [&](Index begin, Index end, int /*part*/) {
    for (Index tile = begin; tile < end; ++tile) {
      run_tile(call, plan, tile);
    }
  });
  return {};
}

inline constexpr KernelName cumsum_name = cpu_name("cumsum.any.vector");

template <class Float = float>
inline constexpr Kernel cumsum_kernels[1] = {
    cpu_kernel(cumsum_name, {.declines = declines_cumsum,
                             .plan = plan_cumsum,
                             .run = run_cumsum<Float>,
                             .unless_reproducible = unless_integers})};

}  // namespace weft::detail::WEFT_TARGET
