// The tolerance report.
#include "tensors.hpp"

using weft::testing::compare;
using weft::testing::compare_classifier;

TEST_CASE("A match is within atol + rtol * |want|, and NaN matches only NaN", "[testing]") {
  const weft::testing::Tolerance tolerance{.atol = 1, .rtol = 0.5};
  CHECK(tolerance.matches(7, 4));
  CHECK_FALSE(tolerance.matches(7.5, 4));
  CHECK_FALSE(tolerance.matches(8, 3));
  CHECK(tolerance.matches(3, 8));
  CHECK(tolerance.matches(NAN, NAN));
  CHECK(tolerance.matches(INFINITY, INFINITY));
  CHECK_FALSE(tolerance.matches(NAN, 1));
  CHECK_FALSE(tolerance.matches(1, NAN));
  CHECK_FALSE(tolerance.matches(1, INFINITY));
}

TEST_CASE("The report has the errors and the mismatches", "[testing]") {
  const auto report =
      compare(Floats({4}, {1, 2.5F, 11, NAN}), Floats({4}, {1, 2, 10, NAN}), {.rtol = 0.2});
  CHECK(report.error_by_norm == std::sqrt(1.25 / 105));
  CHECK_FALSE(report.ok());
  CHECK(to_string(report) == "1 of 4 mismatched (first at 1), max abs error 1, max rel error 0.25");
  CHECK(compare(Floats({1}, {NAN}), Floats({1})).max_absolute_error == INFINITY);
  CHECK_REFUSED("shapes differ", compare(Floats({1}), Floats({1, 1})));
}

TEST_CASE("A classifier's report has the sums and the argmax too", "[testing]") {
  const Floats want({2, 2}, {0.25F, 0.75F, 0.625F, 0.375F});
  const auto report =
      compare_classifier(Floats({2, 2}, {0.25F, 0.75F, 0.5F, 0.625F}), want, {.atol = 1});
  CHECK(report.mismatches == 0);
  CHECK_FALSE(report.ok());
  check_contains(to_string(report), "probability-sum error 0.12, argmax agrees on 1 of 2");

  const Floats logits({1, 2}, {-1, 2});
  CHECK_FALSE(compare_classifier(logits, logits).probability_sum_error.has_value());
}
