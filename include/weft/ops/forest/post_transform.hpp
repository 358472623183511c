// What the models of ai.onnx.ml can do to a row of scores, as their last step.
#pragma once

#include <cmath>
#include <numbers>
#include <span>

#include <weft/maths/portable_exp.hpp>
#include <weft/ops/forest/trees.hpp>
#include <weft/registry/node_reader.hpp>

namespace weft::detail {

inline Trees::Transform read_post_transform(const NodeReader& node) {
  return read_choice<Trees::Transform>(node, "post_transform", "NONE",
                                       {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

/// The normal distribution's quantile, by Newton's method on the logarithm of its tail. That is
/// concave, so the steps close in from above.
inline double probit(double p) {
  const double tail = p < 0.5 ? p : 1 - p;
  double z = std::sqrt(-2 * portable::log(tail).value);
  for (int step = 0; tail > 0 && step < 7; ++step) {
    const double beyond = portable::erfc(z / std::numbers::sqrt2).value / 2;
    const double density =
        portable::exp(-z * z / 2).value * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    z += portable::log(beyond / tail).value * beyond / density;
  }
  return p < 0.5 ? -z : z;
}

inline void transform_scores(Trees::Transform transform, std::span<double> scores, double largest) {
  using enum Trees::Transform;
  double total = 0;
  for (double& score : scores) {
    if (transform == logistic) {
      score = 1 / (1 + portable::exp(-score).value);
    } else if (transform == probit) {
      score = detail::probit(score);
    } else if (transform == softmax || std::abs(score) > 1e-7) {  // ONNX's meaning of "not 0".
      total += score = portable::exp(score - largest).value;
    }
  }
  for (double& score : scores) {
    score /= transform == logistic || transform == probit || total == 0 ? 1 : total;
  }
}

}  // namespace weft::detail
