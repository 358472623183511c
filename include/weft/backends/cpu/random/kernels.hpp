// The random family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/random/random.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> random_table[] = {
    random_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
