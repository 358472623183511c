// The gathers and pad. A work-item finds where one element of the result comes from, and copies it.
#pragma once

#include <string>
#include <vector>

#include <weft/backends/gpu/element_maps.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/ops/copy/gather_elements.hpp>
#include <weft/ops/copy/gather_nd.hpp>

namespace weft::detail::gpu {

/// INDEXED_AXES(f) has f(n) for each axis of x that an index chooses along.
inline constexpr std::string_view gather_code = R"(
#define FOLLOW_INDEX(n) \
  { \
    const long entry = INDICES(INDICES_AT(ITEM) + n * INDICES_STEP); \
    is_inside &= entry >= -ENTRIES_##n && entry < ENTRIES_##n; \
    from += is_inside ? (Index)(entry < 0 ? entry + ENTRIES_##n : entry) * STRIDE_##n : 0; \
  }

KERNEL(gather, GROUP_SIZE) {
  if (ITEM < COUNT) {
    Index from = X_AT(ITEM);
    bool is_inside = true;
    INDEXED_AXES(FOLLOW_INDEX)
    if (is_inside) {
      RAW(Y, Y_AT(ITEM)) = RAW(X, from);
    } else {
      OUT_OF_RANGE();
    }
  }
}
)";

/// For all three gathers. Along the `indexed` axes of x, an element of y is where its indices say;
/// several lie along the last axis of `indices`. `in_x(axis)` and `in_indices(axis)` give the
/// strides that go with each axis of y.
template <class InX, class InIndices>
void add_gather(ProgramBuilder& program, Range indexed, const InX& in_x,
                const InIndices& in_indices) {
  const Problem& problem = program.problem();
  const TensorDesc& y = problem.output(0);
  program.input("X", 0);
  program.input("INDICES", 1);
  program.output("Y", 0);
  program.fault("OUT_OF_RANGE", index_out_of_range);
  add_raw_elements(program);
  add_offsets(program, "Y_AT", y.shape(), y);
  add_map(program, "X_AT", y.shape(), in_x);
  add_map(program, "INDICES_AT", y.shape(), in_indices);
  std::string each;
  for (Index n = 0; n < indexed.size; ++n) {
    const auto axis = static_cast<int>(indexed.begin + n);
    program.number(join({"ENTRIES_", n}), problem.input(0).size(axis));
    program.number(join({"STRIDE_", n}), problem.input(0).stride(axis));
    append(each, {" f(", n, ")"});
  }
  program.define("INDEXED_AXES(f)", {each});
  program.number("INDICES_STEP", problem.input(1).stride(-1));
  program.number("COUNT", y.count());
  program.add(gather_code);
  program.launch("gather", y.count(), program.group_size());
}

/// y has the axes of x, with those of the indices from `along` to `after` in the place of one.
inline void describe_gather(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const int along = checked_axis("gather", problem.attributes<AxisAttributes>().axis, x);
  const int after = along + indices.rank();
  const auto in_x = [&](int axis) {
    return axis < along ? x.stride(axis) : axis < after ? 0 : x.stride(axis - after + along + 1);
  };
  const auto in_indices = [&](int axis) {
    return axis >= along && axis < after ? indices.stride(axis - along) : 0;
  };
  add_gather(program, {along, 1}, in_x, in_indices);
}

/// y has the axes of the indices.
inline void describe_gather_elements(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& x = problem.input(0);
  const int along = checked_axis("gather_elements", problem.attributes<AxisAttributes>().axis, x);
  const auto in_x = [&](int axis) { return axis == along ? 0 : x.stride(axis); };
  const auto in_indices = [&](int axis) { return problem.input(1).stride(axis); };
  add_gather(program, {along, 1}, in_x, in_indices);
}

/// y has the axes of the rows of indices, of which x shares the first, and then what x has left.
inline void describe_gather_nd(const Problem& problem, ProgramBuilder& program) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const int shared = problem.attributes<GatherNdAttributes>().batch_axes;
  const int row_axes = indices.rank() - 1;
  const Range indexed{shared, indices.size(-1)};
  const auto in_x = [&](int axis) {
    if (axis >= row_axes) {
      return x.stride(axis - row_axes + static_cast<int>(indexed.end()));
    }
    return axis < shared ? x.stride(axis) : 0;
  };
  const auto in_indices = [&](int axis) { return axis < row_axes ? indices.stride(axis) : 0; };
  add_gather(program, indexed, in_x, in_indices);
}

/// An empty result has no work-items to look at the indices.
inline const char* declines_gather(const Problem& problem, const DeviceProfile& /*device*/) {
  const bool leaves_unchecked = problem.output(0).count() == 0 && problem.input(1).count() > 0;
  return leaves_unchecked ? "the result is empty, but there are indices to check" : nullptr;
}

/// PADDED_AXES(f) has f(axis) for each axis that changes.
inline constexpr std::string_view pad_code = R"(
// The index among `size` elements that place i stands for, or -1 for the constant.
INLINE Index source_of(OPERANDS, Index i, Index size) {
  if (i >= 0 && i < size) {
    return i;
  }
  if (WRAPS) {
    return (i % size + size) % size;
  }
  if (REFLECTS && size > 1) {
    return size - 1 - (Index)abs((Index)abs(i) % (2 * size - 2) - (size - 1));
  }
  return FILLS ? -1 : clamp(i, (Index)0, size - 1);
}

#define FIND_SOURCE(axis) \
  { \
    const Index source = source_of(GIVEN, INDEX_##axis(ITEM) - BEFORE_##axis, KEPT_##axis); \
    is_filled |= source < 0; \
    from += (FIRST_##axis + source) * STRIDE_##axis; \
  }

KERNEL(pad, GROUP_SIZE) {
  if (ITEM < COUNT) {
    Index from = X_AT(ITEM);
    bool is_filled = false;
    PADDED_AXES(FIND_SOURCE)
    RAW(Y, Y_AT(ITEM)) = !is_filled ? RAW(X, from) : HAS_VALUE ? RAW(VALUE, 0) : (Raw)FILL_BITS;
  }
}
)";

inline void describe_pad(const Problem& problem, ProgramBuilder& program) {
  const auto& attributes = problem.attributes<PadAttributes>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output(0);
  const auto changes = [&](int axis) {
    const PaddedAxis padded{problem, axis};
    return padded.kept.size != x.size(axis) || y.size(axis) != x.size(axis);
  };
  program.input("X", 0);
  program.input("VALUE", 1);
  program.output("Y", 0);
  add_raw_elements(program);
  add_offsets(program, "Y_AT", y.shape(), y);
  add_map(program, "X_AT", y.shape(), [&](int axis) { return changes(axis) ? 0 : x.stride(axis); });

  std::string each;
  for (int axis = 0, nth = 0; axis < y.rank(); ++axis) {
    if (const PaddedAxis padded{problem, axis}; changes(axis)) {
      add_index(program, join({"INDEX_", nth}), y.shape(), axis);
      program.number(join({"BEFORE_", nth}), padded.before);
      program.number(join({"FIRST_", nth}), padded.kept.begin);
      program.number(join({"KEPT_", nth}), padded.kept.size);
      program.number(join({"STRIDE_", nth}), x.stride(axis));
      append(each, {" f(", nth++, ")"});
    }
  }
  program.define("PADDED_AXES(f)", {each});

  Index bits = 0;
  if (is_floating(y.dtype())) {
    set_value_at(y.dtype(), &bits, 0, attributes.value);
  } else {
    set_integer_at(y.dtype(), &bits, 0, saturated(attributes.value, y.dtype()));
  }
  program.integer("FILL_BITS", bits);
  program.number("FILLS", attributes.mode == PadMode::constant);
  program.number("WRAPS", attributes.mode == PadMode::wrap);
  program.number("REFLECTS", attributes.mode == PadMode::reflect);
  program.number("COUNT", y.count());
  program.add(pad_code);
  program.launch("pad", y.count(), program.group_size());
}

inline std::vector<Recipes> indexing_recipes() {
  return {
      {&gather_contract, {{"gather.any.elements.gpu", describe_gather, declines_gather}}},
      {&gather_elements_contract, {{"gather_elements.any.elements.gpu", describe_gather_elements}}},
      {&gather_nd_contract, {{"gather_nd.any.elements.gpu", describe_gather_nd}}},
      {&pad_contract, {{"pad.any.elements.gpu", describe_pad}}}};
}

}  // namespace weft::detail::gpu
