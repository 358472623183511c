// How a matrix of quantised weights lies in memory.
//
// It is a matrix of bytes with one row for each output, or for each entry of a table. A row is a
// whole number of blocks, and a block holds small unsigned integers, the codes, with their scale.
// GGUF's encodings are as that format has them (block_formats.hpp). A linear block is weft's own:
//
//     | scale | zero point, if any | the codes' low bits | their high bits, for 5 or 6 |
//
//     weight = (code - zero point) * scale
//
// Without a zero point that is 2^(bits - 1). Codes fill each byte from its lowest bit, as ONNX
// Runtime's do. Those past the end of a row stand for nothing.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include <weft/core/view.hpp>
#include <weft/ops/quantize/block_formats.hpp>

namespace weft {

/// All but the first are GGUF's.
enum class WeightEncoding : std::uint8_t { linear, q4_0, q4_1, q5_0, q5_1, q8_0, q4_k, q5_k, q6_k };

struct WeightFormat {
  WeightEncoding encoding = WeightEncoding::linear;

  // The rest is only for the linear encoding.
  int bits = 4;                         ///< 2, 4, 5, 6 or 8.
  Index block_size = 32;                ///< A multiple of 16.
  DType scale_type = DType::f32;        ///< Or f16.
  DType zero_point_type = DType::none;  ///< Or u8, or f32.

  friend bool operator==(const WeightFormat&, const WeightFormat&) = default;
};

/// What quantised weights are multiplied by.
enum class BlockActivations : std::uint8_t {
  /// Each run of 32 elements of a row of a is first rounded to 255 levels about 0, which just cover
  /// it. The runs are of 16 if the weights' scales are. Infinity or NaN makes the row's results
  /// NaN.
  int8,
  fp32,  ///< a as it is.
};

namespace detail {

/// Where some of the bits of each code are, in the terms of PackedBlock::field().
struct CodeField {
  Index at = 0;
  int bits = 0;
  int run = 1;
};

/// What a block has beside its scale.
enum class Shift : std::uint8_t {
  none,
  zero_point,  ///< In place of BlockLayout::zero.
  offset,      ///< Added to the weight.
};

/// One block, for any format.
struct BlockLayout {
  std::string_view name;
  Index elements;
  Index bytes;
  Index header_at;  ///< The header is all but the codes.
  Index header_bytes;
  CodeField low;
  CodeField high;
  int zero;  ///< The code of 0.
  Shift shift = Shift::none;
  int group = 32;           ///< How many codes in a row are sure to share their scale: 16 or 32.
  bool are_signed = false;  ///< Whether the codes are stored less 128.

  [[nodiscard]] WEFT_INLINE Index row_bytes(Index depth) const {
    return divide_up(depth, elements) * bytes;
  }
};

/// In the order of WeightEncoding.
inline constexpr BlockLayout gguf_layouts[] = {
    {"gguf:q4_0", 32, 18, 0, 2, {2, 4, 16}, {}, 8},
    {"gguf:q4_1", 32, 20, 0, 4, {4, 4, 16}, {}, 0, Shift::offset},
    {"gguf:q5_0", 32, 22, 0, 2, {6, 4, 16}, {2, 1, 1}, 16},
    {"gguf:q5_1", 32, 24, 0, 4, {8, 4, 16}, {4, 1, 1}, 0, Shift::offset},
    {"gguf:q8_0", 32, 34, 0, 2, {2, 8, 1}, {}, 128, Shift::none, 32, true},
    {"gguf:q4_k", 256, 144, 0, 16, {16, 4, 32}, {}, 0, Shift::offset},
    {"gguf:q5_k", 256, 176, 0, 16, {48, 4, 32}, {16, 1, 32}, 0, Shift::offset},
    {"gguf:q6_k", 256, 210, 192, 18, {0, 4, 64}, {128, 2, 32}, 32, Shift::none, 16},
};

/// Of a valid format.
WEFT_INLINE BlockLayout layout_of(const WeightFormat& format) {
  if (format.encoding != WeightEncoding::linear) {
    return gguf_layouts[static_cast<int>(format.encoding) - 1];
  }
  const Index size = format.block_size;
  const Index header = size_of(format.scale_type) + size_of(format.zero_point_type);
  const int high_bits = format.bits == 5 || format.bits == 6 ? format.bits - 4 : 0;
  return {.name = "linear",
          .elements = size,
          .bytes = header + size * format.bits / 8,
          .header_at = 0,
          .header_bytes = header,
          .low = {header, format.bits - high_bits},
          .high = {header + size / 2, high_bits},
          .zero = 1 << (format.bits - 1),
          .shift = format.zero_point_type == DType::none ? Shift::none : Shift::zero_point,
          .group = size % 32 == 0 ? 32 : 16};
}

/// Keeps a block's arithmetic far from overflow.
inline constexpr Index largest_block_size = Index{1} << 24;

WEFT_COLD inline void check_format(const WeightFormat& format) {
  const auto& [encoding, bits, block_size, scale_type, zero_point_type] = format;
  if (encoding > WeightEncoding::q6_k) {
    fail({"weft has no encoding number ", static_cast<int>(encoding)});
  }
  if (encoding != WeightEncoding::linear) {
    return;
  }
  if (bits != 2 && bits != 4 && bits != 5 && bits != 6 && bits != 8) {
    fail({"bits is ", bits, "; it can be 2, 4, 5, 6 or 8"});
  }
  if (block_size < 16 || block_size % 16 != 0 || block_size > largest_block_size) {
    fail({"block_size is ", block_size, "; it must be a multiple of 16, up to 2^24"});
  }
  if (scale_type != DType::f32 && scale_type != DType::f16) {
    fail({"the scales are ", scale_type, "; they can be f32 or f16"});
  }
  if (zero_point_type != DType::none && zero_point_type != DType::u8 &&
      zero_point_type != DType::f32) {
    fail({"the zero points are ", zero_point_type, "; they can be u8 or f32"});
  }
}

/// By GGUF's name in either case, with or without "gguf:" before it. It is linear for any other.
WEFT_COLD inline WeightEncoding gguf_encoding_named(std::string_view name) {
  std::string wanted{name.starts_with("gguf:") ? "" : "gguf:"};
  for (const char letter : name) {
    wanted += letter == 'Q' ? 'q' : letter == 'K' ? 'k' : letter;
  }
  for (const BlockLayout& layout : gguf_layouts) {
    if (layout.name == wanted) {
      return static_cast<WeightEncoding>(&layout - gguf_layouts + 1);
    }
  }
  return WeightEncoding::linear;
}

/// Checks a format, and that `bytes` has rows of `depth` weights in it.
WEFT_COLD inline void check_weight_rows(const WeightFormat& format, const TensorDesc& bytes,
                                        Index depth) {
  check_format(format);
  const BlockLayout layout = layout_of(format);
  if (depth < 0 || depth > largest_size / 8 ||
      (format.encoding != WeightEncoding::linear && depth % layout.elements != 0)) {
    fail({"a row of ", depth, " weights is no whole number of the blocks of ", layout.name,
          ", which have ", layout.elements});
  }
  if (bytes.dtype() != DType::u8 || bytes.rank() != 2 || bytes.size(1) != layout.row_bytes(depth)) {
    fail({"the blocks are ", bytes, ", but must be u8, with ", layout.row_bytes(depth),
          " bytes for each row of ", depth, " weights"});
  }
}

/// The weights of one row, one at a time: the definition of right.
class WeightRow {
 public:
  WeightRow(const WeightFormat& format, const std::uint8_t* bytes, Index stride)
      : format_{format}, layout_{layout_of(format)}, bytes_{bytes}, stride_{stride} {
    for (const BlockFormat& known : known_block_formats) {
      gguf_ = known.name == layout_.name ? &known : gguf_;
    }
  }

  [[nodiscard]] PackedBlock block_at(Index k) const {
    return {bytes_ + k / layout_.elements * layout_.bytes * stride_, stride_};
  }

  [[nodiscard]] WEFT_NOINLINE double operator[](Index k) const {
    if (gguf_ != nullptr) {
      return gguf_->element(block_at(k), static_cast<int>(k % layout_.elements));
    }
    const Group group = group_at(k);
    return (code(k) - double{group.zero_point}) * group.scale;
  }

  [[nodiscard]] WEFT_NOINLINE int code(Index k) const {
    const auto field = [&](const CodeField& of) {
      const auto i = static_cast<int>(k % layout_.elements);
      return of.bits == 0 ? 0 : block_at(k).field(static_cast<int>(of.at), i, of.bits, of.run);
    };
    return (field(layout_.low) + 16 * field(layout_.high)) ^ (layout_.are_signed ? 128 : 0);
  }
  [[nodiscard]] int centred_code(Index k) const { return code(k) - layout_.zero; }

  /// What the codes of a group share, in FP32. A weight is centred_code() * scale + offset.
  struct Group {
    float scale;
    float offset;
    float zero_point;
    bool has_whole_zero_point;  ///< If so, (code() - zero_point) * scale is exact.
  };

  [[nodiscard]] WEFT_NOINLINE Group group_at(Index k) const {
    using enum WeightEncoding;
    const PackedBlock block = block_at(k);
    const auto i = static_cast<int>(k % layout_.elements);
    const bool is_half = format_.encoding != linear || format_.scale_type == DType::f16;
    double scale = is_half ? block.half(0) : block.real<float>(0);
    double offset = layout_.shift == Shift::offset ? block.half(2) : -0.0;
    double zero_point = layout_.zero;
    if (format_.encoding == q6_k) {
      scale = block.half(208) * block.signed_byte(192 + i / 16);
    } else if (format_.encoding >= q4_k) {
      scale *= block_formats::six_bits(block, i, 0);
      offset = -offset * block_formats::six_bits(block, i, 1);
    } else if (layout_.shift == Shift::zero_point) {
      const int at = is_half ? 2 : 4;
      zero_point = format_.zero_point_type == DType::u8 ? block.byte(at) : block.real<float>(at);
      offset = static_cast<float>(layout_.zero - zero_point) * scale;
    }
    return {static_cast<float>(scale), static_cast<float>(offset), static_cast<float>(zero_point),
            layout_.shift == Shift::zero_point && format_.zero_point_type == DType::u8};
  }

 private:
  WeightFormat format_;
  BlockLayout layout_;
  const BlockFormat* gguf_ = nullptr;
  const std::uint8_t* bytes_;
  Index stride_;
};

/// Whether a block's header is free of infinity and NaN.
WEFT_INLINE bool has_finite_header(const WeightFormat& format, const BlockLayout& layout,
                                   PackedBlock block) {
  const auto is_finite = [&](Index at, DType type) {
    const int top = block.byte(static_cast<int>(at + size_of(type) - 1));
    return type == DType::f16
               ? (top & 0x7C) != 0x7C
               : type != DType::f32 || std::isfinite(block.real<float>(static_cast<int>(at)));
  };
  if (format.encoding == WeightEncoding::linear) {
    return is_finite(0, format.scale_type) &&
           is_finite(size_of(format.scale_type), format.zero_point_type);
  }
  return is_finite(format.encoding == WeightEncoding::q6_k ? layout.bytes - 2 : 0, DType::f16) &&
         (layout.shift != Shift::offset || is_finite(2, DType::f16));
}

/// Refuses a block whose header has infinity or NaN, which no quantiser writes. The rows have been
/// checked.
WEFT_NOINLINE inline void check_blocks(const WeightFormat& format, const InputView& bytes,
                                       Index depth) {
  const BlockLayout layout = layout_of(format);
  const TensorDesc& desc = bytes.desc();
  const Index blocks = divide_up(depth, layout.elements);
  const Index stride = desc.stride(1);
  for (Index row = 0; blocks > 0 && row < desc.size(0); ++row) {
    const auto* first = static_cast<const std::uint8_t*>(bytes.data()) + row * desc.stride(0);
    for (Index i = 0; i < blocks; ++i) {
      if (!has_finite_header(format, layout, {first + i * layout.bytes * stride, stride})) {
        fail({"block ", i, " of row ", row, " is damaged: its scale is not finite"});
      }
    }
  }
}

}  // namespace detail
}  // namespace weft
