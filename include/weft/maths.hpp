// The less common element-wise functions: trigonometry, hyperbolic functions, remainders and bits.
// They are called as those of weft/elementwise.hpp are.
#pragma once

#include <weft/elementwise.hpp>

namespace weft {
inline namespace WEFT_FRONT {

WEFT_FUNCTION(tan)
WEFT_FUNCTION(asin)
WEFT_FUNCTION(acos)
WEFT_FUNCTION(atan)
WEFT_FUNCTION(sinh)
WEFT_FUNCTION(cosh)
WEFT_FUNCTION(asinh)
WEFT_FUNCTION(acosh)
WEFT_FUNCTION(atanh)
WEFT_FUNCTION(expm1)
WEFT_FUNCTION(log1p)
WEFT_FUNCTION(mish)
WEFT_FUNCTION(selu)
WEFT_FUNCTION(celu)
WEFT_FUNCTION(softsign)
WEFT_FUNCTION(round)
WEFT_FUNCTION(sign)
WEFT_FUNCTION(mod)
WEFT_FUNCTION(fmod)
WEFT_FUNCTION(bitwise_and)
WEFT_FUNCTION(bitwise_or)
WEFT_FUNCTION(bitwise_xor)
WEFT_FUNCTION(bitwise_not)
WEFT_FUNCTION(shift_left)
WEFT_FUNCTION(shift_right)

}  // namespace WEFT_FRONT
}  // namespace weft
