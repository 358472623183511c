// unique: the distinct entries of x along an axis, with where each first is, which of them each
// entry of x is, and how often each occurs. Entries compare element by element, in the order of
// ops/select/order.hpp.
//
// group_equal finds all that, in vectors as long as the axis, and counts the groups. Slices and a
// gather then make the results.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include <weft/ops/select/nonzero.hpp>
#include <weft/ops/select/order.hpp>

namespace weft {

struct UniqueAttributes {
  std::optional<int> axis = {};  ///< Without one, x is taken as a vector.
  bool sorted = true;            ///< Or else they are in the order in which they first occur.
};

namespace detail {

inline int grouped_axis(const Problem& problem) {
  return problem.attributes<UniqueAttributes>().axis.value_or(0);
}

inline TensorDesc infer_group_equal(const Problem& problem, int output) {
  const TensorDesc& x = problem.input(0);
  const int axis = checked_axis("group_equal", grouped_axis(problem), x);
  return {DType::i64, output == 3 ? Shape{} : Shape{x.size(axis)}};
}

inline double group_equal_cost(const Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const int axis = grouped_axis(problem);
  return (1 + count_without_axis(x, axis)) * sorting_steps(x.size(axis));
}

/// `firsts` and `sizes` have zeros after the first `count`.
WEFT_UNIQUE inline constexpr Contract group_equal_contract{
    .name = "group_equal",
    .inputs = {{"x"}},
    .outputs = {{"firsts"}, {"groups"}, {"sizes"}, {"count"}},
    .attributes = &attribute_type<UniqueAttributes>,
    .infer = infer_group_equal,
    .cost = group_equal_cost,
    .types = {.inputs = {all_types},
              .result = [](const void* /*attributes*/,
                           const DType* /*inputs*/) { return DType::i64; }},
};

WEFT_COLD inline Attributes read_unique(const NodeReader& node) {
  return UniqueAttributes{read_optional_axis(node), node.flag("sorted", true)};
}

WEFT_COLD inline std::vector<Value> compose_unique(Composer& graph, const Composite& node) {
  const std::optional<int> axis = node.attributes<UniqueAttributes>().axis;
  const Value x = as_vector_unless(graph, node.inputs[0], axis);
  const std::vector<Value> found = graph.add_all("group_equal", {x}, node.given_attributes, 4);
  const auto for_each_group = [&](Value padded) {
    return graph.add("slice", {padded, graph.integers({0}), found[3]});
  };
  const Value firsts = for_each_group(found[0]);
  const Value y = graph.add("gather", {x, firsts}, AxisAttributes{axis.value_or(0)});
  return {y, firsts, found[1], node.outputs > 3 ? for_each_group(found[2]) : Value{}};
}

WEFT_UNIQUE inline constexpr Contract unique_contract{
    .name = "unique",
    .inputs = {{"x"}},
    .outputs = {{"y"},
                {.name = "indices", .optional = true},
                {.name = "inverse_indices", .optional = true},
                {.name = "counts", .optional = true}},
    .attributes = &attribute_type<UniqueAttributes>,
    .node = {"Unique", "axis sorted", read_unique},
    .compose = compose_unique,
};

namespace reference {

/// The workspace has a key for each element, and two indices for each entry.
inline void plan_group_equal(const Problem& problem, KernelPlan& plan) {
  const Index words = problem.input(0).count() + 2 * problem.output(0).count();
  plan.workspace_bytes = checked_product(words, sizeof(Index));
}

/// Writes the keys of each entry one after another.
inline void write_entry_keys(const Operand& x, int along, std::uint64_t* keys) {
  Loop<1> elements;
  elements.add(x.desc.size(along), {x.desc.stride(along)});
  for (int axis = 0; axis < x.desc.rank(); ++axis) {
    if (axis != (along + x.desc.rank()) % x.desc.rank()) {
      elements.add(x.desc.size(axis), {x.desc.stride(axis)});
    }
  }
  for (Index i = 0; i < x.desc.count(); ++i) {
    keys[i] = sort_key(x.desc.dtype(), x.data, elements.at(i)[0]);
  }
}

inline RunStatus run_group_equal(const Call& call) noexcept {
  const Index entries = call.output(0).count();
  const Index width = call.input(0).count() / larger(entries, 1);
  auto* keys = reinterpret_cast<std::uint64_t*>(call.workspace);
  Index* ascending = reinterpret_cast<Index*>(call.workspace) + entries * width;
  Index* first_equal = ascending + entries;  // For each entry.
  write_entry_keys(call.inputs[0], grouped_axis(call), keys);

  const auto compare = [&](Index a, Index b) {
    return std::lexicographical_compare_three_way(keys + a * width, keys + (a + 1) * width,
                                                  keys + b * width, keys + (b + 1) * width);
  };
  std::iota(ascending, ascending + entries, 0);
  std::sort(ascending, ascending + entries, [&](Index a, Index b) {
    const auto order = compare(a, b);
    return std::is_eq(order) ? a < b : std::is_lt(order);
  });
  for (Index i = 0; i < entries; ++i) {
    const bool is_new = i == 0 || std::is_neq(compare(ascending[i - 1], ascending[i]));
    first_equal[ascending[i]] = is_new ? ascending[i] : first_equal[ascending[i - 1]];
  }

  const auto vector_of = [&](int output) {
    return [&call, output](Index i) -> Index& {
      return call.output_data<Index>(output)[i * call.output(output).stride(0)];
    };
  };
  const auto firsts = vector_of(0);
  const auto groups = vector_of(1);
  const auto sizes = vector_of(2);
  Index count = 0;
  for (Index i = 0; i < entries; ++i) {
    firsts(i) = sizes(i) = 0;
    const Index entry = call.attributes<UniqueAttributes>().sorted ? ascending[i] : i;
    if (first_equal[entry] == entry) {
      firsts(count) = entry;
      groups(entry) = count++;
    }
    groups(entry) = groups(first_equal[entry]);
    ++sizes(groups(entry));
  }
  *call.output_data<Index>(3) = count;
  return {};
}

inline constexpr Kernel group_equal{.name = "group_equal.any.reference",
                                    .backend = "reference",
                                    .plan = plan_group_equal,
                                    .run = run_group_equal};

}  // namespace reference
}  // namespace detail
}  // namespace weft
