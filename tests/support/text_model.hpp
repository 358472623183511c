// Models from the text that notation.hpp describes.
#pragma once

#include <string>
#include <vector>

#include <weft/model.hpp>

#include "notation.hpp"
#include "tensors.hpp"

/// With one FP32 input, x.
inline weft::Model text_model(const std::string& text, std::vector<weft::Dimension> x,
                              const weft::LoadOptions& options = {}) {
  const ModelText bytes{text, {{"x", weft::DType::f32, std::move(x)}}};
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
