// Distances as plain loops: the definition of right.
#pragma once

#include <cmath>

#include <weft/core/matrix.hpp>
#include <weft/ops/distance/cdist.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft::detail::reference {

inline RunStatus run_cdist(const Call& call) noexcept {
  const Matrix a = last_two_axes(call.input(0));
  const Matrix b = last_two_axes(call.input(1));
  const TensorDesc& y = call.output(0);
  const bool takes_root = call.attributes<CdistAttributes>().metric == Metric::euclidean;
  for (Index pair = 0; pair < y.count(); ++pair) {
    const Index i = pair / b.rows;
    const Index j = pair % b.rows;
    const auto distance = [&]<class N>(N total) {
      for (Index first = 0; first < a.columns; first += ordered_coordinates) {
        N block;
        for (Index k = first; k < smaller(a.columns, first + ordered_coordinates); ++k) {
          const N difference = N{Input{call, 0}[a.offset(i, k)]} - Input{call, 1}[b.offset(j, k)];
          block = multiply_add(difference, difference, block);
        }
        total = total + block;
      }
      return double{(takes_root ? sqrt(total) : total).value};
    };
    set_value_at(y.dtype(), call.outputs[0].data, last_two_axes(y).offset(i, j),
                 is_ordered(call, y.dtype()) ? distance(Lane{}) : distance(Real{}));
  }
  return {};
}

inline constexpr Kernel cdist{
    .name = "cdist.any.reference", .backend = "reference", .run = run_cdist};

}  // namespace weft::detail::reference
