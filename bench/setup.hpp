// What weft's own benchmarks share: the threads and the precision to use, and a description of the
// machine.
#pragma once

#include <cstdlib>
#include <map>
#include <string>

#include <weft/platform/processor.hpp>
#include <weft/registry/context.hpp>

#include "measure.hpp"

namespace bench {

inline std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only read
  return value == nullptr ? fallback : value;
}

inline weft::ContextOptions context_options() {
  const std::map<std::string, weft::Precision> precisions{
      {"strict", weft::Precision::strict},
      {"standard", weft::Precision::standard},
      {"fast", weft::Precision::fast},
      {"reproducible", weft::Precision::reproducible}};
  return {.threads = std::stoi(setting("BENCH_THREADS", "1")),
          .precision = precisions.at(setting("BENCH_PRECISION", "standard"))};
}

inline int run_weft(int argc, char** argv) {
  benchmark::AddCustomContext("processor", weft::detail::processor_name());
  benchmark::AddCustomContext("instruction_set", isa_name(weft::processor_isa()));
  benchmark::AddCustomContext("threads", std::to_string(context_options().threads));
  return run_all(argc, argv, WEFT_VERSION);
}

}  // namespace bench
