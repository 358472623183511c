// one_hot: y has the axes of `indices` and a new one of `depth` classes. It is values[1] at the
// class that an index names, and values[0] elsewhere. A negative index counts from the end, a real
// one is rounded towards zero, and one that is out of range names no class.
#pragma once

#include <cmath>
#include <cstring>

#include <weft/core/values.hpp>
#include <weft/registry/reference_index.hpp>

namespace weft {

struct OneHotAttributes {
  int axis = -1;  ///< The new one, among those of y.
  Index depth = 0;
};

namespace detail {

inline TensorDesc infer_one_hot(const Problem& problem, int /*output*/) {
  const TensorDesc& indices = problem.input(0);
  const TensorDesc& values = problem.input(1);
  const auto [axis, depth] = problem.attributes<OneHotAttributes>();
  if (indices.dtype() == DType::boolean || values.shape() != Shape{2} || depth < 0) {
    fail({"one_hot: it takes numbers, two values and a depth that is not negative, but got ",
          indices, ", ", values, " and ", depth});
  }
  const int rank = indices.rank() + 1;
  if (axis < -rank || axis >= rank) {
    fail({"one_hot: axis ", axis, " is out of range for a result of ", rank, " axes"});
  }
  Shape shape;
  for (int place = 0, old = 0; place < rank; ++place) {
    shape.push_back(place == (axis + rank) % rank ? depth : indices.size(old++));
  }
  return {values.dtype(), shape};
}

WEFT_COLD inline Attributes read_one_hot(const NodeReader& node) {
  return OneHotAttributes{node.axis(-1)};
}

WEFT_COLD inline void set_one_hot_depth(const InputView& given, Attributes& attributes) {
  const double depth = given.count() == 1 ? value_at(given.desc().dtype(), given.data(), 0) : NAN;
  if (!(std::abs(depth) <= 0x1p53)) {
    fail({"it must be one number up to 2^53, but is ", given.desc()});
  }
  attributes.get_if<OneHotAttributes>()->depth = static_cast<Index>(depth);
}

WEFT_UNIQUE inline constexpr Contract one_hot_contract{
    .name = "one_hot",
    .inputs = {{"indices"}, {"values"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<OneHotAttributes>,
    .infer = infer_one_hot,
    .node = {"OneHot", "axis", read_one_hot},
    .shape_operands = {{"depth", 1, set_one_hot_depth, true}},
    .types = {.inputs = {number_types, all_types}, .alike = 0b10},
};

namespace reference {

inline RunStatus run_one_hot(const Call& call) noexcept {
  const Operand& indices = call.inputs[0];
  const Operand& y = call.outputs[0];
  const int axis = (call.attributes<OneHotAttributes>().axis + y.desc.rank()) % y.desc.rank();
  const Index depth = y.desc.size(axis);
  const Index bytes = size_of(y.desc.dtype());
  const std::byte* off = element_at(call.inputs[1], {0});
  const std::byte* on = element_at(call.inputs[1], {1});
  const Loop<1> each_index = elements_of(indices.desc);
  Shape lines = y.desc.shape();
  lines[axis] = smaller(depth, 1);
  Index position = 0;
  for_each_index({y.desc.dtype(), lines}, [&](const Dims& first) {
    const double given =
        std::trunc(value_at(indices.desc.dtype(), indices.data, each_index.at(position++)[0]));
    const double hot = given < 0 ? given + static_cast<double>(depth) : given;
    std::byte* line = element_at(y, first);
    for (Index i = 0; i < depth; ++i) {
      std::memcpy(line + i * y.desc.stride(axis) * bytes, static_cast<double>(i) == hot ? on : off,
                  bytes);
    }
  });
  return {};
}

inline constexpr Kernel one_hot{
    .name = "one_hot.any.reference", .backend = "reference", .run = run_one_hot};

}  // namespace reference
}  // namespace detail
}  // namespace weft
