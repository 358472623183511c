// weft's element-wise operators, reductions and copies.
#pragma once

#include "operator_case.hpp"
#include "tensor_cases.hpp"

namespace bench {

inline void add_tensor_cases() {
  const weft::Shape rows{128, 1024};
  for (const char* op : {"exp", "log", "tanh", "sigmoid", "gelu", "sin", "softplus"}) {
    add_float_case(std::string{"elementwise/"} + op, op, {rows});
  }
  add_float_case("elementwise/pow", "pow", {rows, rows});
  add_float_case("elementwise/add-channel", "add", {{8, 64, 14, 14}, {64, 1, 1}});
  add_float_case("elementwise/mul-short-rows", "mul", {{32768, 3}, {3}});
  const weft::Expression expression = weft::parse_expression(four_steps);
  add_float_case("elementwise/chain-of-4", "evaluate", std::vector<weft::Shape>(3, 1 << 20),
                 expression);
  add_float_case("elementwise/sum-rows", "reduce_sum", {{256, 1024}}, weft::ReduceAttributes{1});
  add_float_case("elementwise/mean-nhw", "reduce_mean", {{8, 64, 28, 28}},
                 weft::ReduceAttributes{{0, 2, 3}});
  add_float_case("elementwise/nchw-to-nhwc", "permute", {{1, 64, 56, 56}},
                 weft::PermuteAttributes{{0, 2, 3, 1}});

  for (const BandwidthCase& which : bandwidth_cases()) {
    const weft::Dims axes{which.axes};
    weft::Attributes attributes;
    if (axes.rank() > 0) {
      attributes = std::string_view{which.op} == "permute"
                       ? weft::Attributes{weft::PermuteAttributes{axes}}
                       : weft::ReduceAttributes{axes};
    }
    add_float_case("bandwidth/" + which.name, which.op,
                   std::vector<weft::Shape>(which.inputs.begin(), which.inputs.end()), attributes);
  }
  for (const weft::Index size : expression_sizes) {
    add_float_case(expression_case(size), "evaluate", std::vector<weft::Shape>(3, size),
                   expression);
  }
}

}  // namespace bench
