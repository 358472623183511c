// Defines what exec/tuning.hpp declares.
#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/exec/runner.hpp>
#include <weft/exec/timing.hpp>
#include <weft/exec/tuning.hpp>
#include <weft/io/tuning_file.hpp>
#include <weft/platform/processor.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): with WEFT_RUNTIME, only one file includes this
namespace weft {
namespace detail {

class Tuner {
 public:
  /// It runs the schedule. Each step runs again after it is timed, to leave the next one real
  /// data. One that runs in place gets its input back first.
  WEFT_COLD static void tune(Schedule& schedule, double seconds, const TuningProgress& progress,
                             std::vector<TunedChoice>& choices) {
    const std::span<PlannedCall> steps = schedule.steps();
    for (PlannedCall& step : steps) {
      if (progress) {
        progress(&step - steps.data(), std::ssize(steps));
      }
      raise_fault(schedule.partition().run_transfers(&step - steps.data()));
      const Index key = step.key();
      if (std::ranges::find(choices, key, &TunedChoice::key) == choices.end()) {
        const std::vector<const Kernel*> candidates = step.candidates();
        const bool has_choice = candidates.size() > 1 || !neighbours(*candidates[0], step).empty();
        if (has_choice && step.call().output(0).count() > 0) {
          const Operand& y = step.call().outputs[0];
          std::vector<std::byte> before(is_in_place(step) ? y.desc.bytes() : 0);
          copy_bytes(step, &Accelerator::download, y.data, before.data(), before.size());
          choices.push_back(fastest(step, candidates, key, seconds));
          copy_bytes(step, &Accelerator::upload, before.data(), y.data, before.size());
        }
      }
      raise_fault(step.run());
    }
    raise_fault(schedule.partition().run_transfers(steps.size()));
  }

 private:
  /// In rounds, because a machine's speed drifts.
  static constexpr int rounds = 5;
  /// A kernel must beat the usual one by more than timing's noise.
  static constexpr double least_gain = 1.05;
  /// One that is this far behind is not timed again.
  static constexpr double hopeless = 2;

  static bool is_in_place(const PlannedCall& step) {
    return std::ranges::count(step.call().inputs, step.call().outputs[0].data, &Operand::data) != 0;
  }

  /// By `transfer` if the step's operands are on a device.
  static void copy_bytes(const PlannedCall& step, decltype(&Accelerator::upload) transfer,
                         const void* from, void* to, std::size_t bytes) {
    if (Accelerator* device = step.kernel().device;
        device != nullptr && device->holds(step.call().outputs[0].data)) {
      return raise_fault((device->*transfer)({DType::u8, {bytes}}, from, to));
    }
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }

  static std::vector<const Kernel*> neighbours(const Kernel& kernel, const PlannedCall& step) {
    return kernel.device == nullptr ? std::vector<const Kernel*>{}
                                    : kernel.device->neighbours(kernel, step.call());
  }

  struct Timed {
    const Kernel* kernel;
    double nanoseconds = INFINITY;
  };

  /// Times some rivals and a `leader`, whose time it brings up to date. It gives the leader, unless
  /// one of them is clearly faster.
  static Timed race(PlannedCall& step, Timed& leader, std::span<const Kernel* const> rivals,
                    double seconds) {
    std::vector<Timed> field{{leader.kernel}};
    for (const Kernel* rival : rivals) {
      field.push_back({rival});
    }
    const auto best = [&] { return *std::ranges::min_element(field, {}, &Timed::nanoseconds); };
    Buffer workspace;
    for (int round = 0; round < rounds; ++round) {
      for (auto& [kernel, nanoseconds] : field) {
        if (round > 0 && nanoseconds >= hopeless * best().nanoseconds) {
          continue;
        }
        step.plan(*kernel);
        if (&step.kernel() == kernel) {  // Unless the driver will not run it.
          workspace.reserve(step.call().plan.workspace_bytes);
          step.call().workspace = workspace.data();
          const Timings timings =
              time_runs([&step] { raise_fault(step.run()); }, seconds / rounds, kernel->device);
          nanoseconds = std::fmin(nanoseconds, timings.percentile(50));
        }
      }
    }
    leader = field[0];
    return best().nanoseconds * least_gain < leader.nanoseconds ? best() : leader;
  }

  /// Hill climbing: it moves to the fastest of a kernel's neighbours, until none is faster.
  static Timed climb(PlannedCall& step, Timed best, double seconds) {
    std::set<const Kernel*> tried{best.kernel};
    for (const Kernel* last = nullptr; best.kernel != last;) {
      last = best.kernel;
      std::vector<const Kernel*> untried = neighbours(*last, step);
      std::erase_if(untried, [&](const Kernel* kernel) { return !tried.insert(kernel).second; });
      best = untried.empty() ? best : race(step, best, untried, seconds);
    }
    return best;
  }

  /// The first candidate is the usual one.
  static TunedChoice fastest(PlannedCall& step, std::span<const Kernel* const> candidates,
                             Index key, double seconds) {
    std::byte* const own_workspace = step.call().workspace;
    Timed usual{candidates[0]};
    const Timed best = climb(step, race(step, usual, candidates.subspan(1), seconds), seconds);
    step.plan();
    step.call().workspace = own_workspace;
    return {describe(step.contract(), step.call()),
            key,
            best.kernel->name,
            std::round(best.nanoseconds),
            usual.kernel->name,
            std::round(usual.nanoseconds)};
  }
};

WEFT_API std::vector<TunedChoice> tune_steps(Session& session, double seconds,
                                             const TuningProgress& progress) {
  std::vector<TunedChoice> choices;
  runner_of(session).run_observed(
      [&](Schedule& schedule) { Tuner::tune(schedule, seconds, progress, choices); });
  return choices;
}

inline bool is_for_here(const TuningSection& section) {
  return section.processor == processor_name();
}

inline std::string_view without_variant(std::string_view kernel) {
  const std::size_t at = kernel.find(".gpu:");
  return at == std::string_view::npos ? kernel : kernel.substr(0, at + 4);
}

/// The kernels that the choices in force name and that the context lacks, as a list for a message.
WEFT_COLD inline std::string list_unknown_kernels(std::span<const TunedChoice> choices,
                                                  const Context& context,
                                                  const Families& families) {
  std::set<Index> settled;  // Of two choices for one problem, the later wins.
  std::set<std::string_view> unknown;
  for (std::size_t i = choices.size(); i > 0; --i) {
    const TunedChoice& choice = choices[i - 1];
    // A key stands for the device too, so without one a GPU's choices are not for this context.
    const std::string_view kernel = without_variant(choice.kernel);
    const bool applies = context.registry().device() != nullptr || !kernel.ends_with(".gpu");
    if (settled.insert(choice.key).second && applies) {
      unknown.insert(kernel);
    }
  }
  const std::vector<Operator> added = context.registry().operators();
  for (const std::span<const Operator> operators : {families.operators(), std::span{added}}) {
    for (const Operator& op : operators) {
      for (const Kernel& kernel : context.registry().kernels(op)) {
        unknown.erase(kernel.name);
      }
    }
  }

  constexpr std::size_t most_listed = 5;
  std::string list;
  std::size_t listed = 0;
  for (const std::string_view name : unknown) {
    if (listed == most_listed) {
      return join({list, " and ", unknown.size() - listed, " more"});
    }
    append(list, {listed++ == 0 ? "\"" : ", \"", abridged(name), "\""});
  }
  return list;
}

WEFT_API std::string load_tuning_file(Context& context, const std::filesystem::path& file,
                                      const Families& families) {
  std::string why = join({"it has nothing for this processor (", processor_name(), ")"});
  std::vector<TunedChoice> choices;
  try {
    for (const TuningSection& section : read_tuning(file)) {
      if (is_for_here(section)) {
        choices.insert(choices.end(), section.choices.begin(), section.choices.end());
        why.clear();
      }
    }
  } catch (const Error& error) {
    why = error.what();
  }
  if (!why.empty()) {
    return join({"ignoring the tuning file ", file.string(), ": ", why});
  }
  use_tuning(context, choices);
  const std::string unknown = list_unknown_kernels(choices, context, families);
  if (unknown.empty()) {
    return {};
  }
  return join({"the tuning file ", file.string(),
               " names kernels that this program does not have: ", unknown,
               "; the usual ones run in their place"});
}

}  // namespace detail

WEFT_API void save_tuning(const std::filesystem::path& file, std::span<const TunedChoice> choices) {
  std::vector<detail::TuningSection> sections;
  if (std::error_code error; exists(file, error)) {
    sections = detail::within({"will not replace ", file.string()},
                              [&] { return detail::read_tuning(file); });
  }
  // The last section for this processor has the last word.
  auto here = std::find_if(sections.rbegin(), sections.rend(), detail::is_for_here);
  if (here == sections.rend()) {
    sections.push_back({detail::processor_name(), {}, {}});
    here = sections.rbegin();
  }
  here->library = WEFT_VERSION;
  for (const TunedChoice& choice : choices) {
    std::erase_if(here->choices, [&](const TunedChoice& old) { return old.key == choice.key; });
    here->choices.push_back(choice);
  }
  detail::write_tuning(file, sections);
}

}  // namespace weft
// NOLINTEND(misc-definitions-in-headers)
