// The resample family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/entry.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr KernelTable resample_table = {};

}  // namespace weft::detail::WEFT_TARGET
