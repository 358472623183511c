// Threefry-2x32 with 20 rounds, a counter-based generator. It has no state: it encrypts a counter
// with a key, so any draw can be made by any thread, in any order. It takes only additions,
// rotations and exclusive ors of 32 bits, which every vector unit has.
//
// Salmon, Moraes, Dror and Shaw, "Parallel Random Numbers: As Easy as 1, 2, 3", 2011.
#pragma once

#include <cstdint>

#include <weft/core/config.hpp>

namespace weft::detail {

/// A counter, or the random bits that it becomes. `Word` is 32 bits, or a vector of such.
template <class Word>
struct WordPair {
  Word first;
  Word second;
};

/// Turns N counters into random bits, side by side so that no round waits for the one before.
template <class Word, int N>
WEFT_INLINE void threefry(std::uint64_t key, WordPair<Word> (&pairs)[N]) {
  constexpr int rounds = 20;
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr std::uint32_t parity = 0x1BD1'1BDA;
  const auto low = static_cast<std::uint32_t>(key);
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const std::uint32_t schedule[] = {low, high, low ^ high ^ parity};
  WEFT_UNROLL
  for (int round = 0; round <= rounds; ++round) {
    WEFT_UNROLL
    for (auto& [first, second] : pairs) {
      if (const std::uint32_t injection = round / 4; round % 4 == 0) {
        first += schedule[injection % 3];
        second += schedule[(injection + 1) % 3] + injection;
      }
      if (const int rotation = rotations[round % 8]; round < rounds) {
        first += second;
        second = (second << rotation | second >> (32 - rotation)) ^ first;
      }
    }
  }
}

/// The bits of one draw.
WEFT_INLINE WordPair<std::uint32_t> random_words(std::uint64_t key, std::uint64_t counter) {
  WordPair<std::uint32_t> pairs[] = {
      {static_cast<std::uint32_t>(counter), static_cast<std::uint32_t>(counter >> 32)}};
  threefry(key, pairs);
  return pairs[0];
}

}  // namespace weft::detail
