// What the converters of classical models write that is not a tensor of numbers, or that ONNX's own
// types leave out.
#pragma once

#include <cstddef>
#include <numeric>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>
#include <vector>

#include <weft/formats/nested_nodes.hpp>
#include <weft/formats/survey.hpp>
#include <weft/io/manifest_check.hpp>

namespace weft::detail {

using ClassList = std::vector<std::string>;

/// `ops` has spaces between them.
WEFT_COLD inline bool is_ml_node(const Manifest::Node& node, std::string_view ops) {
  return node.domain == "ai.onnx.ml" && is_listed(ops, node.op);
}

/// The attributes in which a node may list classes.
struct ClassAttributes {
  const char* texts = nullptr;
  const char* numbers = nullptr;
};

/// A classifier that has no operator of its own looks its class up in a constant.
WEFT_COLD inline ClassAttributes class_attributes_of(const Manifest::Node& node) {
  if (is_ml_node(node, "TreeEnsembleClassifier ZipMap")) {
    return {"classlabels_strings", "classlabels_int64s"};
  }
  if (is_ml_node(node, "LinearClassifier SVMClassifier")) {
    return {"classlabels_strings", "classlabels_ints"};
  }
  if (is_constant_node(node) && node.attributes.values.contains("value_strings")) {
    return {"value_strings", "value_ints"};
  }
  return {};
}

/// Whether it only moves or selects the elements of its first input.
WEFT_COLD inline bool keeps_strings(const Manifest::Node& node) {
  constexpr Index onnx_string = 8;
  if (!node.domain.empty()) {
    return is_ml_node(node, "ArrayFeatureExtractor");
  }
  return is_listed("Flatten Gather Identity Reshape Squeeze Unsqueeze", node.op) ||
         (node.op == "Cast" && node.attributes.integer("to", 0) == onnx_string);
}

/// Finds a model's labels. A class that was a string becomes its place among them, which only the
/// outputs may get.
class LabelFinder {
 public:
  explicit LabelFinder(Survey& survey) : survey_{survey} {}

  /// The nodes must be in order.
  WEFT_COLD void run(Manifest& manifest) {
    for (Manifest::Node* node : nested_nodes(manifest.nodes)) {
      follow_strings(*node);
      if (const ClassAttributes names = class_attributes_of(*node);
          names.texts != nullptr && !node->outputs.empty()) {
        note_classes(*node, names);
      }
    }
    if (replaced_.size() > 1) {
      survey_.obstacles.add("there are several lists of classes that are strings");
    }
    // The classifiers inside an ensemble have numbers for classes, whatever the model's own are.
    for (const std::set<ClassList>* lists : {&replaced_, &mapped_, &numbered_}) {
      if (manifest.labels.empty() && lists->size() == 1) {
        manifest.labels = *lists->begin();
      }
    }
  }

 private:
  WEFT_COLD void note_classes(Manifest::Node& node, const ClassAttributes& names) {
    const AttributeReader reader = survey_.reader_of(node);
    ClassList classes = reader.texts(names.texts);
    const bool are_strings = !classes.empty();
    if (!are_strings) {
      for (const Index label : reader.integers(names.numbers)) {
        classes.push_back(std::to_string(label));
      }
    }
    node.attributes.values.erase(names.texts);
    if (node.op == "ZipMap") {
      mapped_.insert(std::move(classes));
    } else if (are_strings) {
      std::vector<Index> places(classes.size());
      std::iota(places.begin(), places.end(), 0);
      node.attributes.values[names.numbers] = std::move(places);
      strings_.insert(node.outputs[0]);
      replaced_.insert(std::move(classes));
    } else {
      numbered_.insert(std::move(classes));
    }
  }

  WEFT_COLD void follow_strings(Manifest::Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i].empty() || !strings_.contains(node.inputs[i])) {
        continue;
      }
      if (i > 0 || !keeps_strings(node)) {
        survey_.obstacles.add(join(
            {abridged(node.op), " reads a class that is a string; weft has no strings as data"}));
        return;
      }
      if (node.op == "Cast") {
        node.op = "Identity";
        node.attributes = {};
      }
      strings_.insert(node.outputs.begin(), node.outputs.end());
    }
  }

  Survey& survey_;
  std::unordered_set<std::string_view> strings_;  // The values that stand for strings.
  std::set<ClassList> replaced_;                  // By their places.
  std::set<ClassList> mapped_;                    // Those of ZipMaps.
  std::set<ClassList> numbered_;
};

/// ONNX gives the results of ai.onnx.ml as FP32, but converters of f64 models declare f64 outputs
/// and mean it. So results that reach such an output with no change of type are computed in f64.
WEFT_COLD inline void widen_scores(Manifest& manifest) {
  constexpr Index onnx_double = 11;
  constexpr const char* give_floats =
      "FeatureVectorizer LinearClassifier LinearRegressor Normalizer OneHotEncoder SVMClassifier "
      "SVMRegressor Scaler TreeEnsembleClassifier TreeEnsembleRegressor";
  constexpr const char* keep_type =
      "Abs Add ArrayFeatureExtractor Clip Concat Div Exp Flatten Gather GatherElements Gemm "
      "Identity Log MatMul Mean Mul Neg ReduceMean ReduceSum Reshape Sigmoid Slice Softmax Squeeze "
      "Sub Sum Transpose Unsqueeze ZipMap";
  std::unordered_set<std::string_view> doubles;
  for (const Port& output : manifest.outputs) {
    if (output.dtype == DType::f64) {
      doubles.insert(output.name);
    }
  }
  for (std::size_t i = manifest.nodes.size(); i-- > 0;) {
    Manifest::Node& node = manifest.nodes[i];
    if (node.outputs.empty() || !doubles.contains(node.outputs.back())) {
      continue;
    }
    if (is_ml_node(node, give_floats)) {
      node.attributes.values["output_dtype"] = onnx_double;
    } else if (is_listed(keep_type, node.op)) {
      doubles.insert(node.inputs.begin(), node.inputs.end());
    }
  }
}

}  // namespace weft::detail
