// The recurrence of an LSTM, a GRU or an RNN. Each step goes through the hidden units in chunks:
//
//   1  one of matmul's macro-kernels multiplies h by the chunk's panels of R (packed_r.hpp)
//   2  its gates are finished while those sums are in L1 (cells.hpp), into the next h and y
//
// A small batch is bound by reading R. So every other step takes the chunks backwards, and begins
// with the panels that are still in the cache.
//
// Directions and blocks of sequences never meet, and threads take those whole. If there are too few
// and a step is long, they share each step's chunks instead.
#pragma once

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/recurrent/cells.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/simd/microkernels/gemv_streaming.hpp>

namespace weft::detail::WEFT_TARGET {

/// A block has up to this many sequences, so that its state and its sums stay in L2.
inline constexpr Index most_block_rows = 16 * mr;

struct RecurrencePlan {
  Index blocks;  ///< Of sequences, for each direction.
  int block_parts;
  int step_parts;  ///< This or `block_parts` is 1.
};

/// A state has a row for each direction and sequence.
struct RecurrenceScratch {
  static constexpr Index bias_rows = 8;
  static constexpr Index parameter_rows = bias_rows + 3;  ///< The peepholes follow.

  Index state_stride;
  Index sums_per_part;
  float* parameters;
  float* h[2];  ///< A step reads one and writes the other.
  float* c;
  float* reset_h;
  Index zeroed_bytes;  ///< All those.
  float* sums;
  float* packed_r;  ///< Unless it was packed beforehand.
  Index bytes;

  WEFT_INLINE RecurrenceScratch(const RecurrentShape& shape, const PackedR& packed,
                                const KernelPlan& plan, std::byte* workspace)
      // The extra group keeps rows from lying a power of two apart, in the same sets of L1.
      : state_stride{packed.units + group_units},
        sums_per_part{larger(smaller(shape.batch, most_block_rows), gemv_streams) * shape.gates *
                      nr<float>} {
    Carver carver{workspace};
    const Index state = shape.directions * shape.batch * state_stride;
    parameters = carver.take(shape.directions * parameter_rows * packed.units);
    h[0] = carver.take(state);
    h[1] = carver.take(state);
    c = carver.take(state);
    reset_h = carver.take(packed.stage_count == 2 ? state : 0);
    zeroed_bytes = carver.bytes();
    sums = carver.take(plan.threads * sums_per_part);
    packed_r = carver.take(plan.packed ? 0 : shape.directions * packed.direction_floats);
    bytes = carver.bytes();
  }
};

/// Takes one block of sequences through all its steps, in one direction.
class RecurrentBlock {
 public:
  WEFT_INLINE RecurrentBlock(const Call& call, const RecurrenceScratch& scratch, Index direction,
                             Range rows)
      : call_{call},
        shape_{call},
        packed_{shape_},
        scratch_{scratch},
        direction_{direction},
        rows_{rows},
        // A single row needs several panels at once to keep the multipliers busy.
        chunk_units_{rows.size == 1 ? gemv_streams * nr<float> : nr<float>} {
    const RecurrentAttributes& attributes = shape_.attributes;
    const float* bias = scratch.parameters + direction * scratch.parameter_rows * packed_.units;
    const bool has_peepholes = call.input(RecurrentInput::peepholes).present();
    settings_ = {.activations = {gate_activation(attributes, direction, 0),
                                 gate_activation(attributes, direction, 1),
                                 gate_activation(attributes, direction, 2)},
                 .clip = attributes.clip,
                 .input_forget = attributes.input_forget,
                 .hidden = shape_.hidden,
                 .units = packed_.units,
                 .bias = bias,
                 .peepholes = has_peepholes ? bias + scratch.bias_rows * packed_.units : nullptr,
                 .projected_stride = call.input(RecurrentInput::projected).stride(2)};
  }

  void run(int block_part) const {
    read_state(RecurrentInput::initial_h, scratch_.h[0]);
    read_state(RecurrentInput::initial_c, scratch_.c);
    const Index chunks = divide_up(packed_.units, chunk_units_);
    const auto parts =
        static_cast<int>(smaller(call_.plan.state<RecurrencePlan>().step_parts, chunks));
    for (Index step = 0; step < shape_.steps; ++step) {
      for (int stage = 0; stage < packed_.stage_count; ++stage) {
        parallel_for(call_.executor, parts, chunks, [&](Index begin, Index end, int step_part) {
          float* sums = scratch_.sums + (block_part + step_part) * scratch_.sums_per_part;
          for (Index i = begin; i < end; ++i) {
            const Index unit = (step % 2 == 0 ? i : begin + end - 1 - i) * chunk_units_;
            const Range units{unit, smaller(chunk_units_, packed_.units - unit)};
            multiply(step, stage, units, sums);
            finish(step, stage, units, sums);
          }
        });
      }
    }
    write_state(scratch_.h[shape_.steps % 2], RecurrentOutput::final_h);
    write_state(scratch_.c, RecurrentOutput::final_c);
  }

 private:
  [[nodiscard]] WEFT_INLINE Index state_row(Index sequence) const {
    return (direction_ * shape_.batch + sequence) * scratch_.state_stride;
  }

  void read_state(std::size_t input, float* state) const {
    const TensorDesc& desc = call_.input(input);
    for (Index row = rows_.begin; desc.present() && row < rows_.end(); ++row) {
      copy_units(call_.input_data<float>(input) + shape_.row_of(desc, direction_, row),
                 desc.stride(2), state + state_row(row), 1, shape_.hidden);
    }
  }

  void write_state(const float* state, std::size_t output) const {
    const TensorDesc& desc = call_.output(output);
    for (Index row = rows_.begin; desc.present() && row < rows_.end(); ++row) {
      copy_units(state + state_row(row), 1,
                 call_.output_data<float>(output) + shape_.row_of(desc, direction_, row),
                 desc.stride(2), shape_.hidden);
    }
  }

  [[nodiscard]] WEFT_INLINE const float* projected_at(Index time, Index row, Index unit) const {
    const TensorDesc& projected = call_.input(RecurrentInput::projected);
    const Index column = direction_ * shape_.gates * shape_.hidden + unit;
    return call_.input_data<float>(RecurrentInput::projected) +
           shape_.row_of(projected, time, row) + column * settings_.projected_stride;
  }

  WEFT_NOINLINE void multiply(Index step, int stage_number, Range units, float* sums) const {
    const RecurrentStage& stage = packed_.stages[stage_number];
    const Index columns = stage.gates * units.size;
    const Index panel_bytes = shape_.hidden * nr<float> * Index{sizeof(float)};
    const Index chunk_bytes = divide_up(columns, nr<float>) * panel_bytes;
    const auto* r =
        call_.packed != nullptr ? static_cast<const float*>(call_.packed) : scratch_.packed_r;
    const auto* panels =
        reinterpret_cast<const std::byte*>(r + packed_.offset(direction_, stage, units.begin));
    const Block block{
        .rows = rows_.size,
        .columns = columns,
        .depth = shape_.hidden,
        .a_row_stride = scratch_.state_stride,
        .b_depth_stride = nr<float>,
        .b_panel_bytes = panel_bytes,
        .ahead_bytes = chunk_bytes,
        .is_far = packed_.direction_floats * Index{sizeof(float)} > call_.plan.cache_bytes,
        .epilogue = {.row_stride = columns, .column_stride = 1, .contiguous = true}};
    const float* state = stage_number == 0 ? scratch_.h[step % 2] : scratch_.reset_h;
    const Addresses at{.a = state + state_row(rows_.begin),
                       .b = panels,
                       .c = sums,
                       .ahead = advanced(panels, step % 2 == 0 ? chunk_bytes : -chunk_bytes)};
    if (rows_.size == 1) {
      streaming_gemv<Reals<float>>(block, at);
    } else {
      multiply_rows<Reals<float>>(block, at);
    }
  }

  WEFT_NOINLINE WEFT_FLATTEN void finish(Index step, int stage, Range units,
                                         const float* sums) const {
    const RecurrentCell cell = shape_.attributes.cell;
    const Index time = shape_.time_of(direction_, step);
    const Index y_stride = call_.output(0).stride(3);
    const int gates = packed_.stages[stage].gates;
    for (Index row = rows_.begin; row < rows_.end(); ++row) {
      const bool is_within = time < shape_.length_of(row);
      float* y = call_.output_data<float>(0) + shape_.row_of_y(time, direction_, row);
      for (Index unit = units.begin; unit < units.end();
           unit += group_units, sums += gates * group_units) {
        const Index place = state_row(row) + unit;
        const CellGroup group{
            .settings = settings_,
            .unit = unit,
            .count = smaller(group_units, shape_.hidden - unit),
            .projected = projected_at(time, row, unit),
            .sums = sums,
            .h = scratch_.h[step % 2] + place,
            .c = scratch_.c + place,
            .reset_h = packed_.stage_count == 2 ? scratch_.reset_h + place : nullptr};
        const UnitGroup h = !is_within                    ? load_group(group.h)
                            : cell == RecurrentCell::lstm ? group.lstm()
                            : cell == RecurrentCell::rnn  ? group.rnn()
                            : stage == 0                  ? group.gru(packed_.stage_count == 2)
                                                          : group.gru_second_stage();
        if (stage == packed_.stage_count - 1) {
          store_group(scratch_.h[1 - step % 2] + place, h);
          scatter_group(y + unit * y_stride, y_stride, is_within ? h : 0, group.count);
        }
      }
    }
  }

  const Call& call_;
  RecurrentShape shape_;
  PackedR packed_;
  const RecurrenceScratch& scratch_;
  Index direction_;
  Range rows_;
  Index chunk_units_;
  CellSettings settings_;
};

/// Copies the bias or the peepholes, if given, to rows of whole groups.
WEFT_INLINE void stage_parameters(const Call& call, std::size_t input, const PackedR& packed,
                                  float* to) {
  const TensorDesc& desc = call.input(input);
  const Matrix rows{desc.size(1) / packed.hidden, packed.hidden, packed.hidden * desc.stride(1),
                    desc.stride(1)};
  for (Index direction = 0; desc.present() && direction < desc.size(0); ++direction) {
    copy_rows(call.input_data<float>(input) + direction * desc.stride(0), rows,
              to + direction * RecurrenceScratch::parameter_rows * packed.units, packed.units);
  }
}

inline RunStatus run_recurrence(const Call& call) noexcept {
  if (has_no_results(call)) {
    return {};
  }
  const RecurrentShape shape{call};
  if (const RunStatus status = shape.check_lengths(); status.fault != nullptr) {
    return status;
  }
  const auto& plan = call.plan.state<RecurrencePlan>();
  const PackedR packed{shape};
  const RecurrenceScratch scratch{shape, packed, call.plan, call.workspace};
  __builtin_memset(call.workspace, 0, scratch.zeroed_bytes);
  stage_parameters(call, RecurrentInput::bias, packed, scratch.parameters);
  stage_parameters(call, RecurrentInput::peepholes, packed,
                   scratch.parameters + RecurrenceScratch::bias_rows * packed.units);
  if (call.packed == nullptr) {
    pack_r(call, scratch.packed_r);
  }
  const Index block_rows = divide_up(shape.batch, plan.blocks);
  parallel_for(call.executor, plan.block_parts, shape.directions * plan.blocks,
               [&](Index begin, Index end, int part) {
                 for (Index i = begin; i < end; ++i) {
                   const Index first = i % plan.blocks * block_rows;
                   const Range rows{first, smaller(block_rows, shape.batch - first)};
                   RecurrentBlock{call, scratch, i / plan.blocks, rows}.run(part);
                 }
               });
  return {};
}

inline void plan_recurrence(const Problem& problem, KernelPlan& plan) {
  if (has_no_results(problem)) {
    return;
  }
  const RecurrentShape shape{problem};
  const PackedR packed{shape};
  // Two vectors of products in a cycle, but a row or two take as long as reading R does.
  const auto step_cycles = [&](Index rows) {
    return static_cast<double>(packed.direction_floats) *
           static_cast<double>(larger(rows, short_mr)) / (2 * lanes);
  };
  const double cycles =
      static_cast<double>(shape.directions * shape.steps) * step_cycles(shape.batch);
  // Counted by their rows, so that none is empty.
  const auto blocks_for = [&](Index wanted) {
    return divide_up(shape.batch, smaller(divide_up(shape.batch, wanted), most_block_rows));
  };
  const Index blocks_of_whole_tiles = larger(shape.batch / mr, 1);
  const Index blocks =
      blocks_for(smaller(divide_up(plan.threads, shape.directions), blocks_of_whole_tiles));
  const int block_parts = parts_for(plan.threads, shape.directions * blocks, cycles);
  const int step_parts = parts_for(plan.threads, divide_up(packed.units, nr<float>),
                                   step_cycles(smaller(shape.batch, most_block_rows)));
  if (step_parts > block_parts) {
    plan.emplace<RecurrencePlan>(blocks_for(1), 1, step_parts);
  } else {
    plan.emplace<RecurrencePlan>(blocks, block_parts, 1);
  }
  plan.workspace_bytes = RecurrenceScratch{shape, packed, plan, nullptr}.bytes;
}

/// Padding each row to whole groups could make the workspace's size overflow.
inline const char* declines_recurrence(const Problem& problem) {
  constexpr Index largest_side = Index{1} << 26;
  const RecurrentShape shape{problem};
  return larger(shape.batch, shape.hidden) > largest_side ? "it has too many sequences or units"
                                                          : unless_f32(problem);
}

inline constexpr KernelName recurrence_name = cpu_name("recurrence.f32.panels");
inline constexpr Kernel recurrence_kernels[] = {
    cpu_kernel(recurrence_name, {.declines = declines_recurrence,
                                 .packing = &r_packing,
                                 .plan = plan_recurrence,
                                 .run = run_recurrence})};

}  // namespace weft::detail::WEFT_TARGET
