// Packs a recurrence's R into the panels that matmul's micro-kernels read.
//
// The columns are reordered, so that a few neighbouring panels give every gate of a few hidden
// units, and those can be finished while their sums are in L1. For an LSTM and vectors of 8:
//
//     | i 0-7 | o 0-7 | f 0-7 | n 0-7 | i 8-15 | o 8-15 | ...
//
// A GRU that resets h before its product needs all of r before it can begin n. Its step therefore
// has two stages, each with panels of its own.
#pragma once

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/ops/recurrent/recurrence.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// One product of a step.
struct RecurrentStage {
  int first_gate;
  int gates;
  Index offset;  ///< Of its panels among a direction's, in floats.
};

struct PackedR {
  Index hidden;
  Index units;  ///< The hidden units, rounded up to whole vectors.
  int stage_count;
  RecurrentStage stages[2];
  Index direction_floats = 0;

  WEFT_INLINE explicit PackedR(const RecurrentShape& shape)
      : hidden{shape.hidden},
        units{round_up(hidden, lanes)},
        stage_count{shape.attributes.cell == RecurrentCell::gru &&
                            !shape.attributes.linear_before_reset
                        ? 2
                        : 1},
        stages{{0, shape.gates + 1 - stage_count, 0}, {2, 1, 0}} {
    for (int i = 0; i < stage_count; ++i) {
      stages[i].offset = direction_floats;
      direction_floats += round_up(stages[i].gates * units, nr<float>) * hidden;
    }
  }

  /// Where the top of a gate's column is, for the first unit of a vector.
  [[nodiscard]] WEFT_INLINE Index offset(Index direction, const RecurrentStage& stage, Index unit,
                                         int gate = 0) const {
    const Index column = unit * stage.gates + gate * lanes;
    const Index in_panel = column % nr<float>;
    return direction * direction_floats + stage.offset + (column - in_panel) * hidden + in_panel;
  }
};

inline ByteCount packed_r_bytes(const Problem& problem) {
  const RecurrentShape shape{problem};
  return shape.directions * PackedR{shape}.direction_floats * sizeof(float);
}

inline void pack_r(const Problem& problem, void* to) {
  const RecurrentShape shape{problem};
  const PackedR packed{shape};
  const TensorDesc& r = problem.input(RecurrentInput::r);
  __builtin_memset(to, 0, packed_r_bytes(problem));
  for (Index i = 0; i < shape.directions * shape.gates; ++i) {
    const Index direction = i / shape.gates;
    const auto gate = static_cast<int>(i % shape.gates);
    const RecurrentStage& stage = packed.stages[gate < packed.stages[0].gates ? 0 : 1];
    for (Index unit = 0; unit < shape.hidden; unit += lanes) {
      const Index first = direction * r.stride(0) + (gate * shape.hidden + unit) * r.stride(1);
      copy_rows(
          problem.input_data<float>(RecurrentInput::r) + first,
          {shape.hidden, smaller(lanes, shape.hidden - unit), r.stride(2), r.stride(1)},
          static_cast<float*>(to) + packed.offset(direction, stage, unit, gate - stage.first_gate),
          nr<float>);
    }
  }
}

inline constexpr Packing r_packing{.input = RecurrentInput::r,
                                   .bytes = packed_r_bytes,
                                   .pack = pack_r,
                                   .for_any_precision = true,
                                   .only_moves = true};

}  // namespace weft::detail::WEFT_TARGET
