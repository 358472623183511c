#include "probe.hpp"

#include <weft/simd/exp.hpp>

double WEFT_TARGET::probe_exp(const float* x, float* y, std::size_t count) {
  using namespace weft::detail::WEFT_TARGET;
  for (std::size_t i = 0; i < count; i += lanes) {
    store(y + i, exp_of_nonpositive(load(x + i)));
  }
  return weft::detail::maths::exp_of_nonpositive_ulp;
}
