// Operators that move elements without changing their bits, for any type. Each is ONNX's.
//   copy     y = x
//   permute  axis i of y is axis `axes[i]` of x
//   slice    y = a range of some axes of x
//   concat   y = the inputs, one after another along an axis
//   split    the reverse
//   gather   y = the entries of x along an axis that `indices` names; a negative one counts from
//            the end
//   pad      y = x with borders
#pragma once

#include <vector>

#include <weft/core/loop.hpp>
#include <weft/core/matrix.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/registry/bad_index.hpp>
#include <weft/registry/contract.hpp>
#include <weft/registry/integer_list.hpp>

namespace weft {

struct PermuteAttributes {
  Dims axes = {};  ///< None reverses them.
};

/// A negative bound counts from the end, and one past either end is clamped.
struct SliceAttributes {
  Dims starts = {};
  Dims ends = {};
  Dims axes = {};   ///< By default 0, 1, ...
  Dims steps = {};  ///< By default 1.
};

/// For concat and gather.
struct AxisAttributes {
  int axis = 0;
};

struct SplitAttributes {
  int axis = 0;
  std::vector<Index> sizes = {};  ///< Of every part. Without them, only the last may be smaller.
  Index parts = 0;                ///< How many there are, if no sizes are given.
  Index first = 0;                ///< Which of them is the first output.
};

enum class PadMode : std::uint8_t { constant, edge, reflect, wrap };

struct PadAttributes {
  Dims before = {};  ///< One for each of `axes`. A negative one crops, before anything is added.
  Dims after = {};
  Dims axes = {};  ///< By default all.
  PadMode mode = PadMode::constant;
  double value = 0;  ///< For `constant`, unless the value comes as an input.
};

namespace detail {

WEFT_INLINE int from_start(Index axis, const TensorDesc& desc) {
  return static_cast<int>(axis < 0 ? axis + desc.rank() : axis);
}

/// The place of an axis in a list that is 0, 1, ... up to `count` if it is empty. Or else -1.
WEFT_INLINE int place_in(const Dims& axes, int count, int axis, const TensorDesc& desc) {
  for (int i = 0; i < count; ++i) {
    if ((axes.rank() == 0 ? i : from_start(axes[i], desc)) == axis) {
      return i;
    }
  }
  return -1;
}

WEFT_INLINE int permuted_axis(const Problem& problem, int axis) {
  const Dims& axes = problem.attributes<PermuteAttributes>().axes;
  return axes.rank() == 0 ? problem.input(0).rank() - 1 - axis
                          : from_start(axes[axis], problem.input(0));
}

/// What a slice takes of one axis.
struct SlicedAxis {
  Index first = 0;
  Index count;
  Index step = 1;

  WEFT_INLINE SlicedAxis(const Problem& problem, int axis) : count{problem.input(0).size(axis)} {
    const auto& [starts, ends, axes, steps] = problem.attributes<SliceAttributes>();
    const int i = place_in(axes, starts.rank(), axis, problem.input(0));
    if (i < 0 || count == 0) {
      return;
    }
    const Index size = count;
    step = steps.rank() == 0 ? 1 : larger(-size, smaller(steps[i], size));
    const auto bound = [&](Index given, Index least) {
      return larger(least, smaller(given < 0 ? given + size : given, step < 0 ? size - 1 : size));
    };
    first = bound(starts[i], 0);
    const Index end = bound(ends[i], step < 0 ? -1 : 0);
    count = divide_up(larger(0, step < 0 ? first - end : end - first), magnitude(step));
  }
};

/// Where an output of a split lies along its axis.
WEFT_INLINE Range split_part(const Problem& problem, Index output) {
  const auto& attributes = problem.attributes<SplitAttributes>();
  const Index part = attributes.first + output;
  if (attributes.sizes.empty()) {
    const Index size = problem.input(0).size(attributes.axis);
    const Index each = divide_up(size, attributes.parts);
    return {smaller(part * each, size), larger(0, smaller(each, size - part * each))};
  }
  Range range{0, attributes.sizes[part]};
  for (Index i = 0; i < part; ++i) {
    range.begin += attributes.sizes[i];
  }
  return range;
}

/// The same range's size, in constant time. It is 0 past the last part.
WEFT_INLINE Index split_size(const Problem& problem, Index output) {
  const auto& attributes = problem.attributes<SplitAttributes>();
  const Index part = attributes.first + output;
  if (attributes.sizes.empty()) {
    return part < attributes.parts ? split_part(problem, output).size : 0;
  }
  return part < std::ssize(attributes.sizes) ? attributes.sizes[part] : 0;
}

/// One axis of a pad: `before` new elements, some of x's, and `after` new ones.
struct PaddedAxis {
  Index before = 0;
  Range kept;
  Index after = 0;

  WEFT_INLINE PaddedAxis(const Problem& problem, int axis) : kept{0, problem.input(0).size(axis)} {
    const auto& attributes = problem.attributes<PadAttributes>();
    if (const int i = place_in(attributes.axes, attributes.before.rank(), axis, problem.input(0));
        i >= 0) {
      const Index total = attributes.before[i] + kept.size + attributes.after[i];
      kept.begin = larger(-attributes.before[i], 0);
      kept.size = larger(kept.size - kept.begin + smaller(attributes.after[i], 0), 0);
      before = larger(smaller(attributes.before[i], total), 0);
      after = total - before - kept.size;
    }
  }
};

inline TensorDesc infer_permute(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const Dims& axes = problem.attributes<PermuteAttributes>().axes;
  check_distinct_axes("permute", axes, x);
  if (axes.rank() != 0 && axes.rank() != x.rank()) {
    fail({"permute: ", axes, " does not name each axis of ", x});
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(x.size(permuted_axis(problem, axis)));
  }
  return {x.dtype(), shape};
}

inline TensorDesc infer_slice(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto& [starts, ends, axes, steps] = problem.attributes<SliceAttributes>();
  check_distinct_axes("slice", axes, x);
  const auto fits = [count = starts.rank()](const Dims& list) {
    return list.rank() == 0 || list.rank() == count;
  };
  if (starts.rank() > x.rank() || ends.rank() != starts.rank() || !fits(axes) || !fits(steps)) {
    fail({"slice: starts ", starts, ", ends ", ends, ", axes ", axes, " and steps ", steps,
          " do not describe the same axes of ", x});
  }
  for (const Index step : steps) {
    if (step == 0) {
      fail({"slice: a step cannot be 0, but they are ", steps});
    }
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape.push_back(SlicedAxis{problem, axis}.count);
  }
  return {x.dtype(), shape, x.layout()};
}

/// Refuses a part that differs from another tensor in anything but its size along the axis.
WEFT_NOINLINE inline void check_part(const char* op, std::size_t index, const TensorDesc& part,
                                     const TensorDesc& other, int axis) {
  Shape shape = other.shape();
  shape[axis] = part.size(axis);
  if (part.dtype() != other.dtype() || part.shape() != shape ||
      (other.layout() != Layout::plain && !layout_fits(part, other))) {
    fail({op, ": part ", index, " is ", part, ", which does not line up with ", other,
          " along axis ", axis});
  }
}

inline TensorDesc infer_concat(const Problem& problem, int /*output*/) {
  const TensorDesc& first = problem.input(0);
  const int axis = checked_axis("concat", problem.attributes<AxisAttributes>().axis, first);
  Shape shape = first.shape();
  Layout layout = first.layout();
  for (std::size_t i = 1; i < problem.inputs.size(); ++i) {
    if (const TensorDesc& part = problem.input(i); part.present()) {
      check_part("concat", i, part, {first.dtype(), first.shape(), layout}, axis);
      shape[axis] = smaller(shape[axis] + part.size(axis), 2 * largest_size);
      layout = layout == Layout::plain ? part.layout() : layout;
    }
  }
  return {first.dtype(), shape, layout};
}

inline TensorDesc infer_split(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<SplitAttributes>();
  const int axis = checked_axis("split", attributes.axis, x);
  Index left = x.size(axis);
  for (const Index size : attributes.sizes) {
    left = size < 0 || left < 0 ? -1 : left - size;
  }
  if (!attributes.sizes.empty() && left != 0) {
    fail({"split: the sizes of the parts do not add up to axis ", axis, " of ", x});
  }
  const Index parts = attributes.sizes.empty() ? attributes.parts : std::ssize(attributes.sizes);
  if (attributes.first < 0 || parts < 1 || attributes.first >= parts - output) {
    fail({"split: there are ", parts, " parts, and none for output ", output});
  }
  Shape shape = x.shape();
  shape[axis] = split_size(problem, output);
  return {x.dtype(), shape, x.layout()};
}

inline TensorDesc infer_gather(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& indices = problem.input(1);
  const int along = checked_axis("gather", problem.attributes<AxisAttributes>().axis, x);
  if (indices.dtype() != DType::i32 && indices.dtype() != DType::i64) {
    fail({"gather: indices must be i32 or i64, but are ", indices});
  }
  if (x.rank() - 1 + indices.rank() > max_rank) {
    fail({"gather: the result would have more than ", max_rank, " axes: x is ", x, ", indices is ",
          indices});
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const Index size : axis == along ? indices.shape() : Shape{x.size(axis)}) {
      shape.push_back(size);
    }
  }
  return {x.dtype(), shape, indices.rank() == 1 ? x.layout() : Layout::plain};
}

inline TensorDesc infer_pad(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& value = problem.input(1);
  const auto& [before, after, axes, mode, number] = problem.attributes<PadAttributes>();
  check_distinct_axes("pad", axes, x);
  if (before.rank() != after.rank() ||
      before.rank() != (axes.rank() == 0 ? x.rank() : axes.rank())) {
    fail({"pad: before ", before, " and after ", after, " need one size for each padded axis of ",
          x});
  }
  check_same_dtype("pad", "value", value, x);
  if (value.present() && value.count() != 1) {
    fail({"pad: value must have one element, but is ", value});
  }
  if (!is_floating(x.dtype()) && !is_value_of(number, x.dtype())) {
    fail({"pad: the value is not one of ", x.dtype()});
  }
  for (int i = 0; i < before.rank(); ++i) {
    if (!product_fits(before[i], 1) || !product_fits(after[i], 1)) {
      fail({"pad: before ", before, " and after ", after, " overflow"});
    }
  }
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const PaddedAxis padded{problem, axis};
    const bool needs_elements = mode != PadMode::constant && padded.before + padded.after > 0;
    if (padded.after < 0 || (needs_elements && padded.kept.size == 0)) {
      fail({"pad: before ", before, " and after ", after, " leave too little of axis ", axis,
            " of ", x});
    }
    shape.push_back(padded.before + padded.kept.size + padded.after);
  }
  return {x.dtype(), shape, x.layout()};
}

WEFT_COLD inline Attributes read_transpose(const NodeReader& node) {
  return PermuteAttributes{node.dims("perm")};
}

WEFT_COLD inline Attributes read_concat(const NodeReader& node) {
  if (!node.has("axis") && node.opset() >= 4) {
    fail({"axis is missing"});
  }
  return AxisAttributes{node.axis(1)};
}

/// For an index into an axis of x, which may count from the end.
WEFT_COLD inline IndexRange range_along(const TensorDesc& x, int axis) {
  return {-x.size(axis), x.size(axis) - 1};
}

WEFT_COLD inline std::string describe_bad_index(const BadIndex& bad, const TensorDesc& x,
                                                int axis) {
  return join({bad, ", but axis ", axis, " of x has size ", x.size(axis)});
}

/// For an operator whose first inputs are x and indices along one of its axes.
WEFT_COLD inline std::string locate_bad_index(const Problem& problem, int given_axis) {
  const TensorDesc& x = problem.input(0);
  const int axis = from_start(given_axis, x);
  const IndexRange allowed = range_along(x, axis);
  const BadIndex bad{"indices", problem.inputs[1], {&allowed, 1}};
  return bad.is_found ? describe_bad_index(bad, x, axis) : "";
}

WEFT_COLD inline std::string locate_gather_fault(const Problem& problem) {
  return locate_bad_index(problem, problem.attributes<AxisAttributes>().axis);
}

WEFT_COLD inline Attributes read_gather(const NodeReader& node) {
  return AxisAttributes{node.axis(0)};
}

WEFT_COLD inline void check_part_count(Index parts, const SplitAttributes& split) {
  if (parts != split.parts) {
    fail({"it makes ", parts, " parts, but has ", split.parts, " outputs"});
  }
}

WEFT_COLD inline Attributes read_split(const NodeReader& node) {
  const SplitAttributes split{.axis = node.axis(0),
                              .parts = static_cast<Index>(node.output_count())};
  check_part_count(node.integer("num_outputs", split.parts), split);
  return split;
}

WEFT_COLD inline void set_part_sizes(const InputView& given, Attributes& attributes) {
  const IntegerList sizes{given};
  SplitAttributes& split = *attributes.get_if<SplitAttributes>();
  if (sizes.size() != 0 && split.parts != 0) {
    check_part_count(sizes.size(), split);
  }
  split.sizes.clear();
  for (Index i = 0; i < sizes.size(); ++i) {
    split.sizes.push_back(sizes[i]);
  }
}

WEFT_COLD inline Attributes read_pad(const NodeReader& node) {
  return PadAttributes{.mode = read_choice<PadMode>(node, "mode", "constant",
                                                    {"constant", "edge", "reflect", "wrap"}),
                       .value = node.number("value", 0)};
}

/// The list has each axis's `before`, and then each one's `after`.
WEFT_COLD inline void set_pads(const InputView& given, Attributes& attributes) {
  const IntegerList pads{given};
  attributes.get_if<PadAttributes>()->before = pads.part(0, pads.size() / 2);
  attributes.get_if<PadAttributes>()->after = pads.part(pads.size() / 2, pads.size());
}

WEFT_UNIQUE inline constexpr Contract copy_contract{
    .name = "copy",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .infer =
        [](const Problem& problem, int /*output*/) {
          return TensorDesc{problem.input(0).dtype(), problem.input(0).shape(),
                            problem.input(0).layout()};
        },
    .types = keeps_type,
};

WEFT_UNIQUE inline constexpr Contract permute_contract{
    .name = "permute",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PermuteAttributes>,
    .infer = infer_permute,
    .node = {"Transpose", "perm", read_transpose},
    .types = keeps_type,
};

WEFT_UNIQUE inline constexpr Contract slice_contract{
    .name = "slice",
    .inputs = {{.name = "x", .access = Access::some}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<SliceAttributes>,
    .infer = infer_slice,
    .node = {.op = "Slice", .onnx_attributes = "axes ends starts"},
    .shape_operands = {{"starts", 1, set_dims<SliceAttributes, &SliceAttributes::starts>, true},
                       {"ends", 2, set_dims<SliceAttributes, &SliceAttributes::ends>, true},
                       {"axes", 3, set_dims<SliceAttributes, &SliceAttributes::axes>},
                       {"steps", 4, set_dims<SliceAttributes, &SliceAttributes::steps>}},
    .demands_sizes = true,
    .types = keeps_type,
};

// Kernels and tuning keys count on concat and split having at least eight parts, present or not.
WEFT_UNIQUE inline constexpr Contract concat_contract{
    .name = "concat",
    .inputs = {{"x0"},
               {"x1", true},
               {"x2", true},
               {"x3", true},
               {"x4", true},
               {"x5", true},
               {"x6", true},
               {.name = "x7", .optional = true, .repeats = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AxisAttributes>,
    .infer = infer_concat,
    .node = {"Concat", "axis", read_concat},
    .demands_sizes = true,
    .types = {.inputs = {all_types}, .alike = 0xFFFF},
};

WEFT_UNIQUE inline constexpr Contract split_contract{
    .name = "split",
    .inputs = {{.name = "x", .access = Access::some}},
    .outputs = {{"y0"},
                {"y1", true},
                {"y2", true},
                {"y3", true},
                {"y4", true},
                {"y5", true},
                {"y6", true},
                {.name = "y7", .optional = true, .repeats = true}},
    .attributes = &attribute_type<SplitAttributes>,
    .infer = infer_split,
    .node = {.op = "Split",
             .attributes = "axis num_outputs",
             .read = read_split,
             .onnx_attributes = "split"},
    .shape_operands = {{"split", 1, set_part_sizes}},
    .demands_sizes = true,
    .types = keeps_type,
};

WEFT_UNIQUE inline constexpr Contract gather_contract{
    .name = "gather",
    .inputs = {{.name = "x", .access = Access::some}, {"indices"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<AxisAttributes>,
    .infer = infer_gather,
    .node = {"Gather", "axis", read_gather},
    .types = {{all_types, index_types}},
    .locate_fault = locate_gather_fault,
};

WEFT_UNIQUE inline constexpr Contract pad_contract{
    .name = "pad",
    .inputs = {{"x"}, {.name = "value", .optional = true}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PadAttributes>,
    .infer = infer_pad,
    .node = {.op = "Pad",
             .attributes = "mode",
             .read = read_pad,
             .onnx_attributes = "axes pads value"},
    .shape_operands = {{"pads", 1, set_pads, true},
                       {"axes", 3, set_dims<PadAttributes, &PadAttributes::axes>}},
    .demands_sizes = true,
    .types = {.inputs = {all_types}, .alike = 0b11},
};

inline constexpr const char* index_out_of_range = "an index is out of range";

}  // namespace detail
}  // namespace weft
