// Shows a node's named attributes to the contract that reads them.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/graph/budget.hpp>
#include <weft/graph/graph.hpp>

namespace weft::detail {

/// The values of a graph that is being built. A Value's number is its place in `all`.
struct ValueTable {
  std::vector<NodeInput> all;
  std::unordered_map<std::string, Value> named;

  /// Null unless it is a constant.
  [[nodiscard]] const Constant* constant(Value value) const {
    return value.present() ? all[value.number].constant.get() : nullptr;
  }
};

class AttributeReader final : public NodeReader {
 public:
  AttributeReader(const Manifest::Node& node, std::span<const Value> inputs,
                  const ValueTable& values, Budget& budget, bool is_dry_run = false)
      : node_{node}, inputs_{inputs}, values_{values}, budget_{budget}, is_dry_run_{is_dry_run} {}

  [[nodiscard]] bool has(std::string_view name) const override { return find(name) != nullptr; }
  [[nodiscard]] bool has_texts(std::string_view name) const override {
    const auto* reference = std::get_if<TensorAttribute>(find(name));
    return reference != nullptr ? !reference->texts.empty()
                                : std::get_if<std::vector<std::string>>(find(name)) != nullptr;
  }
  [[nodiscard]] WEFT_COLD bool has_integer_tensor(std::string_view name) const override {
    const Constant* tensor = values_.constant(weight(name));
    return tensor != nullptr && !is_floating(tensor->source().desc().dtype());
  }
  [[nodiscard]] WEFT_COLD Index integer(std::string_view name, Index fallback) const override {
    return holder_of(name).integer(name, fallback);
  }
  [[nodiscard]] WEFT_COLD double number(std::string_view name, double fallback) const override {
    return holder_of(name).number(name, fallback);
  }
  [[nodiscard]] WEFT_COLD std::string_view text(std::string_view name,
                                                std::string_view fallback) const override {
    return holder_of(name).text(name, fallback);
  }
  [[nodiscard]] WEFT_COLD Dims dims(std::string_view name) const override {
    return Dims{integers(name)};
  }
  [[nodiscard]] WEFT_COLD std::vector<Index> integers(std::string_view name) const override {
    return holder_of(name).integers(name);
  }
  [[nodiscard]] WEFT_COLD std::vector<double> numbers(std::string_view name) const override {
    return holder_of(name).numbers(name);
  }
  [[nodiscard]] WEFT_COLD std::vector<std::string> texts(std::string_view name) const override {
    return holder_of(name).texts(name);
  }

  [[nodiscard]] WEFT_COLD Value weight(std::string_view name) const override {
    const auto* reference = std::get_if<TensorAttribute>(find(name));
    if (reference == nullptr) {
      return {};
    }
    const auto found = values_.named.find(reference->tensor);
    if (found == values_.named.end() || values_.constant(found->second) == nullptr) {
      fail({"attribute ", name, " names the tensor \"", reference->tensor,
            "\", which does not exist"});
    }
    return found->second;
  }

  [[nodiscard]] WEFT_COLD InputView constant_input(std::size_t position) const override {
    const Constant* constant = has_input(position) ? values_.constant(inputs_[position]) : nullptr;
    return constant != nullptr ? constant->source() : InputView{};
  }
  [[nodiscard]] WEFT_COLD std::string describe_input(std::size_t position) const override {
    return join({"tensor \"",
                 position < node_.inputs.size() ? abridged(node_.inputs[position]) : "", "\""});
  }
  [[nodiscard]] bool has_input(std::size_t position) const override {
    return position < inputs_.size() && inputs_[position].present();
  }
  [[nodiscard]] std::size_t output_count() const override { return node_.outputs.size(); }
  [[nodiscard]] Index opset() const override { return node_.opset == 0 ? INT64_MAX : node_.opset; }
  [[nodiscard]] bool is_dry_run() const override { return is_dry_run_; }

  /// For a contract that takes NamedAttributes: all of them, with numbers in place of weights.
  [[nodiscard]] WEFT_COLD const NamedAttributes& all() const {
    for (const auto& [name, held] : node_.attributes.values) {
      if (&holder_of(name) != &resolved_) {
        resolved_.values[name] = held;
      }
    }
    return resolved_;
  }

 private:
  /// Each element is widened, and then copied a few times on its way into a forest.
  static constexpr double work_per_element = 8;

  [[nodiscard]] WEFT_COLD const NamedAttributes::Value* find(std::string_view name) const {
    const auto found = node_.attributes.values.find(name);
    return found == node_.attributes.values.end() ? nullptr : &found->second;
  }

  /// The node's own attributes, unless this one names a weight.
  [[nodiscard]] WEFT_COLD const NamedAttributes& holder_of(std::string_view name) const {
    const Constant* tensor = values_.constant(weight(name));
    if (tensor == nullptr) {
      return node_.attributes;
    }
    if (!resolved_.values.contains(name)) {
      budget_.spend("tensors as attributes",
                    work_per_element * static_cast<double>(tensor->source().count()));
      resolved_.values[std::string{name}] = numbers_of(tensor->source());
      if (has_texts(name)) {
        resolved_.values[std::string{name}] = texts_at(name, resolved_.integers(name));
      }
    }
    return resolved_;
  }

  [[nodiscard]] WEFT_COLD std::vector<std::string> texts_at(
      std::string_view name, const std::vector<Index>& places) const {
    const std::vector<std::string>& choices = std::get<TensorAttribute>(*find(name)).texts;
    std::vector<std::string> chosen_texts;
    chosen_texts.reserve(places.size());
    for (const Index place : places) {
      if (place < 0 || place >= std::ssize(choices)) {
        fail({"attribute ", name, " has ", choices.size(), " texts, and none at place ", place});
      }
      // A short text takes no memory but its string's.
      const std::size_t work = choices[place].size() / 16;
      budget_.spend("tensors as attributes", static_cast<double>(16 * work));
      chosen_texts.push_back(choices[place]);
    }
    return chosen_texts;
  }

  /// A tensor of rank 0 becomes one number, and any other a list.
  WEFT_COLD static NamedAttributes::Value numbers_of(const InputView& tensor) {
    const auto one_or_all = [&](auto list) -> NamedAttributes::Value {
      return tensor.desc().rank() == 0 ? NamedAttributes::Value{list[0]} : std::move(list);
    };
    if (const DType type = tensor.desc().dtype(); type == DType::i64 || type == DType::u64) {
      const auto* first = static_cast<const Index*>(tensor.data());
      const std::vector<Index> list(first, first + tensor.count());
      if (type == DType::u64 && std::ranges::any_of(list, [](Index bits) { return bits < 0; })) {
        fail({"an attribute's integers must be below 2^63"});
      }
      return one_or_all(list);
    }
    const std::vector<double> numbers = values_of(tensor);
    return is_floating(tensor.desc().dtype())
               ? one_or_all(numbers)
               : one_or_all(std::vector<Index>(numbers.begin(), numbers.end()));
  }

  const Manifest::Node& node_;
  std::span<const Value> inputs_;
  const ValueTable& values_;
  Budget& budget_;
  bool is_dry_run_;
  mutable NamedAttributes resolved_;
};

}  // namespace weft::detail
