// Turns real numbers of steps into a quantised result: rounds them, adds the zero point, saturates.
//
// All of it is done in unsigned bytes. A signed byte is the unsigned one that is 128 higher, with
// its top bit flipped.
#pragma once

#include <weft/ops/quantize/requantization.hpp>
#include <weft/registry/kernel.hpp>
#include <weft/simd/bytes.hpp>

namespace weft::detail::WEFT_TARGET {

/// An input that is one f32 value, or 1 if it is absent.
WEFT_INLINE float scale_of(const Call& call, std::size_t input) {
  return call.input(input).present() ? *call.input_data<float>(input) : 1;
}

/// The bits of an input that is one byte, or 0 if it is absent.
WEFT_INLINE std::uint8_t zero_point_of(const Call& call, std::size_t input) {
  return call.input(input).present() ? *call.input_data<std::uint8_t>(input) : 0;
}

class ByteRounding {
 public:
  ByteRounding() = default;

  /// The zero point is the input after `y_scale`.
  WEFT_INLINE ByteRounding(const Call& call, std::size_t y_scale, const Activation& activation) {
    const std::uint8_t flip = flip_of(call.output(0).dtype());
    zero_point_ = static_cast<std::int16_t>(zero_point_of(call, y_scale + 1) ^ flip);
    if (activation.clamps()) {
      const auto level = [&](float bound) WEFT_INLINE_LAMBDA {
        const Vec steps = splat(bound / scale_of(call, y_scale));
        return round<false>({steps, steps, steps, steps});
      };
      const Bytes high = level(activation.bounds().high);
      low_ = level(activation.bounds().low);
      high_ = high;
    }
    flip_ += flip;
    is_plain_ = flip == 0 && low_[0] == 0 && high_[0] == 0xFF;
  }

  /// Each vector gives a quarter of the result. `AreTame` promises no NaN, and nothing from 2^31
  /// up.
  template <bool AreTame>
  [[nodiscard]] WEFT_INLINE Bytes round(const Vec (&steps)[4]) const {
    Words integers[4];
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      integers[i] =
          to_nearest_integers(AreTame ? steps[i] : at_most(nan_as_zero(steps[i]), splat(256)));
    }
    const Bytes levels = saturate_to_bytes(integers, zero_point_);
    if (is_plain_) {
      return levels;
    }
    const Bytes capped = levels < high_ ? levels : high_;
    return (capped > low_ ? capped : low_) ^ flip_;
  }

 private:
  Bytes low_ = {};
  Bytes high_ = ~Bytes{};
  Bytes flip_ = {};
  std::int16_t zero_point_ = 0;
  bool is_plain_ = true;  // Whether those three change nothing.
};

}  // namespace weft::detail::WEFT_TARGET
