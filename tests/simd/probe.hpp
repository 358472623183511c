// One instruction set's vector maths, for a test compiled without its flags.
#pragma once

#include <cstddef>

/// `count` is a multiple of 16. Returns the bound that the function states, in ULP.
using ExpProbe = double(const float* x, float* y, std::size_t count);

namespace for_sse2 {
ExpProbe probe_exp;
}
namespace for_avx2 {
ExpProbe probe_exp;
}
namespace for_avx512 {
ExpProbe probe_exp;
}
namespace for_neon {
ExpProbe probe_exp;
}
