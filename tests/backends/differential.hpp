// Checks each of an operator's kernels against its reference, on random samples.
#pragma once

#include <algorithm>
#include <array>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <string>
#include <utility>

#include "../ops/sample_registry.hpp"
#include "kernels.hpp"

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

/// Results that show the direction of rounding, and whether subnormal numbers are flushed to 0.
inline std::array<float, 3> floating_point_mode() {
  const volatile float one = 1;
  const volatile float subnormal = 0x1p-140F;
  return {one + 0x1.8p-24F, -one - 0x1.8p-24F, subnormal * one};
}

/// Runs one kernel into outputs full of canaries. Gives nothing if it declines.
inline Results run_kernel(const weft::Operator& op, const weft::Kernel& kernel,
                          const Sample& sample, weft::ContextOptions options,
                          bool constant_weights) {
  GuardedAllocator allocator;
  options.allocator = &allocator;
  weft::Context context{options};
  context.registry().force(op, kernel.name);
  weft::detail::PlannedCall planned{context, op, sample.attributes, sample.inputs.size(),
                                    sample.outputs.size()};
  weft::Call& call = planned.call();
  std::ranges::copy(sample.inputs, call.inputs.begin());
  std::ranges::copy(sample.outputs, call.outputs.begin());
  weft::detail::check_descriptors(*op.contract, call);
  if (weft::detail::reason_against(kernel, call) != nullptr) {
    return {};
  }
  if (constant_weights) {
    const std::size_t input = kernel.packing->input;
    planned.set_constant(
        input, std::make_shared<weft::detail::Constant>(sample.inputs[input], &allocator));
  }
  planned.plan();
  REQUIRE(std::string{planned.kernel().name} == kernel.name);
  if (call.packed != nullptr) {
    call.inputs[kernel.packing->input].data = nullptr;
  }
  weft::detail::Buffer workspace{&allocator};
  workspace.reserve(call.plan.workspace_bytes);
  call.workspace = workspace.data();
  for (const GuardedTensor& output : sample.output_memory) {
    output.pages.refill();
    if (sample.reads_output) {
      output.fill([random = Random{sample.seed}]() mutable {
        return static_cast<double>(random.between(-1, 1));
      });
    }
  }

  const std::array<float, 3> mode = floating_point_mode();
  REQUIRE(planned.run().ok());
  CHECK(floating_point_mode() == mode);
  Results results;
  for (const GuardedTensor& output : sample.output_memory) {
    results.emplace_back(output.view);
    CHECK(output.only_elements_written());
  }
  CHECK(allocator.intact());
  return results;
}

inline void check_same_bits(const Results& got, const Results& want) {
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

inline void check_kernel(const weft::Operator& op, const weft::Kernel& kernel, const Sample& sample,
                         bool constant, const Results& want, Tally& tally) {
  weft::ContextOptions options;
  weft::testing::Tolerance tolerance =
      std::string_view{kernel.name}.find("winograd") == std::string_view::npos
          ? sample.tolerance
          : sample.winograd_tolerance;
  Results got = run_kernel(op, kernel, sample, options, constant);
  if (got.empty()) {  // It may be for `fast` alone, where a product is good to 2^-16.
    options.precision = weft::Precision::fast;
    const bool is_tf32 = std::string_view{kernel.name}.find("tf32") != std::string_view::npos;
    tolerance.atol *= is_tf32 ? 0x1p13 : 0x1p7;  // TF32's is good to 2^-10.
    got = run_kernel(op, kernel, sample, options, constant);
  }
  if (got.empty()) {
    return;
  }
  tally.accepted += constant ? 0 : 1;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const weft::testing::Report report = weft::testing::compare(got[i], want[i], tolerance);
    INFO("output " << i << ": " << to_string(report));
    CHECK(report.ok());
    // The report compares doubles, which do not hold every i64.
    CHECK((got[i].desc().dtype() != weft::DType::i64 || same_bits(got[i], want[i])));
    tally.max_absolute_error = std::max(tally.max_absolute_error, report.max_absolute_error);
  }
  if (sample.large && kernel.device == nullptr) {
    options.threads = constant ? 2 : 3;
    check_same_bits(run_kernel(op, kernel, sample, options, constant), got);
    options.executor = &tally.executor;
    check_same_bits(run_kernel(op, kernel, sample, options, constant), got);
  }
}

/// For a reference with no other kernel to check it: it must give the same on contiguous operands.
inline void check_without_strides(const weft::Operator& op, const Sample& sample,
                                  const Results& want) {
  std::list<weft::AnyTensor> copies;
  std::vector<weft::InputView> inputs = sample.inputs;
  for (weft::InputView& input : inputs) {
    if (input.desc().present()) {
      input = copies.emplace_back(input).view();
    }
  }
  std::list<weft::AnyTensor> results;
  std::vector<weft::OutputView> outputs = sample.outputs;
  for (weft::OutputView& output : outputs) {
    if (output.desc().present()) {
      output = results.emplace_back(output.desc()).view();
    }
  }
  weft::call(weft::Context{}, op, inputs, outputs, sample.attributes);
  auto wanted = want.begin();
  for (const weft::AnyTensor& got : results) {
    check_close(got, *wanted++, sample.tolerance);
  }
}

inline void check_sample(const weft::Operator& op, const Sample& sample,
                         std::map<std::string, Tally>& tallies) {
  std::vector<weft::Kernel> kernels = runnable_kernels(op);
  REQUIRE(std::string{kernels.back().backend} == "reference");
  const Results want = run_kernel(op, kernels.back(), sample, {}, false);
  REQUIRE_FALSE(want.empty());
  kernels.pop_back();
  if (kernels.empty() && !sample.reads_output) {
    check_without_strides(op, sample, want);
  }

  for (const weft::Kernel& kernel : kernels) {
    CAPTURE(kernel.name);
    Tally& tally = tallies[kernel.name];
    for (const bool constant : {false, true}) {
      if (!constant || kernel.packing != nullptr) {
        CAPTURE(constant);
        check_kernel(op, kernel, sample, constant, want, tally);
      }
    }
  }
}

inline void check_seed(const weft::Operator& op, const SampleMaker& maker, unsigned seed,
                       bool is_large, std::map<std::string, Tally>& tallies) {
  Sample sample{seed, is_large};
  maker.make(sample);
  std::string operands;
  for (const weft::InputView& input : sample.inputs) {
    operands += to_string(input.desc()) + "; ";
  }
  CAPTURE(seed, operands, sample.outputs[0].desc());
  check_sample(op, sample, tallies);
}

/// When to stop short of all of an operator's samples, for a sanitizer or an emulator.
struct Enough {
  static constexpr int all = std::numeric_limits<int>::max();

  /// This many small samples, and more until each kernel has taken a tenth as many.
  int small = all;
  /// Large samples until each kernel has divided this many among threads.
  int large = all;
};

inline void check_operator(const weft::Operator& op, unsigned small_samples, unsigned large_samples,
                           Enough enough = {}) {
  CAPTURE(op.contract->name);
  REQUIRE(small_samples > 0);
  const SampleMaker maker = sample_maker(op);
  std::map<std::string, Tally> tallies;
  unsigned small = 0;
  unsigned large = 0;
  // A kernel that declines every sample has not been tested, however few samples there were.
  const auto least_accepted = [&] { return std::max(1, static_cast<int>(small / 60)); };
  const auto took_few = [&](const auto& kernel) {
    return kernel.second.accepted < std::max(least_accepted(), enough.small / 10);
  };
  const auto divided_few = [&](const auto& kernel) {
    return kernel.second.executor.divided_runs < enough.large;
  };
  while (small < small_samples &&
         (std::cmp_less(small, enough.small) || std::ranges::any_of(tallies, took_few))) {
    check_seed(op, maker, small++, false, tallies);
  }
  while (large < large_samples &&
         (enough.large == Enough::all || std::ranges::any_of(tallies, divided_few))) {
    check_seed(op, maker, small_samples + large++, true, tallies);
  }

  for (const auto& [name, tally] : tallies) {
    std::cout << name << ": " << tally.accepted << " samples, " << tally.executor.divided_runs
              << " runs threaded, max abs error " << tally.max_absolute_error << '\n';
    INFO(name);
    CHECK(tally.accepted >= least_accepted());
    if (large > 0) {
      CHECK(tally.executor.divided_runs > 0);
    }
  }
}
