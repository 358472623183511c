// Every listed kernel of every operator against its reference. Nothing here names a kernel, so a
// new one is tested as soon as it is listed, and a new operator fails until it has samples.
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>

#include "kernels.hpp"
#include "samples.hpp"

namespace {

/// A host's pool at its least helpful: many threads in name, and the tasks in reverse.
struct BackwardsExecutor final : weft::Executor {
  int divided_runs = 0;

  [[nodiscard]] int threads() const override { return 6; }
  void run(int count, Task task, const void* argument) noexcept override {
    ++divided_runs;
    for (int i = count - 1; i >= 0; --i) {
      task(argument, i);
    }
  }
};

using Results = std::vector<weft::AnyTensor>;

/// Runs one kernel into outputs full of NaN. Gives nothing if it declines.
Results run_kernel(const weft::Operator& op, const weft::Kernel& kernel, const Sample& sample,
                   weft::ContextOptions options, bool constant_weights) {
  GuardedAllocator allocator;
  options.allocator = &allocator;
  weft::Context context{options};
  context.registry().force(op, kernel.name);
  weft::detail::Step step{context, op, sample.attributes};
  weft::Call& call = step.call();
  std::ranges::copy(sample.inputs, call.inputs.begin());
  std::ranges::copy(sample.outputs, call.outputs.begin());
  weft::detail::check_descriptors(*op.contract, call);
  if (kernel.declines != nullptr && kernel.declines(call) != nullptr) {
    return {};
  }
  if (constant_weights) {
    const std::size_t input = kernel.packing->input;
    step.set_constant(input,
                      std::make_shared<weft::detail::Constant>(sample.inputs[input], &allocator));
  }
  step.plan();
  REQUIRE(std::string{step.kernel().name} == kernel.name);
  if (call.packed != nullptr) {
    call.inputs[kernel.packing->input].data = nullptr;
  }
  weft::detail::Buffer workspace{&allocator};
  workspace.reserve(call.plan.workspace_bytes);
  call.workspace = workspace.data();
  for (const GuardedTensor& output : sample.output_memory) {
    output.pages.refill();
  }

  REQUIRE(step.run().ok());
  Results results;
  for (const GuardedTensor& output : sample.output_memory) {
    CHECK(output.pages.written() == output.view.count());
    results.emplace_back(output.view);
  }
  CHECK(allocator.intact());
  return results;
}

void check_same_bits(const Results& got, const Results& want) {
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    CHECK(same_bits(got[i], want[i]));
  }
}

struct Tally {
  int accepted = 0;
  BackwardsExecutor executor;
  double max_absolute_error = 0;
};

void check_sample(const weft::Operator& op, const Sample& sample,
                  std::map<std::string, Tally>& tallies) {
  std::vector<weft::Kernel> kernels = runnable_kernels(op);
  REQUIRE(std::string{kernels.back().backend} == "reference");
  const Results want = run_kernel(op, kernels.back(), sample, {}, false);
  REQUIRE_FALSE(want.empty());
  kernels.pop_back();

  for (const weft::Kernel& kernel : kernels) {
    CAPTURE(kernel.name);
    Tally& tally = tallies[kernel.name];
    const Results got = run_kernel(op, kernel, sample, {}, false);
    if (got.empty()) {
      continue;
    }
    ++tally.accepted;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const weft::testing::Report report =
          weft::testing::compare(got[i], want[i], sample.tolerance);
      INFO("output " << i << ": " << to_string(report));
      CHECK(report.ok());
      tally.max_absolute_error = std::max(tally.max_absolute_error, report.max_absolute_error);
    }
    if (kernel.packing != nullptr) {
      check_same_bits(run_kernel(op, kernel, sample, {.threads = sample.large ? 2 : 1}, true), got);
    }
    if (sample.large) {
      check_same_bits(run_kernel(op, kernel, sample, {.threads = 3}, false), got);
      check_same_bits(run_kernel(op, kernel, sample, {.executor = &tally.executor}, false), got);
    }
  }
}

}  // namespace

TEST_CASE("Every kernel agrees with its reference, in the same bits on any threads",
          "[backends][emulated]") {
  const weft::Operator op = GENERATE(from_range(weft::operators(weft::Context{})));
  CAPTURE(op.contract->name);
  REQUIRE(sample_makers().contains(op.contract->name));

  // An emulator is too slow for the large samples.
  const bool small_only =
      std::getenv("WEFT_TEST_SMALL") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  const unsigned small_samples = small_only ? 150 : 500;
  std::map<std::string, Tally> tallies;
  for (unsigned seed = 0; seed < small_samples + (small_only ? 0 : 24); ++seed) {
    Sample sample{seed, seed >= small_samples};
    sample_makers().at(op.contract->name)(sample);
    std::string operands;
    for (const weft::InputView& input : sample.inputs) {
      operands += to_string(input.desc()) + "; ";
    }
    CAPTURE(seed, operands, sample.outputs[0].desc());
    check_sample(op, sample, tallies);
  }

  for (const auto& [name, tally] : tallies) {
    std::cout << name << ": " << tally.accepted << " samples, " << tally.executor.divided_runs
              << " of them threaded, max abs error " << tally.max_absolute_error << '\n';
    INFO(name);
    CHECK(tally.accepted >= static_cast<int>(small_samples / 30));
    CHECK((small_only || tally.executor.divided_runs > 0));
  }
}
