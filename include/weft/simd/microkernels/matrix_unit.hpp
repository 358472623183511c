// A matrix unit, such as Intel's AMX, multiplies whole matrices in one instruction. Each of its
// eight registers holds 16 rows of 64 bytes. Kernels take the unit as a template argument, so that
// the tests can give them a scalar model of it on any machine.
//
// The micro-kernel's tile is a "square": 32 x 32 elements of C, in four accumulator registers.
// Two more registers hold A, and two hold B:
//
//                 B left   B right
//               +--------+--------+
//     A top     |  c00   |  c01   |     a register of A: 16 rows, by 16 words along the depth
//               +--------+--------+     a register of B: 16 words along the depth, by 16 columns
//     A bottom  |  c10   |  c11   |
//               +--------+--------+
//
// A word is 32 bits. It holds two bf16 numbers or four bytes, which are multiplied in order with
// those of the other operand's word, and added.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/simd/microkernels/gemm.hpp>

namespace weft::detail::WEFT_TARGET {

/// Both MR and NR.
inline constexpr Index square_side = 32;
inline constexpr Index register_row_bytes = 64;
inline constexpr Index register_bytes = 16 * register_row_bytes;

/// Intel's AMX. It is in assembly because GCC 12's intrinsics understate the memory that they read,
/// and so that it can be checked at run time, without a compiler flag.
struct Amx {
  static constexpr Isa isa = Isa::amx;
  static constexpr const char* name = "amx";

  /// Gives all eight registers their full size. A thread calls it before it uses the unit.
  WEFT_INLINE static void start() {
    struct Configuration {
      std::uint8_t palette[16] = {1};
      std::uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      std::uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    alignas(64) static constexpr Configuration all_full;
    asm volatile("ldtilecfg %0" : : "m"(all_full));
  }

  /// Spares the system from saving 8 KiB of registers at each switch of threads.
  WEFT_INLINE static void stop() { asm volatile("tilerelease"); }

  template <int R>
  WEFT_INLINE static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(R));
  }

  /// A streamed load is not kept in L1.
  template <int R, bool Streamed>
  WEFT_INLINE static void load(const void* from, Index stride) {
    if constexpr (Streamed) {  // NOLINT(bugprone-branch-clone)
      asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(R) : "memory");
    } else {
      asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(R) : "memory");
    }
  }

  template <int R>
  WEFT_INLINE static void store(void* to, Index stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(stride), "i"(R) : "memory");
  }

  /// Adds the product of registers A and B to register S. Float sums take bf16 numbers, and
  /// subnormal inputs and sums count as zero. Integer sums take u8 from A and i8 from B.
  template <class Sum, int S, int A, int B>
  WEFT_INLINE static void multiply() {
    if constexpr (std::is_integral_v<Sum>) {  // NOLINT(bugprone-branch-clone)
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(S), "i"(A), "i"(B));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(S), "i"(A), "i"(B));
    }
  }
};

/// Where in memory the contents of an operand's two registers are.
struct RegisterPair {
  const std::byte* first = nullptr;
  Index second_offset = register_bytes;  ///< From the first register's bytes to the second's.
  Index row_bytes = register_row_bytes;  ///< From one row of a register to the next.
};

/// Applies the epilogue to a square of sums that lies in memory, and stores it in C. It takes as
/// many rows at a time as fill 16 vector registers.
template <class Sum>
WEFT_NOINLINE void finish_square(const Block& block, const Addresses& at, Index row, Index column,
                                 const Sum* stored) noexcept {
  constexpr int vectors = square_side / lanes;
  constexpr int rows = 16 / vectors;
  const Index all_rows = smaller(square_side, block.rows - row);
  Index done = 0;
  for (; done + rows <= all_rows; done += rows, stored += rows * square_side) {
    VecOf<Sum> sums[rows * vectors];
    WEFT_UNROLL
    for (int i = 0; i < rows * vectors; ++i) {
      sums[i] = load_as<Sum>(stored + i * lanes);
    }
    finish_tile<Sum>(block, at, TileRows<rows>{block, {row + done, rows}}, column, sums);
  }
  if (done < all_rows) {
    finish_stored(block.epilogue, at, stored, square_side, {row + done, all_rows - done},
                  {column, smaller(square_side, block.columns - column)});
  }
}

/// Spreads a square's prefetches over its steps along the depth. They are for its own part of C,
/// and for its share of Addresses::ahead.
template <class Sum>
class SquarePrefetch {
 public:
  WEFT_INLINE SquarePrefetch(const Block& block, const Addresses& at, Index steps)
      : block_{block},
        at_{at},
        ahead_{at.ahead},
        c_rows_per_step_{divide_up(square_side, larger(steps, 1))} {
    const Index squares =
        divide_up(block.rows, square_side) * divide_up(block.columns, square_side);
    cache_lines_per_step_ = divide_up(block.ahead_bytes, 64 * squares * larger(steps, 1));
  }

  /// For one step of the square at `row` and `column`. A row of a square has two cache lines.
  WEFT_INLINE void prefetch_for(Index row, Index column, Index step) {
    const Sum* c = result_at<Sum>(block_.epilogue, at_, row, column);
    for (Index i = step * c_rows_per_step_; i < smaller(square_side, (step + 1) * c_rows_per_step_);
         ++i) {
      prefetch<2>(c, i * block_.epilogue.row_stride);
      prefetch<2>(c, i * block_.epilogue.row_stride + 16);
    }
    for (Index line = 0; line < cache_lines_per_step_; ++line, fetched_bytes_ += 64) {
      prefetch<2>(ahead_, fetched_bytes_);
    }
  }

 private:
  const Block& block_;
  const Addresses& at_;
  const std::byte* ahead_;
  Index c_rows_per_step_;
  Index cache_lines_per_step_;
  Index fetched_bytes_ = 0;
};

/// The accumulators of a square, in the unit's registers.
template <class Unit, class Sum>
struct Square {
  // The registers' numbers.
  static constexpr int c00 = 0;
  static constexpr int c01 = 1;
  static constexpr int c10 = 2;
  static constexpr int c11 = 3;
  static constexpr int a_top = 4;
  static constexpr int a_bottom = 5;
  static constexpr int b_left = 6;
  static constexpr int b_right = 7;

  WEFT_INLINE static void zero() {
    Unit::template zero<c00>();
    Unit::template zero<c01>();
    Unit::template zero<c10>();
    Unit::template zero<c11>();
  }

  /// One step along the depth. An operand that is not loaded is the same as in the step before.
  ///
  /// A load must wait until the register's last use has ended, so each comes as late as it can.
  /// B is read only once, so it is streamed, which leaves L1 to A.
  template <bool LoadsA, bool LoadsB>
  WEFT_INLINE static void multiply(RegisterPair a, RegisterPair b) {
    if constexpr (LoadsA) {
      Unit::template load<a_top, false>(a.first, a.row_bytes);
    }
    if constexpr (LoadsB) {
      Unit::template load<b_left, true>(b.first, b.row_bytes);
    }
    Unit::template multiply<Sum, c00, a_top, b_left>();
    if constexpr (LoadsB) {
      Unit::template load<b_right, true>(b.first + b.second_offset, b.row_bytes);
    }
    Unit::template multiply<Sum, c01, a_top, b_right>();
    if constexpr (LoadsA) {
      Unit::template load<a_bottom, false>(a.first + a.second_offset, a.row_bytes);
    }
    Unit::template multiply<Sum, c10, a_bottom, b_left>();
    Unit::template multiply<Sum, c11, a_bottom, b_right>();
  }

  WEFT_INLINE static void store(Sum* to, Index stride) {
    const Index bytes = stride * Index{sizeof(Sum)};
    Unit::template store<c00>(to, bytes);
    Unit::template store<c01>(to + 16, bytes);
    Unit::template store<c10>(to + 16 * stride, bytes);
    Unit::template store<c11>(to + 16 * stride + 16, bytes);
  }

  /// Whether the square at `row` and `column` lies inside the block and the epilogue would not
  /// change it, so that the unit can store it straight to C.
  WEFT_INLINE static bool is_final(const Block& block, Index row, Index column) {
    const Epilogue& epilogue = block.epilogue;
    return row + square_side <= block.rows && column + square_side <= block.columns &&
           epilogue.contiguous && epilogue.addend_count == 0 && !epilogue.scales &&
           !epilogue.clamps;
  }

  /// Applies the epilogue, and stores the square in C.
  WEFT_INLINE static void finish(const Block& block, const Addresses& at, Index row, Index column) {
    if (is_final(block, row, column)) {
      store(result_at<Sum>(block.epilogue, at, row, column), block.epilogue.row_stride);
      return;
    }
    alignas(64) Sum sums[square_side * square_side];
    store(sums, square_side);
    finish_square(block, at, row, column, sums);
  }
};

}  // namespace weft::detail::WEFT_TARGET
