// Packs quantised weights of any format into one layout, and reads their scales back.
//
//     | the codes of panel 0, of panel 1, ... | the headers of panel 0, of panel 1, ... |
//
// The codes are in the planes of simd/microkernels/block_codes.hpp. Each block's header is kept as
// its format has it, but field by field, with that field of all NR columns side by side. So the
// packed form is no larger than the weights, gives them back exactly, and is two sequential
// streams.
#pragma once

#include <weft/ops/quantize/weight_format.hpp>
#include <weft/simd/microkernels/block_codes.hpp>

namespace weft::detail::WEFT_TARGET {

inline constexpr int block_panel_columns = nr<float>;

/// The sizes of the packed form.
struct BlockPanels {
  WeightFormat format;
  BlockLayout layout;
  int bits;  ///< In the planes.
  Index blocks;
  Index chunks;

  WEFT_INLINE BlockPanels(const WeightFormat& given, Index depth)
      : format{given},
        layout{layout_of(given)},
        bits{static_cast<int>(larger(layout.low.bits + layout.high.bits, 4))},
        blocks{divide_up(depth, layout.elements)},
        chunks{divide_up(blocks * layout.elements, chunk_depth)} {}

  // These are of one chunk, one block or one panel.
  [[nodiscard]] WEFT_INLINE Index chunk_vectors() const { return Index{bits} * nr_vectors; }
  [[nodiscard]] WEFT_INLINE Index block_header_bytes() const {
    return layout.header_bytes * block_panel_columns;
  }
  [[nodiscard]] WEFT_INLINE Index code_bytes() const {
    return chunks * chunk_vectors() * byte_lanes;
  }
  [[nodiscard]] WEFT_INLINE Index header_bytes() const { return blocks * block_header_bytes(); }

  [[nodiscard]] WEFT_INLINE Index bytes(Index columns) const {
    return divide_up(columns, block_panel_columns) * (code_bytes() + header_bytes());
  }

  /// The size of the header's field that starts at this byte.
  [[nodiscard]] WEFT_INLINE Index field_bytes(Index at) const {
    return format.encoding != WeightEncoding::linear
               ? 2
               : size_of(at == 0 ? format.scale_type : format.zero_point_type);
  }
};

/// Where one panel is.
struct BlockPanel {
  Words* codes;
  std::byte* headers;

  /// The one that has `column`, in a packed form of `columns`.
  WEFT_INLINE BlockPanel(const BlockPanels& sizes, const void* packed, Index column = 0,
                         Index columns = 1) {
    auto* first = static_cast<std::byte*>(const_cast<void*>(packed));
    const Index panel = column / block_panel_columns;
    codes = reinterpret_cast<Words*>(first + panel * sizes.code_bytes());
    headers = first + divide_up(columns, block_panel_columns) * sizes.code_bytes() +
              panel * sizes.header_bytes();
  }
};

/// A panel's rows of the weights as they were given. A null one is zeros.
struct PanelRows {
  std::uint8_t* of[block_panel_columns] = {};
  Index stride = 1;
  int count = 0;
};

/// Where in a row one field has the bits of four codes that follow each other.
class FourCodes {
 public:
  /// `i` is the first one's place in its block, and a multiple of 4.
  WEFT_INLINE FourCodes(const CodeField& field, Index block_start, Index i)
      : bits_{field.bits}, are_adjacent_{field.run == 1 && field.bits < 8} {
    const Index first_bit = i / field.run * bits_;
    at_ = block_start + field.at + first_bit / 8 * field.run + i % field.run;
    shift_ = static_cast<int>(first_bit % 8);
    bytes_ = are_adjacent_ ? (bits_ + 1) / 2 : 4;
  }

  /// One code in each byte.
  [[nodiscard]] WEFT_INLINE Words read_from(const PanelRows& rows, int v) const {
    std::uint32_t words[lanes] = {};
    for (int lane = 0; lane < smaller(lanes, rows.count - v * lanes); ++lane) {
      const std::uint8_t* row = rows.of[v * lanes + lane];
      if (row != nullptr && rows.stride == 1 && bytes_ > 1) {
        words[lane] = bytes_ == 4 ? read<std::uint32_t>(row + at_) : read<std::uint16_t>(row + at_);
        continue;
      }
      for (int i = 0; row != nullptr && i < bytes_; ++i) {
        words[lane] |= std::uint32_t{row[(at_ + i) * rows.stride]} << 8 * i;
      }
    }
    const Words fields = read<Words>(words) >> shift_;
    const std::uint32_t mask = (1U << bits_) - 1;
    if (!are_adjacent_) {
      return fields & mask * in_each_byte;
    }
    Words spread{};
    WEFT_UNROLL
    for (int i = 0; i < 4; ++i) {
      spread |= (fields >> i * bits_ & mask) << 8 * i;
    }
    return spread;
  }

  /// The reverse, onto bits that are zeros.
  WEFT_INLINE void write_to(const PanelRows& rows, int v, Words codes) const {
    const std::uint32_t mask = (1U << bits_) - 1;
    Words fields{};
    for (int i = 0; i < 4; ++i) {
      fields |= (codes >> 8 * i & mask) << (shift_ + i * (are_adjacent_ ? bits_ : 8));
    }
    for (int lane = 0; lane < smaller(lanes, rows.count - v * lanes); ++lane) {
      for (int i = 0; i < bytes_; ++i) {
        rows.of[v * lanes + lane][(at_ + i) * rows.stride] |= fields[lane] >> 8 * i;
      }
    }
  }

 private:
  Index at_;
  int shift_;
  int bytes_;
  int bits_;
  bool are_adjacent_;  // Or else each is in a byte of its own.
};

/// Calls `visit(in_row, in_panel)` with the addresses of each byte of each header.
template <class Visit>
WEFT_INLINE void for_each_header_byte(const BlockPanels& sizes, const PanelRows& rows,
                                      std::byte* headers, const Visit& visit) {
  const BlockLayout& layout = sizes.layout;
  for (Index block = 0; block < sizes.blocks; ++block) {
    for (Index at = 0, size = 0; at < layout.header_bytes; at += size) {
      size = sizes.field_bytes(at);
      const Index in_row = block * layout.bytes + layout.header_at + at;
      auto* field = reinterpret_cast<std::uint8_t*>(headers) + block * sizes.block_header_bytes() +
                    at * block_panel_columns;
      for (int column = 0; column < rows.count; ++column) {
        for (Index i = 0; rows.of[column] != nullptr && i < size; ++i) {
          visit(rows.of[column][(in_row + i) * rows.stride], field[column * size + i]);
        }
      }
    }
  }
}

/// Calls `visit(four_codes, plane, shift)` for each field of each step, with its place in a row and
/// in the planes.
template <class Visit>
WEFT_INLINE void for_each_step(const BlockPanels& sizes, Words* codes, const Visit& visit) {
  const BlockLayout& layout = sizes.layout;
  for (Index k = 0; k < sizes.blocks * layout.elements; k += 4) {
    const int step = static_cast<int>(k / 4 % chunk_steps);
    Words* const chunk = codes + k / chunk_depth * sizes.chunk_vectors();
    for (const int is_high : {0, 1}) {
      const CodeField& field = is_high != 0 ? layout.high : layout.low;
      // Its bits in the planes, counted along one byte of each.
      const int place = is_high != 0 ? 32 + step * field.bits : step * (sizes.bits == 8 ? 8 : 4);
      if (field.bits > 0) {
        visit(FourCodes{field, k / layout.elements * layout.bytes, k % layout.elements},
              chunk + place / 8 * nr_vectors, place % 8);
      }
    }
  }
}

WEFT_NOINLINE inline void pack_block_panel(const BlockPanels& sizes, const PanelRows& rows,
                                           const BlockPanel& to) noexcept {
  __builtin_memset(to.codes, 0, sizes.code_bytes());
  __builtin_memset(to.headers, 0, sizes.header_bytes());
  for_each_header_byte(sizes, rows, to.headers,
                       [](std::uint8_t given, std::uint8_t& packed) { packed = given; });
  const std::uint32_t flip = sizes.layout.are_signed ? 0x80 * in_each_byte : 0;
  for_each_step(sizes, to.codes, [&](const FourCodes& four, Words* plane, int shift) {
    for (int v = 0; v * lanes < rows.count; ++v) {
      plane[v] |= (four.read_from(rows, v) ^ flip) << shift;
    }
  });
}

WEFT_COLD inline void unpack_block_panel(const BlockPanels& sizes, const BlockPanel& from,
                                         const PanelRows& rows) {
  for (int column = 0; column < rows.count; ++column) {
    for (Index i = 0; i < sizes.blocks * sizes.layout.bytes; ++i) {
      rows.of[column][i * rows.stride] = 0;
    }
  }
  for_each_header_byte(sizes, rows, from.headers,
                       [](std::uint8_t& plain, std::uint8_t packed) { plain = packed; });
  const std::uint32_t flip = sizes.layout.are_signed ? 0x80 * in_each_byte : 0;
  for_each_step(sizes, from.codes, [&](const FourCodes& four, const Words* plane, int shift) {
    for (int v = 0; v * lanes < rows.count; ++v) {
      four.write_to(rows, v, plane[v] >> shift ^ flip);
    }
  });
}

/// Copies one row of the weights from one panel's column to another's.
WEFT_INLINE void copy_column(const BlockPanels& sizes, const BlockPanel& from, Index from_column,
                             const BlockPanel& to, Index to_column) {
  const auto copy = [&](const void* source, void* target, Index first, Index size) {
    for (Index i = 0; i < size; ++i) {
      static_cast<std::byte*>(target)[first * block_panel_columns + to_column * size + i] =
          static_cast<const std::byte*>(
              source)[first * block_panel_columns + from_column * size + i];
    }
  };
  for (Index plane = 0; plane < sizes.chunks * sizes.bits; ++plane) {
    copy(from.codes, to.codes, 4 * plane, 4);
  }
  for (Index block = 0; block < sizes.blocks; ++block) {
    for (Index at = 0; at < sizes.layout.header_bytes; at += sizes.field_bytes(at)) {
      copy(from.headers, to.headers, block * sizes.layout.header_bytes + at, sizes.field_bytes(at));
    }
  }
}

/// A stretch is the chunks that are decoded together. It is one of the K formats' blocks, and
/// unpacked it takes half of a small L1.
inline constexpr Index stretch_chunks = 8;
inline constexpr Index stretch_depth = stretch_chunks * chunk_depth;

/// One block's header, for one vector of a panel's columns. `at` is a byte's place in the header.
struct PackedHeader {
  const std::byte* first;
  int v;

  template <class T>
  [[nodiscard]] WEFT_INLINE Vec real(Index at) const {
    return load_as<float>(reinterpret_cast<const T*>(first + at * block_panel_columns) + v * lanes);
  }

  /// Two bytes of one of GGUF's headers, whose fields all have that size.
  [[nodiscard]] WEFT_INLINE Words pair(int at) const {
    return load_unsigned<2>(first + at * block_panel_columns + 2 * v * lanes);
  }
};

/// Of q4_k and q5_k. block_formats::six_bits() has where their six bits are.
WEFT_INLINE void read_scales_with_minimums(PackedHeader header, GroupScales* to) {
  const Vec factors[] = {header.real<Float16>(0), -header.real<Float16>(2)};
  WEFT_UNROLL
  for (int first = 0; first < 4; first += 2) {
    WEFT_UNROLL
    for (int is_minimum = 0; is_minimum < 2; ++is_minimum) {
      // Each of these has two groups' bits, a byte apart.
      const Words early = header.pair(4 + 4 * is_minimum + first);
      const Words late =
          (header.pair(12 + first) >> 4 * is_minimum & 0x0F0F) | (early >> 2 & 0x3030);
      const auto set = [&](int group, Words six_bits) WEFT_INLINE_LAMBDA {
        (is_minimum != 0 ? to[group].shift : to[group].scale)[header.v] =
            factors[is_minimum] * to_floats(six_bits);
      };
      set(first, early & 63);
      set(first + 1, early >> 8 & 63);
      set(first + 4, late & 63);
      set(first + 5, late >> 8);
    }
  }
}

/// Of q6_k, which has a signed byte for each group.
WEFT_INLINE void read_signed_scales(PackedHeader header, GroupScales* to) {
  const Vec factor = header.real<Float16>(16);
  WEFT_UNROLL
  for (int group = 0; group < 16; ++group) {
    const auto at_top =
        same_bits<SignedWords>(header.pair(group / 2 * 2) << (group % 2 == 0 ? 24 : 16));
    to[group].scale[header.v] = factor * to_floats(same_bits<Words>(at_top >> 24));
  }
}

/// Gives the scales of one stretch of a panel. Zero points come as they are or, if offsets are
/// `wanted`, as what is to be added to weights that were centred on BlockLayout::zero.
WEFT_NOINLINE inline void read_scales(const BlockPanels& sizes, const BlockPanel& panel,
                                      Range chunks, Shift wanted, GroupScales* to) noexcept {
  using enum WeightEncoding;
  const BlockLayout layout = sizes.layout;
  const WeightFormat format = sizes.format;
  const Index header_bytes = sizes.block_header_bytes();
  const Index first = chunks.begin * chunk_depth;
  const std::byte* header = panel.headers + first / layout.elements * header_bytes;
  const auto prefetch_later_header = [&]() WEFT_INLINE_LAMBDA {
    for (Index byte = 0; byte < header_bytes; byte += 64) {
      prefetch(header, gemv_prefetch_bytes / 2 + byte);
    }
  };
  prefetch_later_header();
  if (format.encoding >= q4_k) {
    for (int v = 0; v < nr_vectors; ++v) {
      format.encoding == q6_k ? read_signed_scales({header, v}, to)
                              : read_scales_with_minimums({header, v}, to);
    }
    return;
  }

  const Index shift_at = sizes.field_bytes(0);
  const Vec zero = splat(static_cast<float>(layout.zero));
  // A last chunk may be half empty. That half has zeros for activations, and any scale will do.
  const std::byte* const last = panel.headers + sizes.header_bytes() - header_bytes;
  Index in_block = first % layout.elements;
  for (Index k = 0; k < chunks.size * chunk_depth; k += layout.group, ++to) {
    WEFT_UNROLL
    for (int v = 0; v < nr_vectors; ++v) {
      const PackedHeader of{header, v};
      const Vec scale = shift_at == 2 ? of.real<Float16>(0) : of.real<float>(0);
      to->scale[v] = scale;
      if (layout.shift == Shift::offset) {
        to->shift[v] = of.real<Float16>(2);
      } else if (layout.shift == Shift::zero_point) {
        const Vec point = format.zero_point_type == DType::u8 ? of.real<std::uint8_t>(shift_at)
                                                              : of.real<float>(shift_at);
        to->shift[v] = wanted == Shift::offset ? (zero - point) * scale : point;
      }
    }
    in_block += layout.group;
    if (in_block == layout.elements && header != last) {
      header += header_bytes;
      in_block = 0;
      prefetch_later_header();
    }
  }
}

/// Calls `choose<Bits>()` for the bits of the planes.
template <class Choose>
WEFT_INLINE auto for_plane_bits(int bits, const Choose& choose) {
  if (bits < 6) {
    return bits == 4 ? choose.template operator()<4>() : choose.template operator()<5>();
  }
  return bits == 6 ? choose.template operator()<6>() : choose.template operator()<8>();
}

}  // namespace weft::detail::WEFT_TARGET
