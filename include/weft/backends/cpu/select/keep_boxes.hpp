// Greedy non-maximum suppression. Threads divide the classes of all the images. A class's kept
// boxes are held one array a coordinate, so that a candidate meets a vector of them at a time.
//
// Most candidates are never reached if few boxes are wanted. So only the best few are sorted at
// first, and more whenever those run out.
#pragma once

#include <cstdint>

#include <weft/backends/cpu/copy/copy_rows.hpp>
#include <weft/backends/cpu/entry.hpp>
#include <weft/backends/cpu/select/ranking.hpp>
#include <weft/ops/select/non_max_suppression.hpp>

namespace weft::detail::WEFT_TARGET {

class BoxKeeper {
 public:
  WEFT_INLINE BoxKeeper(const Problem& problem, std::byte* workspace)
      : problem_{problem},
        boxes_{problem.input(suppression_input::scores).size(2)},
        most_{problem.output(0).size(2)},
        carver_{workspace},
        ranker_{carver_, boxes_},
        candidates_{carver_.take<std::int32_t>(boxes_)},
        scores_{carver_.take(boxes_)},
        low_{carver_.take(most_ + lanes), carver_.take(most_ + lanes)},
        high_{carver_.take(most_ + lanes), carver_.take(most_ + lanes)},
        area_{carver_.take(most_ + lanes)} {}

  [[nodiscard]] WEFT_INLINE Index workspace_bytes() const { return carver_.bytes(); }

  /// Writes one class's line of `kept`, and gives how many boxes it has.
  WEFT_NOINLINE Index keep(Index image, Index label) const noexcept {
    const TensorDesc& desc = problem_.output(0);
    std::int32_t* kept = static_cast<std::int32_t*>(problem_.outputs[0].data) +
                         image * desc.stride(0) + label * desc.stride(1);
    const Index stride = desc.stride(2);
    const SuppressionThresholds thresholds{problem_};
    const Index candidates = find_candidates(image, label, thresholds);
    Index count = 0;
    for (Index next = 0; next < candidates && count < most_;) {
      const Index sorted = smaller(candidates, growth * larger(next, most_));
      const std::uint32_t* order = ranker_.best(candidates, sorted);
      for (; next < sorted && count < most_; ++next) {
        const std::int32_t number = candidates_[order[next]];
        const BoxBounds box{problem_, image, number};
        if (!is_suppressed(box, count, thresholds.iou)) {
          remember(box, count);
          kept[count++ * stride] = number;
        }
      }
    }
    if (stride == 1) {
      __builtin_memset(kept + count, -1, (most_ - count) * sizeof *kept);
    }
    for (Index i = count; stride != 1 && i < most_; ++i) {
      kept[i * stride] = -1;
    }
    return count;
  }

 private:
  /// Each sort is of this many times more candidates than the last, which then costs little extra.
  static constexpr Index growth = 4;

  /// Gives the ranker the scores that pass, and says how many do.
  [[nodiscard]] WEFT_INLINE Index find_candidates(Index image, Index label,
                                                  const SuppressionThresholds& thresholds) const {
    const TensorDesc& desc = problem_.input(suppression_input::scores);
    const float* scores = problem_.input_data<float>(suppression_input::scores) +
                          image * desc.stride(0) + label * desc.stride(1);
    if (desc.stride(2) != 1) {
      copy_rows(scores, {1, boxes_, 0, desc.stride(2)}, scores_, boxes_);
      scores = scores_;
    }
    const Vec least = splat(thresholds.score);
    const unsigned always = thresholds.has_score ? 0 : (1U << lanes) - 1;
    Index found = 0;
    for (Index first = 0; first < boxes_; first += elements_in_mask) {
      const std::uint64_t passing =
          mask_of(boxes_ - first, [&](Index i, int count) WEFT_INLINE_LAMBDA {
            return true_lanes(gather(scores + first + i, 1, count) > least) | always;
          });
      for_each_set_bit(passing, [&](Index i) WEFT_INLINE_LAMBDA {
        scores_[found] = scores[first + i];
        candidates_[found++] = static_cast<std::int32_t>(first + i);
      });
    }
    ranker_.set_numbers(scores_, found, true);
    return found;
  }

  /// By any of the first `count` boxes. The arithmetic is the reference's, so that both agree
  /// however near the threshold it comes.
  [[nodiscard]] WEFT_INLINE bool is_suppressed(const BoxBounds& box, Index count,
                                               float threshold) const {
    for (Index i = 0; i < count; i += lanes) {
      const auto shared_length = [&](int axis) WEFT_INLINE_LAMBDA {
        const Vec low = at_least(load(low_[axis] + i), splat(box.low[axis]));
        const Vec high = at_most(load(high_[axis] + i), splat(box.high[axis]));
        return at_least(high - low, splat(0));
      };
      const Vec intersection = unfused(shared_length(0) * shared_length(1));
      const Vec iou = divide(intersection, splat(box.area) + load(area_ + i) - intersection);
      if (true_lanes(iou > splat(threshold)) != 0) {
        return true;
      }
    }
    return false;
  }

  /// The rest of a vector is empty boxes, which suppress nothing.
  WEFT_INLINE void remember(const BoxBounds& box, Index place) const {
    const auto append = [&](float* array, float value) WEFT_INLINE_LAMBDA {
      if (place % lanes == 0) {
        store(array + place, splat(0));
      }
      array[place] = value;
    };
    for (int axis = 0; axis < 2; ++axis) {
      append(low_[axis], box.low[axis]);
      append(high_[axis], box.high[axis]);
    }
    append(area_, box.area);
  }

  const Problem& problem_;
  Index boxes_;
  Index most_;
  Carver carver_;
  Ranker ranker_;
  std::int32_t* candidates_;  // The boxes whose scores pass.
  float* scores_;             // Of the candidates.
  float* low_[2];
  float* high_[2];
  float* area_;
};

struct KeepBoxesPlan {
  int parts;
  Index bytes_per_part;
};

inline const char* declines_keep_boxes(const Problem& problem) {
  return problem.output(0).count() == 0 ? "no box can be kept" : nullptr;
}

inline void plan_keep_boxes(const Problem& problem, KernelPlan& plan) {
  const TensorDesc& scores = problem.input(suppression_input::scores);
  const auto& state = plan.emplace<KeepBoxesPlan>(
      parts_for(plan.threads, scores.size(0) * scores.size(1), static_cast<double>(scores.count())),
      BoxKeeper{problem, nullptr}.workspace_bytes());
  plan.workspace_bytes = state.parts * state.bytes_per_part;
}

inline RunStatus run_keep_boxes(const Call& call) noexcept {
  const auto& plan = call.plan.state<KeepBoxesPlan>();
  const Index classes = call.output(0).size(1);
  Index count = 0;
  parallel_for(call.executor, plan.parts, call.output(0).size(0) * classes,
               [&](Index begin, Index end, int part) {
                 const BoxKeeper keeper{call, call.workspace + part * plan.bytes_per_part};
                 for (Index line = begin; line < end; ++line) {
                   __atomic_fetch_add(&count, keeper.keep(line / classes, line % classes),
                                      __ATOMIC_RELAXED);
                 }
               });
  *call.output_data<Index>(1) = count;
  return {SuppressionThresholds{call}.fault()};
}

inline constexpr KernelName keep_boxes_name = cpu_name("keep_boxes.f32.greedy");

inline constexpr Kernel keep_boxes_kernels[] = {exact_kernel(
    keep_boxes_name,
    {.declines = declines_keep_boxes, .plan = plan_keep_boxes, .run = run_keep_boxes})};

}  // namespace weft::detail::WEFT_TARGET
