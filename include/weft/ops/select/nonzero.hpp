// nonzero: the places of the elements that are not zero, in row-major order, as one row for each
// axis. Its shape depends on data, so it is two operators, with the end of a segment between them:
//
//   x --> count_nonzero --> count -|-> locate_nonzero --> [rank, count]
//
// compress, which keeps the entries of x along an axis where a condition holds, gathers by it.
#pragma once

#include <optional>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/ops/copy/copy.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/single_index.hpp>

namespace weft {

/// For an operator that lists what another has counted.
struct CountAttributes {
  Index count = 0;
};

struct CompressAttributes {
  std::optional<int> axis = {};  ///< Without one, x is taken as a vector.
};

namespace detail {

inline constexpr ShapeOperand counted{"count", 1,
                                      set_index<CountAttributes, &CountAttributes::count>, true};

inline constexpr const char* count_differs = "count is not the number that there are";

inline TensorDesc infer_count_nonzero(const Problem& /*problem*/, int /*output*/) {
  return {DType::i64, Shape{}};
}

inline TensorDesc infer_locate_nonzero(const Problem& problem, int /*output*/) {
  return {DType::i64, {problem.input(0).rank(), problem.attributes<CountAttributes>().count}};
}

WEFT_UNIQUE inline constexpr Contract count_nonzero_contract{
    .name = "count_nonzero",
    .inputs = {{"x"}},
    .outputs = {{"count"}},
    .infer = infer_count_nonzero,
    .types = {.inputs = {all_types}, .outputs = {DType::i64}},
};

WEFT_UNIQUE inline constexpr Contract locate_nonzero_contract{
    .name = "locate_nonzero",
    .inputs = {{"x"}},
    .outputs = {{"places"}},
    .attributes = &attribute_type<CountAttributes>,
    .infer = infer_locate_nonzero,
    .shape_operands = {counted},
    .types = {.inputs = {all_types}, .outputs = {DType::i64}},
};

WEFT_COLD inline std::vector<Value> compose_nonzero(Composer& graph, const Composite& node) {
  return {graph.add("locate_nonzero", {node.inputs[0], graph.add("count_nonzero", node.inputs)})};
}

WEFT_UNIQUE inline constexpr Contract nonzero_contract{
    .name = "nonzero",
    .inputs = {{"x"}},
    .outputs = {{"places"}},
    .node = {"NonZero"},
    .compose = compose_nonzero,
};

WEFT_COLD inline std::optional<int> read_optional_axis(const NodeReader& node) {
  return node.has("axis") ? std::optional{node.axis(0)} : std::nullopt;
}

WEFT_COLD inline Value as_vector_unless(Composer& graph, Value x, std::optional<int> axis) {
  return axis ? x : graph.add("reshape", {x, graph.integers({-1})});
}

WEFT_COLD inline Attributes read_compress(const NodeReader& node) {
  return CompressAttributes{read_optional_axis(node)};
}

WEFT_COLD inline std::vector<Value> compose_compress(Composer& graph, const Composite& node) {
  const std::optional<int> axis = node.attributes<CompressAttributes>().axis;
  const Value places = graph.add("nonzero", {node.inputs[1]});
  const Value kept = graph.add("squeeze", {places, graph.integers({0})});
  return {graph.add("gather", {as_vector_unless(graph, node.inputs[0], axis), kept},
                    AxisAttributes{axis.value_or(0)})};
}

WEFT_UNIQUE inline constexpr Contract compress_contract{
    .name = "compress",
    .inputs = {{"x"}, {"condition"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CompressAttributes>,
    .node = {"Compress", "axis", read_compress},
    .compose = compose_compress,
};

namespace reference {

/// Calls `visit(place, how many came before)`, and gives how many there are.
template <class Visit>
Index for_each_nonzero(const Operand& x, const Visit& visit) {
  Index found = 0;
  for_each_index(x.desc, [&](const Dims& index) {
    if (value_at(x.desc.dtype(), element_at(x, index), 0) != 0) {
      visit(index, found++);
    }
  });
  return found;
}

inline RunStatus run_count_nonzero(const Call& call) noexcept {
  *call.output_data<Index>(0) =
      for_each_nonzero(call.inputs[0], [](const Dims& /*place*/, Index /*column*/) {});
  return {};
}

inline RunStatus run_locate_nonzero(const Call& call) noexcept {
  const Index count = call.output(0).size(1);
  const Index found = for_each_nonzero(call.inputs[0], [&](const Dims& place, Index column) {
    for (int axis = 0; column < count && axis < place.rank(); ++axis) {
      set_integer_at(DType::i64, element_at(call.outputs[0], {axis, column}), 0, place[axis]);
    }
  });
  return {found == count ? nullptr : count_differs};
}

inline constexpr Kernel count_nonzero{
    .name = "count_nonzero.any.reference", .backend = "reference", .run = run_count_nonzero};
inline constexpr Kernel locate_nonzero{
    .name = "locate_nonzero.any.reference", .backend = "reference", .run = run_locate_nonzero};

}  // namespace reference
}  // namespace detail
}  // namespace weft
