// dequantize_packed: a tensor of reals from the bytes of its quantised blocks, as ONNX's
// DequantizePacked. ops/quantize/block_formats.hpp has the formats.
#pragma once

#include <cstdint>
#include <string>

#include <weft/core/transform.hpp>
#include <weft/core/values.hpp>
#include <weft/ops/quantize/weight_format.hpp>
#include <weft/registry/kernel.hpp>

namespace weft {

struct DequantizePackedAttributes {
  std::string format = {};  ///< Such as "gguf:q4_0".
  Dims shape = {};          ///< Its last size is a whole number of blocks.
  DType type = DType::f32;
};

namespace detail {

WEFT_COLD inline const BlockFormat& block_format_named(const std::string& name) {
  for (const BlockFormat& format : known_block_formats) {
    if (format.name == name) {
      return format;
    }
  }
  std::string names;
  for (const BlockFormat& format : known_block_formats) {
    append(names, {names.empty() ? "" : ", ", format.name});
  }
  fail({"dequantize_packed: format is \"", name, "\"; weft has ", names});
}

inline TensorDesc infer_dequantize_packed(const Problem& problem, int /*output*/) {
  constexpr const char* op = "dequantize_packed";
  const auto& [name, shape, type] = problem.attributes<DequantizePackedAttributes>();
  const BlockFormat& format = block_format_named(name);
  const TensorDesc y{type, shape};
  if (!is_floating(type) || y.size(-1) % format.elements != 0) {
    fail({op, ": y would be ", y, ", but needs reals, and rows of whole blocks of ",
          format.elements});
  }
  const TensorDesc x{DType::u8, {y.count() / format.elements * format.bytes}};
  if (!can_hold(problem.input(0), x)) {
    fail({op, ": x is ", problem.input(0), ", but ", shape, " in ", name, " is ", x});
  }
  return y;
}

/// In the formats that products take as they are, it also looks for damaged blocks.
WEFT_COLD inline void check_packed_weight(const InputView& x,
                                          const DequantizePackedAttributes& attributes) {
  Operand inputs[] = {x};
  const TensorDesc y = infer_dequantize_packed({inputs, {}, &attributes}, 0);
  const WeightFormat format{gguf_encoding_named(attributes.format)};
  if (format.encoding != WeightEncoding::linear && y.count() > 0) {
    const Shape rows{y.count() / y.size(-1), layout_of(format).row_bytes(y.size(-1))};
    check_blocks(format, {x.data(), reshaped(x.desc(), rows, Layout::plain)}, y.size(-1));
  }
}

WEFT_COLD inline Attributes read_dequantize_packed(const NodeReader& node) {
  const Index type = node.integer("output_dtype", 1);
  if (!is_floating(onnx_type(type))) {
    fail({"output_dtype is ", type, ", which is not a floating-point type"});
  }
  const std::string format{node.text("format", "")};
  const DequantizePackedAttributes attributes{format, node.dims("shape"), onnx_type(type)};
  within({node.describe_input(0)}, [&] {
    block_format_named(format);
    if (const InputView x = node.constant_input(0); x.desc().present() && !node.is_dry_run()) {
      check_packed_weight(x, attributes);
    }
  });
  return attributes;
}

WEFT_UNIQUE inline constexpr Contract dequantize_packed_contract{
    .name = "dequantize_packed",
    .inputs = {{"x"}},
    .outputs = {{"y"}},
    .attributes = &attribute_type<DequantizePackedAttributes>,
    .infer = infer_dequantize_packed,
    .node = {"DequantizePacked", "format output_dtype shape", read_dequantize_packed},
    .types = {.inputs = {only(DType::u8)},
              .result =
                  [](const void* attributes, const DType* /*inputs*/) {
                    return static_cast<const DequantizePackedAttributes*>(attributes)->type;
                  }},
};

namespace reference {

inline RunStatus run_dequantize_packed(const Call& call) noexcept {
  const BlockFormat& format =
      block_format_named(call.attributes<DequantizePackedAttributes>().format);
  const Operand& y = call.outputs[0];
  const Loop<1> elements = elements_of(y.desc);
  const Index stride = call.input(0).stride(0);
  for (Index i = 0; i < y.desc.count(); ++i) {
    const Index first_byte = i / format.elements * format.bytes;
    const PackedBlock block{call.input_data<std::uint8_t>(0) + first_byte * stride, stride};
    const double value = format.element(block, static_cast<int>(i % format.elements));
    set_value_at(y.desc.dtype(), y.data, elements.at(i)[0], static_cast<float>(value));
  }
  return {};
}

inline constexpr Kernel dequantize_packed{.name = "dequantize_packed.any.reference",
                                          .backend = "reference",
                                          .run = run_dequantize_packed};

}  // namespace reference
}  // namespace detail
}  // namespace weft
