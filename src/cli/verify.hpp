// weft verify
#pragma once

#include <filesystem>
#include <iostream>
#include <set>
#include <string>
#include <vector>

#include <weft/testing/compare.hpp>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

inline Inputs read_golden_inputs(const weft::Manifest& manifest,
                                 const weft::Manifest::Golden& golden, const Arguments& arguments) {
  Inputs inputs;
  for (const weft::Port& port : manifest.inputs) {
    const auto file = std::filesystem::path{arguments.subject} / golden.inputs.at(port.name);
    inputs.push_back(suited_to(port, weft::read_npy(file, arguments.limits), file.string()));
  }
  return inputs;
}

/// Prints a line for each expected output, and returns how many did not match.
inline int check_golden(const weft::Model& model, const Arguments& arguments,
                        const weft::Manifest::Golden& golden, const Inputs& inputs,
                        const weft::Context& context, const std::string& backend) {
  const std::filesystem::path folder = arguments.subject;
  auto session = model.prepare(context, model.sizes_of(inputs));
  const std::vector<weft::AnyTensor> results =
      with_progress("running on " + backend, [&] { return session.run(inputs); });

  std::cout << "  " << backend << ":";
  std::set<std::string_view> named;
  for (const std::string_view kernel : session.kernels()) {
    if (named.insert(kernel).second) {
      std::cout << ' ' << kernel;
    }
  }
  std::cout << '\n';

  int failures = 0;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = session.outputs()[i].name;
    if (!golden.outputs.contains(name)) {
      continue;
    }
    const weft::AnyTensor want = weft::read_npy(folder / golden.outputs.at(name), arguments.limits);
    if (want.shape() != results[i].shape()) {
      weft::fail({golden.outputs.at(name), " is ", want.desc(), ", but output \"", name, "\" is ",
                  results[i].desc()});
    }
    const auto compare = holds_class_scores(model, want.desc()) ? weft::testing::compare_classifier
                                                                : weft::testing::compare;
    const weft::testing::Report report = compare(results[i], want, {golden.atol, golden.rtol});
    failures += report.ok() ? 0 : 1;
    std::cout << (report.ok() ? "    ok    " : "    FAIL  ") << printable(name) << ": "
              << to_string(report) << '\n';
  }
  return failures;
}

inline int verify(const Arguments& arguments) {
  const auto model = with_progress("checking", [&] { return load(arguments); });
  const weft::Manifest& manifest = model.manifest();
  if (weft::detail::is_onnx(arguments.subject)) {
    std::cout << "it loads; " << manifest.nodes.size() << " nodes, " << manifest.tensors.size()
              << " tensors\nan ONNX file has no hash and no golden vectors, so neither its weights "
                 "nor its results were checked\n";
    return 0;
  }
  std::cout << "integrity: ok; " << manifest.nodes.size() << " nodes, " << manifest.tensors.size()
            << " tensors, " << manifest.payload.bytes << " bytes, SHA-256 "
            << manifest.payload.sha256 << '\n';
  if (manifest.golden.empty()) {
    std::cout << "the model has no golden vectors, so no result was checked\n";
    return 0;
  }
  weft::Context on_gpu;
  std::cout << "for the gpu back end, " << printable(prefer_backend(on_gpu, "gpu")) << '\n';

  int failures = 0;
  for (std::size_t i = 0; i < manifest.golden.size(); ++i) {
    const weft::Manifest::Golden& golden = manifest.golden[i];
    std::cout << "golden vector " << i << ": a match is |got - want| <= " << golden.atol << " + "
              << golden.rtol << " * |want|\n";
    const Inputs inputs = read_golden_inputs(manifest, golden, arguments);
    for (const std::string& backend : backends(weft::Context{})) {
      weft::Context context;
      prefer_backend(context, backend);
      failures += check_golden(model, arguments, golden, inputs, context, backend);
    }
    if (backends(on_gpu).contains("gpu")) {
      failures += check_golden(model, arguments, golden, inputs, on_gpu, "gpu");
    }
  }
  if (failures > 0) {
    weft::fail({"results that do not match their golden vectors: ", failures});
  }
  return 0;
}

}  // namespace cli
