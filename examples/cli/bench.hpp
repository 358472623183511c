// weft bench
#pragma once

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <vector>

#include <nlohmann/json.hpp>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

template <class Work>
double nanoseconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}.count();
}

/// The sorted times of one run. Reading the clock takes tens of nanoseconds, so a sample of a short
/// run is the mean of enough of them to last 20 microseconds.
template <class Run>
std::vector<double> sample_times(const Run& run, double seconds, long& repeats) {
  const auto sample = [&] {
    return nanoseconds_for([&] {
      for (long i = 0; i < repeats; ++i) {
        run();
      }
    });
  };
  // The shorter of two, so that one interruption does not end the search.
  for (repeats = 1; std::min(sample(), sample()) < 20e3;) {
    repeats *= 2;
  }
  std::vector<double> times;
  for (double spent = 0; spent < seconds * 1e9 || times.size() < 3;) {
    const double time = sample();
    spent += time;
    times.push_back(time / static_cast<double>(repeats));
  }
  std::ranges::sort(times);
  return times;
}

inline int bench(const Arguments& arguments) {
  const auto model = weft::Model::load(arguments.subject);
  const Inputs inputs = read_inputs(model, arguments.inputs);
  weft::Context context{arguments.context};
  prefer_backend(context, arguments.backend);
  auto session = model.prepare(context, model.sizes_of(inputs));

  const std::vector<weft::TensorDesc> descs = session.output_descs(inputs);
  std::vector<weft::AnyTensor> results(descs.begin(), descs.end());
  const auto run = [&] { session.run(inputs, results); };
  const double first = nanoseconds_for(run);
  long repeats = 0;
  const std::vector<double> times = sample_times(run, arguments.seconds, repeats);
  const auto percentile = [&](std::size_t percent) { return times[times.size() * percent / 100]; };

  const nlohmann::ordered_json report{
      {"median_ns", percentile(50)},
      {"min_ns", times.front()},
      {"p90_ns", percentile(90)},
      {"p99_ns", percentile(99)},
      {"first_run_ns", first},
      {"runs_per_second", 1e9 / percentile(50)},
      {"runs", std::ssize(times) * repeats},
      {"threads", context.options().threads},
      {"arena_bytes", session.arena_bytes()},
      {"workspace_bytes", session.workspace_bytes()},
      {"kernels", session.kernels()},
  };
  if (arguments.json) {
    std::cout << report.dump() << '\n';
    return 0;
  }
  std::cout << std::left << std::fixed << std::setprecision(1);
  for (const auto& item : report.items()) {
    for (const auto& value : item.value()) {  // A list gives a line for each entry.
      std::cout << std::setw(17) << item.key();
      if (value.is_number_float()) {
        std::cout << value.get<double>() << '\n';
      } else {
        std::cout << (value.is_string() ? value.get<std::string>() : value.dump()) << '\n';
      }
    }
  }
  return 0;
}

}  // namespace cli
