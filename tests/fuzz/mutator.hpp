// Changes a model's text by whole words, with the names that the loader knows.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <weft/graph/node_forms.hpp>

#include "node_forms.hpp"
#include "notation.hpp"

class Mutator {
 public:
  Mutator(std::string text, unsigned seed) : text_{std::move(text)}, random_{seed} {}

  std::string mutate() {
    using Change = void (Mutator::*)();
    constexpr Change changes[] = {
        &Mutator::change_number,   &Mutator::change_number,      &Mutator::change_number,
        &Mutator::change_number,   &Mutator::change_number,      &Mutator::change_list,
        &Mutator::change_type,     &Mutator::change_operator,    &Mutator::add_attribute,
        &Mutator::change_operand,  &Mutator::change_operand,     &Mutator::add_node,
        &Mutator::remove_part,     &Mutator::swap_weight,        &Mutator::edit_manifest,
        &Mutator::change_settings, &Mutator::make_empty_and_huge};
    do {
      (this->*one_of(changes))();
    } while (random_.one_in(3));
    return text_;
  }

  /// Makes an output of this model the first input of the other.
  std::string followed_by(const std::string& other) {
    const std::string link = weft::detail::join({" t", random_.between(0, 9), " "});
    std::string all;
    for (const std::string& word : parts_of(other, " ")) {
      const bool is_input = word == "x" || word == "x;" || word.starts_with("x:");
      all += !is_input ? word + " " : word.ends_with(';') ? link + "; " : link;
    }
    text_ = " " + text_;
    replace_all(" y ", link);
    return text_ + "; " + renamed(all, link);
  }

 private:
  struct Span {
    std::size_t begin = 0;
    std::size_t size = 0;
  };

  static constexpr const char* extremes =
      "-1 -2 -9 15 16 17 31 32 33 63 64 65 127 128 255 256 1000 4096 65536 1000000 1073741823 "
      "1073741824 2147483647 2147483648 -2147483648 4294967296 1099511627776 288230376151711744 "
      "1152921504606846976 -1152921504606846976 9223372036854775807 -9223372036854775807 "
      "-9223372036854775808 0.5 -0.0 1e-40 1e39 -1e300 nan inf";
  static constexpr const char* texts =
      "NOTSET VALID SAME_UPPER SAME_LOWER constant edge reflect wrap none tanh euclidean SUM MIN "
      "AVERAGE SOFTMAX SOFTMAX_ZERO PROBIT n";
  static constexpr const char* fields =
      "/version /payload/file /payload/bytes /tensors /tensors/0/offset /tensors/1/offset "
      "/tensors/0/bytes /tensors/0/shape /tensors/0/dtype /tensors/0/name /inputs /inputs/0/shape "
      "/inputs/0/name /outputs/0/name /outputs/0/shape /outputs/0/dtype /nodes/0 /nodes/0/name "
      "/nodes/0/inputs /nodes/0/outputs /nodes/1/outputs /nodes/0/attributes /labels /golden";

  /// Gives the names of one letter in `text` a suffix, so that they differ from this model's.
  static std::string renamed(const std::string& text, const std::string& link) {
    std::string all;
    for (std::string word : parts_of(text, " ")) {
      if ((word.size() == 1 || word[1] == ';') && word[0] >= 'a' && word[0] <= 'z') {
        word.insert(1, link.substr(1, 2));
      }
      all += word + " ";
    }
    return all;
  }

  template <class List>
  std::remove_cvref_t<decltype(*std::begin(std::declval<List&>()))> one_of(const List& list) {
    if (std::empty(list)) {
      return {};
    }
    return list[random_.between(0, std::ssize(list) - 1)];
  }

  std::string word_from(std::string_view words) { return one_of(parts_of(words, " ")); }

  std::string number() {
    return random_.one_in(2) ? word_from(extremes) : std::to_string(random_.between(0, 9));
  }

  std::string list() {
    std::string items;
    for (Index left = random_.among({0, 1, 1, 2, 2, 3, 4, 6}); left > 0; --left) {
      items += random_.one_in(3) ? number() : std::to_string(random_.between(0, 2));
      items += left > 1 ? "," : "";
    }
    return "[" + items + "]";
  }

  std::string type() {
    return word_from("f32 f32 f64 f16 bf16 i8 u8 i16 u16 i32 u32 i64 u64 bool");
  }

  std::string tensor() {
    std::string shape;
    for (Index left = random_.between(0, 4); left > 0; --left) {
      shape += std::to_string(random_.between(0, 5)) + (left > 1 ? "x" : "");
    }
    const std::string name = word_from("w w x6 x7");
    const std::string elements = random_.one_in(2) ? number() : "";
    return weft::detail::join({name, ":", shape, ":", type(), ":", elements});
  }

  std::string json() {
    switch (random_.between(0, 6)) {
      case 0:
        return '"' + word_from(texts) + '"';
      case 1:
        return word_from(R"(null true {} [[]] "" "x" "y" ["x"] ["",""] ["n","m"] "../w" "i8")");
      case 2:
      case 3:
        return list();
      default:
        return number();
    }
  }

  /// A run between separators that passes the test. If there is none, it is empty, at the start.
  template <class Test>
  Span find(std::string_view separators, const Test& test) {
    std::vector<Span> found;
    for (std::size_t begin = 0; begin < text_.size();) {
      const std::size_t end = std::min(text_.find_first_of(separators, begin), text_.size());
      if (end > begin && test(text_.substr(begin, end - begin))) {
        found.push_back({begin, end - begin});
      }
      begin = end + 1;
    }
    return one_of(found);
  }

  [[nodiscard]] std::string at(Span span) const { return text_.substr(span.begin, span.size); }

  void replace(Span span, const std::string& with) {
    if (span.size > 0) {
      text_.replace(span.begin, span.size, with);
    }
  }

  /// Wherever it is not part of a longer number.
  void replace_all(const std::string& old, const std::string& with) {
    const auto is_digit = [&](std::size_t i) {
      return i < text_.size() && text_[i] >= '0' && text_[i] <= '9';
    };
    for (std::size_t i = 0; !old.empty() && (i = text_.find(old, i)) != std::string::npos;) {
      if (is_numeral(old) && (is_digit(i - 1) || is_digit(i + old.size()))) {
        ++i;
        continue;
      }
      text_.replace(i, old.size(), with);
      i += with.size();
    }
  }

  /// Changing a size everywhere keeps the shapes in agreement.
  void replace_one_or_all(Span span, const std::string& with) {
    random_.one_in(2) ? replace(span, with) : replace_all(at(span), with);
  }

  Span find_size() {
    return find(" ;:x,[]=",
                [](const std::string& word) { return is_numeral(word) || word == "n"; });
  }
  Span find_operator() {
    return find(" ;", [](const std::string& word) { return word[0] >= 'A' && word[0] <= 'Z'; });
  }
  Span find_operand() {
    return find(" ;", [](const std::string& word) {
      return word.find('=') == std::string::npos && (word[0] < 'A' || word[0] > 'Z');
    });
  }

  std::string operand() {
    const Index kind = random_.between(0, 7);
    return kind == 0 ? tensor() : kind == 1 ? list() : kind == 2 ? "_" : at(find_operand());
  }

  void change_number() { replace_one_or_all(find_size(), random_.one_in(20) ? "n" : number()); }

  /// A tensor without elements passes every limit, however long its other axes are.
  void make_empty_and_huge() {
    replace_one_or_all(find_size(), "0");
    do {
      replace_one_or_all(find_size(), word_from("65536 1073741824 4294967296 1099511627776"));
    } while (random_.one_in(2));
  }

  /// Adds or removes an axis, or an item of a list.
  void change_list() {
    const Span item = find_size();
    const std::size_t end = item.begin + item.size;
    const bool is_shape = text_[end] == 'x' || (item.begin > 0 && text_[item.begin - 1] == 'x');
    if (random_.one_in(2) && (text_[end] == 'x' || text_[end] == ',')) {
      return replace({item.begin, item.size + 1}, "");
    }
    replace(item, at(item) + (is_shape ? "x" : ",") + (random_.one_in(2) ? "1" : number()));
  }

  /// Of one tensor, or of all that have the same type.
  void change_type() {
    const Span chosen = find(" ;", [](const std::string& word) {
      return word.find(':') != std::string::npos && word.find('{') == std::string::npos;
    });
    const weft::DType old = TensorWord{at(chosen)}.dtype;
    const std::string wanted = type();
    const auto retyped = [&](std::string word) {
      const std::size_t first = word.find(':');
      if (first == std::string::npos || TensorWord{word}.dtype != old) {
        return word;
      }
      const std::size_t begin = std::min(word.find_first_of(":;", first + 1), word.size());
      const std::size_t end = word[begin] == ':' ? word.find_first_of(":;", begin + 1) : begin;
      return word.replace(begin, end - begin, ":" + wanted);
    };
    if (random_.one_in(3)) {
      return replace(chosen, retyped(at(chosen)));
    }
    for (const std::string& word : parts_of(std::exchange(text_, {}), " ")) {
      text_ += retyped(word) + " ";
    }
  }

  void change_operator() { replace(find_operator(), one_of(node_contracts())->node.op); }

  void add_attribute() {
    const Span op = find_operator();
    for (const weft::Contract* contract : node_contracts()) {
      const weft::NodeForm& entry = contract->node;
      if (entry.op == at(op) && *entry.attributes != '\0') {
        const std::string name = word_from(entry.attributes);
        const std::string value = random_.one_in(8) ? "@" + tensor() : json();
        return replace(op, weft::detail::join({entry.op, " ", name, "=", value}));
      }
    }
  }

  void change_operand() {
    const Span old = find_operand();
    replace(old, (random_.one_in(3) ? at(old) + " " : "") + operand());
  }

  void add_node() {
    const weft::Contract& contract = *one_of(node_contracts());
    std::string node = weft::detail::join({"; y", random_.between(6, 99), " = ", contract.node.op});
    for (auto left = std::min<std::size_t>(weft::detail::most_node_inputs(contract), 3); left > 0;
         --left) {
      node += left > 1 || random_.one_in(2) ? " " + operand() : "";
    }
    text_ += node;
  }

  void remove_part() {
    replace(
        find(random_.one_in(3) ? ";" : " ;", [](const std::string& word) { return word != "="; }),
        "");
  }

  /// Makes a weight of an input, which folds the nodes after it, or an input of a weight.
  void swap_weight() {
    const Span span =
        find(" ;", [](const std::string& word) { return word.find(':') != std::string::npos; });
    std::string word = at(span);
    if (!word.starts_with('x')) {
      return replace(span, "x" + word);
    }
    const std::string name = word.substr(0, word.find(':'));
    word[0] = 'w';
    std::replace(word.begin(), word.end(), 'n', '2');
    replace(span, word);
    replace_all(" " + name + " ", " " + word + " ");
  }

  void edit_manifest() { weft::detail::append(text_, {"; ", word_from(fields), " ", json()}); }

  void change_settings() {
    weft::detail::append(text_, {"; # ", number(), " ", number(), " ", random_.between(0, 15)});
  }

  std::string text_;
  Random random_;
};
