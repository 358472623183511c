// Reductions over any set of axes. NaN propagates, and is both the largest and the smallest value.
//   reduce_sum, reduce_mean   an integer sum wraps; an integer mean is rounded towards zero
//   reduce_max, reduce_min    of nothing, the type's lowest or highest value
//   reduce_l2                 the root of the sum of squares
//   reduce_l1                 the sum of magnitudes; an integer one wraps, as the next two do
//   reduce_sum_square         the sum of squares
//   reduce_prod               the product
//   reduce_log_sum            the logarithm of the sum
//   reduce_log_sum_exp        the logarithm of the sum of exponentials, which do not overflow
//   argmax, argmin            an i64: the place among the reduced elements, in row-major order
#pragma once

#include <weft/core/loop.hpp>
#include <weft/maths/ordered_sum.hpp>
#include <weft/ops/elementwise/definition.hpp>
#include <weft/registry/contract.hpp>
#include <weft/registry/integer_list.hpp>

namespace weft {

struct ReduceAttributes {
  Dims axes = {};                ///< None means all.
  bool keep_dims = true;         ///< Whether the reduced axes stay, with size 1.
  bool last_index = false;       ///< Whether argmax and argmin take the last of equals.
  bool none_means_none = false;  ///< With no axes, each element is then reduced alone.
};

namespace detail {

enum class Reduction : std::uint8_t {
  sum,
  mean,
  largest,
  smallest,
  l2,
  argmax,
  argmin,
  l1,
  sum_square,
  product,
  log_sum,
  log_sum_exp
};

WEFT_INLINE constexpr const char* name_of(Reduction reduction) {
  constexpr const char* names[] = {"reduce_sum",  "reduce_mean",    "reduce_max",
                                   "reduce_min",  "reduce_l2",      "argmax",
                                   "argmin",      "reduce_l1",      "reduce_sum_square",
                                   "reduce_prod", "reduce_log_sum", "reduce_log_sum_exp"};
  return names[static_cast<int>(reduction)];
}

WEFT_INLINE constexpr bool gives_index(Reduction reduction) {
  return reduction == Reduction::argmax || reduction == Reduction::argmin;
}
WEFT_INLINE constexpr bool seeks_largest(Reduction reduction) {
  return reduction == Reduction::largest || reduction == Reduction::argmax;
}
WEFT_INLINE constexpr bool seeks_smallest(Reduction reduction) {
  return reduction == Reduction::smallest || reduction == Reduction::argmin;
}

/// Whether Precision::reproducible computes it in FP32, as ordered_reduction() does.
WEFT_INLINE constexpr bool has_order(Reduction reduction) {
  return reduction == Reduction::sum || reduction == Reduction::mean ||
         reduction == Reduction::l1 || reduction == Reduction::sum_square;
}

/// What is added to a largest or a smallest value. Which of two zeros wins depends on the order, so
/// for Precision::reproducible both give +0.
WEFT_INLINE double zero_for_extremes(const Problem& problem) {
  return problem.is_reproducible() ? 0.0 : -0.0;
}

/// For the reference and the kernel, which differ only in their Line: see maths/ordered_sum.hpp.
template <class Line>
WEFT_INLINE auto ordered_reduction(Reduction reduction, const Line& line) {
  const auto sum = line.sum([reduction](const auto& x) WEFT_INLINE_LAMBDA {
    return reduction == Reduction::l1 ? abs(x) : reduction == Reduction::sum_square ? x * x : x;
  });
  return reduction == Reduction::mean ? sum / line.length : sum;
}

/// A bit for each reduced axis of a valid problem.
WEFT_INLINE unsigned reduced_axes(const Problem& problem) {
  const auto& attributes = problem.attributes<ReduceAttributes>();
  const int rank = problem.input(0).rank();
  unsigned axes = attributes.axes.rank() == 0 && !attributes.none_means_none ? (1U << rank) - 1 : 0;
  for (int i = 0; i < attributes.axes.rank(); ++i) {
    axes |= 1U << (attributes.axes[i] + rank) % rank;
  }
  return axes;
}

/// A valid problem as a loop over the results, with x's and y's strides, and one over what each
/// reduces. Both follow x's memory, unless the order of the second is to be kept.
struct ReduceShape {
  Loop<2> kept;
  Loop<1> reduced;

  WEFT_INLINE ReduceShape(const Problem& problem, bool keeps_order) {
    const TensorDesc& x = problem.input(0);
    const TensorDesc& y = problem.output(0);
    const unsigned axes = reduced_axes(problem);
    for_each_axis_by_stride(x, [&](int axis) WEFT_INLINE_LAMBDA {
      if ((axes >> axis & 1) == 0) {
        const int dropped =
            y.rank() == x.rank() ? 0 : __builtin_popcount(axes & ((1U << axis) - 1));
        kept.add(x.size(axis), {x.stride(axis), y.stride(axis - dropped)});
      } else if (!keeps_order) {
        reduced.add(x.size(axis), {x.stride(axis)});
      }
    });
    for (int axis = 0; keeps_order && axis < x.rank(); ++axis) {
      if ((axes >> axis & 1) != 0) {
        reduced.add(x.size(axis), {x.stride(axis)});
      }
    }
  }
};

WEFT_NOINLINE inline TensorDesc infer_reduce(Reduction reduction, const Problem& problem) {
  const char* op = name_of(reduction);
  const TensorDesc& x = problem.input(0);
  const auto& attributes = problem.attributes<ReduceAttributes>();
  if (x.dtype() == DType::boolean && !seeks_largest(reduction) && !seeks_smallest(reduction)) {
    fail({op, ": it takes numbers, but got ", x});
  }
  check_distinct_axes(op, attributes.axes, x);
  const unsigned axes = reduced_axes(problem);
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_reduced = (axes >> axis & 1) != 0;
    if (is_reduced && x.size(axis) == 0 && gives_index(reduction)) {
      fail({op, ": axis ", axis, " of ", x, " is empty, so it has no index to give"});
    }
    if (!is_reduced || attributes.keep_dims) {
      shape.push_back(is_reduced ? 1 : x.size(axis));
    }
  }
  return {gives_index(reduction) ? DType::i64 : x.dtype(), shape,
          shape.rank() == x.rank() ? x.layout() : Layout::plain};
}

WEFT_COLD inline Attributes read_reduce(const NodeReader& node) {
  return ReduceAttributes{.keep_dims = node.flag("keepdims", true),
                          .none_means_none = node.flag("noop_with_empty_axes")};
}

WEFT_COLD inline Attributes read_arg_reduce(const NodeReader& node) {
  return ReduceAttributes{.axes = node.axis(0),
                          .keep_dims = node.flag("keepdims", true),
                          .last_index = node.flag("select_last_index")};
}

/// ArgMax and ArgMin have their one axis as an attribute, and the others their axes as an input.
constexpr NodeForm reduce_node(Reduction reduction) {
  constexpr const char* names[] = {"ReduceSum",  "ReduceMean",   "ReduceMax",
                                   "ReduceMin",  "ReduceL2",     "ArgMax",
                                   "ArgMin",     "ReduceL1",     "ReduceSumSquare",
                                   "ReduceProd", "ReduceLogSum", "ReduceLogSumExp"};
  const char* op = names[static_cast<int>(reduction)];
  return gives_index(reduction)
             ? NodeForm{op, "axis keepdims select_last_index", read_arg_reduce, 1}
             : NodeForm{.op = op,
                        .attributes = "keepdims noop_with_empty_axes",
                        .read = read_reduce,
                        .onnx_attributes = "axes"};
}

template <Reduction reduction>
WEFT_UNIQUE inline constexpr Contract reduce_contract{
    .name = name_of(reduction),
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<ReduceAttributes>,
    .infer = [](const Problem& problem,
                int /*output*/) { return infer_reduce(reduction, problem); },
    .node = reduce_node(reduction),
    .shape_operands = {{"axes", 1, set_dims<ReduceAttributes, &ReduceAttributes::axes>}},
    .types = {.inputs = {seeks_largest(reduction) || seeks_smallest(reduction) ? all_types
                                                                               : number_types},
              .outputs = {gives_index(reduction) ? DType::i64 : DType::none}},
};

}  // namespace detail
}  // namespace weft
