// weft run
#pragma once

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "job.hpp"
#include "outputs.hpp"

namespace cli {

/// A line for each row: its best label, then the scores of up to five labels.
inline void print_classes(const weft::InputView& scores, const std::vector<std::string>& labels) {
  const std::vector<double> values = weft::detail::values_of(scores);
  std::vector<std::size_t> order(labels.size());
  for (std::size_t row = 0; row * labels.size() < values.size(); ++row) {
    const std::span<const double> score{&values[row * labels.size()], labels.size()};
    std::cout << "  row " << row << ": ";
    if (std::ranges::any_of(score, [](double value) { return std::isnan(value); })) {
      std::cout << "no class, because it holds NaN\n";
      continue;
    }
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order,
                             [&](std::size_t a, std::size_t b) { return score[a] > score[b]; });
    std::cout << "class " << printable(labels[order[0]]) << "  (";
    for (std::size_t i = 0; i < order.size() && i < 5; ++i) {
      std::cout << (i == 0 ? "" : ", ") << printable(labels[order[i]]) << ": " << score[order[i]];
    }
    std::cout << ")\n";
  }
}

inline void print_result(const weft::Model& model, const weft::AnyValue& result) {
  if (!result.is_tensor()) {
    std::cout << to_string(result) << '\n';
    for (std::size_t i = 0; result.is_sequence() && i < result.sequence().size(); ++i) {
      std::cout << result.sequence()[i].tensor() << '\n';
    }
  } else if (holds_class_scores(model, result.tensor().desc())) {
    std::cout << result.tensor().desc() << '\n';
    print_classes(result.tensor(), model.manifest().labels);
  } else {
    std::cout << result.tensor() << '\n';
  }
}

inline int run(const Arguments& arguments) {
  Job job{arguments};
  weft::Session& session = job.session;
  const std::vector<weft::AnyValue> results =
      with_progress("running", [&] { return session.run_values(job.values); });

  if (!arguments.output_folder.empty()) {
    write_results(arguments.output_folder, session.outputs(), results);
    return 0;
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::cout << printable(session.outputs()[i].name) << ": ";
    print_result(job.model, results[i]);
  }
  return 0;
}

}  // namespace cli
