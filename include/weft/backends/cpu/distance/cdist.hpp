// Euclidean distances between every point of a and every point of b, as a GEMM:
//
//   |a - b|^2  =  |a|^2 + |b|^2 - 2 a.b
//
// The right side cancels if two points are much closer to each other than to the origin. Two things
// keep the results accurate. While the points are packed, the origin is centred among them, which
// changes no distance. And a distance that is still small beside the norms is computed again, from
// the differences.
//
// That is the "tiled" kernel. The "direct" one computes every distance from the differences, and
// serves when there are few points on either side. So does the "ordered" one, in a GEMM's tiles and
// in the order of Precision::reproducible.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/gemm/panels.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/ops/distance/cdist.hpp>

namespace weft::detail::WEFT_TARGET {

/// A squared distance from the GEMM stands if it is more than this fraction of |a|^2 + |b|^2. Then
/// cancellation has cost it at most four bits.
inline constexpr double least_trusted_fraction = 1.0 / 16;

/// The operands of a call. Each row of a and of b is a point, and y[i, j] is the distance from a[i]
/// to b[j].
template <class T>
struct Points {
  using Vector = VecOf<T>;
  static constexpr int width = lanes_of<T>;

  const T* a;
  const T* b;
  T* y;
  Matrix of_a;
  Matrix of_b;
  Matrix of_y;
  bool takes_root;

  WEFT_INLINE explicit Points(const Call& call)
      : a{call.input_data<T>(0)},
        b{call.input_data<T>(1)},
        y{call.output_data<T>(0)},
        of_a{last_two_axes(call.input(0))},
        of_b{last_two_axes(call.input(1))},
        of_y{last_two_axes(call.output(0))},
        takes_root{call.attributes<CdistAttributes>().metric == Metric::euclidean} {}

  /// Sets y[i, j], from the differences.
  WEFT_NOINLINE WEFT_FLATTEN void compute_directly(Index i, Index j) const noexcept {
    // Each lane adds up 64 squares at most. The total is kept in a double, so the error does not
    // grow with the number of coordinates.
    constexpr Index block = 64 * width;
    const T* from = a + of_a.offset(i, 0);
    const T* to = b + of_b.offset(j, 0);
    const bool is_contiguous = of_a.column_stride == 1 && of_b.column_stride == 1;
    const Index whole = is_contiguous ? of_a.columns / width * width : 0;
    double total = 0;
    for (Index k = 0; k < whole;) {
      Vector sum = splat_as<T>(0);
      for (const Index end = smaller(whole, k + block); k < end; k += width) {
        const Vector difference = load_as<T>(from + k) - load_as<T>(to + k);
        sum = multiply_add(difference, difference, sum);
      }
      total += sum_of_lanes(sum);
    }
    for (Index k = whole; k < of_a.columns; ++k) {
      const double difference = double{from[k * of_a.column_stride]} - to[k * of_b.column_stride];
      total += difference * difference;
    }
    y[of_y.offset(i, j)] = static_cast<T>(takes_root ? std::sqrt(total) : total);
  }
};

/// Computes macro-tiles of y in one thread's share of the workspace. It has a loop nest of its own
/// around the GEMM macro-kernel, because its packing also centres the points and sums their norms.
template <class T>
class DistanceGemm {
 public:
  // The largest macro-tile. With this many rows, packing b takes a few hundredths of the time.
  static constexpr Index mc = 12 * packed_rows;
  static constexpr Index nc = 256;

  WEFT_INLINE explicit DistanceGemm(Carver& memory)
      : centre_{memory.take<T>(kc)},
        a_norms_{memory.take<T>(mc)},
        b_norms_{memory.take<T>(nc)},
        a_rows_{memory.take<T>(packed_rows * kc)},
        panels_{memory.take<T>(kc * nc)} {}

  /// y collects -2 a.b over the blocks of the depth, and after the last becomes the distances.
  WEFT_NOINLINE void run(const Points<T>& points, Range rows, Range columns) const noexcept {
    __builtin_memset(a_norms_, 0, mc * sizeof(T));
    __builtin_memset(b_norms_, 0, nc * sizeof(T));
    const Matrix& of_y = points.of_y;
    for (Index k = 0; k < points.of_a.columns; k += kc) {
      const Range depth{k, smaller(kc, points.of_a.columns - k)};
      find_centre(points, depth);
      pack_b(points, columns, depth);
      const Addend so_far{of_y.row_stride, of_y.column_stride};
      Block block{.columns = columns.size,
                  .depth = depth.size,
                  .a_row_stride = round_up(depth.size, width),
                  .b_depth_stride = panel_width,
                  .b_panel_bytes = depth.size * panel_width * Index{sizeof(T)},
                  .is_far = true,
                  .epilogue = {.row_stride = of_y.row_stride,
                               .column_stride = of_y.column_stride,
                               .contiguous = of_y.column_stride == 1,
                               .addend_count = k == 0 ? 0 : 1,
                               .addends = {so_far, {}}}};
      for (Index done = 0; done < rows.size; done += packed_rows) {
        const Range packed{rows.begin + done, smaller(packed_rows, rows.size - done)};
        pack_a(points, packed, depth, a_norms_ + done);
        T* y = points.y + of_y.offset(packed.begin, columns.begin);
        block.rows = packed.size;
        multiply_rows<Reals<T>>(block, {.a = a_rows_,
                                        .b = reinterpret_cast<const std::byte*>(panels_),
                                        .c = y,
                                        .addends = {y}});
        if (depth.end() == points.of_a.columns) {
          finish(points, packed, columns, a_norms_ + done);
        }
      }
    }
  }

 private:
  using Vector = VecOf<T>;
  static constexpr int width = lanes_of<T>;
  static constexpr Index panel_width = nr<T>;
  static constexpr Index kc = 1024 / sizeof(T);

  /// The new origin, for these coordinates: the mean of up to eight evenly spaced points of b. Any
  /// finite origin gives right results, so 0 stands in for a mean that is not finite.
  WEFT_INLINE void find_centre(const Points<T>& points, Range depth) const {
    const Index count = smaller(points.of_b.rows, 8);
    const Index step = points.of_b.rows / count;
    for (Index k = 0; k < round_up(depth.size, width); ++k) {
      T sum = 0;
      for (Index j = 0; k < depth.size && j < count; ++j) {
        sum += points.b[points.of_b.offset(j * step, depth.begin + k)];
      }
      centre_[k] = __builtin_isfinite(sum) != 0 ? sum / static_cast<T>(count) : 0;
    }
  }

  /// Packs some points of b as the columns of B, centres them, and adds to their squared norms.
  WEFT_INLINE void pack_b(const Points<T>& points, Range columns, Range depth) const {
    const Matrix& of_b = points.of_b;
    for (Index j = 0; j < columns.size; j += panel_width) {
      T* panel = panels_ + j * depth.size;
      pack_panels<T>({points.b + of_b.offset(columns.begin + j, depth.begin),
                      dtype_of<T>,
                      {depth.size, smaller(panel_width, columns.size - j), of_b.column_stride,
                       of_b.row_stride}},
                     reinterpret_cast<std::byte*>(panel), 0);
      Vector norms[nr_vectors];
      WEFT_UNROLL
      for (Vector& norm : norms) {
        norm = splat_as<T>(0);
      }
      for (Index k = 0; k < depth.size; ++k, panel += panel_width) {
        const Vector centre = splat_as<T>(centre_[k]);
        WEFT_UNROLL
        for (int v = 0; v < nr_vectors; ++v) {
          const Vector centred = load_as<T>(panel + v * width) - centre;
          store_as(panel + v * width, centred);
          norms[v] = multiply_add(centred, centred, norms[v]);
        }
      }
      WEFT_UNROLL
      for (int v = 0; v < nr_vectors; ++v) {
        store_as(b_norms_ + j + v * width, load_as<T>(b_norms_ + j + v * width) + norms[v]);
      }
    }
  }

  /// Packs some points of a, centred and times -2, and adds to their squared norms. The rows are
  /// padded with zeros to whole vectors.
  WEFT_INLINE void pack_a(const Points<T>& points, Range rows, Range depth, T* norms) const {
    const Matrix& of_a = points.of_a;
    const Index stride = round_up(depth.size, width);
    for (Index i = 0; i < rows.size; ++i) {
      store_as(a_rows_ + i * stride + stride - width, splat_as<T>(0));
    }
    copy_rows(points.a + of_a.offset(rows.begin, depth.begin),
              {rows.size, depth.size, of_a.row_stride, of_a.column_stride}, a_rows_, stride);
    for (Index i = 0; i < rows.size; ++i) {
      Vector norm = splat_as<T>(0);
      for (Index k = 0; k < stride; k += width) {
        const Vector centred = load_as<T>(a_rows_ + i * stride + k) - load_as<T>(centre_ + k);
        store_as(a_rows_ + i * stride + k, centred * splat_as<T>(-2));
        norm = multiply_add(centred, centred, norm);
      }
      norms[i] += sum_of_lanes(norm);
    }
  }

  /// Turns -2 a.b into distances, and computes again those that cannot be trusted.
  WEFT_NOINLINE WEFT_FLATTEN void finish(const Points<T>& points, Range rows, Range columns,
                                         const T* a_norms) const noexcept {
    const Index step = points.of_y.column_stride;
    const bool takes_root = points.takes_root;
    const T* b_norms = b_norms_;
    for (Index i = rows.begin; i < rows.end(); ++i) {
      T* y = points.y + points.of_y.offset(i, columns.begin);
      const Vector a_norm = splat_as<T>(a_norms[i - rows.begin]);
      const auto finish_vector = [&](Index j, Index stride, int count) {
        const Vector norms = a_norm + load_as<T>(b_norms + j);
        const Vector square = norms + gather_as<T>(y + j * stride, stride, count);
        scatter_as<T>(y + j * stride, stride, takes_root ? square_root(square) : square, count);
        // One bit for each lane. NaN and overflow are not trusted either.
        const unsigned trusted = true_lanes((square > norms * splat_as<T>(least_trusted_fraction)) &
                                            (square < splat_as<T>(HUGE_VAL)));
        const unsigned untrusted = ~trusted & ((1U << count) - 1);
        for (unsigned left = untrusted; left != 0; left &= left - 1) {
          points.compute_directly(i, columns.begin + j + __builtin_ctz(left));
        }
      };
      Index j = 0;
      for (; step == 1 && j + width <= columns.size; j += width) {
        finish_vector(j, 1, width);
      }
      for (; j < columns.size; j += width) {
        finish_vector(j, step, static_cast<int>(smaller(width, columns.size - j)));
      }
    }
  }

  T* centre_;
  T* a_norms_;
  T* b_norms_;
  T* a_rows_;
  T* panels_;
};

/// An Arithmetic whose step adds the square of a difference.
struct SquaredDifferences : Reals<float> {
  WEFT_INLINE static Vec multiply_accumulate(Vec a, Vec b, Vec accumulator) {
    return fused_multiply_add(a - b, a - b, accumulator);
  }
};

/// One thread's share of the workspace for the ordered kernel: a block of a, and one of b.
inline constexpr Index ordered_cdist_floats =
    (packed_rows + DistanceGemm<float>::nc) * ordered_coordinates;

WEFT_NOINLINE inline void compute_in_order(const Points<float>& points, Range rows, Range columns,
                                           float* workspace) noexcept {
  const auto& [a, b, y, of_a, of_b, of_y, takes_root] = points;
  float* panels = workspace + packed_rows * ordered_coordinates;
  for (Index k = 0; k < of_a.columns; k += ordered_coordinates) {
    const Index depth = smaller(ordered_coordinates, of_a.columns - k);
    Block block{.columns = columns.size,
                .depth = depth,
                .a_row_stride = depth,
                .b_depth_stride = nr<float>,
                .b_panel_bytes = depth * nr<float> * Index{sizeof(float)},
                .epilogue = epilogue_for(of_y, 1, {})};
    if (k > 0) {
      add_addend(block.epilogue, of_y, 1);
    }
    pack_panels<float>({b + of_b.offset(columns.begin, k),
                        DType::f32,
                        {depth, columns.size, of_b.column_stride, of_b.row_stride}},
                       reinterpret_cast<std::byte*>(panels), block.b_panel_bytes);
    for (Index row = rows.begin; row < rows.end(); row += packed_rows) {
      block.rows = smaller(packed_rows, rows.end() - row);
      copy_rows(a + of_a.offset(row, k), {block.rows, depth, of_a.row_stride, of_a.column_stride},
                workspace, depth);
      float* corner = y + of_y.offset(row, columns.begin);
      multiply_in_order<SquaredDifferences>(block, {.a = workspace,
                                                    .b = reinterpret_cast<const std::byte*>(panels),
                                                    .c = corner,
                                                    .addends = {corner}});
    }
  }
  const Index step = of_y.column_stride;
  for (Index row = rows.begin; takes_root && row < rows.end(); ++row) {
    float* first = y + of_y.offset(row, columns.begin);
    for_each_vector(columns.size, [&](Index j, int count) WEFT_INLINE_LAMBDA {
      scatter(first + j * step, step, square_root(gather(first + j * step, step, count)), count);
    });
  }
}

/// All the kernels divide y into the same grid of macro-tiles, which the threads share out.
struct CdistPlan {
  Index rows;    ///< The rows of one macro-tile.
  Index across;  ///< How many macro-tiles lie side by side.
  Index count;   ///< How many there are in all.
  int parts;
  Index part_bytes = 0;

  WEFT_INLINE CdistPlan(const Problem& problem, int threads) {
    using Gemm = DistanceGemm<float>;
    const Matrix y = last_two_axes(problem.output(0));
    const Index down = divide_up(y.rows, Gemm::mc);
    rows = down == 0 ? 0 : round_up(divide_up(y.rows, down), mr);
    across = divide_up(y.columns, Gemm::nc);
    count = down == 0 ? 0 : divide_up(y.rows, rows) * across;
    // A rough estimate, at two vector multiply-adds in a cycle, with an allowance for small sizes.
    const auto distances = static_cast<double>(larger(y.rows, 8) * larger(y.columns, 8));
    const auto steps = static_cast<double>(problem.input(0).size(1) + 8);
    parts = parts_for(threads, count, distances * steps / (2 * lanes));
  }

  /// Calls `visit(rows, columns, part)`.
  template <class Visit>
  WEFT_INLINE void for_each_macro_tile(const Call& call, const Visit& visit) const {
    constexpr Index columns = DistanceGemm<float>::nc;
    const Matrix y = last_two_axes(call.output(0));
    parallel_for(call.executor, parts, count, [&](Index begin, Index end, int part) {
      for (Index macro_tile = begin; macro_tile < end; ++macro_tile) {
        const Index i = macro_tile / across * rows;
        const Index j = macro_tile % across * columns;
        visit(Range{i, smaller(rows, y.rows - i)}, Range{j, smaller(columns, y.columns - j)}, part);
      }
    });
  }
};

template <class T, bool tiled>
const char* declines_cdist(const Problem& problem) {
  if (problem.input(0).dtype() != dtype_of<T>) {
    return for_other_types;
  }
  // The micro-kernel does the work of four rows and a vector of columns, however few there are.
  const bool are_few = smaller(problem.output(0).size(0), problem.output(0).size(1)) < short_mr;
  return tiled && (are_few || problem.input(0).size(1) == 0)
             ? "there are too few points to repay packing"
             : nullptr;
}

template <class T, bool tiled>
void plan_cdist(const Problem& problem, KernelPlan& plan) {
  auto& state = plan.emplace<CdistPlan>(problem, plan.threads);
  if constexpr (tiled) {
    Carver memory{nullptr};  // From null, the constructor only measures its arrays.
    static_cast<void>(DistanceGemm<T>{memory});
    state.part_bytes = memory.bytes();
    plan.workspace_bytes = state.parts * state.part_bytes;
  }
}

template <class T, bool tiled>
RunStatus run_cdist(const Call& call) noexcept {
  const auto& plan = call.plan.state<CdistPlan>();
  const Points<T> points{call};
  plan.for_each_macro_tile(call, [&](Range rows, Range columns, int part) WEFT_INLINE_LAMBDA {
    if constexpr (tiled) {
      Carver memory{call.workspace + part * plan.part_bytes};
      DistanceGemm<T>{memory}.run(points, rows, columns);
    } else {
      for (Index i = rows.begin; i < rows.end(); ++i) {
        for (Index j = columns.begin; j < columns.end(); ++j) {
          points.compute_directly(i, j);
        }
      }
    }
  });
  return {};
}

template <class T, bool tiled>
inline constexpr KernelName cdist_name =
    cpu_name(sizeof(T) == 4 ? "cdist.f32." : "cdist.f64.", tiled ? "tiled" : "direct");

template <class T, bool tiled>
inline constexpr Kernel cdist_kernel =
    cpu_kernel(cdist_name<T, tiled>, {.declines = declines_cdist<T, tiled>,
                                      .plan = plan_cdist<T, tiled>,
                                      .run = run_cdist<T, tiled>});

inline constexpr KernelName ordered_cdist_name = cpu_name("cdist.f32.ordered");

inline constexpr Kernel ordered_cdist_kernel = exact_kernel(
    ordered_cdist_name,
    {.declines =
         [](const Problem& problem) {
           return problem.input(0).size(1) == 0 ? "the points have no coordinates"
                                                : declines_cdist<float, false>(problem);
         },
     .plan =
         [](const Problem& problem, KernelPlan& plan) {
           const int parts = plan.emplace<CdistPlan>(problem, plan.threads).parts;
           plan.workspace_bytes = parts * ordered_cdist_floats * sizeof(float);
         },
     .run = [](const Call& call) noexcept -> RunStatus {
       call.plan.state<CdistPlan>().for_each_macro_tile(call, [&](Range rows, Range columns,
                                                                  int part) {
         compute_in_order(Points<float>{call}, rows, columns,
                          reinterpret_cast<float*>(call.workspace) + part * ordered_cdist_floats);
       });
       return {};
     }});

inline constexpr Kernel cdist_kernels[] = {cdist_kernel<float, true>, cdist_kernel<float, false>,
                                           ordered_cdist_kernel, cdist_kernel<double, true>,
                                           cdist_kernel<double, false>};

}  // namespace weft::detail::WEFT_TARGET
