// The signal family's vectorised kernels: a list for each operator.
#pragma once

#include <weft/backends/cpu/signal/dft.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr std::span<const Kernel> signal_table[] = {
    dft_kernels,
};

}  // namespace weft::detail::WEFT_TARGET
