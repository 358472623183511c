// Models written as text, a node to a line or between semicolons:
//
//   a = MatMul x:nx8 w:8x8; y = Transpose a perm=[1,0]
//
// An operand is a name, `_` for none, a float, a list of i64 in brackets, or a tensor:
// `name:shape`, `name:shape:type` or `name:shape:type:1,2,3`. Its elements are random unless they
// are listed, and a short list repeats. A tensor whose name starts with x is an input, which may
// have letters as sizes; any other is a weight. The outputs are the results whose names start with
// y. An attribute's value is JSON, or `@` and a weight. An operator may follow its domain and a
// slash.
//
// A subgraph is defined before its node, which names it with `&`. Its outputs are listed:
//
//   graph step i c v -> c w; w = Neg v; end; y = Loop m::i64:3 _ x:4 body=&step
#pragma once

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/core/values.hpp>
#include <weft/io/manifest.hpp>
#include <weft/io/sha256.hpp>

#include "random.hpp"

/// The parts between any of the separators, but for empty ones.
inline std::vector<std::string> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of(separators), text.size());
    if (length > 0) {
      parts.emplace_back(text.substr(0, length));
    }
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return parts;
}

inline bool is_numeral(const std::string& word) {
  return word.find_first_of("-0123456789") == 0;
}

/// An operand that is not just a name.
struct TensorWord {
  std::string name;
  std::vector<std::string> sizes;
  weft::DType dtype = weft::DType::f32;
  std::vector<std::string> elements;

  explicit TensorWord(const std::string& word) : name{word} {
    if (word.starts_with('[')) {
      dtype = weft::DType::i64;
      elements = parts_of(word, "[],");
      sizes = {std::to_string(elements.size())};
      return;
    }
    if (is_numeral(word)) {
      elements = {word};
      return;
    }
    std::string_view rest = word;
    const auto field = [&] {
      const std::string_view first = rest.substr(0, rest.find(':'));
      rest.remove_prefix(std::min(first.size() + 1, rest.size()));
      return first;
    };
    const std::string_view first = field();
    name = is_input() ? first : word;
    sizes = parts_of(field(), "x");
    const std::string_view type = field();
    for (const auto& [which, spelling] : weft::detail::dtype_names) {
      dtype = type == spelling && which != weft::DType::none ? which : dtype;
    }
    elements = parts_of(field(), ",");
  }

  static bool is_one(const std::string& word) {
    return word.starts_with('[') || is_numeral(word) || word.find(':') != std::string::npos;
  }

  [[nodiscard]] bool is_input() const { return name.starts_with('x'); }

  /// Every letter stands for `symbol_size`.
  [[nodiscard]] weft::TensorDesc desc(Index symbol_size = 1) const {
    weft::Shape shape;
    for (const std::string& size : sizes) {
      shape.push_back(is_numeral(size) ? std::strtoll(size.c_str(), nullptr, 10) : symbol_size);
    }
    return {dtype, shape};
  }

  /// Random floats are in [-1, 1], or above 0 if the name starts with "positive". Random integers
  /// are 0 or 1.
  [[nodiscard]] weft::AnyTensor tensor(Random& random, Index symbol_size = 1) const {
    weft::AnyTensor made{desc(symbol_size)};
    for (Index i = 0; i < made.count(); ++i) {
      const char* listed = elements.empty() ? nullptr : elements[i % elements.size()].c_str();
      if (!weft::is_floating(dtype)) {
        const Index number =
            listed != nullptr ? std::strtoll(listed, nullptr, 10) : random.between(0, 1);
        weft::detail::set_integer_at(dtype, made.data(), i, number);
        continue;
      }
      const double number = listed != nullptr ? std::strtod(listed, nullptr) : random.real();
      weft::detail::set_value_at(dtype, made.data(), i,
                                 name.starts_with("positive") ? std::abs(number) : number);
    }
    return made;
  }
};

/// The two files of a model. Nothing is checked, so that the loader sees every fault.
class ModelText {
 public:
  std::string manifest;
  std::string payload;
  std::vector<TensorWord> inputs;

  /// A weight of more than `most_elements` is an Error.
  explicit ModelText(std::string_view text, const std::vector<weft::Port>& other_inputs = {},
                     Index most_elements = Index{1} << 30)
      : most_elements_{most_elements} {
    for (const weft::Port& port : other_inputs) {
      std::vector<std::string> sizes;
      for (const auto& [size, symbol] : *port.shape) {
        sizes.push_back(symbol.empty() ? std::to_string(size) : symbol);
      }
      add(inputs_, {"{", describe(port.name, port.dtype, sizes), "}"});
    }
    for (const std::string& line : parts_of(text, ";\n")) {
      const std::vector<std::string> words = parts_of(line, " ");
      if (words.size() > 1 && words[0] == "graph") {
        begin_graph(words);
      } else if (words.size() == 1 && words[0] == "end" && !open_.empty()) {
        end_graph();
      } else {
        add_node(words);
      }
    }
    manifest = weft::detail::join(
        {R"({"format":"weft-model","version":)", graphs_.empty() && !has_domains_ ? 1 : 2,
         R"(,"payload":{"file":"weights.bin",)", R"("byte_order":"little","bytes":)",
         payload.size(), R"(,"sha256":")", weft::detail::sha256(payload.data(), payload.size()),
         R"("},"tensors":[)", tensors_, R"(],"inputs":[)", inputs_, R"(],"outputs":[)", outputs_,
         R"(],"nodes":[)", nodes_, "]}"});
  }

 private:
  static void add(std::string& list, std::initializer_list<weft::detail::MessagePart> item) {
    list += list.empty() ? "" : ",";
    weft::detail::append(list, item);
  }

  static std::string quoted(const std::string& name) {
    return '"' + (name == "_" ? "" : name) + '"';
  }

  static std::string describe(const std::string& name, weft::DType dtype,
                              const std::vector<std::string>& sizes) {
    std::string shape;
    for (const std::string& size : sizes) {
      add(shape, {is_numeral(size) ? size : quoted(size)});
    }
    return weft::detail::join(
        {R"("name":)", quoted(name), R"(,"dtype":")", dtype, R"(","shape":[)", shape, "]"});
  }

  /// Gives its name.
  std::string add_operand(const std::string& word) {
    if (!TensorWord::is_one(word)) {
      return quoted(word);
    }
    const TensorWord operand{word};
    if (!names_.insert(operand.name).second) {
      return quoted(operand.name);
    }
    const std::string fields = describe(operand.name, operand.dtype, operand.sizes);
    if (operand.is_input()) {
      inputs.push_back(operand);
      add(inputs_, {"{", fields, "}"});
    } else if (const weft::TensorDesc desc = operand.desc(); desc.count() <= most_elements_) {
      add(tensors_,
          {"{", fields, R"(,"offset":)", payload.size(), R"(,"bytes":)", desc.bytes(), "}"});
      payload.append(static_cast<const char*>(operand.tensor(random_).data()), desc.bytes());
    } else {
      weft::fail({"the weight ", word, " is too large"});
    }
    return quoted(operand.name);
  }

  void begin_graph(const std::vector<std::string>& words) {
    std::string ports[2];
    const auto arrow = std::ranges::find(words, "->");
    for (auto word = words.begin() + 2; word < words.end(); ++word) {
      if (word != arrow) {
        add(ports[word > arrow ? 1 : 0], {R"({"name":)", quoted(*word), "}"});
      }
    }
    open_.push_back(
        {words[1],
         weft::detail::join({R"("inputs":[)", ports[0], R"(],"outputs":[)", ports[1], "]"}),
         std::exchange(nodes_, {})});
  }

  void end_graph() {
    const auto& [name, ports, outer_nodes] = open_.back();
    graphs_[name] = weft::detail::join({ports, R"(,"nodes":[)", nodes_, "]"});
    nodes_ = outer_nodes;
    open_.pop_back();
  }

  void add_node(const std::vector<std::string>& words) {
    const auto equals = std::ranges::find(words, "=");
    if (words.end() - equals < 2) {
      return;
    }
    std::string results;
    std::for_each(words.begin(), equals, [&](const std::string& name) {
      add(results, {quoted(name)});
      if (name.starts_with('y') && open_.empty()) {
        add(outputs_, {R"({"name":)", quoted(name), "}"});
      }
    });
    std::string operands;
    std::string attributes;
    std::string graphs;
    std::for_each(equals + 2, words.end(), [&](const std::string& word) {
      const std::size_t end = word.find('=');
      if (end == std::string::npos) {
        return add(operands, {add_operand(word)});
      }
      std::string value = word.substr(end + 1);
      if (value.starts_with('&')) {
        // Each is used once, so that a short text stays a small model.
        return add(graphs, {R"({"attribute":)", quoted(word.substr(0, end)), ",",
                            std::exchange(graphs_[value.substr(1)], {}), "}"});
      }
      if (value.starts_with('@')) {
        value = R"({"tensor":)" + add_operand(value.substr(1)) + "}";
      }
      add(attributes, {quoted(word.substr(0, end)), ":", value});
    });
    const std::size_t slash = equals[1].find('/');
    has_domains_ = has_domains_ || slash != std::string::npos;
    const std::string domain =
        slash == std::string::npos ? "" : R"(,"domain":)" + quoted(equals[1].substr(0, slash));
    add(nodes_, {R"({"op":)", quoted(equals[1].substr(slash + 1)), domain, R"(,"inputs":[)",
                 operands, R"(],"outputs":[)", results, R"(],"attributes":{)", attributes, "}",
                 graphs.empty() ? "" : R"(,"graphs":[)" + graphs + "]", "}"});
  }

  struct OpenGraph {
    std::string name;
    std::string ports;
    std::string outer_nodes;
  };

  Index most_elements_;
  Random random_{1};
  std::set<std::string> names_;
  std::string tensors_;  // The manifest's four lists, without their brackets.
  std::string inputs_;
  std::string outputs_;
  bool has_domains_ = false;
  std::string nodes_;
  std::vector<OpenGraph> open_;
  std::map<std::string, std::string> graphs_;  // The fields of each.
};
