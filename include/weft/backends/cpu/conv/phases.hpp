// A transposed convolution as plain ones. With a stride of s, every s-th output along an axis takes
// the same taps, so each such phase is a convolution of x with those taps in reverse, at stride 1.
// No zeros are put between the pixels of x, and none are multiplied.
#pragma once

#include <weft/backends/cpu/conv/algorithm.hpp>

namespace weft::detail::WEFT_TARGET {

/// Keeps the taps of one phase along an axis, in reverse.
WEFT_INLINE void keep_taps(Filters& w, int axis, const Window& window, Index first) {
  Extent& taps = w.along[axis];
  const Index count = divide_up(taps.size - first, window.period());
  w.origin += (first + (count - 1) * window.period()) * taps.stride;
  taps = {count, count == 1 ? 0 : -window.period() * taps.stride};
}

/// The sets of taps, which depend on the weights and the attributes alone. Conv has one.
class FilterPhases {
 public:
  WEFT_NOINLINE FilterPhases(const Problem& problem, bool transposed)
      : whole_{problem, transposed}, transposed_{transposed} {
    for (int i = 0; i < 3; ++i) {
      windows_[i] = Window::of(problem.attributes<ConvAttributes>(), problem.input(ConvInput::w),
                               static_cast<SpatialAxis>(i), 1, whole_.along[i].size);
      count_ *= transposed ? windows_[i].phases() : 1;
    }
  }

  [[nodiscard]] WEFT_INLINE Index count() const { return count_; }

  [[nodiscard]] WEFT_NOINLINE Filters operator[](Index number) const {
    Filters w = whole_;
    for (int axis = 2; axis >= 0 && transposed_; number /= windows_[axis--].phases()) {
      keep_taps(w, axis, windows_[axis], number % windows_[axis].phases());
    }
    return w;
  }

 private:
  Filters whole_;
  Window windows_[3];
  bool transposed_;
  Index count_ = 1;
};

/// One phase of the outputs.
struct Phase {
  Conv conv;
  Index filters = 0;  ///< Its number among the FilterPhases, or -1 if no tap reaches it.

  WEFT_INLINE static Index count(const Conv& whole) {
    Index count = 1;
    for (int axis = 0; axis < 3; ++axis) {
      count *= count_along(whole, axis);
    }
    return count;
  }

  WEFT_NOINLINE Phase(const Conv& whole, Index number) : conv{whole} {
    Index place = 1;
    for (int axis = 2; axis >= 0; number /= count_along(whole, axis--)) {
      const Index tap = narrow(axis, whole.windows[axis], number % count_along(whole, axis));
      filters = tap < 0 || filters < 0 ? -1 : filters + tap * place;
      place *= whole.windows[axis].phases();
    }
  }

 private:
  WEFT_INLINE static Index count_along(const Conv& whole, int axis) {
    return smaller(whole.windows[axis].stride, whole.y.along[axis].size);
  }

  /// Keeps the outputs from `first` on, a stride apart. Gives the first tap that reaches them.
  WEFT_INLINE Index narrow(int axis, const Window& window, Index first) {
    const auto thin = [&](Extent& along, Index& origin) {
      const Index count = divide_up(larger(along.size - first, 0), window.stride);
      origin += first * along.stride;
      along = {count, count <= 1 ? 0 : along.stride * window.stride};
    };
    thin(conv.y.along[axis], conv.y_origin);
    thin(conv.residual.along[axis], conv.residual_origin);
    for (Index tap = 0; tap < window.phases(); ++tap) {
      if (const Index distance = first - window.source(0, tap); distance % window.stride == 0) {
        keep_taps(conv.w, axis, window, tap);
        const Index taps = conv.w.along[axis].size;
        conv.windows[axis] = {.taps = taps,
                              .stride = 1,
                              .dilation = window.shift(),
                              .pad_before = (taps - 1) * window.shift() - distance / window.stride,
                              .padded_size = 0};
        return tap;
      }
    }
    return -1;
  }
};

/// Calls `visit(conv, filters)` as for each Phase. A plain convolution is its own only one.
template <class Visit>
WEFT_INLINE void for_each_phase(const Conv& whole, bool transposed, const Visit& visit) {
  if (!transposed) {
    return visit(whole, 0);
  }
  for (Index i = 0; i < Phase::count(whole); ++i) {
    const Phase phase{whole, i};
    visit(phase.conv, phase.filters);
  }
}

}  // namespace weft::detail::WEFT_TARGET
