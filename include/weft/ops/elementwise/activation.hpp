// What an operator can apply to each result before storing it.
#pragma once

#include <cmath>
#include <span>

#include <weft/core/config.hpp>
#include <weft/core/error.hpp>
#include <weft/ops/elementwise/function.hpp>
#include <weft/ops/elementwise/routine.hpp>

namespace weft {

struct Relu {};

struct Clamp {
  float low = -INFINITY;
  float high = INFINITY;
};

/// Any function of one FP32 value. It is handed runs of results while they are still in the L1
/// cache, from any of the context's threads, and replaces each in place.
struct Apply {
  void (*function)(std::span<float> values, const void* argument) noexcept = nullptr;
  const void* argument = nullptr;  ///< It must outlive a plan.
};

namespace detail {

/// One of weft's Functions, with its second and third operands.
struct BoundFunction {
  double (*definition)(double x, double alpha, double beta) = nullptr;
  Routine routine = nullptr;  ///< For FP32. Null if there are no vectorised kernels.
  double numbers[2] = {};
  Function function = {};
  Routine reproducible_routine = nullptr;
};

}  // namespace detail

/// One of the structs above or of those in weft/activation.hpp, or by default the identity.
class Activation {
 public:
  constexpr Activation() = default;
  constexpr Activation(Relu /*unused*/) : bounds_{.low = 0} {}
  constexpr Activation(Apply apply) : apply_{apply} {}
  explicit constexpr Activation(const detail::BoundFunction& function) : builtin_{function} {}
  Activation(Clamp bounds) : bounds_{bounds} {
    if (!(bounds.low <= bounds.high)) {
      fail({"Clamp: low must not be above high, and neither may be NaN"});
    }
  }

  /// The bounds that a kernel applies in registers.
  [[nodiscard]] WEFT_INLINE Clamp bounds() const { return bounds_; }
  [[nodiscard]] WEFT_INLINE bool clamps() const {
    return bounds_.low != -INFINITY || bounds_.high != INFINITY;
  }
  [[nodiscard]] WEFT_INLINE bool has_function() const {
    return is_users() || builtin_.definition != nullptr;
  }
  [[nodiscard]] const detail::BoundFunction& builtin() const { return builtin_; }
  [[nodiscard]] WEFT_INLINE bool is_users() const { return apply_.function != nullptr; }
  [[nodiscard]] WEFT_INLINE bool is_identity() const { return !clamps() && !has_function(); }

  WEFT_INLINE void call_function(float* values, Index count,
                                 Precision precision = Precision::standard) const {
    if (is_users()) {
      apply_.function({values, static_cast<std::size_t>(count)}, apply_.argument);
      return;
    }
    const float numbers[] = {static_cast<float>(builtin_.numbers[0]),
                             static_cast<float>(builtin_.numbers[1])};
    const detail::Elements in[] = {{values, false}, {&numbers[0], true}, {&numbers[1], true}};
    const bool is_reproducible = precision == Precision::reproducible;
    (is_reproducible ? builtin_.reproducible_routine : builtin_.routine)(in, values, count);
  }

  /// As the kernels have it for Precision::reproducible.
  [[nodiscard]] float in_fp32(float x) const {
    if (!has_function()) {
      return static_cast<float>((*this)(x));
    }
    call_function(&x, 1, Precision::reproducible);
    return x;
  }

  /// The definition.
  WEFT_INLINE double operator()(double x) const {
    if (builtin_.definition != nullptr) {
      return builtin_.definition(x, builtin_.numbers[0], builtin_.numbers[1]);
    }
    if (is_users()) {
      auto value = static_cast<float>(x);
      call_function(&value, 1);
      return value;
    }
    if (x < bounds_.low) {
      return bounds_.low;
    }
    return x > bounds_.high ? bounds_.high : x;
  }

 private:
  Clamp bounds_;
  Apply apply_;
  detail::BoundFunction builtin_;
};

}  // namespace weft
