// The command line.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <getopt.h>

#include <weft/exec/sampler.hpp>
#include <weft/graph/options.hpp>
#include <weft/registry/context.hpp>

#include "limits.hpp"
#include "npz.hpp"
#include "runtime/option_names.hpp"
#include "usage_error.hpp"

namespace cli {

inline constexpr std::string_view usage = R"(usage:
  weft run     MODEL -i NAME=FILE.npy ... [-o DIR] [--backend B] [--threads N] [--precision P]
  weft bench   MODEL -i NAME=FILE.npy ... [--threads N] [--seconds S] [--json]
  weft profile MODEL -i NAME=FILE.npy ... [--threads N] [--json] [--trace FILE]
  weft tune    MODEL -i NAME=FILE.npy ... [--backend B] [--threads N] [--tuning FILE]
  weft generate MODEL.gguf --ids FILE.npy --count N [--logits FILE.npy] [--threads N] [--json]
  weft verify  MODEL
  weft convert MODEL.onnx DIR
  weft kernels [OP]
  weft operators

  run        prints the results, or writes them to DIR/<output name>.npy
  bench      times whole runs; it also takes --backend and --precision
  profile    shows what was fused, and each step's kernel, time and bytes; takes what bench does
  tune       times the kernels for these shapes and --precision, and stores the fastest for later
  generate   continues a vector of token ids, and prints each new one; MODEL may be an ONNX decoder
  verify     checks the model's files, then its golden vectors on every back end
  convert    writes a model folder, with its hash
  kernels    lists the kernels in the order of choice, and which of them this machine can run
  operators  lists every operator as JSON, with its family, operands and ONNX name

  MODEL          a .onnx file, or a folder with a manifest.json
  -i NAME=FILE   an input, or a weight that an input may override, from a .npy or .npz file
  -i FILE.npz    all the inputs that it holds, by their names
  --backend B    prefer this back end: cpu (the default), gpu or reference
  --threads N    1 by default; 0 for all that are available
  --precision P  strict, standard (the default), fast, or reproducible: the same bits everywhere
  --activations A  int8 or fp32, for weights that are quantised in blocks; by default the model says
  --seed N       chooses other draws for sampling, or for a model's random nodes; 0 by default
  --seconds S    how long to measure: 1 by default, or 0.1 for each kernel in tune
  --timeout S    stop running the model S seconds after it is ready
  --trace FILE   also write a trace that ui.perfetto.dev opens
  --tuning FILE  in place of MODEL/tuning.json, or MODEL.onnx.tuning.json
  --limit L=N    raise or lower a limit, as in --limit payload_bytes=64G; L is manifest_bytes,
                 manifest_values, manifest_depth, nodes, payload_bytes, planned_bytes,
                 constant_work or expanded_bytes

for generate:
  --count N        how many tokens to make
  --logits FILE    also write a row of logits for each token of the prompt
  --temperature T  sample; 0, the default, takes the likeliest token
  --top-k K        sample among only the K likeliest
  --top-p P        and of those, the fewest that have this share of the probability
  --stop ID        end early after this token; it may be given several times
  --cache T        the KV cache's type, f32 or f16; by default f16, or an ONNX model's own
  --json           print the tokens and the rates at the end, as one object

Exit status: 0 success, 1 refused input or failed check, 2 wrong usage.
)";

struct GenerationArguments {
  std::string ids_file;
  std::string logits_file;
  std::optional<weft::Index> count;
  std::vector<weft::Index> stop_tokens;
  weft::SamplingOptions sampling;
  weft::DType cache_type = weft::DType::none;
};

struct Arguments {
  std::string command;
  std::string subject;  ///< MODEL or OP.
  /// What follows each -i. Only the model can say where to split it.
  std::vector<std::string> inputs;
  std::string output_folder;
  std::string backend;
  weft::ContextOptions context;
  weft::Limits limits;
  std::string tuning_file;
  std::string trace_file;
  std::optional<double> seconds;
  std::optional<double> timeout;
  std::uint64_t seed = 0;
  std::optional<weft::BlockActivations> activations;
  bool json = false;
  GenerationArguments generation;
};

template <class Number>
Number parse_number(const std::string& option, const std::string& text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || *end != '\0' || !(value >= least && value <= most)) {
    throw UsageError{option + " takes a number from " + std::to_string(static_cast<long>(least)) +
                     " to " + std::to_string(static_cast<long>(most)) + ", not \"" + text + "\""};
  }
  return value;
}

inline void apply_generation_option(GenerationArguments& arguments, int code,
                                    const std::string& value) {
  const auto whole_number = [&](const char* option) {
    return parse_number<weft::Index>(option, value, 0, INT32_MAX);
  };
  switch (code) {
    case 'I':
    case 'L':
      if (value.empty()) {
        throw UsageError{code == 'I' ? "--ids takes a file" : "--logits takes a file"};
      }
      (code == 'I' ? arguments.ids_file : arguments.logits_file) = value;
      break;
    case 'N':
      arguments.count = whole_number("--count");
      break;
    case 'S':
      arguments.stop_tokens.push_back(whole_number("--stop"));
      break;
    case 'T':
      arguments.sampling.temperature = parse_number("--temperature", value, 0.0, 1000.0);
      break;
    case 'K':
      arguments.sampling.top_k = whole_number("--top-k");
      break;
    case 'P':
      arguments.sampling.top_p = parse_number("--top-p", value, 0.0, 1.0);
      if (arguments.sampling.top_p == 0) {
        throw UsageError{"--top-p must be above 0"};
      }
      break;
    default:
      arguments.cache_type = choose(weft::detail::cache_type_names, "--cache", value);
  }
}

inline void apply_option(Arguments& arguments, int code, const std::string& value) {
  switch (code) {
    case 'i':
      if (value.find('=') == std::string::npos && !is_npz(value)) {
        throw UsageError{"-i takes NAME=FILE.npy or FILE.npz, not \"" + value + "\""};
      }
      arguments.inputs.push_back(value);
      break;
    case 'l':
      set_limit(arguments.limits, value);
      break;
    case 'o':
      if (value.empty()) {
        throw UsageError{"-o takes a folder"};
      }
      arguments.output_folder = value;
      break;
    case 'u':
      if (value.empty()) {
        throw UsageError{"--tuning takes a file"};
      }
      arguments.tuning_file = value;
      break;
    case 'r':
      if (value.empty()) {
        throw UsageError{"--trace takes a file"};
      }
      arguments.trace_file = value;
      break;
    case 'b':
      arguments.backend = value;
      break;
    case 't':
      arguments.context.threads = parse_number("--threads", value, 0, weft::max_threads);
      break;
    case 'p':
      arguments.context.precision = choose(weft::detail::precision_names, "--precision", value);
      break;
    case 'a':
      arguments.activations = choose(weft::detail::block_activation_names, "--activations", value);
      break;
    case 's':
      arguments.seconds = parse_number("--seconds", value, 0.0, 86400.0);
      break;
    case 'e':
      arguments.seed = parse_number<std::uint32_t>("--seed", value, 0, UINT32_MAX);
      break;
    case 'd':
      arguments.timeout = parse_number("--timeout", value, 0.0, 1e9);
      break;
    case 'j':
      arguments.json = true;
      break;
    default:
      apply_generation_option(arguments.generation, code, value);
  }
}

inline Arguments parse_arguments(int argc, char** argv) {
  static constexpr option options[] = {{"input", required_argument, nullptr, 'i'},
                                       {"output", required_argument, nullptr, 'o'},
                                       {"backend", required_argument, nullptr, 'b'},
                                       {"threads", required_argument, nullptr, 't'},
                                       {"precision", required_argument, nullptr, 'p'},
                                       {"activations", required_argument, nullptr, 'a'},
                                       {"seconds", required_argument, nullptr, 's'},
                                       {"seed", required_argument, nullptr, 'e'},
                                       {"timeout", required_argument, nullptr, 'd'},
                                       {"tuning", required_argument, nullptr, 'u'},
                                       {"trace", required_argument, nullptr, 'r'},
                                       {"limit", required_argument, nullptr, 'l'},
                                       {"json", no_argument, nullptr, 'j'},
                                       {"ids", required_argument, nullptr, 'I'},
                                       {"count", required_argument, nullptr, 'N'},
                                       {"logits", required_argument, nullptr, 'L'},
                                       {"stop", required_argument, nullptr, 'S'},
                                       {"temperature", required_argument, nullptr, 'T'},
                                       {"top-k", required_argument, nullptr, 'K'},
                                       {"top-p", required_argument, nullptr, 'P'},
                                       {"cache", required_argument, nullptr, 'C'},
                                       {"help", no_argument, nullptr, 'h'},
                                       {"version", no_argument, nullptr, 'v'},
                                       {}};
  // The options that each command takes.
  static const std::map<std::string, std::string> commands{{"run", "iobtpuldea"},
                                                           {"bench", "ibtpsjuldea"},
                                                           {"profile", "ibtpsjurldea"},
                                                           {"tune", "ibtpsuldea"},
                                                           {"generate", "btpjleaINLSTKPC"},
                                                           {"verify", "l"},
                                                           {"kernels", ""},
                                                           {"operators", ""},
                                                           {"help", ""},
                                                           {"convert", "l"}};

  Arguments arguments;
  std::string given;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread yet
  for (int code = 0; (code = getopt_long(argc, argv, "i:o:h", options, nullptr)) != -1;) {
    if (code == '?') {
      throw UsageError{""};  // getopt has said what is wrong.
    }
    if (code == 'h' || code == 'v') {
      arguments.command = code == 'h' ? "help" : "version";
      return arguments;
    }
    given += static_cast<char>(code);
    try {
      apply_option(arguments, code, optarg == nullptr ? "" : optarg);
    } catch (const weft::Error& error) {
      throw UsageError{error.what()};
    }
  }

  arguments.command = optind < argc ? argv[optind++] : "";
  if (!commands.contains(arguments.command)) {
    throw UsageError{arguments.command.empty() ? "a command is missing"
                                               : "unknown command \"" + arguments.command + "\""};
  }
  if (const auto stray = given.find_first_not_of(commands.at(arguments.command));
      stray != std::string::npos) {
    throw UsageError{arguments.command + " does not take --" +
                     std::ranges::find(options, given[stray], &option::val)->name};
  }
  if (optind == argc && arguments.command != "kernels" && arguments.command != "operators" &&
      arguments.command != "help") {
    throw UsageError{arguments.command + " needs a MODEL"};
  }
  arguments.subject = optind < argc ? argv[optind++] : "";
  if (arguments.command == "convert") {
    if (optind == argc || *argv[optind] == '\0') {
      throw UsageError{"convert needs a folder to write to"};
    }
    arguments.output_folder = argv[optind++];
  }
  if (arguments.command == "generate" &&
      (arguments.generation.ids_file.empty() || !arguments.generation.count)) {
    throw UsageError{"generate needs --ids and --count"};
  }
  if (optind < argc) {
    throw UsageError{std::string{"unexpected argument \""} + argv[optind] + "\""};
  }
  return arguments;
}

}  // namespace cli
