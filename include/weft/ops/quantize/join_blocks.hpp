// join_blocks: puts integers and their scales, which ONNX keeps in separate tensors, together in
// the linear blocks of weight_format.hpp. In a model it runs once, at load.
//
//                    codes                                 scales, zero_points
//   integers         [rows, depth]; signed or not          broadcast to [rows, blocks]
//   packed           u8, with each block's bits together   rows * blocks of them, in any shape
//
// Integers have zero points of their own type, and 0 by default. Packed codes are unsigned, and
// their zero points are f32, or packed as they are with each row filled up to a whole byte.
#pragma once

#include <cstdint>

#include <weft/core/broadcast.hpp>
#include <weft/ops/quantize/weight_format.hpp>
#include <weft/registry/reference_input.hpp>

namespace weft {

struct JoinBlocksAttributes {
  WeightFormat format = {};
  Index rows = 0;
  Index depth = 0;
  bool are_packed = false;
};

namespace detail {

constexpr bool is_signed_code(DType type) {
  return type == DType::i8 || type == DType::i4;
}

/// How many elements each of the three inputs has, if the codes are packed.
struct PackedCounts {
  Index codes;
  Index scales;
  Index zero_points;

  explicit PackedCounts(const JoinBlocksAttributes& of) {
    const Index blocks = divide_up(of.depth, of.format.block_size);
    const bool are_reals = of.format.zero_point_type == DType::f32;
    scales = checked_product(of.rows, blocks);
    codes = checked_product(scales, of.format.block_size * of.format.bits / 8);
    zero_points = are_reals ? scales : of.rows * divide_up(blocks * of.format.bits, 8);
  }
};

inline void check_joined_format(const JoinBlocksAttributes& attributes) {
  check_format(attributes.format);
  if (attributes.format.encoding != WeightEncoding::linear || attributes.rows < 0 ||
      attributes.depth < 0 || attributes.depth > largest_size / 8) {
    fail({"it needs the linear encoding, and sizes that a matrix can have"});
  }
  if (attributes.are_packed && 8 % attributes.format.bits != 0) {
    fail({"bits is ", attributes.format.bits, "; it can be 2, 4 or 8"});
  }
}

inline TensorDesc infer_join_blocks(const Problem& problem, int /*output*/) {
  const auto& attributes = problem.attributes<JoinBlocksAttributes>();
  const auto& [format, rows, depth, are_packed] = attributes;
  within({"join_blocks"}, [&] { check_joined_format(attributes); });
  const TensorDesc& codes = problem.input(0);
  const TensorDesc& scales = problem.input(1);
  const TensorDesc& zeros = problem.input(2);
  const Shape of_blocks{rows, divide_up(depth, format.block_size)};
  bool fits = is_floating(scales.dtype());
  if (are_packed) {
    const PackedCounts wanted{attributes};
    fits = fits && codes.dtype() == DType::u8 && codes.count() == wanted.codes &&
           scales.count() == wanted.scales && zeros.dtype() == format.zero_point_type &&
           (!zeros.present() || zeros.count() == wanted.zero_points);
  } else {
    const bool needs_zeros = zeros.present() || !is_signed_code(codes.dtype());
    fits = fits && (only(codes.dtype()) & code_types) != 0 && codes.shape() == Shape{rows, depth} &&
           broadcasts_to(scales.shape(), of_blocks) && broadcasts_to(zeros.shape(), of_blocks) &&
           (!zeros.present() || zeros.dtype() == codes.dtype()) &&
           format.zero_point_type == (needs_zeros ? DType::u8 : DType::none);
  }
  if (!fits) {
    fail({"join_blocks: codes is ", codes, ", scales is ", scales, " and zero_points is ", zeros,
          ", which do not make ", rows, " rows of ", depth, " weights of ", format.bits,
          " bits in blocks of ", format.block_size});
  }
  return {DType::u8, {rows, layout_of(format).row_bytes(depth)}};
}

WEFT_UNIQUE inline constexpr Contract join_blocks_contract{
    .name = "join_blocks",
    .inputs = {{"codes"}, {"scales"}, {.name = "zero_points", .optional = true}},
    .outputs = {{"w"}},
    .attributes = &attribute_type<JoinBlocksAttributes>,
    .infer = infer_join_blocks,
    .types = {.inputs = {code_types, real_types}, .outputs = {DType::u8}},
};

/// Writes one linear block, whose bytes are `stride` apart.
class BlockWriter {
 public:
  BlockWriter(const WeightFormat& format, std::uint8_t* first, Index stride)
      : format_{format}, layout_{layout_of(format)}, first_{first}, stride_{stride} {}

  void set_header(double scale, double zero_point) const {
    const Index zero_at = size_of(format_.scale_type);
    zero_at == 2 ? put(0, Float16{scale}) : put(0, static_cast<float>(scale));
    if (format_.zero_point_type == DType::u8) {
      put(zero_at, static_cast<std::uint8_t>(static_cast<int>(zero_point)));
    } else if (format_.zero_point_type == DType::f32) {
      put(zero_at, static_cast<float>(zero_point));
    }
  }

  /// `code(i)` gives each of the first `count`, of which only the format's bits are kept.
  template <class Code>
  void set_codes(Index count, const Code& code) const {
    for (const int is_high : {0, 1}) {
      const CodeField& field = is_high != 0 ? layout_.high : layout_.low;
      for (Index byte = 0, i = 0; byte < layout_.elements * field.bits / 8; ++byte) {
        unsigned bits = 0;
        for (int shift = 0; shift < 8 && i < count; shift += field.bits, ++i) {
          bits |= (static_cast<unsigned>(code(i)) >> 4 * is_high & ((1U << field.bits) - 1))
                  << shift;
        }
        put(field.at + byte, static_cast<std::uint8_t>(bits));
      }
    }
  }

  /// For codes that are packed already: `byte(i)` gives each byte of them.
  template <class Byte>
  void set_packed_codes(const Byte& byte) const {
    for (Index i = 0; i < layout_.bytes - layout_.header_bytes; ++i) {
      put(layout_.header_bytes + i, byte(i));
    }
  }

 private:
  template <class T>
  void put(Index at, T value) const {
    std::uint8_t bytes[sizeof value];
    __builtin_memcpy(bytes, &value, sizeof value);
    for (const std::uint8_t byte : bytes) {
      first_[at++ * stride_] = byte;
    }
  }

  const WeightFormat& format_;
  BlockLayout layout_;
  std::uint8_t* first_;
  Index stride_;
};

namespace reference {

inline void join_integer_block(const Call& call, Index row, Index block, const BlockWriter& to) {
  const auto& [format, rows, depth, are_packed] = call.attributes<JoinBlocksAttributes>();
  const auto of_block = [&](std::size_t input) {
    const TensorDesc& desc = call.input(input);
    return Input{call, input}[row * stride_along(desc, 0, 1) + block * stride_along(desc, 1, 1)];
  };
  const TensorDesc& codes = call.input(0);
  const int raised_by = is_signed_code(codes.dtype()) ? 1 << (format.bits - 1) : 0;
  to.set_header(of_block(1), of_block(2) + raised_by);
  const Index first = block * format.block_size;
  const Index stride = codes.stride(1);
  const auto* from = call.input_data<std::uint8_t>(0) + row * codes.stride(0) + first * stride;
  to.set_codes(smaller(format.block_size, depth - first),
               [&](Index i) { return from[i * stride] + raised_by; });
}

WEFT_NOINLINE inline RunStatus run_join_blocks(const Call& call) noexcept {
  const auto& [format, rows, depth, are_packed] = call.attributes<JoinBlocksAttributes>();
  const TensorDesc& w = call.output(0);
  const BlockLayout layout = layout_of(format);
  const Index blocks = divide_up(depth, layout.elements);
  const Index code_bytes = layout.bytes - layout.header_bytes;
  const Index bits = format.bits;
  const Loop<1> elements[] = {elements_of(call.input(0)), elements_of(call.input(1)),
                              elements_of(call.input(2))};
  const auto element = [&](std::size_t input, Index i) {
    return Input{call, input}[elements[input].at(i)[0]];
  };

  for (Index row = 0; blocks > 0 && row < rows; ++row) {
    for (Index block = 0; block < blocks; ++block) {
      const BlockWriter to{format,
                           call.output_data<std::uint8_t>(0) + row * w.stride(0) +
                               block * layout.bytes * w.stride(1),
                           w.stride(1)};
      if (!are_packed) {
        join_integer_block(call, row, block, to);
        continue;
      }
      const Index place = row * blocks + block;
      double zero_point = format.zero_point_type == DType::f32 ? element(2, place) : 0;
      if (format.zero_point_type == DType::u8) {
        const double byte = element(2, row * divide_up(blocks * bits, 8) + block * bits / 8);
        zero_point = static_cast<int>(byte) >> block * bits % 8 & ((1 << bits) - 1);
      }
      to.set_header(element(1, place), zero_point);
      const bool is_dense = call.input(0).contiguous();
      to.set_packed_codes([&, codes = call.input_data<std::uint8_t>(0)](Index i) {
        const Index at = place * code_bytes + i;
        return codes[is_dense ? at : elements[0].at(at)[0]];
      });
    }
  }
  return {};
}

inline constexpr Kernel join_blocks{
    .name = "join_blocks.any.reference", .backend = "reference", .run = run_join_blocks};

}  // namespace reference
}  // namespace detail
}  // namespace weft
