// What the commands share: a model with its inputs, and a session for them.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <weft/model.hpp>

#include "arguments.hpp"
#include "backends.hpp"
#include "inputs.hpp"
#include "messages.hpp"
#include "progress.hpp"
#include "runtime/model_files.hpp"

namespace cli {

inline void use_backend(weft::Context& context, const Arguments& arguments) {
  if (const std::string device = prefer_backend(context, arguments.backend); !device.empty()) {
    std::cerr << "weft: " << printable(device) << '\n';
  }
}

inline std::filesystem::path tuning_file(const Arguments& arguments) {
  return arguments.tuning_file.empty() ? weft::detail::usual_tuning_file(arguments.subject)
                                       : std::filesystem::path{arguments.tuning_file};
}

inline weft::Model load(const Arguments& arguments) {
  return weft::detail::build_stored(arguments.subject,
                                    weft::detail::read_stored(arguments.subject, arguments.limits),
                                    {.limits = arguments.limits});
}

struct ModelWithInputs {
  weft::Model model;
  std::vector<weft::AnyValue> values;
};

/// The inputs are matched before the model is built, because they may override its weights.
inline ModelWithInputs load_with_inputs(const Arguments& arguments) {
  const Progress progress{"loading"};
  weft::detail::StoredModel stored = weft::detail::read_stored(arguments.subject, arguments.limits);
  const InputFiles files{stored.manifest, arguments.inputs, arguments.limits};
  const weft::LoadOptions options{.limits = arguments.limits,
                                  .overridden = files.overridden(),
                                  .seed = arguments.seed,
                                  .block_activations = arguments.activations};
  const weft::Model model =
      weft::detail::build_stored(arguments.subject, std::move(stored), options);
  return {model, files.read(model.manifest().inputs)};
}

/// A model, its inputs, and a session that is prepared for them as the arguments ask.
struct Job {
  weft::Model model;
  std::vector<weft::AnyValue> values;
  std::vector<weft::InputView> inputs;  ///< The same, but absent for what is no tensor.
  weft::Context context;
  weft::Session session;

  explicit Job(const Arguments& arguments) : Job{arguments, load_with_inputs(arguments)} {}

 private:
  Job(const Arguments& arguments, ModelWithInputs loaded)
      : model{std::move(loaded.model)},
        values{std::move(loaded.values)},
        context{arguments.context},
        session{prepare(arguments)} {}

  weft::Session prepare(const Arguments& arguments) {
    use_backend(context, arguments);
    if (arguments.command != "tune" &&
        (!arguments.tuning_file.empty() || exists(tuning_file(arguments)))) {
      if (const std::string text = load_tuning(context, tuning_file(arguments)); !text.empty()) {
        note({text});
      }
    }
    for (const weft::AnyValue& value : values) {
      inputs.push_back(value.is_tensor() ? value.tensor() : weft::InputView{});
    }
    const Progress progress{"preparing"};
    weft::Session prepared = model.prepare(context, model.sizes_of(inputs));
    if (arguments.timeout) {
      const std::chrono::duration<double> seconds{*arguments.timeout};
      prepared.stop_when({.deadline = std::chrono::steady_clock::now() +
                                      duration_cast<std::chrono::nanoseconds>(seconds)});
    }
    return prepared;
  }
};

/// Whether a tensor has one score for each of the model's labels along its last axis.
inline bool holds_class_scores(const weft::Model& model, const weft::TensorDesc& desc) {
  return desc.rank() > 0 && desc.count() > 0 &&
         desc.size(-1) == std::ssize(model.manifest().labels);
}

}  // namespace cli
