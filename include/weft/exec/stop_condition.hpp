// When a run is to end before it has finished.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>

#include <weft/core/error.hpp>

namespace weft {

/// A run looks at it before each kernel and each iteration of a loop. A kernel is never cut short.
struct StopCondition {
  /// Any thread, or a signal handler, may set it. weft never clears it.
  const std::atomic<bool>* cancelled = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline = {};
  /// Called on the thread that runs the session; true cancels the run. It must not throw.
  std::function<bool()> poll = nullptr;
};

namespace detail {

/// In the place of a kernel's name, in the status of a run that was stopped.
WEFT_UNIQUE inline constexpr char stopped_by[] = "session";

inline RunStatus check(const StopCondition& stop) noexcept {
  if ((stop.cancelled != nullptr && stop.cancelled->load(std::memory_order_relaxed)) ||
      (stop.poll && stop.poll())) {
    return {"the run was cancelled", stopped_by};
  }
  if (stop.deadline && std::chrono::steady_clock::now() >= *stop.deadline) {
    return {"the run passed its deadline", stopped_by};
  }
  return {};
}

}  // namespace detail
}  // namespace weft
