// Makes a model from C++. Every file format goes through it too.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/backends/builtin.hpp>
#include <weft/graph/options.hpp>
#include <weft/io/manifest.hpp>
#include <weft/registry/composer.hpp>
#include <weft/registry/families.hpp>

namespace weft {

class Model;

namespace detail {
class GraphAssembler;
}

/// Operators are added in an order in which they can run. What can be checked without shapes is
/// refused at once, and leaves the builder as it was; the rest is refused by build() or prepare().
class GraphBuilder final : public Composer {
 public:
  /// With all of weft's operators. <weft/model.hpp> defines it.
  WEFT_FRONT_MEMBER inline explicit GraphBuilder(const LoadOptions& options = {});
  WEFT_API explicit GraphBuilder(const Families& families, const LoadOptions& options = {});

  /// Each size is a number, or a symbol such as "batch".
  WEFT_API Value input(std::string name, DType dtype, std::vector<Dimension> shape);

  /// Any value may be an output, and may be one more than once.
  WEFT_API void output(std::string name, Value value);

  WEFT_API Value constant(const InputView& elements) override;

  [[nodiscard]] WEFT_API DType type_of(Value value) const override;
  WEFT_API std::vector<Value> add_all(std::string_view op, const std::vector<Value>& inputs,
                                      const Attributes& attributes, std::size_t outputs) override;

  // Files name their values and attributes, and spell their operators as ONNX does.

  /// A named constant. Write its elements to the contiguous view, before any node reads it.
  WEFT_API OutputView weight(std::string name, const TensorDesc& desc);

  /// The same for contiguous elements that exist already. They are not copied, and the model lets
  /// go of the pointer once it has packed them.
  WEFT_API Value weight(std::string name, const TensorDesc& desc,
                        std::shared_ptr<const void> elements);

  /// An input that may have no stated shape, or be a sequence or optional.
  WEFT_API Value input(Port port);

  /// It reads inputs, weights and earlier nodes' outputs by name.
  WEFT_API void add_node(Manifest::Node node);

  /// The input, weight or node's output of this name.
  [[nodiscard]] WEFT_API Value value(const std::string& name) const;

  /// An output whose type and shape, if it states them, are checked.
  WEFT_API void output(Port port, Value value);

  /// Runs the passes that need no shapes, and leaves the builder spent. The model's manifest takes
  /// its labels, golden vectors and payload from `about`, and its tensors too if that has any.
  [[nodiscard]] WEFT_API Model build(Manifest about = {});

  GraphBuilder(GraphBuilder&&) noexcept = default;
  GraphBuilder& operator=(GraphBuilder&&) noexcept = default;
  ~GraphBuilder() = default;

 private:
  [[nodiscard]] WEFT_API detail::GraphAssembler& assembler() const;

  std::shared_ptr<detail::GraphAssembler> assembler_;
};

}  // namespace weft
