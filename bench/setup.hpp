// What weft's own benchmarks share: the threads to use, and a description of the machine.
#pragma once

#include <cstdlib>
#include <fstream>
#include <string>

#include <weft/registry/context.hpp>

#include "cases.hpp"

namespace bench {

inline weft::ContextOptions context_options() {
  const char* threads = std::getenv("BENCH_THREADS");  // NOLINT(concurrency-mt-unsafe): only read
  return {.threads = threads == nullptr ? 1 : std::stoi(threads)};
}

inline int run_weft(int argc, char** argv) {
  std::ifstream cpuinfo{"/proc/cpuinfo"};
  std::string processor;
  for (std::string line; std::getline(cpuinfo, line) && !line.empty();) {
    const std::string value = line.substr(line.find(':') + 1);
    if (line.starts_with("model name")) {
      processor.insert(0, value.substr(1));
    } else if (line.starts_with("cpu family") || line.starts_with("model\t")) {
      processor += (line[0] == 'c' ? ", family" : " model") + value;
    }
  }
  benchmark::AddCustomContext("processor", processor.empty() ? "unknown" : processor);
  benchmark::AddCustomContext("instruction_set", isa_name(weft::processor_isa()));
  benchmark::AddCustomContext("threads", std::to_string(context_options().threads));
  return run_all(argc, argv, WEFT_VERSION);
}

}  // namespace bench
