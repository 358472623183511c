// Attention in FP32, in the order of Precision::reproducible. It is the online softmax, which
// backends/cpu/attention/online_softmax.hpp explains, for one query at a time:
//
//   a score       one chain of fused multiply-adds along the head
//   a block       the keys from one multiple of key_block_size to the next
//   its weights   key j goes to sum j % 4, and those are added as (s0 + s2) + (s1 + s3)
//   its values    one chain of fused multiply-adds along the keys
//
// A hidden key adds zeros, so a query's bits do not depend on the keys that it cannot see.
#pragma once

#include <cfloat>

#include <weft/maths/elementary.hpp>
#include <weft/maths/exp_of_nonpositive.hpp>
#include <weft/ops/attention/attention.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

/// The running values of one query.
class OrderedQuery {
 public:
  /// `output` has room for one value.
  OrderedQuery(const AttentionShape& shape, Lane* output) : shape_{shape}, output_{output} {
    for (Index i = 0; i < shape.v.size(); ++i) {
      output[i] = 0;
    }
  }

  /// From the dot product of the scaled query and a key.
  [[nodiscard]] Lane score(Lane product, Lane bias, bool is_replaced) const {
    const Lane scaled = product * shape_.score_scale();
    // Where a mask is only added, it does not cancel a product that is NaN or scales to +inf.
    const bool is_harmless = std::isfinite(product.value) || scaled.value == -INFINITY;
    if (bias.value == -INFINITY) {
      return shape_.hides_keys() || is_replaced || is_harmless ? bias : NAN;
    }
    const Lane cap = shape_.how.softcap;
    return (cap.value > 0 ? tanh(scaled * (1 / cap)) * cap : scaled) + bias;
  }

  /// `scores` become weights. `value(j, i)` is element i of the block's j-th value.
  template <class Value>
  void add_block(Lane* scores, Index keys, const Value& value) {
    Lane largest = running_max_;
    for (Index j = 0; j < keys; ++j) {
      largest = at_least(largest, scores[j]);
    }
    Lane sums[4];
    for (Index j = 0; j < keys; ++j) {
      scores[j] = exp_of_nonpositive(scores[j] - largest);
      sums[j % 4] += scores[j];
    }
    const Lane correction = exp_of_nonpositive(running_max_ - largest);
    running_max_ = largest;
    running_sum_ =
        multiply_add(running_sum_, correction, (sums[0] + sums[2]) + (sums[1] + sums[3]));
    for (Index i = 0; i < shape_.v.size(); ++i) {
      Lane sum;
      for (Index j = 0; j < keys; ++j) {
        sum = multiply_add(scores[j], Lane{value(j, i)}, sum);
      }
      output_[i] = multiply_add(output_[i], correction, sum);
    }
  }

  [[nodiscard]] bool has_nan_weights() const { return is_nan(running_sum_).holds; }

  /// Adding 0 gives a sum that underflowed the sign that any hidden key after it would.
  [[nodiscard]] Lane result(Index i) const {
    const float without_keys = shape_.how.form == AttentionForm::written_out ? NAN : 0;
    return (output_[i] + 0) * where(running_sum_ == 0, without_keys, 1 / running_sum_);
  }

 private:
  const AttentionShape& shape_;
  Lane* output_;
  Lane running_max_ = -FLT_MAX;
  Lane running_sum_;
};

}  // namespace weft::detail::reference
