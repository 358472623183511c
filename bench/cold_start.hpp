// The time from a model's file to its first result, and the process's peak memory by then.
#pragma once

#include <chrono>
#include <fstream>
#include <string>

#include <benchmark/benchmark.h>

namespace bench {

/// Only the first in a process counts: compare.py gives each case its own.
class ColdStart {
 public:
  void report(benchmark::State& state) const {
    static const double nanoseconds =
        std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start_}.count();
    static const double bytes = peak_bytes();
    state.counters["load"] = nanoseconds;
    state.counters["memory"] = bytes;
  }

 private:
  /// getrusage() would count the parent's peak too.
  static double peak_bytes() {
    std::ifstream status{"/proc/self/status"};
    for (std::string word; status >> word && word != "VmHWM:";) {
    }
    double kib = 0;
    status >> kib;
    return kib * 1024;
  }

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace bench
