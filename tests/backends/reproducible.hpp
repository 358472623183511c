// Checks an operator in Precision::reproducible, on its random samples.
#pragma once

#include "differential.hpp"
#include "known_hashes.hpp"

/// The first few of each operator, whose results tests/hashes.txt has.
inline constexpr unsigned hashed_samples = 30;

inline std::uint64_t hash_of(const Results& results, Hash hash = {}) {
  for (const weft::AnyTensor& result : results) {
    hash.add(result);
  }
  return hash.value;
}

/// With whichever kernel is chosen for contiguous operands.
inline Results run_without_strides(const weft::Operator& op, const Sample& sample) {
  std::list<weft::AnyTensor> copies;
  std::vector<weft::InputView> inputs = sample.inputs;
  for (weft::InputView& input : inputs) {
    if (input.desc().present()) {
      input = copies.emplace_back(input).view();
    }
  }
  Results results;
  results.reserve(sample.outputs.size());
  std::vector<weft::OutputView> outputs = sample.outputs;
  for (weft::OutputView& output : outputs) {
    if (output.desc().present()) {
      output = results.emplace_back(output.desc()).view();
    }
  }
  weft::call(weft::Context{{.precision = weft::Precision::reproducible}}, op, inputs, outputs,
             sample.attributes);
  return results;
}

/// Gives the reference's results.
inline Results check_reproducible_sample(const weft::Operator& op, const Sample& sample) {
  const weft::ContextOptions options{.precision = weft::Precision::reproducible};
  std::vector<weft::Kernel> kernels = runnable_kernels(op);
  Results want = run_kernel(op, kernels.back(), sample, options, false);
  REQUIRE_FALSE(want.empty());
  const Results right = run_kernel(op, kernels.back(), sample, {}, false);
  for (std::size_t i = 0; i < want.size(); ++i) {
    check_close(want[i], right[i], sample.tolerance);
  }

  kernels.pop_back();
  const std::uint64_t wanted = hash_of(want);
  for (const weft::Kernel& kernel : kernels) {
    for (const bool constant : {false, true}) {
      if (!constant || kernel.packing != nullptr) {
        CAPTURE(kernel.name, constant);
        weft::ContextOptions threaded = options;
        threaded.threads = sample.large && !constant ? 3 : 1;
        const Results got = run_kernel(op, kernel, sample, threaded, constant);
        CHECK((got.empty() || hash_of(got) == wanted));
      }
    }
  }
  if (!sample.reads_output) {
    CHECK(hash_of(run_without_strides(op, sample)) == wanted);
  }
  return want;
}

inline void check_reproducible(const weft::Operator& op, unsigned small, unsigned large) {
  CAPTURE(op.contract->name);
  const SampleMaker maker = sample_maker(op);
  small = std::min(small, maker.small);
  Hash hash;
  for (unsigned i = 0; i < small + std::min(large, maker.large); ++i) {
    const unsigned seed = i < small ? i : maker.small + i - small;
    Sample sample{seed, i >= small};
    maker.make(sample);
    CAPTURE(seed, sample.inputs.empty() ? "" : to_string(sample.inputs[0].desc()));
    const Results results = check_reproducible_sample(op, sample);
    if (i < std::min(small, hashed_samples)) {
      hash.value = hash_of(results, hash);
    }
  }
  check_hash(op.contract->name, hash.value);
}
