// Turns a model that any reader has read into a graph, through the builder.
//
// Readers only copy, so this is where a graph as ONNX has it gets its meaning. Its functions are
// inlined, its nodes sorted and its weights settled, which leaves a graph that the builder takes.
// What each operator means in each opset is in its contract's NodeForm.
#pragma once

#include <cstddef>
#include <utility>

#include <weft/formats/classifiers.hpp>
#include <weft/formats/functions.hpp>
#include <weft/formats/node_order.hpp>
#include <weft/formats/survey.hpp>
#include <weft/formats/weights.hpp>
#include <weft/graph/builder.hpp>
#include <weft/io/stored_model.hpp>

#if !defined(WEFT_RUNTIME)
#include <weft/graph/builder_definition.hpp>
#endif

namespace weft::detail {

/// Refuses a model that has anything that cannot be loaded, with a list of it all.
WEFT_COLD inline void lower(const Families& families, StoredModel& stored,
                            const LoadOptions& options) {
  Manifest& manifest = stored.manifest;
  const bool is_onnx = !manifest.opsets.empty();
  if (is_onnx) {
    FunctionInliner{manifest, options.limits}.run();
    sort_nodes(manifest.nodes);
  }
  if (is_onnx || !options.overridden.empty()) {
    settle_weights(stored, options.overridden);
  }
  Survey survey{families, stored, options};
  if (is_onnx) {
    LabelFinder{survey}.run(manifest);
    widen_scores(manifest);
  }
  survey.run(stored);
  survey.obstacles.raise();
}

/// For a model that has been lowered. It gives what is left of the manifest, for
/// GraphBuilder::build().
WEFT_COLD inline Manifest add_stored_model(GraphBuilder& builder, StoredModel stored) {
  Manifest& manifest = stored.manifest;
  for (std::size_t i = 0; i < manifest.tensors.size(); ++i) {
    const Manifest::Weight& weight = manifest.tensors[i];
    builder.weight(weight.name, weight.desc, std::move(stored.weights[i]));
  }
  for (Port& input : manifest.inputs) {
    builder.input(std::move(input));
  }
  for (Manifest::Node& node : manifest.nodes) {
    builder.add_node(std::move(node));
  }
  for (const Port& output : manifest.outputs) {
    builder.output(output, builder.value(output.name));
  }
  return std::move(manifest);
}

}  // namespace weft::detail
