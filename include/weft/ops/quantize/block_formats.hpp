// The GGUF formats of quantised blocks, as ONNX's DequantizePacked specifies them. A block holds
// small integers, and one or more scales. Each format has a function that gives one element.
//
// The products are exact in double, so rounding the result gives what FP32 arithmetic does.
#pragma once

#include <cmath>
#include <cstdint>
#include <string_view>

#include <weft/core/config.hpp>
#include <weft/core/half.hpp>

namespace weft::detail {

/// The bytes of one block.
struct PackedBlock {
  const std::uint8_t* bytes;
  Index stride;

  [[nodiscard]] int byte(int at) const { return bytes[at * stride]; }
  [[nodiscard]] int signed_byte(int at) const { return (byte(at) ^ 128) - 128; }

  /// It is little-endian, as weft's hosts are.
  template <class Real>
  [[nodiscard]] double real(int at) const {
    std::uint8_t gathered[sizeof(Real)];
    for (int i = 0; i < int{sizeof(Real)}; ++i) {
      gathered[i] = static_cast<std::uint8_t>(byte(at + i));
    }
    return __builtin_bit_cast(Real, gathered);
  }
  [[nodiscard]] double half(int at) const { return real<Float16>(at); }

  /// Field i of an array of small ones. A run of `run` bytes holds `run` fields in its lowest bits,
  /// the next `run` above those, and so on until it is full.
  [[nodiscard]] int field(int at, int i, int bits, int run) const {
    const int per_byte = 8 / bits;
    const int layer = i / run;
    return byte(at + layer / per_byte * run + i % run) >> (layer % per_byte * bits) &
           ((1 << bits) - 1);
  }

  [[nodiscard]] int nibble(int at, int i) const { return field(at, i, 4, 16); }

  /// 32 fifth bits, and then the nibbles.
  [[nodiscard]] int five_bits(int at, int i) const {
    return nibble(at + 4, i) + 16 * field(at, i, 1, 1);
  }
};

namespace block_formats {

/// What the four bits of iq4_nl and iq4_xs stand for.
inline constexpr std::int8_t uneven_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                1,    13,   25,  38,  53,  69,  89,  113};

/// A small float without infinities, whose smallest step is 1.
inline double minifloat(int exponent, int mantissa, int mantissa_bits) {
  return exponent == 0 ? mantissa : std::ldexp((1 << mantissa_bits) + mantissa, exponent - 1);
}

/// Twice the value of an E2M1 float. It has no negative zero.
inline double doubled_fp4(int bits) {
  const double magnitude = minifloat(bits >> 1 & 3, bits & 1, 1);
  return bits > 8 ? -magnitude : magnitude;
}

/// q4_k and q5_k have six bits of scale and six of minimum for each 32 elements, in 12 bytes.
inline int six_bits(PackedBlock b, int i, int which) {
  const int part = i / 32;
  const int shared = b.byte(4 + 4 * which + part % 4);
  return part < 4 ? shared & 63 : b.field(12, 4 * which + part % 4, 4, 4) + 16 * (shared >> 6);
}

inline double scaled_with_minimum(PackedBlock b, int i, int level) {
  return b.half(0) * six_bits(b, i, 0) * level - b.half(2) * six_bits(b, i, 1);
}

inline double q2_k(PackedBlock b, int i) {
  const int scales = b.byte(i / 16);
  return b.half(80) * (scales & 15) * b.field(16, i, 2, 32) - b.half(82) * (scales >> 4);
}

inline double q3_k(PackedBlock b, int i) {
  const int scale = b.field(96, i / 16, 4, 8) + 16 * b.field(104, i / 16, 2, 4) - 32;
  return b.half(108) * scale * (b.field(32, i, 2, 32) + 4 * b.field(0, i, 1, 32) - 4);
}

inline double q4_k(PackedBlock b, int i) {
  return scaled_with_minimum(b, i, b.field(16, i, 4, 32));
}

inline double q5_k(PackedBlock b, int i) {
  return scaled_with_minimum(b, i, b.field(48, i, 4, 32) + 16 * b.field(16, i, 1, 32));
}

inline double q6_k(PackedBlock b, int i) {
  const int level = b.field(0, i, 4, 64) + 16 * b.field(128, i, 2, 32) - 32;
  return b.half(208) * b.signed_byte(192 + i / 16) * level;
}

inline double iq4_xs(PackedBlock b, int i) {
  const int scale = b.field(4, i / 32, 4, 1) + 16 * b.field(2, i / 32, 2, 1) - 32;
  return b.half(0) * scale * uneven_levels[b.nibble(8, i)];
}

/// A byte is a fraction of 256, whose first five digits in base 3 are elements. They lie in runs
/// as other fields do: of 32 bytes, then 16, then 4.
inline double tq1_0(PackedBlock b, int i) {
  const int first_byte = i < 160 ? 0 : i < 240 ? 32 : 48;
  const int run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int place = i - 5 * first_byte;
  int fraction = b.byte(first_byte + place % run);
  for (int digit = 0; digit < place / run; ++digit) {
    fraction = 3 * fraction % 256;
  }
  const int digit = 3 * fraction / 256;
  return b.half(52) * (digit - 1);
}

inline double mxfp4(PackedBlock b, int i) {
  return std::ldexp(doubled_fp4(b.nibble(1, i)), b.byte(0) - 128);
}

/// Each 16 elements have an E4M3 scale without a sign. The code for NaN stands for 0.
inline double nvfp4(PackedBlock b, int i) {
  const int bits = b.byte(i / 16);
  const double scale = bits == 127 ? 0 : minifloat(bits >> 3 & 15, bits & 7, 3) / 1024;
  return scale * doubled_fp4(b.field(4, i, 4, 8));
}

}  // namespace block_formats

struct BlockFormat {
  std::string_view name;
  int elements;
  int bytes;
  double (*element)(PackedBlock block, int i);
};

inline constexpr BlockFormat known_block_formats[] = {
    {"gguf:q1_0", 128, 18,
     [](PackedBlock b, int i) { return b.half(0) * (2 * b.field(2, i, 1, 1) - 1); }},
    {"gguf:q2_0", 64, 18,
     [](PackedBlock b, int i) { return b.half(0) * (b.field(2, i, 2, 1) - 1); }},
    {"gguf:q4_0", 32, 18, [](PackedBlock b, int i) { return b.half(0) * (b.nibble(2, i) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](PackedBlock b, int i) { return b.half(0) * b.nibble(4, i) + b.half(2); }},
    {"gguf:q5_0", 32, 22,
     [](PackedBlock b, int i) { return b.half(0) * (b.five_bits(2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](PackedBlock b, int i) { return b.half(0) * b.five_bits(4, i) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](PackedBlock b, int i) { return b.half(0) * b.signed_byte(2 + i); }},
    {"gguf:q8_1", 32, 36, [](PackedBlock b, int i) { return b.half(0) * b.signed_byte(4 + i); }},
    {"gguf:q2_k", 256, 84, block_formats::q2_k},
    {"gguf:q3_k", 256, 110, block_formats::q3_k},
    {"gguf:q4_k", 256, 144, block_formats::q4_k},
    {"gguf:q5_k", 256, 176, block_formats::q5_k},
    {"gguf:q6_k", 256, 210, block_formats::q6_k},
    {"gguf:q8_k", 256, 292,
     [](PackedBlock b, int i) { return b.real<float>(0) * b.signed_byte(4 + i); }},
    {"gguf:iq4_nl", 32, 18,
     [](PackedBlock b, int i) { return b.half(0) * block_formats::uneven_levels[b.nibble(2, i)]; }},
    {"gguf:iq4_xs", 256, 136, block_formats::iq4_xs},
    {"gguf:tq1_0", 256, 54, block_formats::tq1_0},
    {"gguf:tq2_0", 256, 66,
     [](PackedBlock b, int i) { return b.half(64) * (b.field(0, i, 2, 32) - 1); }},
    {"gguf:mxfp4", 32, 17, block_formats::mxfp4},
    {"gguf:nvfp4", 64, 36, block_formats::nvfp4},
};

}  // namespace weft::detail
