// pack turns each line of small codes along an axis into a stream of bits, and unpack turns it
// back. Each `group_size` codes are the digits of one number in base `radix`, which takes as few
// bits as its largest value needs. Digits and bits both go least significant first, and zeros fill
// the last group and the last word.
#pragma once

#include <bit>
#include <cstdint>

#include <weft/core/values.hpp>
#include <weft/registry/reference_index.hpp>
#include <weft/registry/single_index.hpp>

namespace weft {

struct PackAttributes {
  int axis = -1;
  Index radix = 2;
  Index group_size = 1;
  DType word = DType::u8;  ///< For pack: u8 or u32.
  Index count = 0;         ///< For unpack: how many codes a line has.
};

namespace detail {

/// radix ^ group_size, or 0 unless both are in range and that fits an i64.
inline std::uint64_t values_in_group(const PackAttributes& packing) {
  if (packing.radix < 2 || packing.radix > 256 || packing.group_size < 1) {
    return 0;
  }
  Index values = 1;
  for (Index digit = 0; digit < packing.group_size; ++digit) {
    if (values > INT64_MAX / packing.radix) {
      return 0;
    }
    values *= packing.radix;
  }
  return values;
}

inline int bits_in_group(const PackAttributes& packing) {
  return static_cast<int>(std::bit_width(values_in_group(packing) - 1));
}

inline Index words_for_codes(const char* op, const PackAttributes& packing, Index codes,
                             DType word) {
  if (values_in_group(packing) == 0) {
    fail({op, ": the radix can be 2 to 256, and a group must have 1 to 63 bits, but the radix is ",
          packing.radix, " and the group size ", packing.group_size});
  }
  if (word != DType::u8 && word != DType::u32) {
    fail({op, ": words are u8 or u32, but these are ", word});
  }
  const Index bits = checked_product(divide_up(codes, packing.group_size), bits_in_group(packing));
  return divide_up(bits, 8 * size_of(word));
}

inline TensorDesc infer_pack(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto& packing = problem.attributes<PackAttributes>();
  const int axis = checked_axis("pack", packing.axis, x);
  if (x.dtype() != DType::u8) {
    fail({"pack: codes are u8, but x is ", x});
  }
  Shape shape = x.shape();
  shape[axis] = words_for_codes("pack", packing, x.size(axis), packing.word);
  return {packing.word, shape};
}

inline TensorDesc infer_unpack(const Problem& problem, int /*output*/) {
  const TensorDesc& x = problem.input(0);
  const auto& packing = problem.attributes<PackAttributes>();
  const int axis = checked_axis("unpack", packing.axis, x);
  if (packing.count < 0 ||
      x.size(axis) != words_for_codes("unpack", packing, packing.count, x.dtype())) {
    fail({"unpack: axis ", axis, " of ", x, " is not the words of ", packing.count, " codes"});
  }
  Shape shape = x.shape();
  shape[axis] = packing.count;
  return {DType::u8, shape};
}

WEFT_COLD inline Attributes read_pack(const NodeReader& node) {
  const bool has_bits = node.has("bits");
  if (node.has("radix") == has_bits || node.has("group_size") == has_bits) {
    fail({"it needs either bits, or radix and group_size"});
  }
  const Index bits = node.integer("bits", 1);
  if (bits < 1 || bits > 8) {
    fail({"bits is ", bits, "; it can be 1 to 8"});
  }
  const Index word = node.integer("output_type", 2);
  if (onnx_type(word) != DType::u8 && onnx_type(word) != DType::u32) {
    fail({"output_type is ", word, "; it can be 2 (u8) or 12 (u32)"});
  }
  return PackAttributes{node.axis(-1), node.integer("radix", Index{1} << bits),
                        node.integer("group_size", 1), onnx_type(word)};
}

inline DType packed_type(const void* attributes, const DType* /*inputs*/) {
  return static_cast<const PackAttributes*>(attributes)->word;
}

WEFT_UNIQUE inline constexpr Contract pack_contract{
    .name = "pack",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PackAttributes>,
    .infer = infer_pack,
    .node = {"Pack", "axis bits group_size output_type radix", read_pack},
    .types = {.inputs = {only(DType::u8)}, .result = packed_type},
};

WEFT_UNIQUE inline constexpr Contract unpack_contract{
    .name = "unpack",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<PackAttributes>,
    .infer = infer_unpack,
    .node = {"Unpack", "axis bits group_size radix", read_pack},
    .shape_operands = {{"count", 1, set_index<PackAttributes, &PackAttributes::count>, true}},
    .demands_sizes = true,
    .types = {.inputs = {only(DType::u8) | only(DType::u32)}, .outputs = {DType::u8}},
};

namespace reference {

/// One line of words, read or written a bit at a time from its start.
class BitStream {
 public:
  BitStream(const Operand& words, const Dims& first, int axis)
      : line_{element_at(words, first)},
        stride_{words.desc.stride(axis)},
        type_{words.desc.dtype()},
        word_bits_{8 * size_of(type_)} {}

  std::uint64_t take(int bits) {
    std::uint64_t number = 0;
    for (int bit = 0; bit < bits; ++bit, ++position_) {
      const std::uint64_t word = integer_at(type_, line_, position_ / word_bits_ * stride_);
      number |= (word >> position_ % word_bits_ & 1) << bit;
    }
    return number;
  }

  void put(std::uint64_t number, int bits) {
    for (int bit = 0; bit < bits; ++bit, ++position_) {
      const Index offset = position_ / word_bits_ * stride_;
      const Index shift = position_ % word_bits_;
      const Index lower_bits = shift == 0 ? 0 : integer_at(type_, line_, offset);
      set_integer_at(type_, line_, offset,
                     lower_bits | static_cast<Index>(number >> bit & 1) << shift);
    }
  }

 private:
  std::byte* line_;
  Index stride_;
  DType type_;
  Index word_bits_;
  Index position_ = 0;
};

/// Calls `visit(stream, codes, stride, count, bits)` for each group of each line, in order.
template <class Visit>
void for_each_code_group(const Call& call, const Operand& codes, const Operand& words,
                         const Visit& visit) {
  const auto& packing = call.attributes<PackAttributes>();
  const int axis = (packing.axis + codes.desc.rank()) % codes.desc.rank();
  const int bits = bits_in_group(packing);
  const Index length = codes.desc.size(axis);
  const Index stride = codes.desc.stride(axis);
  Shape lines = codes.desc.shape();
  lines[axis] = smaller(length, 1);
  for_each_index({DType::u8, lines}, [&](const Dims& first) {
    BitStream stream{words, first, axis};
    auto* line = reinterpret_cast<std::uint8_t*>(element_at(codes, first));
    for (Index i = 0; i < length; i += packing.group_size) {
      visit(stream, line + i * stride, stride, smaller(packing.group_size, length - i), bits);
    }
  });
}

inline RunStatus run_pack(const Call& call) noexcept {
  const std::uint64_t radix = call.attributes<PackAttributes>().radix;
  RunStatus status;
  for_each_code_group(
      call, call.inputs[0], call.outputs[0],
      [&](BitStream& stream, const std::uint8_t* codes, Index stride, Index count, int bits) {
        std::uint64_t number = 0;
        for (Index i = count - 1; i >= 0; --i) {
          if (codes[i * stride] >= radix) {
            status = {"a code is not below the radix"};
          }
          number = number * radix + codes[i * stride];
        }
        stream.put(number, bits);
      });
  return status;
}

inline RunStatus run_unpack(const Call& call) noexcept {
  const std::uint64_t radix = call.attributes<PackAttributes>().radix;
  for_each_code_group(
      call, call.outputs[0], call.inputs[0],
      [&](BitStream& stream, std::uint8_t* codes, Index stride, Index count, int bits) {
        std::uint64_t number = stream.take(bits);
        for (Index i = 0; i < count; ++i, number /= radix) {
          codes[i * stride] = static_cast<std::uint8_t>(number % radix);
        }
      });
  return {};
}

inline constexpr Kernel pack_codes{
    .name = "pack.u8.reference", .backend = "reference", .run = run_pack};
inline constexpr Kernel unpack_codes{
    .name = "unpack.any.reference", .backend = "reference", .run = run_unpack};

}  // namespace reference
}  // namespace detail
}  // namespace weft
