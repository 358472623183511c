// A separable resize, one row of y at a time. The axes get their parts from the order in which y
// lies in memory, so one loop serves NCHW, channels last, and one to three resized axes:
//
//   [outer...]  [slices]  [rows]  columns  [channels]
//
// The pass along a row is the dearer one, so it runs on as few rows as it can. Where rows shrink,
// x's are blended first. Where they grow, each of x's is resized once into a small ring, and y's
// are blends of those.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/resample/resize_taps.hpp>

namespace weft::detail::WEFT_TARGET {

struct ResizeSide {
  int axis = max_rank;  ///< Of x. One past them all has size 1.
  bool changes = false;
  Index inputs = 1;
  Index outputs = 1;
  Index taps = 1;
  Index x_stride = 0;
  Index y_stride = 0;
};

struct ResizePlan {
  Loop<2> outer;  ///< Over x and y.
  ResizeSide slice;
  ResizeSide row;
  ResizeSide column;
  ResizeSide channel;
  const char* obstacle = nullptr;  ///< Why the kernel cannot run, if it cannot.
  int parts = 1;
  Index part_bytes = 0;

  WEFT_INLINE explicit ResizePlan(const Problem& problem) {
    const TensorDesc& x = problem.input(0);
    const TensorDesc& y = problem.output(0);
    ResizeSide sides[max_rank];
    int count = 0;
    for_each_axis_by_stride(y, [&](int axis) WEFT_INLINE_LAMBDA {
      const ResizeAxis along{problem.attributes<ResizeAttributes>(), x, axis};
      if (along.is_outside(0) || along.is_outside(along.outputs - 1)) {
        obstacle = "it does not extrapolate";
      }
      if (along.outputs != 1 || !along.is_unchanged()) {
        sides[count++] = {axis,          !along.is_unchanged(), along.inputs,
                          along.outputs, along.tap_count(),     x.stride(axis),
                          y.stride(axis)};
      }
    });
    if (count > 0 && !sides[count - 1].changes) {
      channel = sides[--count];
    }
    if (count > 0) {
      column = sides[--count];
    }
    // If only the columns change, the rows are the next axis, so that many are resized in one call.
    bool has_changing = false;
    for (int i = 0; i < count; ++i) {
      has_changing = has_changing || sides[i].changes;
    }
    if (count > 0 && !has_changing) {
      row = sides[--count];
    }
    for (int i = 0; i < count; ++i) {
      if (!sides[i].changes) {
        outer.add(sides[i].outputs, {sides[i].x_stride, sides[i].y_stride});
        continue;
      }
      obstacle = slice.changes ? "too many axes change" : obstacle;
      slice = row;
      row = sides[i];
    }
  }

  [[nodiscard]] WEFT_INLINE Index x_length() const { return column.inputs * channel.inputs; }
  [[nodiscard]] WEFT_INLINE Index y_length() const { return column.outputs * channel.inputs; }
  [[nodiscard]] WEFT_INLINE Index rows() const {
    return outer.count() * slice.outputs * row.outputs;
  }
  [[nodiscard]] WEFT_INLINE bool has_lane_table() const { return channel.inputs < lanes; }

  /// One row, as pixels by channels.
  [[nodiscard]] WEFT_INLINE Matrix x_row() const {
    return {column.inputs, channel.inputs, column.x_stride, channel.x_stride};
  }
  [[nodiscard]] WEFT_INLINE Matrix y_row() const {
    return {column.outputs, channel.inputs, column.y_stride, channel.y_stride};
  }
};

WEFT_INLINE bool is_dense(const Matrix& matrix) {
  return (matrix.columns == 1 || matrix.column_stride == 1) &&
         (matrix.rows == 1 || matrix.row_stride == matrix.columns);
}

/// At the front of the workspace, for all threads.
struct ResizeTables {
  Tap* slices;
  Tap* rows;
  Tap* columns;
  LaneTable by_lane;

  WEFT_INLINE ResizeTables(const ResizePlan& plan, Carver& memory)
      : slices{memory.take<Tap>(plan.slice.outputs * plan.slice.taps)},
        rows{memory.take<Tap>(plan.row.outputs * plan.row.taps)},
        columns{memory.take<Tap>(plan.column.outputs * plan.column.taps)},
        by_lane{memory, plan.has_lane_table() ? plan.y_length() : 0, plan.column.taps} {}
};

/// One thread's work, with its part of the workspace.
class RowResizer {
 public:
  WEFT_INLINE RowResizer(const ResizePlan& plan, const ResizeTables& tables, Carver& memory)
      : plan_{plan},
        tables_{tables},
        x_pitch_{round_up(plan.x_length(), lanes)},
        y_pitch_{round_up(plan.y_length(), lanes)},
        stages_x_{!is_dense(plan.x_row())},
        stages_y_{!is_dense(plan.y_row())},
        has_ring_{plan.row.taps > 1 && plan.row.taps <= ring_rows &&
                  plan.row.outputs > plan.row.inputs},
        staged_{memory.take(stages_x_ ? most_blended_runs * x_pitch_ : 0)},
        blended_{memory.take(plan.slice.taps * plan.row.taps > 1 ? x_pitch_ : 0)},
        ring_{memory.take(has_ring_ ? ring_rows * y_pitch_ : 0)},
        result_{memory.take(stages_y_ ? y_pitch_ : 0)} {}

  /// Rows are counted through all of y.
  WEFT_NOINLINE void run(const float* x, float* y, Index begin, Index end) noexcept {
    const Index height = plan_.row.outputs;
    while (begin < end) {
      const Index plane = begin / height;
      const Index slice = plane % plan_.slice.outputs;
      const Offsets<2> at = plan_.outer.at(plane / plan_.slice.outputs);
      const Range rows{begin % height, smaller(height - begin % height, end - begin)};
      x_ = x + at[0];
      slice_taps_ = tables_.slices + slice * plan_.slice.taps;
      write_rows(rows, y + at[1] + slice * plan_.slice.y_stride);
      begin += rows.size;
    }
  }

 private:
  static constexpr int ring_rows = taps_of(Interpolation::cubic);

  /// Those of one slice.
  WEFT_INLINE void write_rows(Range rows, float* y) {
    const ResizeSide& row = plan_.row;
    if (plan_.slice.taps * row.taps == 1 && !stages_x_ && !stages_y_) {
      return resize_columns(x_ + slice_taps_->source * plan_.slice.x_stride,
                            tables_.rows + rows.begin, rows.size, y + rows.begin * row.y_stride);
    }
    for (Index& source : ring_sources_) {
      source = -1;
    }
    for (Index h = rows.begin; h < rows.end(); ++h) {
      float* to = stages_y_ ? result_ : y + h * row.y_stride;
      const Tap* taps = tables_.rows + h * row.taps;
      if (has_ring_) {
        const auto resized = [&](Index tap) WEFT_INLINE_LAMBDA {
          return WeightedRun{ring_row(taps[tap].source), taps[tap].weight};
        };
        blend(row.taps, resized, to, plan_.y_length());
      } else {
        resize_row(taps, row.taps, to);
      }
      if (stages_y_) {
        const Matrix place = plan_.y_row();
        copy_block(sizeof(float), result_, {place.rows, place.columns, place.columns, 1},
                   y + h * row.y_stride, place.row_stride, place.column_stride);
      }
    }
  }

  WEFT_INLINE const float* ring_row(std::int32_t source) {
    const unsigned place = static_cast<unsigned>(source) % ring_rows;
    float* row = ring_ + place * y_pitch_;
    if (ring_sources_[place] != source) {
      ring_sources_[place] = source;
      const Tap whole{source, 1};
      resize_row(&whole, 1, row);
    }
    return row;
  }

  /// Blends these rows of the slice's taps, and resizes the result.
  WEFT_NOINLINE void resize_row(const Tap* rows, Index count, float* to) noexcept {
    const Tap* slice = slice_taps_;
    Index row = 0;
    const auto next_run = [&](Index run) WEFT_INLINE_LAMBDA {
      WeightedRun found{
          x_ + slice->source * plan_.slice.x_stride + rows[row].source * plan_.row.x_stride,
          slice->weight * rows[row].weight};
      if (stages_x_) {
        float* copy = staged_ + run % most_blended_runs * x_pitch_;
        copy_block(sizeof(float), found.data, plan_.x_row(), copy, plan_.channel.inputs, 1);
        found.data = copy;
      }
      if (++row == count) {
        row = 0;
        ++slice;
      }
      return found;
    };
    const Index runs = plan_.slice.taps * count;
    if (runs > 1) {
      blend(runs, next_run, blended_, plan_.x_length());
    }
    const Tap first{0, 1};
    resize_columns(runs > 1 ? blended_ : next_run(0).data, &first, 1, to);
  }

  /// Makes `count` rows of y, each from one dense row.
  WEFT_NOINLINE void resize_columns(const float* x, const Tap* rows, Index count,
                                    float* y) const noexcept {
    const auto row_at = [=, stride = plan_.row.x_stride](Index i)
                            WEFT_INLINE_LAMBDA { return x + rows[i].source * stride; };
    if (plan_.has_lane_table()) {
      return tables_.by_lane.apply(count, row_at, y, plan_.row.y_stride);
    }
    const Index channels = plan_.channel.inputs;
    const ResizeSide column = plan_.column;
    for (Index i = 0; i < count; ++i) {
      const float* from = row_at(i);
      float* to = y + i * plan_.row.y_stride;
      const Tap* taps = tables_.columns;
      for (Index w = 0; w < column.outputs; ++w, taps += column.taps, to += channels) {
        const auto pixel = [&](Index tap) WEFT_INLINE_LAMBDA {
          return WeightedRun{from + taps[tap].source * channels, taps[tap].weight};
        };
        if (column.taps > 1) {
          blend(column.taps, pixel, to, channels);
        } else {
          const float* nearest = pixel(0).data;
          cover<lanes>(channels,
                       [&](Index c) WEFT_INLINE_LAMBDA { store(to + c, load(nearest + c)); });
        }
      }
    }
  }

  const ResizePlan& plan_;
  const ResizeTables& tables_;
  Index x_pitch_;
  Index y_pitch_;
  bool stages_x_;
  bool stages_y_;
  bool has_ring_;
  float* staged_;   // Rows of x, made dense.
  float* blended_;  // A row of x's length.
  float* ring_;
  float* result_;  // A row on its way to y.
  Index ring_sources_[ring_rows] = {};
  const float* x_ = nullptr;         // At the outer index of the rows that are being written,
  const Tap* slice_taps_ = nullptr;  // and the taps of their slice.
};

inline RunStatus run_resize(const Call& call) noexcept {
  const auto& plan = call.plan.state<ResizePlan>();
  const auto along = [&](const ResizeSide& side) WEFT_INLINE_LAMBDA {
    return ResizeAxis{call.attributes<ResizeAttributes>(), call.input(0), side.axis};
  };
  Carver shared{call.workspace};
  ResizeTables tables{plan, shared};
  list_taps(along(plan.slice), tables.slices);
  list_taps(along(plan.row), tables.rows);
  list_taps(along(plan.column), tables.columns);
  if (plan.has_lane_table()) {
    tables.by_lane.fill(tables.columns, plan.channel.inputs, plan.x_length());
  }
  parallel_for(call.executor, plan.parts, plan.rows(), [&](Index begin, Index end, int part) {
    Carver own{call.workspace + shared.bytes() + part * plan.part_bytes};
    RowResizer{plan, tables, own}.run(call.input_data<float>(0), call.output_data<float>(0), begin,
                                      end);
  });
  return {};
}

inline const char* declines_resize(const Problem& problem) {
  if (const char* reason = unless_f32(problem)) {
    return reason;
  }
  if (problem.output(0).count() == 0) {
    return "y is empty";
  }
  // So that indices fit in 32 bits, and the tables' sizes cannot overflow.
  constexpr Index longest = Index{1} << 28;
  const ResizePlan plan{problem};
  const Index x_side = larger(plan.x_length(), larger(plan.row.inputs, plan.slice.inputs));
  const Index y_side = larger(plan.y_length(), larger(plan.row.outputs, plan.slice.outputs));
  return larger(x_side, y_side) > longest ? "an axis is too long" : plan.obstacle;
}

/// The reference goes by the axes' numbers, and this kernel by their order in memory. A blend along
/// one axis is the same in any part.
inline const char* unless_axes_are_in_order(const Problem& problem) {
  const ResizePlan plan{problem};
  if (plan.slice.taps * plan.row.taps * plan.column.taps == 1) {
    return nullptr;
  }
  const bool rows_precede = plan.column.changes && plan.row.axis < plan.column.axis;
  const bool is_in_order = plan.slice.changes
                               ? rows_precede && plan.slice.axis < plan.row.axis
                               : rows_precede || !plan.row.changes || !plan.column.changes;
  return is_in_order ? unless_fused(problem) : for_other_orders;
}

inline void plan_resize(const Problem& problem, KernelPlan& kernel_plan) {
  auto& plan = kernel_plan.emplace<ResizePlan>(problem);
  const auto vectors = static_cast<double>(plan.rows() * divide_up(plan.y_length(), lanes));
  const auto cycles_per_vector = static_cast<double>(plan.row.taps + plan.column.taps);
  plan.parts = parts_for(kernel_plan.threads, plan.rows(), vectors * cycles_per_vector);
  Carver shared{nullptr};
  Carver own{nullptr};
  const ResizeTables tables{plan, shared};
  [[maybe_unused]] const RowResizer measured{plan, tables, own};
  plan.part_bytes = own.bytes();
  kernel_plan.workspace_bytes = shared.bytes() + plan.parts * plan.part_bytes;
}

inline constexpr KernelName resize_name = cpu_name("resize.f32.separable");
inline constexpr Kernel resize_kernels[] = {
    cpu_kernel(resize_name, {.declines = declines_resize,
                             .plan = plan_resize,
                             .run = run_resize,
                             .unless_reproducible = unless_axes_are_in_order})};

}  // namespace weft::detail::WEFT_TARGET
