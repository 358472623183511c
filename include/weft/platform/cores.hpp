// How many threads this process can really run at once.
#pragma once

#include <cstdio>
#include <string>

#if defined(__linux__)
#include <sched.h>
#endif

#include <weft/core/integer.hpp>
#include <weft/platform/thread.hpp>

namespace weft {
namespace detail {

/// The start of a small text file, or nothing if it cannot be read.
WEFT_ON_DEMAND
WEFT_COLD inline std::string read_setting(const std::string& path) {
  std::string text(4096, '\0');
  std::FILE* file = std::fopen(path.c_str(), "r");
  if (file == nullptr) {
    return {};
  }
  text.resize(std::fread(text.data(), 1, text.size(), file));
  std::fclose(file);
  return text;
}

/// Lowers `cores` to a quota given as "RUNTIME PERIOD". Without a limit RUNTIME is "max" or -1.
WEFT_COLD inline Index apply_quota(Index cores, const std::string& quota) {
  char* rest = nullptr;
  const Index runtime = std::strtoll(quota.c_str(), &rest, 10);
  const Index period = std::strtoll(rest, nullptr, 10);
  return runtime > 0 && period > 0 ? smaller(cores, divide_up(runtime, period)) : cores;
}

/// Lowers `cores` to the tightest quota on the process's control group or any above it.
/// `membership` is /proc/self/cgroup, with a line "ID:CONTROLLERS:PATH" for each hierarchy.
WEFT_ON_DEMAND
WEFT_COLD inline Index apply_cgroups(Index cores, const std::string& membership,
                                     const std::string& mount) {
  for (const std::string_view controllers : {"::", ":cpu:", ":cpu,cpuacct:", ":cpuacct,cpu:"}) {
    std::size_t start = membership.find(controllers);
    if (start == std::string::npos) {
      continue;
    }
    start += controllers.size();
    std::string path = membership.substr(start, membership.find('\n', start) - start) + '/';
    for (auto end = path.rfind('/'); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      const std::string v1 = join({mount, "/cpu", path, "/cpu.cfs_"});
      cores = apply_quota(cores, controllers == "::" ? read_setting(mount + path + "/cpu.max")
                                                     : read_setting(v1 + "quota_us") +
                                                           read_setting(v1 + "period_us"));
    }
  }
  return cores;
}

}  // namespace detail

/// The cores in this thread's affinity mask, or the control group's quota if that is lower.
WEFT_ON_DEMAND
WEFT_COLD inline int available_cores() {
  Index cores = detail::online_cores();
#if defined(__linux__)
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) {
    cores = CPU_COUNT(&mask);
  }
  cores = detail::apply_cgroups(cores, detail::read_setting("/proc/self/cgroup"), "/sys/fs/cgroup");
#endif
  return static_cast<int>(detail::larger(cores, 1));
}

}  // namespace weft
