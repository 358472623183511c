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
#include <weft/backends/cpu/recurrent/packed_r.hpp>
#include <weft/backends/cpu/workspace.hpp>
#include <weft/simd/microkernels/gemv_small.hpp>
#include <weft/simd/microkernels/gemv_streaming.hpp>

namespace weft::detail::WEFT_TARGET {

/// A block has up to this many sequences, so that its state and its sums stay in L2.
inline constexpr Index most_block_sequences = 16 * mr;

/// A direction's R up to this size is taken to stay in L2. It is no property of the machine,
/// because the bits depend on it.
inline constexpr Index cached_r_bytes = 512 << 10;

struct RecurrencePlan {
  Index blocks;  ///< Of sequences, for each direction.
  int block_parts;
  int step_parts;  ///< This or `block_parts` is 1.
};

/// Up to MR sequences read R only once, so a chunk of theirs need not fit a cache. A single one
/// needs several panels at once to keep the multipliers busy.
WEFT_INLINE Index chunk_units_for(Index rows) {
  return rows <= mr ? gemv_streams * nr<float> : nr<float>;
}

/// A state has a row for each direction and sequence.
struct RecurrenceScratch {
  static constexpr Index bias_rows = 8;
  static constexpr Index parameter_rows = bias_rows + 3;  ///< The peepholes follow.

  Index state_stride;
  Index chunk_floats;  ///< For one gate.
  Index part_floats;   ///< The sums of a chunk, and then its arrays of gates.
  float* parameters;
  float* h[2];  ///< A step reads one and writes the other.
  float* c;
  float* reset_h;
  float* parts;
  Index zeroed_bytes;  ///< All those.
  float* packed_r;     ///< Unless it was packed beforehand.
  Index bytes;

  WEFT_INLINE RecurrenceScratch(const RecurrentShape& shape, const PackedR& packed,
                                const KernelPlan& plan, std::byte* workspace)
      // The extra vector keeps rows from lying a power of two apart, in the same sets of L1.
      : state_stride{packed.units + lanes} {
    const Index few_rows = smaller(shape.batch, mr);
    const Index rows = smaller(shape.batch, most_block_sequences);
    chunk_floats = round_up(larger(few_rows * chunk_units_for(few_rows), rows * nr<float>),
                            gate_vectors * lanes);
    part_floats = (shape.gates + CellChunk::gate_arrays) * chunk_floats;
    Carver carver{workspace};
    const Index state = shape.directions * shape.batch * state_stride;
    parameters = carver.take(shape.directions * parameter_rows * packed.units);
    h[0] = carver.take(state);
    h[1] = carver.take(state);
    c = carver.take(state);
    reset_h = carver.take(state);
    parts = carver.take(plan.threads * part_floats);
    zeroed_bytes = carver.bytes();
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
        chunk_units_{chunk_units_for(rows.size)},
        shortest_{shape_.steps} {
    for (Index row = rows.begin; row < rows.end(); ++row) {
      shortest_ = smaller(shortest_, shape_.length_of(row));
    }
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
          float* own = scratch_.parts + (block_part + step_part) * scratch_.part_floats;
          for (Index i = begin; i < end; ++i) {
            const Index unit = (step % 2 == 0 ? i : begin + end - 1 - i) * chunk_units_;
            const Range units{unit, smaller(chunk_units_, packed_.units - unit)};
            advance(step, stage, units, own);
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
    if (const TensorDesc& desc = call_.input(input); desc.present()) {
      copy_rows(call_.input_data<float>(input) + shape_.row_of(desc, direction_, rows_.begin),
                {rows_.size, shape_.hidden, shape_.row_of(desc, 0, 1), desc.stride(2)},
                state + state_row(rows_.begin), scratch_.state_stride);
    }
  }

  void write_state(const float* state, std::size_t output) const {
    const TensorDesc& desc = call_.output(output);
    for (Index row = rows_.begin; desc.present() && row < rows_.end(); ++row) {
      float* to = call_.output_data<float>(output) + shape_.row_of(desc, direction_, row);
      for (Index unit = 0; unit < shape_.hidden; ++unit) {
        to[unit * desc.stride(2)] = state[state_row(row) + unit];
      }
    }
  }

  [[nodiscard]] WEFT_INLINE CellChunk chunk_at(Index step, int stage, Range units,
                                               float* own) const {
    const TensorDesc& projected = call_.input(RecurrentInput::projected);
    const Index time = shape_.time_of(direction_, step);
    const Index hidden = shape_.hidden;
    const Index column = direction_ * shape_.gates * hidden + units.begin;
    const Index y_stride = call_.output(0).stride(3);
    const Index state = state_row(rows_.begin) + units.begin;
    const float* bias = scratch_.parameters + units.begin +
                        direction_ * RecurrenceScratch::parameter_rows * packed_.units;
    const bool has_peepholes = call_.input(RecurrentInput::peepholes).present();
    float* gates = own + shape_.gates * scratch_.chunk_floats;
    return {
        .shape = shape_,
        .direction = direction_,
        .time = time,
        .is_within_all = time < shortest_,
        .rows = rows_,
        .units = smaller(units.size, hidden - units.begin),
        .padded_units = units.size,
        .projected = call_.input_data<float>(RecurrentInput::projected) +
                     shape_.row_of(projected, time, rows_.begin) + column * projected.stride(2),
        .projected_layout = {rows_.size, hidden, shape_.row_of(projected, 0, 1),
                             projected.stride(2)},
        .y = call_.output_data<float>(0) + shape_.row_of_y(time, direction_, rows_.begin) +
             units.begin * y_stride,
        .y_layout = {rows_.size, hidden, shape_.row_of_y(0, 0, 1), y_stride},
        .sums = own,
        .stage_gates = packed_.stages[stage].gates,
        .w_bias = bias,
        .r_bias = bias + shape_.gates * packed_.units,
        .peepholes = has_peepholes ? bias + RecurrenceScratch::bias_rows * packed_.units : nullptr,
        .parameter_stride = packed_.units,
        .h = scratch_.h[step % 2] + state,
        .next_h = scratch_.h[1 - step % 2] + state,
        .c = scratch_.c + state,
        .reset_h = scratch_.reset_h + state,
        .state_stride = scratch_.state_stride,
        .gates = {gates, gates + scratch_.chunk_floats, gates + 2 * scratch_.chunk_floats}};
  }

  WEFT_NOINLINE void multiply(Index step, int stage_number, Range units, void* sums) const {
    const RecurrentStage& stage = packed_.stages[stage_number];
    const Index columns = stage.gates * units.size;
    const Index panel_bytes = shape_.hidden * nr<float> * Index{sizeof(float)};
    const Index chunk_bytes = divide_up(columns, nr<float>) * panel_bytes;
    const auto* r =
        call_.packed != nullptr ? static_cast<const float*>(call_.packed) : scratch_.packed_r;
    const auto* panels =
        reinterpret_cast<const std::byte*>(r + packed_.offset(direction_, stage, units.begin));
    const Block block{.rows = rows_.size,
                      .columns = columns,
                      .depth = shape_.hidden,
                      .a_row_stride = scratch_.state_stride,
                      .b_depth_stride = nr<float>,
                      .b_panel_bytes = panel_bytes,
                      .ahead_bytes = chunk_bytes,
                      .is_far = packed_.direction_floats * Index{sizeof(float)} > cached_r_bytes,
                      .epilogue = {.row_stride = columns, .column_stride = 1, .contiguous = true}};
    const float* state = stage_number == 0 ? scratch_.h[step % 2] : scratch_.reset_h;
    const Addresses at{.a = state + state_row(rows_.begin),
                       .b = panels,
                       .c = sums,
                       .ahead = advanced(panels, step % 2 == 0 ? chunk_bytes : -chunk_bytes)};
    // The first sums in another order, so it must not depend on how threads cut a batch.
    if (shape_.batch == 1 && !block.is_far && !call_.is_reproducible()) {
      small_gemv(block, at);
    } else if (rows_.size == 1) {
      streaming_gemv<Reals<float>>(block, at);
    } else {
      multiply_rows<Reals<float>>(block, at);
    }
  }

  WEFT_NOINLINE WEFT_FLATTEN void advance(Index step, int stage, Range units, float* own) const {
    const CellChunk chunk = chunk_at(step, stage, units, own);
    // The projections and y may be far from the cache. They arrive during the product.
    for (Index row = 0; row < rows_.size; ++row) {
      for (Index unit = 0; unit < units.size; unit += 64 / sizeof(float)) {
        for (Index gate = 0; gate < shape_.gates; ++gate) {
          prefetch<2>(chunk.projected,
                      chunk.projected_layout.offset(row, gate * shape_.hidden + unit));
        }
        prefetch<2>(chunk.y, chunk.y_layout.offset(row, unit));
      }
    }
    multiply(step, stage, units, own);
    if (shape_.attributes.cell == RecurrentCell::lstm) {
      chunk.lstm();
    } else if (shape_.attributes.cell == RecurrentCell::gru) {
      chunk.gru(stage);
    } else {
      chunk.rnn();
    }
  }

  const Call& call_;
  RecurrentShape shape_;
  PackedR packed_;
  const RecurrenceScratch& scratch_;
  Index direction_;
  Range rows_;
  Index chunk_units_;
  Index shortest_;  // Of its sequences.
};

/// Copies the bias or the peepholes, if given, to rows of whole vectors.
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
    return divide_up(shape.batch, smaller(divide_up(shape.batch, wanted), most_block_sequences));
  };
  const Index blocks_of_whole_tiles = larger(shape.batch / mr, 1);
  const Index blocks =
      blocks_for(smaller(divide_up(plan.threads, shape.directions), blocks_of_whole_tiles));
  const int block_parts = parts_for(plan.threads, shape.directions * blocks, cycles);
  const int step_parts =
      parts_for(plan.threads, divide_up(packed.units, chunk_units_for(shape.batch)),
                step_cycles(smaller(shape.batch, most_block_sequences)));
  if (step_parts > block_parts) {
    plan.emplace<RecurrencePlan>(blocks_for(1), 1, step_parts);
  } else {
    plan.emplace<RecurrencePlan>(blocks, block_parts, 1);
  }
  plan.workspace_bytes = RecurrenceScratch{shape, packed, plan, nullptr}.bytes;
}

/// Padding each row to whole vectors could make the workspace's size overflow.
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
                                 .run = run_recurrence,
                                 .unless_reproducible = unless_fused})};

}  // namespace weft::detail::WEFT_TARGET
