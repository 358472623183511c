// What a contract reads a model's node through. It is an interface, so that a program that calls
// one kernel compiles nothing of models.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/view.hpp>

namespace weft {

/// A tensor in a graph that is being built. `Value{}` is an omitted operand.
struct Value {
  const void* owner = nullptr;
  std::size_t number = 0;

  [[nodiscard]] bool present() const { return owner != nullptr; }
};

/// A getter refuses an attribute of another kind. For one that the node lacks, it gives the
/// fallback or an empty list. An attribute that names a weight reads as that weight's numbers.
class NodeReader {
 public:
  [[nodiscard]] virtual bool has(std::string_view name) const = 0;
  [[nodiscard]] virtual bool has_texts(std::string_view name) const = 0;
  [[nodiscard]] virtual bool has_integer_tensor(std::string_view name) const = 0;

  [[nodiscard]] virtual Index integer(std::string_view name, Index fallback) const = 0;
  [[nodiscard]] virtual double number(std::string_view name, double fallback) const = 0;
  [[nodiscard]] virtual std::string_view text(std::string_view name,
                                              std::string_view fallback) const = 0;
  [[nodiscard]] virtual Dims dims(std::string_view name) const = 0;
  [[nodiscard]] virtual std::vector<Index> integers(std::string_view name) const = 0;
  [[nodiscard]] virtual std::vector<double> numbers(std::string_view name) const = 0;
  [[nodiscard]] virtual std::vector<std::string> texts(std::string_view name) const = 0;

  /// The weight that an attribute names. It is absent if the attribute is anything else.
  [[nodiscard]] virtual Value weight(std::string_view name) const = 0;

  /// One of the node's inputs if that is a weight, and else an absent view.
  [[nodiscard]] virtual InputView constant_input(std::size_t position) const = 0;
  /// For messages: `tensor "NAME"`.
  [[nodiscard]] virtual std::string describe_input(std::size_t position) const = 0;
  [[nodiscard]] virtual bool has_input(std::size_t position) const = 0;
  [[nodiscard]] virtual std::size_t output_count() const = 0;

  /// The version of its domain that the node is written for. Without one, it is above them all.
  [[nodiscard]] virtual Index opset() const = 0;

  /// Whether only the element types of the node's results are wanted for now. It will be read again
  /// before anything runs, so costly work can be left out.
  [[nodiscard]] virtual bool is_dry_run() const = 0;

  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback ? 1 : 0) != 0;
  }

  /// The attribute named `axis`.
  [[nodiscard]] WEFT_COLD int axis(Index fallback) const {
    return checked_axis(integer("axis", fallback));
  }

  [[nodiscard]] WEFT_COLD static int checked_axis(Index axis) {
    if (axis < -max_rank || axis >= max_rank) {
      fail({"axis ", axis, " is out of range"});
    }
    return static_cast<int>(axis);
  }

 protected:
  ~NodeReader() = default;
};

namespace detail {

/// The enumerator that has this number.
template <class Enum>
Enum numbered(std::string_view name, Index number, Enum last) {
  if (number < 0 || number > static_cast<Index>(last)) {
    fail({name, " is ", number, "; it can be 0 to ", static_cast<Index>(last)});
  }
  return static_cast<Enum>(number);
}

/// The enumerator whose number is the text's place among `choices`.
template <class Enum>
Enum chosen(std::string_view name, std::string_view text,
            std::initializer_list<std::string_view> choices) {
  std::string all;
  for (const std::string_view& choice : choices) {
    if (choice == text) {
      return static_cast<Enum>(&choice - choices.begin());
    }
    const char* separator = &choice + 1 == choices.end() ? " or " : ", ";
    append(all, {all.empty() ? "" : separator, choice});
  }
  fail({name, " is \"", text, "\"; it can be ", all});
}

template <class Enum>
Enum read_choice(const NodeReader& node, std::string_view name, std::string_view fallback,
                 std::initializer_list<std::string_view> choices) {
  return chosen<Enum>(name, node.text(name, fallback), choices);
}

inline float read_epsilon(const NodeReader& node) {
  return static_cast<float>(node.number("epsilon", 1e-5));
}

/// By ONNX's number for it, or none.
constexpr DType onnx_type(Index number) {
  using enum DType;
  constexpr DType types[] = {none,    f32, u8,  i8,  u16, i16,  i32,  i64, none,
                             boolean, f16, f64, u32, u64, none, none, bf16};
  return number >= 0 && number < std::ssize(types) ? types[number] : none;
}

/// Whichever it is, statistics are computed stably in FP32, or in f64 for f64.
inline void check_stash_type(const NodeReader& node) {
  if (const Index type = node.integer("stash_type", 1); !is_floating(onnx_type(type))) {
    fail({"stash_type is ", type, ", which is not a floating-point type"});
  }
}

/// Before opset 7, this is how a node said that it trains.
inline void check_is_test(const NodeReader& node) {
  if (!node.flag("is_test", true)) {
    fail({"is_test must be 1: weft does not train"});
  }
}

}  // namespace detail
}  // namespace weft
