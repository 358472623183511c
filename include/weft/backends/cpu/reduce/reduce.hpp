// The reductions: sums, products, norms, extremes and their places, over any axes. The work
// is a matrix of results by the elements that each one reduces, and is cut up in three ways:
//
//                 elements of each result
//               | chunk                 | chunk                 |
//               | block | block | block | block | block | block |
//   results     +-------+-------+-------+-------+-------+-------+
//     tile      |       |       |       |       |       |       |
//               +-------+-------+-------+-------+-------+-------+
//
//   tile    results that are worked on together
//   block   what one call of a loop in reducers.hpp takes
//   chunk   what one thread takes, if there are too few tiles to go round
//
// A block is reduced horizontally or vertically, whichever fills the vectors. One that does not lie
// that way, or has another type, is first copied into L1. So a long sum of three columns and many
// sums of three both run on whole vectors.
//
// The chunks depend on the shapes alone and are joined in order, so the number of threads does not
// change the bits.
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/elementwise/conversions.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/reduce/log_sum_exp.hpp>
#include <weft/backends/cpu/reduce/ordered.hpp>
#include <weft/backends/cpu/reduce/reducers.hpp>

namespace weft::detail::WEFT_TARGET {

/// A Reducer, with the conversions that fit it to one element type.
struct TypedReducer {
  Reducer reducer;
  Index size;         ///< Of the type that it is reduced in.
  Index loaded_size;  ///< Of the type that the loops read, which may be narrower.
  Routine load;       ///< To that type, or null.
  Routine store;      ///< From the totals to y's type, or null.
  bool is_real;       ///< Whether the totals are doubles.
};

template <Reduction r, class T, class Loaded>
constexpr Reducer reducer_for() {
  if constexpr (r == Reduction::log_sum_exp) {
    return LogSumExpLoops<T>::reducer;
  } else if constexpr (r == Reduction::mean || r == Reduction::log_sum) {
    return ReduceLoops<Reduction::sum, T>::reducer;
  } else {
    return ReduceLoops<(r == Reduction::l2 ? Reduction::sum_square : r), T, Loaded>::reducer;
  }
}

/// An L2 norm and a product are computed in double, since on the way to a result that is in FP32's
/// range they may well leave it.
template <Reduction r, class Given>
constexpr TypedReducer typed_reducer() {
  constexpr bool is_real = r == Reduction::l2 || !std::is_integral_v<Given>;
  constexpr bool is_wide = r == Reduction::l2 || r == Reduction::product || sizeof(Given) == 8;
  using T = std::conditional_t<is_real, std::conditional_t<is_wide, double, float>, Index>;
  using Wide = std::conditional_t<is_real, double, Index>;
  constexpr bool widens =
      r == Reduction::product || (r == Reduction::l2 && std::is_same_v<Given, float>);
  using Loaded = std::conditional_t<widens, float, T>;
  TypedReducer typed{
      reducer_for<r, T, Loaded>(), sizeof(T), sizeof(Loaded), nullptr, nullptr, is_real};
  if constexpr (!std::is_same_v<Given, Loaded>) {
    typed.load = convert_routine<Given, Loaded>;
  }
  if constexpr (!std::is_same_v<Given, Wide> && !gives_index(r)) {
    typed.store = convert_routine<Wide, Given>;
  }
  return typed;
}

class ReducePlan {
 public:
  WEFT_NOINLINE ReducePlan(const Problem& problem, Reduction reduction, const TypedReducer& typed,
                           int threads)
      : reduction_{reduction},
        typed_{typed},
        shape_{problem, gives_index(reduction)},
        results_{shape_.kept.take_inner()} {
    choose_direction();
    const bool is_far = problem.input(0).bytes() >= far_bytes && is_horizontal_ && !is_buffered();
    choose_tile_and_block(size_of(problem.input(0).dtype()), is_far);
    tiles_ = shape_.kept.count() * divide_up(results_.size, tile_size_);
    choose_chunks(problem.input(0).count());
    if (is_far) {
      choose_read_ahead();
    }
    constexpr double bytes_per_cycle = 24;
    parts_ =
        parts_for(threads, tiles_ * chunks_,
                  static_cast<double>(problem.input(0).count() * typed.size) / bytes_per_cycle);
  }

  /// Room for each chunk's totals. It is sized for the most chunks and not the actual number, so
  /// that it never shrinks as a batch grows.
  [[nodiscard]] WEFT_INLINE ByteCount workspace_bytes() const {
    return most_tasks_ < 2 ? 0 : most_tasks_ * sizeof(Totals);
  }

  WEFT_NOINLINE void run(const Call& call) const noexcept {
    auto* partial = reinterpret_cast<Totals*>(call.workspace);
    parallel_for(call.executor, parts_, tiles_ * chunks_,
                 [&](Index begin, Index end, int /*part*/) {
                   alignas(Vec) Totals own;
                   for (Index task = begin; task < end; ++task) {
                     const Tile tile = tile_at(task % tiles_);
                     reduce_chunk(call, tile, task / tiles_, chunks_ == 1 ? own : partial[task]);
                     if (chunks_ == 1) {
                       finish(call, tile, own);
                     }
                   }
                 });
    // Each tile's later chunks are joined to its first.
    for (Index task = 0; chunks_ > 1 && task < tiles_; ++task) {
      const Tile tile = tile_at(task);
      for (Index chunk = 1; chunk < chunks_; ++chunk) {
        typed_.reducer.join(partial[task], partial[chunk * tiles_ + task], tile.results,
                            call.attributes<ReduceAttributes>().last_index);
      }
      finish(call, tile, partial[task]);
    }
  }

 private:
  static constexpr Index buffer_bytes = 8192;
  /// The fewest elements that are worth a thread.
  static constexpr Index chunk_elements = 32768;
  /// Enough for the threads of most machines.
  static constexpr Index most_chunks = 64;
  /// What a window reads ahead past the end of a stretch is wasted. A stretch this long repays
  /// that.
  static constexpr Index long_stretch_bytes = 16 * read_window_bytes;

  struct Tile {
    Offsets<2> start;  ///< In x and in y.
    Index results;
  };

  [[nodiscard]] WEFT_INLINE Index vector_width() const { return Index{sizeof(Vec)} / typed_.size; }

  [[nodiscard]] WEFT_INLINE bool is_buffered() const {
    return is_copied_ || typed_.load != nullptr;
  }

  /// Takes the direction that fills a vector. If both do, it takes one that needs no copy.
  WEFT_INLINE void choose_direction() {
    const auto [length, strides] = shape_.reduced.inner();
    const bool elements_are_contiguous = strides[0] == 1;
    const bool results_are_contiguous = results_.strides[0] == 1;
    if (results_.size < vector_width()) {
      is_horizontal_ = length >= results_.size;
    } else {
      is_horizontal_ =
          length >= vector_width() && (elements_are_contiguous || !results_are_contiguous);
    }
    is_copied_ = is_horizontal_ ? !elements_are_contiguous : !results_are_contiguous;
  }

  /// A block that is copied or converted must fit in a buffer. Any block gives an accumulator at
  /// most most_block_rows terms, which bounds its rounding error.
  WEFT_INLINE void choose_tile_and_block(Index element_bytes, bool is_far) {
    const Index length = shape_.reduced.inner().size;
    const Index width = vector_width();
    const auto whole_vectors = [&](Index count) { return count & -width; };
    const Index buffer_elements = buffer_bytes / larger(typed_.size, element_bytes);
    if (is_horizontal_) {
      // A copy may be a transposition, which reads a whole cache line for 16 results.
      Index wanted = is_copied_ ? 16 : (is_buffered() ? buffer_elements : chunk_elements) / length;
      if (is_far && shape_.reduced.count() > length) {
        // The read jumps after each run of the tile's results.
        wanted = divide_up(2 * long_stretch_bytes / element_bytes, length);
      }
      tile_size_ = larger(1, smaller(smaller(wanted, most_results), results_.size));
      // The horizontal loop has four vectors of accumulators.
      block_size_ =
          is_buffered() ? whole_vectors(buffer_elements / tile_size_) : most_block_rows * 4 * width;
    } else {
      // A buffer should have room for eight rows, if there are that many.
      const Index wanted =
          is_buffered() ? whole_vectors(buffer_elements / smaller(length, 8)) : most_results;
      tile_size_ = smaller(smaller(wanted, most_results), results_.size);
      block_size_ =
          is_buffered() ? smaller(most_block_rows, buffer_elements / tile_size_) : most_block_rows;
    }
  }

  /// A task is one chunk of one tile. A chunk is whole runs along the innermost reduced axis or, if
  /// it is shorter than one, whole blocks.
  WEFT_INLINE void choose_chunks(Index all_elements) {
    const Index length = shape_.reduced.inner().size;
    const Index elements_per_result = shape_.reduced.count();
    most_tasks_ = smaller(most_chunks, all_elements / chunk_elements);
    chunk_size_ = divide_up(elements_per_result, larger(1, most_tasks_ / tiles_));
    chunk_size_ = round_up(chunk_size_, chunk_size_ >= length ? length : block_size_);
    chunks_ = divide_up(elements_per_result, chunk_size_);
  }

  /// For far rows that are read where they are. Taking each whole, and not a block at a time, keeps
  /// the read in order. Only the loops of log_sum_exp.hpp cannot cut a row up for themselves.
  WEFT_INLINE void choose_read_ahead() {
    const Index length = shape_.reduced.inner().size;
    const bool rows_adjoin = results_.strides[0] == length && chunk_size_ >= length;
    const bool tiles_adjoin = rows_adjoin && shape_.reduced.count() == length;
    const Index rows = tiles_adjoin ? results_.size : rows_adjoin ? tile_size_ : 1;
    const Index stretch_bytes = rows * smaller(length, chunk_size_) * typed_.loaded_size;
    ahead_ = ReadAhead::page;
    if (stretch_bytes >= long_stretch_bytes && reduction_ != Reduction::log_sum_exp) {
      ahead_ = ReadAhead::window;
      block_size_ = length;
    }
  }

  [[nodiscard]] WEFT_INLINE Tile tile_at(Index index) const {
    const Index across = divide_up(results_.size, tile_size_);
    const Index first = index % across * tile_size_;
    const Offsets<2> start = shape_.kept.at(index / across);
    return {{start[0] + first * results_.strides[0], start[1] + first * results_.strides[1]},
            smaller(tile_size_, results_.size - first)};
  }

  WEFT_NOINLINE void reduce_chunk(const Call& call, const Tile& tile, Index chunk,
                                  Totals& totals) const noexcept {
    alignas(Vec) std::byte copied[buffer_bytes];
    alignas(Vec) std::byte converted[buffer_bytes];
    const Index size = size_of(call.input(0).dtype());
    const Index step = shape_.reduced.inner().strides[0];
    const Index begin = chunk * chunk_size_;
    Index first_index = begin;
    const auto reduce_block = [&](Index offset, Index length) {
      const Matrix rows{tile.results, length, results_.strides[0], step};
      const Matrix matrix = is_horizontal_ ? rows : rows.transposed();
      ReduceBlock block{.data = call.input_data<std::byte>(0) + (tile.start[0] + offset) * size,
                        .rows = matrix.rows,
                        .columns = matrix.columns,
                        .row_stride = matrix.row_stride,
                        .first_index = first_index,
                        .is_first = first_index == begin,
                        .last_index = call.attributes<ReduceAttributes>().last_index,
                        .ahead = ahead_};
      if (is_copied_) {
        copy_block(size, block.data, matrix, copied, matrix.columns, 1);
        block.data = copied;
        block.row_stride = matrix.columns;
      }
      if (typed_.load != nullptr) {
        convert_rows(typed_.load, block.data, size,
                     {matrix.rows, matrix.columns, block.row_stride, 1}, converted,
                     typed_.loaded_size);
        block.data = converted;
        block.row_stride = matrix.columns;
      }
      (is_horizontal_ ? typed_.reducer.horizontal : typed_.reducer.vertical)(block, totals);
      first_index += length;
    };
    shape_.reduced.for_each_run(begin, smaller(begin + chunk_size_, shape_.reduced.count()),
                                [&](Offsets<1> at, Index length) {
                                  for (Index done = 0; done < length; done += block_size_) {
                                    reduce_block(at[0] + done * step,
                                                 smaller(block_size_, length - done));
                                  }
                                });
  }

  /// Takes any last step, such as a mean's division, converts the results, and writes them to y.
  WEFT_NOINLINE void finish(const Call& call, const Tile& tile, Totals& totals) const noexcept {
    const Index count = shape_.reduced.count();
    if (reduction_ == Reduction::mean && !typed_.is_real) {
      for (Index i = 0; i < tile.results; ++i) {
        totals.integers[i] /= count;
      }
    } else if (reduction_ == Reduction::mean || reduction_ == Reduction::l2) {
      for (Index i = 0; i < tile.results; i += lanes_of<double>) {
        const int used = static_cast<int>(smaller(lanes_of<double>, tile.results - i));
        const Doubles total = gather_as<double>(totals.reals + i, 1, used);
        store_as(totals.reals + i, reduction_ == Reduction::l2
                                       ? square_root(total)
                                       : total / static_cast<double>(count));
      }
    } else if (reduction_ == Reduction::log_sum || reduction_ == Reduction::log_sum_exp) {
      take_logarithms(totals, tile.results, reduction_ == Reduction::log_sum_exp);
    } else if (typed_.is_real && call.is_reproducible()) {
      for (Index i = 0; i < tile.results; ++i) {
        totals.reals[i] += zero_for_extremes(call);
      }
    }
    Elements results{gives_index(reduction_) ? totals.indices : totals.integers, false};
    if (typed_.store != nullptr) {
      // Only argmax and argmin still need `indices`, and they convert nothing, so it serves as a
      // buffer.
      typed_.store(&results, totals.indices, tile.results);
      results.data = totals.indices;
    }
    const Index size = size_of(call.output(0).dtype());
    copy_block(size, results.data, {1, tile.results, 0, 1},
               call.output_data<std::byte>(0) + tile.start[1] * size, 0, results_.strides[1]);
  }

  Reduction reduction_;
  TypedReducer typed_;
  ReduceShape shape_;
  Loop<2>::Axis results_;  // The innermost kept axis, which shape_ no longer has.
  bool is_horizontal_;
  bool is_copied_;  // Whether a block must be copied to make its rows contiguous.
  ReadAhead ahead_ = ReadAhead::nothing;
  int parts_;
  Index tile_size_;   // In results.
  Index block_size_;  // In elements of each result, as is the next.
  Index chunk_size_;
  Index tiles_;
  Index chunks_;  // Of each tile.
  Index most_tasks_;
};

/// `Given` is the first few element types, in the order of DType.
template <Reduction r, class... Given>
void plan_reduce(const Problem& problem, KernelPlan& plan) {
  static constexpr TypedReducer by_type[] = {typed_reducer<r, Given>()...};
  const TypedReducer& typed = by_type[static_cast<int>(problem.input(0).dtype()) - 1];
  plan.workspace_bytes =
      plan.emplace<ReducePlan>(problem, r, typed, plan.threads).workspace_bytes();
}

inline const char* declines_reduce(const Problem& problem) {
  if (is_rare_integer(problem.input(0).dtype())) {
    return "it does not take i16, u16, u32 or u64";
  }
  return problem.input(0).count() == 0 ? "x is empty" : nullptr;
}

inline const char* declines_but_floats(const Problem& problem) {
  const DType type = problem.input(0).dtype();
  return type == DType::f32 || is_half_type(type) ? declines_reduce(problem)
                                                  : "it takes f32, f16 and bf16";
}

/// Extremes and the sums of integers are the same in any order.
template <Reduction r>
const char* unless_order_is_free(const Problem& problem) {
  const bool adds_integers = has_order(r) && !is_floating(problem.input(0).dtype());
  return seeks_largest(r) || seeks_smallest(r) || adds_integers ? nullptr : for_other_orders;
}

inline RunStatus run_reduce(const Call& call) noexcept {
  call.plan.state<ReducePlan>().run(call);
  return {};
}

template <Reduction r>
inline constexpr KernelName reduce_name =
    cpu_name(name_of(r), r >= Reduction::l1 ? ".f32.vector" : ".any.vector");

/// Each type costs time to compile, so the less common reductions have only those of FP32. The
/// second `float` fills the place of f64.
template <Reduction r>
constexpr Kernel reduce_kernel() {
  if constexpr (r >= Reduction::l1) {
    return {.declines = declines_but_floats,
            .plan = plan_reduce<r, float, float, Float16, BFloat16>,
            .run = run_reduce};
  } else {
    return {.declines = declines_reduce,
            .plan = plan_reduce<r, float, double, Float16, BFloat16, std::int8_t, std::uint8_t,
                                std::int32_t, std::int64_t, bool>,
            .run = run_reduce,
            .unless_reproducible = unless_order_is_free<r>};
  }
}

template <Reduction r>
constexpr auto kernels_for_reduction() {
  const Kernel any_order = cpu_kernel(reduce_name<r>, reduce_kernel<r>());
  if constexpr (has_order(r)) {
    return std::array{any_order, ordered_reduce_kernel<r>()};
  } else {
    return std::array{any_order};
  }
}

template <Reduction r>
inline constexpr auto reduce_kernels = kernels_for_reduction<r>();

}  // namespace weft::detail::WEFT_TARGET
