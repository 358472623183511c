// Every listed kernel of every operator against its reference. Nothing here names a kernel, so a
// new one is tested as soon as it is listed, and a new operator fails until it has samples.
#include "differential.hpp"

#include <cstdlib>
#include <string>

#include "all_samples.hpp"  // CMake writes it, to include every ops/<family>/samples.hpp.
#include "browser_cases.hpp"
#include "reproducible.hpp"

namespace {

int setting(const char* name) {
  const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text == nullptr ? Enough::all : std::stoi(text);
}

Enough enough() {
  return {.small = setting("WEFT_TEST_SMALL"), .large = setting("WEFT_TEST_LARGE")};
}

/// The operators are in two halves that take about as long, for ctest to run side by side.
void check_operators(bool products) {
  for (const weft::Operator& op : weft::operators(weft::Context{})) {
    const std::string_view name = op.contract->name;
    if ((name.starts_with("matmul") || name.starts_with("conv")) == products) {
      check_operator(op, sample_maker(op).small, sample_maker(op).large, enough());
    }
  }
}

}  // namespace

TEST_CASE("Every product kernel agrees with its reference, in the same bits on any threads",
          "[product-samples][emulated]") {
  check_operators(true);
}

TEST_CASE("Every other kernel agrees with its reference, in the same bits on any threads",
          "[samples][emulated]") {
  check_operators(false);
}

TEST_CASE("In reproducible, every kernel has its reference's bits, and those have their hashes",
          "[reproducible-samples][emulated]") {
  const bool hashed_only = enough().small != Enough::all;
  for (const weft::Operator& op : weft::operators(weft::Context{})) {
    check_reproducible(op, hashed_only ? hashed_samples : 4 * hashed_samples, hashed_only ? 0 : 1);
  }
}

TEST_CASE("In reproducible, every kernel has its reference's bits on all the samples",
          "[.all-reproducible]") {
  for (const weft::Operator& op : weft::operators(weft::Context{})) {
    check_reproducible(op, sample_maker(op).small, sample_maker(op).large);
  }
}

TEST_CASE("The calls that also run in a browser have their hashes",
          "[reproducible-samples][emulated]") {
  hash_browser_cases(check_hash);
}

TEST_CASE("Every operator has samples, and all samples have an operator", "[ops]") {
  const weft::Context context;
  for (const weft::Operator& op : weft::operators(context)) {
    CHECK(sample_maker(op).small > 0);
  }
  for (const SampleMaker& maker : registered_samples()) {
    CHECK_NOTHROW(weft::find_operator(context, maker.op));
  }
}

TEST_CASE("Every operator refuses a wrong output by name, with the shapes, and writes nothing",
          "[ops]") {
  const weft::Context context;
  for (const weft::Operator& op : weft::operators(context)) {
    Sample sample{1, false};
    sample_maker(op).make(sample);
    const weft::TensorDesc right = sample.outputs[0].desc();
    const weft::TensorDesc wrong{right.dtype(), {right.count() + 1}};
    const GuardedTensor output{wrong, true};
    sample.outputs[0] = output.view;
    const std::string message = refusal_of(
        [&] { weft::call(context, op, sample.inputs, sample.outputs, sample.attributes); });
    check_contains(message, weft::detail::join({op.contract->name, ": output ",
                                                op.contract->outputs[0].name, " is ", wrong}));
    check_contains(message, to_string(right.shape()));
    CHECK(output.pages.written() == 0);
  }
}
