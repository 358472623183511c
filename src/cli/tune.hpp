// weft tune
#pragma once

#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <vector>

#include "arguments.hpp"
#include "job.hpp"

namespace cli {

inline std::vector<weft::TunedChoice> time_kernels(const Arguments& arguments) {
  Job job{arguments};
  Progress progress{"tuning"};
  return weft::tune(job.session, job.inputs, arguments.seconds.value_or(0.1),
                    [&](weft::Index done, weft::Index total) { progress.count(done, total); });
}

inline int tune(const Arguments& arguments) {
  const std::vector<weft::TunedChoice> choices = time_kernels(arguments);
  for (const weft::TunedChoice& choice : choices) {
    std::cout << choice.problem << "\n  " << choice.kernel << ": " << std::fixed
              << std::setprecision(0) << choice.nanoseconds << " ns";
    if (choice.kernel != choice.usual_kernel) {
      std::cout << ", in place of " << choice.usual_kernel << ": " << choice.usual_nanoseconds
                << " ns";
    }
    std::cout << '\n';
  }
  try {
    weft::save_tuning(tuning_file(arguments), choices);
  } catch (const weft::Error& error) {  // --limit is not for tuning files, so it is not offered.
    throw std::runtime_error{error.what()};
  }
  std::cout << "choices stored in " << printable(tuning_file(arguments).string()) << ": "
            << choices.size() << '\n';
  return 0;
}

}  // namespace cli
