// weft bench
#pragma once

#include <iomanip>
#include <iostream>
#include <vector>

#include <nlohmann/json.hpp>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

inline int bench(const Arguments& arguments) {
  Job job{arguments};
  weft::Session& session = job.session;

  const std::vector<weft::TensorDesc> descs = session.output_descs(job.inputs);
  std::vector<weft::AnyTensor> results(descs.begin(), descs.end());
  const auto run = [&] { session.run(job.inputs, results); };
  const double first = with_progress("running", [&] { return weft::detail::nanoseconds_for(run); });
  const auto times = with_progress(
      "timing", [&] { return weft::detail::time_runs(run, arguments.seconds.value_or(1)); });

  nlohmann::ordered_json report{
      {"median_ns", times.percentile(50)},
      {"min_ns", times.percentile(0)},
      {"p90_ns", times.percentile(90)},
      {"p99_ns", times.percentile(99)},
      {"first_run_ns", first},
      {"runs_per_second", 1e9 / times.percentile(50)},
      {"runs", std::ssize(times.sorted) * times.runs_per_sample},
      {"threads", job.context.options().threads},
      {"arena_bytes", session.arena_bytes()},
      {"workspace_bytes", session.workspace_bytes()},
      {"kernels", session.kernels()},
  };
  if (const auto* device = job.context.registry().device()) {
    report["device"] = device->name();
  }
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
