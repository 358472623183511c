// The signal family: Fourier transforms, windows and mel filters. An STFT whose frames have their
// window's length needs the shape family too.
#pragma once

#include <weft/ops/signal/dft_reference.hpp>
#include <weft/ops/signal/mel_weight_matrix.hpp>
#include <weft/ops/signal/stft.hpp>
#include <weft/ops/signal/windows.hpp>

namespace weft::detail {

inline constexpr Operator signal_family[] = {
    with_reference(dft_contract, reference::dft),
    with_reference(cosine_window_contract, reference::cosine_window),
    with_reference(mel_weight_matrix_contract, reference::mel_weight_matrix),
    {&frames_view},
    {&stft_contract},
    {&hann_window_contract},
    {&hamming_window_contract},
    {&blackman_window_contract},
};

}  // namespace weft::detail
