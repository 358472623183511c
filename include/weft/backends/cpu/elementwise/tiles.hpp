// The one loop of the element-wise kernels. It cuts the two innermost axes into tiles, and hands
// the program each operand's part of a tile as contiguous elements of the type that it computes in.
// An operand that is strided or has another type goes through buffers in L1:
//
//   input -> [copy] -> [convert] -> ElementwiseProgram -> [convert] -> [copy] -> output
//
// A tile is part of one long row, or many short rows. So [32768, 3] times [3] runs on whole
// vectors: the first operand is contiguous across its rows, and the second is repeated into its
// buffer once.
#pragma once

#include <weft/backends/cpu/copy/copy_block.hpp>
#include <weft/backends/cpu/elementwise/conversions.hpp>
#include <weft/backends/cpu/elementwise/program.hpp>
#include <weft/registry/kernel.hpp>

namespace weft::detail::WEFT_TARGET {

/// Where a kernel finds the Routines that convert its operands to and from the computing type. One
/// that never mixes bool with other types leaves `bools` null, and so does not compile those.
struct Conversions {
  Routine (*halves)(DType half, bool to_half) = nullptr;
  Routine (*bools)(DType type, bool to_bool) = nullptr;
};

class TilePlan {
 public:
  /// `cycles` is what the program takes for one vector.
  WEFT_NOINLINE TilePlan(const Problem& problem, const ElementwiseLoop& loop,
                         const ElementwiseProgram& program, const Conversions& conversions,
                         int threads, double cycles)
      : outer_{loop}, columns_{outer_.take_inner()}, rows_{outer_.take_inner()}, program_{program} {
    const DType type = computing_type(problem);
    bool has_buffers = program.temporaries() > 0;
    bool is_transposed = false;
    Index widest = size_of(type);
    for (int place = 0; place <= output_place; ++place) {
      const bool is_output = place == output_place;
      if (!is_output && (place >= std::ssize(problem.inputs) || !problem.input(place).present())) {
        continue;
      }
      const DType own_type = (is_output ? problem.output(0) : problem.input(place)).dtype();
      TiledOperand& operand = operands_[operand_count_++];
      operand = {.place = place, .size = static_cast<int>(size_of(own_type))};
      if (own_type != type && conversions.halves != nullptr) {
        operand.convert = own_type == DType::boolean ? conversions.bools(type, is_output)
                                                     : conversions.halves(own_type, is_output);
      }
      const Index stride = columns_.strides[place];
      widest = larger(widest, operand.size);
      has_buffers = has_buffers || operand.convert != nullptr || (stride != 1 && stride != 0);
      is_transposed = is_transposed || (magnitude(stride) > 1 && rows_.strides[place] == 1);
    }

    is_streamed_ = has_streaming_stores && cycles <= most_streamed_cycles &&
                   problem.output(0).bytes() >= streamed_bytes;
    has_buffers = has_buffers || is_streamed_;

    // Each operand may need a buffer to be copied to and another to be converted to.
    const Index most_buffers = program.temporaries() + 2 * operand_count_;
    buffer_bytes_ =
        smaller(most_buffer_units, all_buffer_bytes / buffer_unit / most_buffers) * buffer_unit;
    const Index buffer_elements = buffer_bytes_ / widest;
    if (is_transposed) {
      width_ = buffer_elements / transposed_rows;
    } else {
      width_ = has_buffers ? buffer_elements : unbuffered_length;
    }
    width_ = larger(1, smaller(width_, columns_.size));
    if (is_transposed || columns_.size < short_row) {
      // A multiple of 16 rows makes whole vectors, whatever the width.
      height_ = buffer_elements / width_;
      height_ = larger(1, smaller(rows_.size, height_ >= 16 ? height_ / 16 * 16 : height_));
    }
    choose_access();
    parts_ = parts_for(
        threads, tile_count(),
        cycles * static_cast<double>(loop.count()) * static_cast<double>(widest) / sizeof(Vec));
  }

  /// weft::map() passes its function object as `closure`. Its routine finds that in the operand
  /// table, at first_number.
  WEFT_NOINLINE RunStatus run(const Call& call, const void* closure = nullptr) const noexcept {
    const char* fault = nullptr;
    parallel_for(call.executor, parts_, tile_count(), [&](Index begin, Index end, int /*part*/) {
      if (const char* found = run_tiles(call, closure, begin, end)) {
        __atomic_store_n(&fault, found, __ATOMIC_RELAXED);
      }
      if (is_streamed_) {
        finish_streaming();
      }
    });
    return {fault};
  }

 private:
  /// The buffers share this much of the stack, and stay in L1 beside what passes through it.
  static constexpr Index all_buffer_bytes = 25 << 10;
  /// A buffer is up to eight of these units, each a multiple of what a chain takes at a time.
  static constexpr Index buffer_unit = 512;
  static constexpr Index most_buffer_units = 8;
  static_assert((Expression::max_steps + 2 * (output_place + 1)) * buffer_unit <= all_buffer_bytes);
  /// Where no buffer limits a tile, this leaves enough tiles to divide among threads.
  static constexpr Index unbuffered_length = 8192;
  /// Below this, calling the program for each row costs more than copying what is broadcast.
  static constexpr Index short_row = 320;
  /// A transposed operand is read a whole cache line of floats at a time.
  static constexpr Index transposed_rows = 16;

  /// An output this large would not stay in any core's L3, so it is written with non-temporal
  /// stores. That takes a pass of its own, which pays only if the program waits for memory.
  static constexpr Index streamed_bytes = 4 * far_bytes;
  static constexpr double most_streamed_cycles = 4;

  /// How the program gets at an operand's part of a tile.
  enum class Access : std::uint8_t {
    in_place,  ///< It is contiguous.
    single,    ///< It is one element, broadcast.
    copied,    ///< It goes through a buffer.
  };

  struct TiledOperand {
    Routine convert = nullptr;  ///< To or from the computing type, or null.
    int place = 0;              ///< Its index in the loop and in the operand table.
    int size = 0;               ///< Of an element, in bytes.
    Access access = Access::in_place;
    std::uint8_t copy_buffer = 0;
    std::uint8_t convert_buffer = 0;
  };

  /// Also numbers the buffers, of which the first are the program's temporaries.
  WEFT_INLINE void choose_access() {
    int buffers = program_.temporaries();
    for (int i = 0; i < operand_count_; ++i) {
      TiledOperand& operand = operands_[i];
      const Index stride = columns_.size == 1 ? 1 : columns_.strides[operand.place];
      // Whether one stride leads through the whole tile, from each row's end to the next's start.
      const bool is_one_run = height_ == 1 || (width_ == columns_.size &&
                                               rows_.strides[operand.place] == stride * width_);
      if (is_one_run && stride == 1) {
        operand.access = Access::in_place;
      } else if (is_one_run && stride == 0) {
        operand.access = Access::single;
      } else {
        operand.access = Access::copied;
        operand.copy_buffer = static_cast<std::uint8_t>(buffers++);
      }
      if (operand.convert != nullptr) {
        operand.convert_buffer = static_cast<std::uint8_t>(buffers++);
      }
    }
    TiledOperand& output = operands_[operand_count_ - 1];
    is_streamed_ = is_streamed_ && output.access == Access::in_place;
    if (is_streamed_) {
      output.copy_buffer = static_cast<std::uint8_t>(buffers);
    }
  }

  [[nodiscard]] WEFT_INLINE Index tile_count() const {
    return outer_.count() * divide_up(rows_.size, height_) * divide_up(columns_.size, width_);
  }

  /// Tiles are numbered from left to right, then downwards, and then through the outer axes.
  WEFT_NOINLINE const char* run_tiles(const Call& call, const void* closure, Index begin,
                                      Index end) const noexcept {
    alignas(Vec) std::byte buffers[all_buffer_bytes];
    Elements table[operand_table_size];
    table[first_number] = {closure, true};
    program_.prepare(table, buffers, buffer_bytes_);
    std::byte* origins[output_place + 1];
    BufferedTile buffered[output_place] = {};
    Index outer_index = 0;
    Index row = 0;
    Index column = 0;
    if (begin > 0 && begin < end) {  // A call on one thread skips these divisions.
      const Index across = divide_up(columns_.size, width_);
      const Index down = divide_up(rows_.size, height_);
      outer_index = begin / across / down;
      row = begin / across % down * height_;
      column = begin % across * width_;
    }
    for (Index tile = begin; tile < end; ++outer_index, row = 0) {
      const auto start = outer_.at(outer_index);
      for (int i = 0; i < operand_count_; ++i) {
        const int place = operands_[i].place;
        void* data = place == output_place ? call.outputs[0].data : call.inputs[place].data;
        origins[i] = static_cast<std::byte*>(data) + start[place] * operands_[i].size;
      }
      for (; tile < end && row < rows_.size; row += height_, column = 0) {
        for (; tile < end && column < columns_.size; column += width_, ++tile) {
          if (const char* fault = run_tile({row, smaller(height_, rows_.size - row)},
                                           {column, smaller(width_, columns_.size - column)},
                                           origins, buffered, table, buffers)) {
            return fault;
          }
        }
      }
    }
    return nullptr;
  }

  /// What an input's buffers hold. A broadcast input repeats in many tiles, and is copied once.
  struct BufferedTile {
    const std::byte* first;
    Index rows;
    Index columns;
  };

  /// `origins` has each operand's address at the current index of the outer axes.
  WEFT_INLINE const char* run_tile(Range rows, Range columns, std::byte* const* origins,
                                   BufferedTile* buffered, Elements* table,
                                   std::byte* buffers) const {
    const Index count = rows.size * columns.size;
    const auto in_tensor = [&](int place) {
      return Matrix{rows.size, columns.size, rows_.strides[place], columns_.strides[place]};
    };
    const auto first_of = [&](int i) {
      return origins[i] +
             in_tensor(operands_[i].place).offset(rows.begin, columns.begin) * operands_[i].size;
    };

    // Brings each input into the form that the program reads.
    const int inputs = operand_count_ - 1;
    for (int i = 0; i < inputs; ++i) {
      const TiledOperand& operand = operands_[i];
      Elements from{first_of(i), operand.access == Access::single};
      if (operand.access == Access::copied || operand.convert != nullptr) [[unlikely]] {
        if (buffered[i].first == from.data && buffered[i].rows >= rows.size &&
            buffered[i].columns == columns.size) {
          continue;
        }
        buffered[i] = {first_of(i), rows.size, columns.size};
        if (operand.access == Access::copied) {
          from.data = buffers + operand.copy_buffer * buffer_bytes_;
          copy_block(operand.size, first_of(i), in_tensor(operand.place),
                     buffers + operand.copy_buffer * buffer_bytes_, columns.size, 1);
        }
        if (operand.convert != nullptr) {
          operand.convert(&from, buffers + operand.convert_buffer * buffer_bytes_,
                          from.is_single ? 1 : count);
          from.data = buffers + operand.convert_buffer * buffer_bytes_;
        }
      }
      table[operand.place] = from;
    }

    // Runs the program, and takes its results the opposite way.
    const TiledOperand& output = operands_[inputs];
    bool streams = is_streamed_;
    for (int i = 0; streams && i < inputs; ++i) {
      streams = origins[i] != origins[inputs];  // In place, the lines are in the cache anyway.
    }
    std::byte* results = output.access == Access::copied || streams
                             ? buffers + output.copy_buffer * buffer_bytes_
                             : first_of(inputs);
    table[output_place] = {
        output.convert != nullptr ? buffers + output.convert_buffer * buffer_bytes_ : results,
        false};
    const char* fault = program_.run(table, count);
    if (output.convert != nullptr) {
      output.convert(&table[output_place], results, count);
    }
    if (output.access == Access::copied) {
      copy_block(output.size, results, {rows.size, columns.size, columns.size, 1}, first_of(inputs),
                 rows_.strides[output_place], columns_.strides[output_place]);
    } else if (streams) {
      stream_results(results, first_of(inputs), count * output.size, table);
    }
    return fault;
  }

  /// Meanwhile it prefetches what follows the tile in the inputs, so that reads and writes overlap.
  WEFT_NOINLINE void stream_results(const std::byte* results, std::byte* to, Index bytes,
                                    const Elements* table) const noexcept {
    const int inputs = operand_count_ - 1;
    const std::byte* next[output_place];
    int streams = 0;
    for (int i = 0; i < inputs; ++i) {
      const TiledOperand& input = operands_[i];
      if (input.access == Access::in_place && input.convert == nullptr &&
          input.size == operands_[inputs].size) {
        next[streams++] = static_cast<const std::byte*>(table[input.place].data) + bytes;
      }
    }
    stream_bytes(results, to, bytes, [&](Index offset) WEFT_INLINE_LAMBDA {
      for (int i = 0; i < streams; ++i) {
        prefetch<2>(next[i], offset);
      }
    });
  }

  ElementwiseLoop outer_;
  ElementwiseLoop::Axis columns_;
  ElementwiseLoop::Axis rows_;
  ElementwiseProgram program_;
  TiledOperand operands_[output_place + 1];  // The inputs that are present, and then the output.
  int operand_count_ = 0;
  int parts_ = 1;
  bool is_streamed_ = false;
  Index buffer_bytes_ = 0;
  Index height_ = 1;  // Of a tile, as is the width.
  Index width_ = 1;
};

inline RunStatus run_tile_plan(const Call& call) noexcept {
  return call.plan.state<TilePlan>().run(call);
}

}  // namespace weft::detail::WEFT_TARGET
