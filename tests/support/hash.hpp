// Hashes of results. It needs no test framework, so that a WebAssembly module can use it.
#pragma once

#include <cmath>
#include <cstdint>

#include <weft/core/values.hpp>

/// FNV-1a over the elements in row-major order, whatever their strides. All NaNs count as one.
class Hash {
 public:
  std::uint64_t value = 0xCBF2'9CE4'8422'2325;

  Hash() = default;
  explicit Hash(const weft::InputView& tensor) { add(tensor); }

  void add(const weft::InputView& tensor) {
    const weft::DType type = tensor.desc().dtype();
    const auto loop = weft::detail::elements_of(tensor.desc());
    for (weft::Index i = 0; i < tensor.count(); ++i) {
      const weft::Index offset = loop.at(i)[0];
      const bool is_nan = std::isnan(weft::detail::value_at(type, tensor.data(), offset));
      const auto* bytes = static_cast<const std::uint8_t*>(tensor.data()) + offset * size_of(type);
      for (weft::Index byte = 0; byte < size_of(type); ++byte) {
        value = (value ^ (is_nan ? 0xFF : bytes[byte])) * 0x100'0000'01B3;
      }
    }
  }
};
