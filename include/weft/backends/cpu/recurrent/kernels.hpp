// The recurrent family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/recurrent/recurrence.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> recurrent_table[] = {
    recurrence_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
