// Compares a result with the right one, and reports how far off it is.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <locale>
#include <optional>
#include <span>
#include <sstream>
#include <string>
#include <vector>

#include <weft/core/values.hpp>

namespace weft::detail {

/// Each |a - b| if both are i64 or both u64, which doubles cannot all tell apart. Else it is empty.
inline std::vector<double> gaps_between_long_integers(const InputView& a, const InputView& b) {
  const DType type = a.desc().dtype();
  std::vector<double> gaps;
  if (type != b.desc().dtype() || (type != DType::i64 && type != DType::u64)) {
    return gaps;
  }
  const std::uint64_t offset = type == DType::i64 ? 1ULL << 63 : 0;  // To put them in order.
  const Loop<1> in_a = elements_of(a.desc());
  const Loop<1> in_b = elements_of(b.desc());
  for (Index i = 0; i < a.count(); ++i) {
    const std::uint64_t x = integer_at(type, a.data(), in_a.at(i)[0]) + offset;
    const std::uint64_t y = integer_at(type, b.data(), in_b.at(i)[0]) + offset;
    gaps.push_back(static_cast<double>(x < y ? y - x : x - y));
  }
  return gaps;
}

}  // namespace weft::detail

namespace weft::testing {

/// A match is |got - want| <= atol + rtol * |want|. NaN matches only NaN, and infinity only itself.
struct Tolerance {
  double atol = 0;
  double rtol = 0;

  [[nodiscard]] bool matches(double got, double want) const {
    if (!std::isfinite(got) || !std::isfinite(want)) {
      return got == want || (std::isnan(got) && std::isnan(want));
    }
    return std::abs(got - want) <= atol + rtol * std::abs(want);
  }
};

struct Report {
  Tolerance tolerance;
  Index count = 0;
  Index mismatches = 0;
  Index first_mismatch = -1;      ///< Its position in row-major order.
  double max_absolute_error = 0;  ///< Infinite if a NaN or an infinity did not match.
  double max_relative_error = 0;  ///< Over the elements that should not be 0.
  double error_by_norm = 0;       ///< |got - want| / |want|, as vectors of their finite elements.

  // From compare_classifier() only.
  Index rows = 0;
  Index argmax_agreements = 0;
  std::optional<double> probability_sum_error =
      {};  ///< The largest |sum - 1|, if they are probabilities.

  [[nodiscard]] bool ok() const { return mismatches == 0 && argmax_agreements == rows; }
};

inline Report compare(const InputView& got, const InputView& want, Tolerance tolerance = {}) {
  if (got.shape() != want.shape()) {
    fail({"compare: shapes differ: got ", got.desc(), ", want ", want.desc()});
  }
  const std::vector<double> gots = detail::values_of(got);
  const std::vector<double> wants = detail::values_of(want);
  const std::vector<double> gaps = detail::gaps_between_long_integers(got, want);
  Report report{.tolerance = tolerance, .count = got.count()};
  double error_squares = 0;
  double want_squares = 0;
  for (std::size_t i = 0; i < gots.size(); ++i) {
    const bool matches = gaps.empty()
                             ? tolerance.matches(gots[i], wants[i])
                             : gaps[i] <= tolerance.atol + tolerance.rtol * std::abs(wants[i]);
    if (!matches && report.mismatches++ == 0) {
      report.first_mismatch = static_cast<Index>(i);
    }
    double error = gaps.empty() ? std::abs(gots[i] - wants[i]) : gaps[i];
    if (!std::isfinite(error)) {
      error = matches ? 0 : INFINITY;
    }
    report.max_absolute_error = std::fmax(report.max_absolute_error, error);
    if (wants[i] != 0) {
      report.max_relative_error = std::fmax(report.max_relative_error, error / std::abs(wants[i]));
    }
    error_squares += error * error;
    want_squares += std::isfinite(wants[i]) ? wants[i] * wants[i] : 0;
  }
  report.error_by_norm = error_squares == 0 ? 0 : std::sqrt(error_squares / want_squares);
  return report;
}

/// compare(), for scores with one class for each index of the last axis. If every wanted row is
/// non-negative and sums to one, the report also has the error in the results' sums.
inline Report compare_classifier(const InputView& got, const InputView& want,
                                 Tolerance tolerance = {}) {
  Report report = compare(got, want, tolerance);
  const std::vector<double> gots = detail::values_of(got);
  const std::vector<double> wants = detail::values_of(want);
  const auto classes = static_cast<std::size_t>(got.desc().size(-1));
  const auto argmax = [](std::span<const double> row) {
    return std::max_element(row.begin(), row.end()) - row.begin();
  };
  const auto sum_error = [](std::span<const double> row) {
    double sum = 0;
    for (const double value : row) {
      sum += value >= 0 ? value : INFINITY;
    }
    return std::abs(sum - 1);
  };

  double got_error = 0;
  double want_error = 0;
  for (std::size_t start = 0; start < gots.size(); start += classes, ++report.rows) {
    const std::span got_row{&gots[start], classes};
    const std::span want_row{&wants[start], classes};
    report.argmax_agreements += argmax(got_row) == argmax(want_row) ? 1 : 0;
    got_error = std::fmax(got_error, sum_error(got_row));
    want_error = std::fmax(want_error, sum_error(want_row));
  }
  if (want_error < 1e-2) {  // Wide enough for probabilities stored as bf16.
    report.probability_sum_error = got_error;
  }
  return report;
}

/// One line, such as `0 of 64 mismatched, max abs error 2.4e-07, max rel error 1.1e-06`.
inline std::string to_string(const Report& report) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out.precision(2);
  out << report.mismatches << " of " << report.count << " mismatched";
  if (report.mismatches > 0) {
    out << " (first at " << report.first_mismatch << ")";
  }
  out << ", max abs error " << report.max_absolute_error << ", max rel error "
      << report.max_relative_error;
  if (report.probability_sum_error) {
    out << ", probability-sum error " << *report.probability_sum_error;
  }
  if (report.rows > 0) {
    out << ", argmax agrees on " << report.argmax_agreements << " of " << report.rows;
  }
  return out.str();
}

}  // namespace weft::testing
