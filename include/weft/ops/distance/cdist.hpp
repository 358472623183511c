// y[i, j] is the distance from row i of a to row j of b, as ONNX Runtime's CDist defines it.
#pragma once

#include <cstdint>

#include <weft/registry/contract.hpp>

namespace weft {

enum class Metric : std::uint8_t { euclidean, squared_euclidean };

struct CdistAttributes {
  Metric metric = Metric::euclidean;
};

namespace detail {

/// For Precision::reproducible, FP32 squares are added in blocks of this many. Each is one chain of
/// fused multiply-adds from 0, and the blocks' sums are added in order.
inline constexpr Index ordered_coordinates = 256;

inline TensorDesc infer_cdist(const Problem& problem, int /*output*/) {
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  if (a.dtype() != DType::f32 && a.dtype() != DType::f64) {
    fail({"cdist: it takes f32 or f64, but a is ", a});
  }
  check_same_dtype("cdist", "b", b, a);
  if (a.rank() != 2 || b.rank() != 2 || a.size(1) != b.size(1)) {
    fail({"cdist: it takes two matrices with rows of one length: a is ", a, ", b is ", b});
  }
  return {a.dtype(), {a.size(0), b.size(0)}};
}

WEFT_COLD inline Attributes read_cdist(const NodeReader& node) {
  return CdistAttributes{
      read_choice<Metric>(node, "metric", "sqeuclidean", {"euclidean", "sqeuclidean"})};
}

WEFT_UNIQUE inline constexpr Contract cdist_contract{
    .name = "cdist",
    .inputs = {{"a"}, {"b"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<CdistAttributes>,
    .infer = infer_cdist,
    .node = {.op = "CDist", .attributes = "metric", .read = read_cdist, .domain = "com.microsoft"},
    .cost = [](const Problem& problem) { return static_cast<double>(problem.input(0).size(-1)); },
    .types = {.inputs = {only(DType::f32) | only(DType::f64)}, .alike = 0b11},
};

}  // namespace detail
}  // namespace weft
