// The kernels that classical models are composed of: results known by hand, and refusals.
#include <cmath>
#include <vector>

#include <weft/operators.hpp>
#include <weft/ops/ml/family.hpp>

#include "kernels.hpp"

TEST_CASE("Of equal keys the last counts, and NaN is a key", "[ops]") {
  weft::Context context;
  const weft::detail::Keys keys{std::vector<double>{2, NAN, 0, 2}};
  weft::Tensor<Index> places({5});
  weft::call(context, "find_keys", {Floats({5}, {2, -NAN, -0.0F, 1, 3})}, {places}, keys);
  CHECK(values(places) == Values{3, 1, 2, 4, 4});
}

TEST_CASE("Pairs of classes give wins, and the probabilities that they agree on", "[ops]") {
  weft::Context context;
  const weft::detail::PairwiseAttributes three{3};
  Floats y({1, 3});
  weft::call(context, "count_wins", {Floats({1, 3}, {-1, 0, 2})}, {y}, three);
  CHECK(values(y) == Values{0, 2, 1});

  // Each is p[i] / (p[i] + p[j]).
  weft::call(context, "couple_pairs", {Floats({1, 3}, {5 / 8.0F, 5 / 7.0F, 3 / 5.0F})}, {y}, three);
  const Values wanted{0.5, 0.3, 0.2};
  for (Index i = 0; i < 3; ++i) {
    CHECK(std::abs(y(0, i) - wanted[i]) < weft::detail::coupling_tolerance);
  }
  CHECK_REFUSED("a column for each pair of 3 classes",
                weft::call(context, "count_wins", {Floats({1, 2})}, {y}, three));
}
