// Defines what graph/builder.hpp declares, but for build(), which makes a Model.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/assembler.hpp>
#include <weft/graph/builder.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): with WEFT_RUNTIME, only one file includes this
namespace weft {

WEFT_API GraphBuilder::GraphBuilder(const Families& families, const LoadOptions& options)
    : assembler_{std::make_shared<detail::GraphAssembler>(families, options)} {}

WEFT_API detail::GraphAssembler& GraphBuilder::assembler() const {
  if (assembler_ == nullptr) {
    fail({"this builder is spent: it has built its model, or was moved from"});
  }
  return *assembler_;
}

WEFT_API Value GraphBuilder::input(std::string name, DType dtype, std::vector<Dimension> shape) {
  return input({std::move(name), dtype, std::move(shape)});
}

WEFT_API Value GraphBuilder::input(Port port) {
  return assembler().input(std::move(port));
}

WEFT_API void GraphBuilder::output(std::string name, Value value) {
  output(Port{std::move(name)}, value);
}

WEFT_API void GraphBuilder::output(Port port, Value value) {
  assembler().output(std::move(port), value);
}

WEFT_API DType GraphBuilder::type_of(Value value) const {
  return assembler().type_of(value);
}

WEFT_API Value GraphBuilder::constant(const InputView& elements) {
  detail::GraphAssembler::check_weight(elements.desc());
  const detail::SharedConstant copy = detail::blank_constant(elements.desc());
  detail::copy_elements(elements, copy->operand().data);
  return assembler().weight({}, copy, false);
}

WEFT_API OutputView GraphBuilder::weight(std::string name, const TensorDesc& desc) {
  detail::GraphAssembler::check_weight(desc);
  const detail::SharedConstant blank = detail::blank_constant(desc);
  assembler().weight(std::move(name), blank, true);
  return {blank->operand().data, blank->operand().desc};
}

WEFT_API Value GraphBuilder::weight(std::string name, const TensorDesc& desc,
                                    std::shared_ptr<const void> elements) {
  detail::GraphAssembler::check_weight(desc);
  const InputView view{elements.get(), TensorDesc{desc.dtype(), desc.shape()}};
  return assembler().weight(std::move(name),
                            std::make_shared<detail::Constant>(view, std::move(elements)), true);
}

WEFT_API std::vector<Value> GraphBuilder::add_all(std::string_view op,
                                                  const std::vector<Value>& inputs,
                                                  const Attributes& attributes,
                                                  std::size_t outputs) {
  return assembler().add_operator(op, inputs, attributes, outputs);
}

WEFT_API void GraphBuilder::add_node(Manifest::Node node) {
  assembler().add_node(std::move(node));
}

WEFT_API Value GraphBuilder::value(const std::string& name) const {
  return assembler().find(name);
}

}  // namespace weft
// NOLINTEND(misc-definitions-in-headers)
