// What the random operators are told, and how a model's node gets its seed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <weft/core/dims.hpp>
#include <weft/core/dtype.hpp>

namespace weft {

enum class Distribution : std::uint8_t { uniform, normal };

struct RandomAttributes {
  Distribution distribution = Distribution::uniform;
  /// A result is offset + scale * draw, for a draw from [0, 1) or from the standard normal.
  double offset = 0;
  double scale = 1;
  /// A call without one has 0, and a model's node has one that follows from its name.
  std::optional<std::uint64_t> seed = {};
  DType type = DType::none;  ///< Of the result. None is the input's, or without an input f32.
  Shape shape = {};          ///< Of the result, if there is no input.
  Index samples = 1;         ///< How many multinomial draws for each row.
};

namespace detail {

/// Gives a node its seed, which LoadOptions::seed changes unless it is 0.
WEFT_COLD inline void settle_seed(RandomAttributes& attributes, std::string_view name,
                                  std::uint64_t model_seed) {
  // FNV-1a, since std::hash differs between libraries.
  std::uint64_t hash = 0xCBF2'9CE4'8422'2325;
  for (const char letter : name) {
    hash = (hash ^ static_cast<std::uint8_t>(letter)) * 0x100'0000'01B3;
  }
  // Odd, so no two seeds give one product, and large, so small seeds of both kinds do not cancel.
  constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
  attributes.seed = attributes.seed.value_or(hash) ^ (model_seed * golden_ratio);
}

}  // namespace detail
}  // namespace weft
