// Models written as text, a node to a line or between semicolons:
//
//   a = MatMul x w:8x8; y = Transpose a perm=[1,0]
//
// An operand is a name, a float, a list of i64 in brackets, or a random weight with its shape.
#pragma once

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include <weft/io/writer.hpp>
#include <weft/model.hpp>

#include "tensors.hpp"

inline std::vector<Index> integers_in(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return c != '-' && (c < '0' || c > '9'); }, ' ');
  std::istringstream words{text};
  return {std::istream_iterator<Index>{words}, {}};
}

/// Absent for a name. A weight whose name starts with "positive" is.
inline weft::AnyTensor weight_for(const std::string& word, Random& random) {
  if (word[0] == '[') {
    const std::vector<Index> list = integers_in(word);
    return weft::AnyTensor{weft::TensorView<const Index>{list.data(), {list.size()}}};
  }
  if (const auto colon = word.find(':'); colon != std::string::npos) {
    Floats weight = random.tensor(weft::Shape{integers_in(word.substr(colon))});
    if (word.starts_with("positive")) {
      weft::abs(weight, weight);
    }
    return weft::AnyTensor{weight};
  }
  const bool is_number = word[0] == '-' || (word[0] >= '0' && word[0] <= '9');
  return is_number ? weft::AnyTensor{filled({}, std::stof(word))} : weft::AnyTensor{};
}

/// The outputs are the values whose names start with y.
inline weft::ModelBytes model_bytes(std::string text, std::vector<weft::Port> inputs) {
  weft::Manifest manifest{.inputs = std::move(inputs)};
  std::map<std::string, weft::AnyTensor> weights;
  Random random{1};
  std::ranges::replace(text, ';', '\n');
  std::istringstream lines{text};
  for (std::string line, word; std::getline(lines, line);) {
    weft::Manifest::Node node;
    std::istringstream words{line};
    while (words >> word && word != "=") {
      node.outputs.push_back(word);
      if (word[0] == 'y') {
        manifest.outputs.push_back({word});
      }
    }
    for (words >> node.op; words >> word;) {
      if (const auto equals = word.find('='); equals != std::string::npos) {
        const std::vector<Index> list = integers_in(word.substr(equals));
        auto& value = node.attributes.values[word.substr(0, equals)];
        word.back() == ']' ? value = list : value = list.at(0);
        continue;
      }
      node.inputs.push_back(word);
      if (weft::AnyTensor weight = weight_for(word, random); weight.desc().present()) {
        weights.try_emplace(word, std::move(weight));
      }
    }
    if (!node.op.empty()) {
      manifest.nodes.push_back(node);
    }
  }
  return weft::format_model(manifest, {weights.begin(), weights.end()});
}

/// With one FP32 input, x.
inline weft::Model text_model(const std::string& text, std::vector<weft::Dimension> x,
                              const weft::LoadOptions& options = {}) {
  const weft::ModelBytes bytes = model_bytes(text, {{"x", weft::DType::f32, std::move(x)}});
  return weft::Model::from_memory(bytes.manifest, bytes.payload, options);
}

/// The operator of each step, with spaces between.
inline std::string steps_of(const weft::Session& session) {
  std::string names;
  for (const std::string_view kernel : session.kernels()) {
    names.append(names.empty() ? "" : " ").append(kernel.substr(0, kernel.find('.')));
  }
  return names;
}
