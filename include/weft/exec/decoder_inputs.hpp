// The inputs that a language model takes for some tokens. They go by the names that Hugging Face's
// exporters and onnxruntime-genai give them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <weft/core/tensor.hpp>
#include <weft/core/values.hpp>
#include <weft/io/manifest.hpp>

namespace weft::detail {

class DecoderInputs {
 public:
  /// For up to `chunk` tokens at a time, and `context` in all.
  WEFT_COLD DecoderInputs(const std::vector<Port>& ports, Index chunk, Index context) {
    for (const Port& port : ports) {
      const auto* name = std::ranges::find(names, port.name);
      if (name == std::end(names)) {
        fail({"a generator has nothing for the input \"", abridged(port.name), "\"; it gives ",
              "input_ids, position_ids, attention_mask and logits_to_keep, and the KV cache must ",
              "be state (for_generation())"});
      }
      const auto role = static_cast<Role>(name - names);
      const Index most = role == Role::mask ? context : chunk;
      Input& input = inputs_.emplace_back(Input{role, AnyTensor{TensorDesc{port.dtype, {most}}}});
      for (Index i = 0; role == Role::mask && i < most; ++i) {
        set_value_at(port.dtype, input.memory.data(), i, 1);
      }
    }
    if (!has(Role::ids)) {
      fail({"the model has no input named \"input_ids\""});
    }
    views_.resize(inputs_.size());
  }

  /// Without it, the model gives logits for all the tokens.
  [[nodiscard]] bool chooses_logits() const { return has(Role::logits_to_keep); }

  /// For tokens that follow `past` others, of which the last `rows` need logits.
  const std::vector<InputView>& operator()(std::span<const Index> tokens, Index past, Index rows) {
    const Index count = std::ssize(tokens);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      auto& [role, memory] = inputs_[i];
      const DType type = memory.desc().dtype();
      const Shape shape = role == Role::logits_to_keep ? Shape{rows}
                          : role == Role::mask         ? Shape{1, past + count}
                                                       : Shape{1, count};
      views_[i] = {static_cast<const void*>(memory.data()), TensorDesc{type, shape}};
      for (Index j = 0; role != Role::mask && j < views_[i].count(); ++j) {
        const Index number = role == Role::ids         ? tokens[static_cast<std::size_t>(j)]
                             : role == Role::positions ? past + j
                                                       : count - rows + j;
        set_value_at(type, memory.data(), j, static_cast<double>(number));
      }
    }
    return views_;
  }

 private:
  enum class Role : std::uint8_t { ids, positions, mask, logits_to_keep };
  static constexpr std::string_view names[] = {"input_ids", "position_ids", "attention_mask",
                                               "logits_to_keep"};

  struct Input {
    Role role;
    AnyTensor memory;
  };

  [[nodiscard]] bool has(Role role) const {
    return std::ranges::count(inputs_, role, &Input::role) != 0;
  }

  std::vector<Input> inputs_;
  std::vector<InputView> views_;
};

}  // namespace weft::detail
