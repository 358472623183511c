// The view that an einsum is made of. A composition knows no ranks, so this is told by label what
// to do with the axes, and counts them when it gets a tensor.
//
//   from    to
//   ij      ji       moves axes
//   ii      i        takes a diagonal
//   i       1i1      adds axes of size 1; a 1 in `from` drops one
//   .ijk    .i(jk)   merges axes, which must be contiguous
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include <weft/core/transform.hpp>
#include <weft/ops/linalg/equation.hpp>
#include <weft/registry/contract.hpp>
#include <weft/registry/integer_list.hpp>

namespace weft::detail {

inline constexpr char unit_label = '1';

struct RelabelAttributes {
  std::string from = {};
  std::string to = {};
  /// If given, the sizes that the merged axes must have, which are the other factor's.
  Dims merged_sizes = {};
};

/// The first of a label's axes. The ellipsis has `spread` of them.
inline int axis_of_place(std::string_view term, std::size_t place, int spread) {
  return static_cast<int>(place) + (term.find(ellipsis) < place ? spread - 1 : 0);
}

/// Adds a label's axes to a view. Where the term repeats it, a step goes along all those at once.
inline void add_labelled_axes(const TensorDesc& x, std::string_view term, char label, Shape& shape,
                              Strides& strides) {
  const int spread = x.rank() - static_cast<int>(term.size()) + 1;
  const int first = axis_of_place(term, term.find(label), spread);
  for (int axis = first; axis < first + (label == ellipsis ? spread : 1); ++axis) {
    shape.push_back(x.size(axis));
    strides.push_back(x.stride(axis));
  }
  for (std::size_t place = term.find(label) + 1; place < term.size(); ++place) {
    const int axis = axis_of_place(term, place, spread);
    if (term[place] == label && x.size(axis) != x.size(first)) {
      fail({"einsum: ", spelt_term(term), " takes a diagonal of ", x, ", whose sizes differ"});
    }
    strides[strides.rank() - 1] += term[place] == label ? x.stride(axis) : 0;
  }
}

inline TensorDesc infer_relabelled(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto& [from, to, merged_sizes] = problem.attributes<RelabelAttributes>();
  const Index named = std::ssize(from) - (has_label(from, ellipsis) ? 1 : 0);
  if (has_label(from, ellipsis) ? x.rank() < named : x.rank() != named) {
    fail({"einsum: the term ", spelt_term(from), " does not have the axes of ", x});
  }
  Shape shape;  // With `strides`, the view before any axes are added or merged.
  Strides strides;
  Shape result;
  int taken = 0;  // How many of its axes the result has.
  bool is_merging = false;
  for (const char label : to) {
    if (label == unit_label) {
      result.push_back(1);
    } else if (label == '(') {
      is_merging = true;
    } else if (label == ')') {
      const Shape merged{std::span{shape.begin() + taken, shape.end()}};
      if (merged_sizes.rank() != 0 && merged != merged_sizes) {
        fail({"einsum: the summed axes of ", spelt_term(from), " have sizes ", merged,
              ", but the other operand's have ", merged_sizes});
      }
      result.push_back(TensorDesc{x.dtype(), merged}.count());
      taken = shape.rank();
      is_merging = false;
    } else if (has_label(from, label)) {
      add_labelled_axes(x, from, label, shape, strides);
      for (; !is_merging && taken < shape.rank(); ++taken) {
        result.push_back(shape[taken]);
      }
    }
  }
  return reshaped({x.dtype(), shape, strides}, result, Layout::plain);
}

WEFT_UNIQUE inline constexpr Contract einsum_view{
    .name = "einsum_view",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<RelabelAttributes>,
    .infer = infer_relabelled,
    .shape_operands = {{"merged_sizes", 1,
                        set_dims<RelabelAttributes, &RelabelAttributes::merged_sizes>}},
    .is_view = true,
    .types = keeps_type,
};

}  // namespace weft::detail
