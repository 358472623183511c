// Defines what io/profile_report.hpp declares.
#pragma once

#include <iomanip>
#include <locale>
#include <sstream>
#include <string>

#include <nlohmann/json.hpp>

#include <weft/io/profile_report.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): with WEFT_RUNTIME, only one file includes this
namespace weft {

namespace detail {

inline nlohmann::ordered_json step_json(const Profile::Step& step) {
  auto nodes = nlohmann::ordered_json::array();
  for (const auto& [index, op, name] : step.nodes) {
    nodes.push_back({{"index", index}, {"op", op}, {"name", name}});
  }
  return {{"op", step.op},
          {"kernel", step.kernel},
          {"backend", step.backend},
          {"result", step.result},
          {"ns", step.nanoseconds},
          {"bytes_read", step.bytes_read},
          {"bytes_written", step.bytes_written},
          {"workspace_bytes", step.workspace_bytes},
          {"fallback", step.fallback},
          {"nodes", nodes}};
}

}  // namespace detail

WEFT_API std::string format_json(const Profile& profile) {
  auto steps = nlohmann::ordered_json::array();
  for (const Profile::Step& step : profile.steps) {
    steps.push_back(detail::step_json(step));
  }
  const nlohmann::ordered_json root{
      {"ns", profile.nanoseconds},          {"nodes", profile.nodes},
      {"arena_bytes", profile.arena_bytes}, {"workspace_bytes", profile.workspace_bytes},
      {"device", profile.device},           {"steps", steps}};
  return root.dump() + '\n';
}

WEFT_API std::string format_trace(const Profile& profile) {
  auto events = nlohmann::ordered_json::array();
  double start = 0;
  for (const Profile::Step& step : profile.steps) {
    events.push_back({{"name", step.op},
                      {"cat", step.backend},
                      {"ph", "X"},
                      {"ts", start / 1e3},
                      {"dur", step.nanoseconds / 1e3},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", detail::step_json(step)}});
    start += step.nanoseconds + 2;  // Rounded, two steps that touch could seem to overlap.
  }
  return nlohmann::ordered_json{{"traceEvents", events}}.dump() + '\n';
}

WEFT_API std::string to_string(const Profile& profile) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << std::fixed;
  const auto time_digits = std::setprecision(profile.nanoseconds < 1e5 ? 3 : 1);
  const auto row = [&](auto time, auto share, auto moved, auto workspace,
                       const std::string& backend, const std::string& kernel,
                       const std::string& nodes) {
    out << std::right << time_digits << std::setw(10) << time << std::setprecision(1)
        << std::setw(6) << share << std::setw(11) << moved << std::setw(10) << workspace << "  "
        << std::left << std::setw(10) << backend << std::setw(40) << kernel << ' ' << nodes << '\n';
  };
  double total = 0;
  for (const Profile::Step& step : profile.steps) {
    total += step.nanoseconds;
  }
  const auto kib = [](Index bytes) { return static_cast<double>(bytes) / 1024; };
  Index fallbacks = 0;
  double in_fallbacks = 0;
  row("us", "%", "KiB moved", "KiB work", "back end", "kernel", "nodes");
  for (const Profile::Step& step : profile.steps) {
    std::string nodes;
    for (const Profile::Node& node : step.nodes) {
      detail::append(nodes, {nodes.empty() ? "" : " + ", node.index, " ", node.op});
    }
    row(step.nanoseconds / 1e3, 100 * step.nanoseconds / total,
        kib(step.bytes_read + step.bytes_written), kib(step.workspace_bytes), step.backend,
        step.kernel,
        (nodes.empty() ? step.result : nodes) +
            (step.fallback.empty() ? "" : "  [FP32: " + step.fallback + "]"));
    fallbacks += step.fallback.empty() ? 0 : 1;
    in_fallbacks += step.fallback.empty() ? 0 : step.nanoseconds;
  }
  out << '\n'
      << profile.nodes << (profile.nodes == 1 ? " node runs as " : " nodes run as ")
      << profile.steps.size() << (profile.steps.size() == 1 ? " step, in " : " steps, in ")
      << time_digits << profile.nanoseconds / 1e3 << std::setprecision(1)
      << " us end to end; arena " << kib(profile.arena_bytes) << " KiB, workspace "
      << kib(profile.workspace_bytes) << " KiB\n"
      << (profile.device.empty() ? "" : "device: " + profile.device + "\n");
  if (fallbacks > 0) {
    out << fallbacks << (fallbacks == 1 ? " step fell" : " steps fell") << " back to FP32, with "
        << 100 * in_fallbacks / total << "% of the time\n";
  }
  return out.str();
}

}  // namespace weft
// NOLINTEND(misc-definitions-in-headers)
