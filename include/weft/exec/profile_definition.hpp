// Defines what exec/profile.hpp declares.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <weft/exec/profile.hpp>
#include <weft/exec/runner.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): with WEFT_RUNTIME, only one file includes this
namespace weft::detail {

class Profiler {
 public:
  /// Steps are timed within whole runs, so that each finds the caches as it would. One in a loop
  /// has the time of all its iterations.
  WEFT_COLD Profile profile(Runner& runner, double seconds) && {
    const auto observe = [this](Schedule& schedule) { time_steps(schedule); };
    for (double spent = 0; spent <= seconds * 1e9 && runs_ < most_runs; ++runs_) {
      spent += nanoseconds_for([&] { runner.run_observed(observe); });
    }
    Profile profile{.nodes = std::ssize(runner.manifest->nodes),
                    .arena_bytes = static_cast<Index>(runner.arena_bytes()),
                    .workspace_bytes = static_cast<Index>(runner.workspace_bytes())};
    profile.device = device_name_;
    for (Timed& timed : all_) {
      std::ranges::sort(timed.times);
      profile.steps.push_back(timed.step);
      profile.steps.back().nanoseconds = timed.times[timed.times.size() / 2];
    }
    return profile;
  }

 private:
  static constexpr std::size_t most_runs = 1000;

  struct Timed {
    Profile::Step step;
    std::vector<double> times = {};  ///< For each run.
  };

  void time_steps(Schedule& schedule) {
    const Partition& partition = schedule.partition();
    Accelerator* device = partition.device();
    if (device != nullptr && device_name_.empty()) {
      device_name_ = device->name();
    }
    for (std::size_t i = 0; i <= schedule.steps().size(); ++i) {
      for (const Transfer& transfer : partition.before(i)) {
        add_time(&transfer, nanoseconds_for([&] { raise_fault(transfer.run(*device)); }, device),
                 [&] { return describe(transfer); });
      }
      if (i < schedule.steps().size()) {
        const PlannedCall& step = schedule.steps()[i];
        const Manifest& manifest = schedule.graph().model->manifest;
        add_time(&step, nanoseconds_for([&] { raise_fault(step.run()); }, step.kernel().device),
                 [&] { return describe(manifest, schedule.node_of(i), step); });
      }
    }
  }

  template <class Describe>
  void add_time(const void* step, double nanoseconds, const Describe& describe_step) {
    const auto [place, is_new] = places_.try_emplace(step, all_.size());
    if (is_new) {
      all_.push_back({describe_step()});
    }
    std::vector<double>& times = all_[place->second].times;
    times.resize(runs_ + 1);
    times.back() += nanoseconds;
  }

  /// Its bytes are counted once, on the device's side.
  static Profile::Step describe(const Transfer& transfer) {
    const TensorDesc& desc = transfer.home->desc;
    const Index bytes = desc.span_bytes();
    return {.op = transfer.name(),
            .kernel = transfer.name(),
            .backend = "transfer",
            .result = to_string(desc.with_device(false)),
            .bytes_read = transfer.to_device ? 0 : bytes,
            .bytes_written = transfer.to_device ? bytes : 0};
  }

  static std::vector<Profile::Node> nodes_at(const Manifest& manifest,
                                             std::span<const std::size_t> origins) {
    std::vector<Profile::Node> nodes;
    nodes.reserve(origins.size());
    for (const std::size_t i : origins) {
      nodes.push_back(
          {static_cast<Index>(i), manifest.nodes[i].op, abridged(manifest.nodes[i].name)});
    }
    return nodes;
  }

  static Profile::Step describe(const Manifest& manifest, const Node& node,
                                const PlannedCall& step) {
    const Call& call = step.call();
    Profile::Step found{.nodes = nodes_at(manifest, node.label.origins()),
                        .op = step.contract().name,
                        .kernel = step.kernel().name,
                        .backend = step.kernel().backend,
                        .result = to_string(call.output(0)),
                        .workspace_bytes = static_cast<Index>(call.plan.workspace_bytes +
                                                              call.plan.device_workspace_bytes)};
    found.fallback = node.label.fallback != nullptr ? node.label.fallback : "";
    for (const Operand& output : call.outputs) {
      found.bytes_written += output.desc.bytes();
    }
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const TensorDesc& input = call.input(i);
      const Access access = parameter_of(step.contract().inputs, i).access;
      if (call.packed != nullptr && i == step.kernel().packing->input) {
        found.bytes_read += static_cast<Index>(step.kernel().packing->bytes(call));
      } else if (access == Access::some) {
        found.bytes_read += found.bytes_written;
      } else if (access == Access::all) {  // A broadcast view has fewer bytes than elements.
        found.bytes_read += smaller(input.bytes(), input.span_bytes());
      }
    }
    return found;
  }

  std::vector<Timed> all_;                     // In the order in which they first ran.
  std::map<const void*, std::size_t> places_;  // Among those.
  std::size_t runs_ = 0;
  std::string device_name_;
};

WEFT_API Profile profile_steps(Session& session, double seconds) {
  return Profiler{}.profile(runner_of(session), seconds);
}

}  // namespace weft::detail
// NOLINTEND(misc-definitions-in-headers)
