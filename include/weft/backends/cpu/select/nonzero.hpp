// count_nonzero and locate_nonzero. Both turn 64 elements at a time into a word of bits, so that
// zeros cost no branch. One counts the bits. The other lists their row-major positions in the last
// row of its result, and then takes those apart into an index along each axis.
//
// Threads divide the elements. To locate, each first counts, and so learns where its results go.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/select/masks.hpp>
#include <weft/core/loop.hpp>
#include <weft/ops/select/nonzero.hpp>
#include <weft/simd/typed.hpp>

namespace weft::detail::WEFT_TARGET {

/// For a whole mask of contiguous elements. As floats, they are zero only if they were.
template <class T>
WEFT_INLINE std::uint64_t whole_nonzero_mask(const void* from) {
  return ~mask_of(elements_in_mask, [&](Index i, int /*count*/) WEFT_INLINE_LAMBDA {
    return true_lanes(load_as<float>(static_cast<const T*>(from) + i) == splat(0));
  });
}

/// `Bits` is an unsigned integer of the elements' size. A real's sign does not count.
template <class Bits>
WEFT_INLINE std::uint64_t any_nonzero_mask(const void* from, Index stride, Index count,
                                           bool is_real) {
  const auto counted_bits = static_cast<Bits>(static_cast<Bits>(-1) >> (is_real ? 1 : 0));
  std::uint64_t mask = 0;
  for (Index i = count - 1; i >= 0; --i) {
    const Bits bits = read<Bits>(static_cast<const Bits*>(from) + i * stride);
    mask = 2 * mask + ((bits & counted_bits) != 0 ? 1 : 0);
  }
  return mask;
}

/// Bit i is set unless element i is zero.
WEFT_NOINLINE inline std::uint64_t nonzero_mask(Index bytes, bool is_real, const void* from,
                                                Index stride, Index count) noexcept {
  const bool is_whole = stride == 1 && count == elements_in_mask;
  if (bytes == 1) {
    return is_whole ? whole_nonzero_mask<std::uint8_t>(from)
                    : any_nonzero_mask<std::uint8_t>(from, stride, count, false);
  }
  if (bytes == 4 && is_whole) {
    return is_real ? whole_nonzero_mask<float>(from) : whole_nonzero_mask<std::int32_t>(from);
  }
  return bytes == 2   ? any_nonzero_mask<std::uint16_t>(from, stride, count, is_real)
         : bytes == 4 ? any_nonzero_mask<std::uint32_t>(from, stride, count, is_real)
                      : any_nonzero_mask<std::uint64_t>(from, stride, count, is_real);
}

struct NonzeroPlan {
  Loop<1> elements;
  int parts = 1;
  Index bytes = 0;  ///< Of an element.
  bool is_real = false;
};

/// Calls `visit(position of its first element, mask)` for masks that cover elements [begin, end).
template <class Visit>
WEFT_INLINE void for_each_mask(const Call& call, Index begin, Index end, const Visit& visit) {
  const auto& plan = call.plan.state<NonzeroPlan>();
  const Index stride = plan.elements.inner().strides[0];
  Index position = begin;
  plan.elements.for_each_run(begin, end, [&](Offsets<1> at, Index length) WEFT_INLINE_LAMBDA {
    for (Index i = 0; i < length; i += elements_in_mask) {
      const std::byte* from = call.input_data<std::byte>(0) + (at[0] + i * stride) * plan.bytes;
      visit(position + i, nonzero_mask(plan.bytes, plan.is_real, from, stride,
                                       smaller(elements_in_mask, length - i)));
    }
    position += length;
  });
}

/// Leaves each part's count in the workspace, and gives their sum.
WEFT_NOINLINE inline Index count_by_parts(const Call& call) noexcept {
  const int parts = call.plan.state<NonzeroPlan>().parts;
  auto* counts = reinterpret_cast<Index*>(call.workspace);
  __builtin_memset(counts, 0, parts * sizeof *counts);
  parallel_for(call.executor, parts, call.input(0).count(), [&](Index begin, Index end, int part) {
    Index count = 0;
    for_each_mask(call, begin, end, [&](Index /*position*/, std::uint64_t mask) WEFT_INLINE_LAMBDA {
      count += __builtin_popcountll(mask);
    });
    counts[part] = count;
  });
  Index total = 0;
  for (int part = 0; part < parts; ++part) {
    total += counts[part];
  }
  return total;
}

inline void plan_nonzero(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& x = problem.input(0);
  auto& state = plan.emplace<NonzeroPlan>();
  for (int axis = 0; axis < x.rank(); ++axis) {
    state.elements.add(x.size(axis), {x.stride(axis)});
  }
  const double cycles =
      static_cast<double>(x.count()) / 4 + static_cast<double>(problem.output(0).count());
  state.parts = parts_for(plan.threads, x.count(), cycles);
  state.bytes = size_of(x.dtype());
  state.is_real = is_floating(x.dtype());
  plan.workspace_bytes = state.parts * sizeof(Index);
}

inline RunStatus run_count_nonzero(const Call& call) noexcept {
  *call.output_data<Index>(0) = count_by_parts(call);
  return {};
}

/// Columns [begin, end) have ascending positions in their last row. Those in one row of x share all
/// their other indices, which take divisions to find.
WEFT_INLINE void take_positions_apart(const Call& call, Index begin, Index end) {
  const TensorDesc& x = call.input(0);
  const Index between_rows = call.output(0).stride(0);
  const Index stride = call.output(0).stride(1);
  const int last_axis = x.rank() - 1;
  const Index row_length = x.size(last_axis);
  auto* places = call.output_data<Index>(0);
  Index* positions = places + last_axis * between_rows;
  while (last_axis > 0 && begin < end) {
    Index row = positions[begin * stride] / row_length;
    const Index row_start = row * row_length;
    Index next = begin;
    for (; next < end && positions[next * stride] < row_start + row_length; ++next) {
      positions[next * stride] -= row_start;
    }
    for (int axis = last_axis - 1; axis >= 0; --axis) {
      const Index index = axis == 0 ? row : row % x.size(axis);
      row = axis == 0 ? 0 : row / x.size(axis);
      for (Index column = begin; column < next; ++column) {
        places[axis * between_rows + column * stride] = index;
      }
    }
    begin = next;
  }
}

/// Of elements [begin, end), into the columns from `first` on. Gives the column after its last,
/// which is past the result's end if they do not fit.
WEFT_NOINLINE inline Index locate_some(const Call& call, Index begin, Index end,
                                       Index first) noexcept {
  const TensorDesc& places = call.output(0);
  const Index room = places.size(1);
  const Index stride = places.stride(1);
  Index* positions = call.output_data<Index>(0) + (places.size(0) - 1) * places.stride(0);
  Index column = first;
  for_each_mask(call, begin, end, [&](Index position, std::uint64_t mask) WEFT_INLINE_LAMBDA {
    Index next = column;
    column += __builtin_popcountll(mask);
    for_each_set_bit(column <= room ? mask : 0, [&](Index i) WEFT_INLINE_LAMBDA {
      positions[next++ * stride] = position + i;
    });
  });
  if (column <= room) {
    take_positions_apart(call, first, column);
  }
  return column;
}

inline RunStatus run_locate_nonzero(const Call& call) noexcept {
  const int parts = call.plan.state<NonzeroPlan>().parts;
  const Index elements = call.input(0).count();
  const Index count = call.output(0).size(1);
  if (parts == 1) {
    return {locate_some(call, 0, elements, 0) == count ? nullptr : count_differs};
  }
  if (count_by_parts(call) != count) {
    return {count_differs};
  }
  parallel_for(call.executor, parts, elements, [&](Index begin, Index end, int part) {
    Index first = 0;
    for (int earlier = 0; earlier < part; ++earlier) {
      first += reinterpret_cast<const Index*>(call.workspace)[earlier];
    }
    locate_some(call, begin, end, first);
  });
  return {};
}

inline const char* declines_locate_nonzero(const Problem& problem) {
  return problem.input(0).rank() == 0 ? "x has no axes" : nullptr;
}

inline constexpr KernelName count_nonzero_name = cpu_name("count_nonzero.any.masks");
inline constexpr KernelName locate_nonzero_name = cpu_name("locate_nonzero.any.masks");

inline constexpr Kernel count_nonzero_kernels[] = {
    exact_kernel(count_nonzero_name, {.plan = plan_nonzero, .run = run_count_nonzero})};
inline constexpr Kernel locate_nonzero_kernels[] = {exact_kernel(
    locate_nonzero_name,
    {.declines = declines_locate_nonzero, .plan = plan_nonzero, .run = run_locate_nonzero})};

}  // namespace weft::detail::WEFT_TARGET
