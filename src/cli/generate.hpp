// weft generate
#pragma once

#include <algorithm>
#include <iostream>
#include <optional>
#include <vector>

#include <nlohmann/json.hpp>

#include <weft/generate.hpp>
#include <weft/model.hpp>

#include "arguments.hpp"
#include "job.hpp"
#include "progress.hpp"
#include "runtime/model_files.hpp"

namespace cli {

/// A vector of any integers, or one row of them as tokenisers give it.
inline std::vector<weft::Index> read_ids(const Arguments& arguments) {
  const weft::AnyTensor ids = weft::read_npy(arguments.generation.ids_file, arguments.limits);
  const weft::TensorDesc& desc = ids.desc();
  if (is_floating(desc.dtype()) || desc.dtype() == weft::DType::boolean || desc.count() == 0 ||
      desc.count() != desc.size(-1)) {
    weft::fail({arguments.generation.ids_file, ": it is ", desc,
                ", but must be a vector of at least one integer"});
  }
  std::vector<weft::Index> tokens;
  tokens.reserve(desc.count());
  for (weft::Index i = 0; i < desc.count(); ++i) {
    tokens.push_back(weft::detail::integer_at(desc.dtype(), ids.data(), i));
  }
  return tokens;
}

inline weft::Model load_language_model(const Arguments& arguments) {
  const weft::LoadOptions options{.limits = arguments.limits,
                                  .block_activations = arguments.activations,
                                  .state = {.cache_type = arguments.generation.cache_type}};
  const Progress progress{"loading"};
  return weft::detail::open_language_model(arguments.subject, options);
}

/// It gives the nanoseconds that this took.
inline double read_prompt(weft::Generator& generator, const std::vector<weft::Index>& prompt,
                          const weft::TensorView<float>& logits) {
  Progress progress{"reading the prompt"};
  generator.session().stop_when({.poll = [&] {
    progress.count(generator.length(), std::ssize(prompt));
    return false;
  }});
  const double time = weft::detail::nanoseconds_for([&] { generator.feed(prompt, logits); });
  generator.session().stop_when({});
  return time;
}

inline int generate(const Arguments& arguments) {
  const GenerationArguments& asked = arguments.generation;
  const std::vector<weft::Index> prompt = read_ids(arguments);
  const weft::Model model = load_language_model(arguments);
  const weft::Index length = std::ssize(prompt) + *asked.count;
  if (model.state_capacity() > 0 && length > model.state_capacity()) {
    weft::fail({"the prompt's ", prompt.size(), " tokens and ", *asked.count,
                " more do not fit in the model's context of ", model.state_capacity()});
  }
  weft::Context context{arguments.context};
  use_backend(context, arguments);
  weft::Generator generator = with_progress("preparing", [&] {
    return weft::Generator{context, model, {.context_length = length}};
  });

  weft::Tensor<float> logits;
  if (!asked.logits_file.empty()) {
    logits = weft::Tensor<float>{{prompt.size(), generator.vocabulary_size()}};
  }
  const double prompt_ns = read_prompt(generator, prompt, logits.view());
  if (!asked.logits_file.empty()) {
    weft::write_npy(asked.logits_file, logits);
  }

  std::optional<Progress> progress;  // Unless the tokens themselves show it.
  if (arguments.json) {
    progress.emplace("generating");
  }
  const auto on_token = [&](weft::Index token) {
    if (progress) {
      progress->count(generator.length() - std::ssize(prompt), *asked.count);
    } else {
      std::cout << token << '\n' << std::flush;
    }
    return std::cout.good() && std::ranges::count(asked.stop_tokens, token) == 0;
  };
  weft::SamplingOptions sampling = asked.sampling;
  sampling.seed = arguments.seed;
  std::vector<weft::Index> tokens;
  const double decode_ns = weft::detail::nanoseconds_for(
      [&] { tokens = generator.generate(*asked.count, sampling, on_token); });
  progress.reset();

  if (arguments.json) {
    const auto per_second = [](std::size_t count, double ns) {
      return count == 0 ? 0 : 1e9 * static_cast<double>(count) / ns;
    };
    const nlohmann::ordered_json report{
        {"tokens", tokens},
        {"prompt_tokens_per_second", per_second(prompt.size(), prompt_ns)},
        {"decode_tokens_per_second", per_second(tokens.size(), decode_ns)}};
    std::cout << report.dump() << '\n';
  }
  return 0;
}

}  // namespace cli
