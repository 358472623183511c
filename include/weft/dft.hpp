// Fourier transforms. ops/signal/dft.hpp and ops/signal/stft.hpp have the exact meaning.
#pragma once

#include <weft/backends/builtin.hpp>
#include <weft/core/tensor.hpp>
#include <weft/ops/signal/dft_reference.hpp>
#include <weft/ops/signal/stft.hpp>
#include <weft/registry/launch.hpp>

#if WEFT_INCLUDE_CPU_KERNELS
#include <weft/backends/cpu/signal/dft.hpp>
#endif

namespace weft {
inline namespace WEFT_FRONT {

inline Operator dft_operator() {
  return WEFT_BUILTIN_OPERATOR(dft);
}

inline void dft(const Context& context, const InputView& x, const OutputView& y,
                const DftAttributes& attributes = {}) {
  detail::Operand inputs[] = {x, {}};
  detail::Operand outputs[] = {y};
  detail::call_once(context, dft_operator(), &attributes, inputs, outputs);
}

inline void dft(const InputView& x, const OutputView& y, const DftAttributes& attributes = {}) {
  dft(Context{}, x, y, attributes);
}

/// The window may be `{}`.
inline void stft(const Context& context, const InputView& signal, const InputView& window,
                 const OutputView& y, StftAttributes attributes) {
  if (!attributes.frame_length && window.desc().present()) {
    attributes.frame_length = window.count();
  }
  const TensorDesc frames = detail::frames_of(signal.desc(), attributes);
  const DftAttributes of_frames{.onesided = attributes.onesided};
  detail::Operand inputs[] = {
      InputView{signal.data(), frames.with_device(signal.desc().on_device())}, window};
  detail::Operand outputs[] = {y};
  detail::call_once(context, dft_operator(), &of_frames, inputs, outputs);
}

inline void stft(const InputView& signal, const InputView& window, const OutputView& y,
                 const StftAttributes& attributes) {
  stft(Context{}, signal, window, y, attributes);
}

}  // namespace WEFT_FRONT
}  // namespace weft
