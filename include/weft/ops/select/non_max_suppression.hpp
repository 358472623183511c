// non_max_suppression: for each image and class, goes through the boxes from the highest score
// down, and keeps each one whose intersection over union (IoU) with every box kept so far is at
// most a threshold. The result has a row (image, class, box) for each.
//
// Its shape depends on data, so it is two operators, with the end of a segment between them:
//
//   boxes [images, n, 4]        -->  keep_boxes --> kept [images, classes, most] -|-> list_boxes
//   scores [images, classes, n]                     count                         |
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <weft/core/unfused.hpp>
#include <weft/ops/select/nonzero.hpp>
#include <weft/ops/select/order.hpp>

namespace weft {

struct SuppressionAttributes {
  Index most_per_class = 0;
  /// Whether a box is (x, y, width, height) about its centre, or else two opposite corners.
  bool centered = false;
};

namespace detail {

/// The inputs of keep_boxes.
namespace suppression_input {
inline constexpr int boxes = 0;
inline constexpr int scores = 1;
inline constexpr int iou_threshold = 2;
inline constexpr int score_threshold = 3;
}  // namespace suppression_input

/// A box between its least and greatest coordinates. The area is NaN if any of those is.
struct BoxBounds {
  float low[2] = {};
  float high[2] = {};
  float area = 0;

  WEFT_INLINE BoxBounds(const Problem& problem, Index image, Index box) {
    const TensorDesc& desc = problem.input(suppression_input::boxes);
    const float* given = problem.input_data<float>(suppression_input::boxes) +
                         image * desc.stride(0) + box * desc.stride(1);
    for (int axis = 0; axis < 2; ++axis) {
      const float first = given[axis * desc.stride(2)];
      const float second = given[(axis + 2) * desc.stride(2)];
      if (problem.attributes<SuppressionAttributes>().centered) {
        low[axis] = first - unfused(second / 2);
        high[axis] = first + unfused(second / 2);
      } else {
        low[axis] = first < second ? first : second;
        high[axis] = first < second ? second : first;
      }
    }
    area = unfused((high[0] - low[0]) * (high[1] - low[1]));
  }
};

/// An empty threshold counts as none.
struct SuppressionThresholds {
  float iou = 0;
  bool has_score = false;
  float score = 0;

  WEFT_INLINE explicit SuppressionThresholds(const Problem& problem)
      : has_score{problem.input(suppression_input::score_threshold).count() != 0} {
    if (problem.input(suppression_input::iou_threshold).count() != 0) {
      iou = *problem.input_data<float>(suppression_input::iou_threshold);
    }
    if (has_score) {
      score = *problem.input_data<float>(suppression_input::score_threshold);
    }
  }

  [[nodiscard]] WEFT_INLINE const char* fault() const {
    return iou >= 0 && iou <= 1 ? nullptr : "iou_threshold is not between 0 and 1";
  }
};

inline TensorDesc infer_keep_boxes(const Problem& problem, int output) {
  const TensorDesc& boxes = problem.input(suppression_input::boxes);
  const TensorDesc& scores = problem.input(suppression_input::scores);
  if (boxes.dtype() != DType::f32 || scores.dtype() != DType::f32 || scores.rank() != 3 ||
      boxes.shape() != Shape{scores.size(0), scores.size(2), 4} || scores.size(2) > INT32_MAX) {
    fail({"keep_boxes: it takes f32[images, n, 4] and f32[images, classes, n] with n below 2^31, ",
          "but boxes is ", boxes, " and scores is ", scores});
  }
  for (const Operand& threshold : problem.inputs.subspan(suppression_input::iou_threshold)) {
    if (threshold.desc.present() &&
        (threshold.desc.dtype() != DType::f32 || threshold.desc.count() > 1)) {
      fail({"keep_boxes: a threshold must be one f32, but is ", threshold.desc});
    }
  }
  if (output == 1) {
    return {DType::i64, Shape{}};
  }
  const Index most = larger(problem.attributes<SuppressionAttributes>().most_per_class, 0);
  return {DType::i32, {scores.size(0), scores.size(1), smaller(most, scores.size(2))}};
}

/// Each box is sorted, and compared with those that are kept.
inline double keep_boxes_cost(const Problem& problem) {
  const Index boxes = problem.input(suppression_input::scores).size(2);
  const auto most = static_cast<double>(larger(problem.output(0).size(2), 1));
  return static_cast<double>(boxes) * (1 + sorting_steps(boxes) / most);
}

inline TensorDesc infer_list_boxes(const Problem& problem, int /*output*/) {
  const TensorDesc& kept = problem.input(0);
  if (kept.dtype() != DType::i32 || kept.rank() != 3) {
    fail({"list_boxes: it takes i32[images, classes, most], but kept is ", kept});
  }
  return {DType::i64, {problem.attributes<CountAttributes>().count, 3}};
}

WEFT_COLD inline void set_most_per_class(const InputView& given, Attributes& attributes) {
  attributes.get_if<SuppressionAttributes>()->most_per_class =
      given.count() == 0 ? 0 : only_index(given);
}

/// `kept` has each class's boxes, best first, and then -1.
WEFT_UNIQUE inline constexpr Contract keep_boxes_contract{
    .name = "keep_boxes",
    .inputs = {{"boxes"},
               {"scores"},
               {.name = "iou_threshold", .optional = true},
               {.name = "score_threshold", .optional = true}},
    .outputs = {{"kept"}, {"count"}},
    .attributes = &attribute_type<SuppressionAttributes>,
    .infer = infer_keep_boxes,
    .shape_operands = {{"max_output_boxes_per_class", 2, set_most_per_class}},
    .cost = keep_boxes_cost,
    .types = {.inputs = {only(DType::f32)}, .alike = 0b1111, .outputs = {DType::i32, DType::i64}},
};

WEFT_UNIQUE inline constexpr Contract list_boxes_contract{
    .name = "list_boxes",
    .inputs = {{"kept"}},
    .outputs = {{"selected"}},
    .attributes = &attribute_type<CountAttributes>,
    .infer = infer_list_boxes,
    .shape_operands = {counted},
    .types = {.inputs = {only(DType::i32)}, .outputs = {DType::i64}},
};

WEFT_COLD inline Attributes read_suppression(const NodeReader& node) {
  return SuppressionAttributes{
      .centered = numbered("center_point_box", node.integer("center_point_box", 0), true)};
}

WEFT_COLD inline std::vector<Value> compose_suppression(Composer& graph, const Composite& node) {
  std::vector<Value> inputs = node.inputs;
  inputs.push_back(node.shape_operands[0]);
  return {graph.add("list_boxes", graph.add_all("keep_boxes", inputs, node.given_attributes, 2))};
}

WEFT_UNIQUE inline constexpr Contract non_max_suppression_contract{
    .name = "non_max_suppression",
    .inputs = {{"boxes"},
               {"scores"},
               {.name = "iou_threshold", .optional = true},
               {.name = "score_threshold", .optional = true}},
    .outputs = {{"selected"}},
    .attributes = &attribute_type<SuppressionAttributes>,
    .node = {"NonMaxSuppression", "center_point_box", read_suppression},
    .shape_operands = {keep_boxes_contract.shape_operands[0]},
    .compose = compose_suppression,
};

namespace reference {

/// In FP32, because which side of the threshold it is on must be the same in every kernel.
inline float intersection_over_union(const BoxBounds& a, const BoxBounds& b) {
  float intersection = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const float low = a.low[axis] < b.low[axis] ? b.low[axis] : a.low[axis];
    const float high = a.high[axis] < b.high[axis] ? a.high[axis] : b.high[axis];
    intersection = unfused(intersection * (high > low ? high - low : 0));
  }
  return intersection / (a.area + b.area - intersection);
}

inline void plan_keep_boxes(const Problem& problem, KernelPlan& plan) {
  const Index boxes = problem.input(suppression_input::scores).size(2);
  plan.workspace_bytes = problem.output(0).count() == 0 ? 0 : boxes * sizeof(KeyedIndex);
}

/// Gives how many it keeps. Those move to the front of the candidates.
inline Index keep_boxes_of_class(const Call& call, Index image, Index label) {
  const SuppressionThresholds thresholds{call};
  const auto scores = call.input_view<float>(suppression_input::scores);
  const auto kept = call.output_view<std::int32_t>(0);
  auto* candidates = reinterpret_cast<KeyedIndex*>(call.workspace);
  Index candidate_count = 0;
  for (Index box = 0; box < scores.desc().size(2); ++box) {
    const float score = scores(image, label, box);
    if (!thresholds.has_score || score > thresholds.score) {
      candidates[candidate_count++] = {~sort_key(DType::f32, &score, 0), box};
    }
  }
  std::sort(candidates, candidates + candidate_count);

  const Index most = kept.desc().size(2);
  Index count = 0;
  for (Index i = 0; i < candidate_count && count < most; ++i) {
    const BoxBounds box{call, image, candidates[i].index};
    const auto suppresses = [&](const KeyedIndex& better) {
      return intersection_over_union(box, {call, image, better.index}) > thresholds.iou;
    };
    if (std::none_of(candidates, candidates + count, suppresses)) {
      candidates[count++] = candidates[i];
    }
  }
  for (Index i = 0; i < most; ++i) {
    kept(image, label, i) = static_cast<std::int32_t>(i < count ? candidates[i].index : -1);
  }
  return count;
}

inline RunStatus run_keep_boxes(const Call& call) noexcept {
  const TensorDesc& kept = call.output(0);
  Index count = 0;
  for (Index line = 0; line * kept.size(2) < kept.count(); ++line) {
    count += keep_boxes_of_class(call, line / kept.size(1), line % kept.size(1));
  }
  *call.output_data<Index>(1) = count;
  return {SuppressionThresholds{call}.fault()};
}

inline RunStatus run_list_boxes(const Call& call) noexcept {
  const TensorDesc& kept = call.input(0);
  const TensorDesc& selected = call.output(0);
  Index row = 0;
  for (Index line = 0; line * kept.size(2) < kept.count(); ++line) {
    const Index image = line / kept.size(1);
    const Index label = line % kept.size(1);
    const auto* boxes =
        reinterpret_cast<const std::int32_t*>(element_at(call.inputs[0], {image, label, 0}));
    for (Index i = 0; i < kept.size(2) && boxes[i * kept.stride(2)] >= 0; ++i, ++row) {
      if (row == selected.size(0)) {
        return {count_differs};
      }
      Index* to = call.output_data<Index>(0) + row * selected.stride(0);
      to[0] = image;
      to[selected.stride(1)] = label;
      to[2 * selected.stride(1)] = boxes[i * kept.stride(2)];
    }
  }
  return {row == selected.size(0) ? nullptr : count_differs};
}

inline constexpr Kernel keep_boxes{.name = "keep_boxes.f32.reference",
                                   .backend = "reference",
                                   .plan = plan_keep_boxes,
                                   .run = run_keep_boxes};
inline constexpr Kernel list_boxes{
    .name = "list_boxes.i32.reference", .backend = "reference", .run = run_list_boxes};

}  // namespace reference
}  // namespace detail
}  // namespace weft
