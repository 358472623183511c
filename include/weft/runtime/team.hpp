// Keeps weft's promises about threads on top of any executor.
#pragma once

#include <atomic>
#include <cfenv>

#include <weft/runtime/executor.hpp>

namespace weft::detail {

/// Workers take on the caller's floating-point mode for the length of a task. A call that finds the
/// threads busy, because it is nested or comes from another thread, runs on its own thread.
class Team final : public Executor {
 public:
  explicit Team(Executor* source) : source_{source} {}

  [[nodiscard]] int threads() const override { return source_->threads(); }

  void run(int count, Task task, const void* argument) noexcept override {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i) {
        task(argument, i);
      }
      return;
    }
    Job job{task, argument, {}};
    std::fegetenv(&job.mode);
    source_->run(count, run_in_mode, &job);
    busy_.store(false, std::memory_order_release);
  }

  void keep_awake(bool awake) noexcept override { source_->keep_awake(awake); }

 private:
  struct Job {
    Task task;
    const void* argument;
    std::fenv_t mode;
  };

  static void run_in_mode(const void* argument, int index) noexcept {
    const Job& job = *static_cast<const Job*>(argument);
    std::fenv_t own;
    std::fegetenv(&own);
    std::fesetenv(&job.mode);
    job.task(job.argument, index);
    std::fesetenv(&own);
  }

  Executor* source_;
  std::atomic<bool> busy_{false};
};

}  // namespace weft::detail
