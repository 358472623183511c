// weft's own threads.
#pragma once

#include <atomic>
#include <cstddef>

#include <weft/platform/process.hpp>
#include <weft/platform/thread.hpp>
#include <weft/runtime/executor.hpp>

namespace weft::detail {

/// Counts events for one waiting thread, which spins briefly and then sleeps.
class Signal {
 public:
  [[nodiscard]] unsigned count() const { return count_.load(std::memory_order_acquire); }

  void raise() {
    count_.fetch_add(1);
    if (sleeping_.load()) {
      count_.notify_one();
    }
  }

  /// Returns once count() is no longer `seen`.
  void wait(unsigned seen) {
    const auto most_spins = [&] {
      return kept_awake_.load(std::memory_order_relaxed) > 0 ? spins_when_kept_awake
                                                             : spins_before_sleep;
    };
    for (int spin = 0; spin < most_spins(); ++spin) {
      if (count() != seen) {
        return;
      }
      spin_pause();
    }
    sleeping_.store(true);
    count_.wait(seen);
    sleeping_.store(false);
  }

  void keep_awake(bool awake) { kept_awake_.fetch_add(awake ? 1 : -1, std::memory_order_relaxed); }

 private:
  /// Some tens of microseconds: longer than the gap between two nodes of a model, and about what
  /// waking a sleeping thread costs.
  static constexpr int spins_before_sleep = 2000;
  /// A millisecond or two: longer than it takes to choose a token and to plan for the next.
  static constexpr int spins_when_kept_awake = 50'000;

  std::atomic<unsigned> count_{0};
  std::atomic<bool> sleeping_{false};
  std::atomic<short> kept_awake_{0};  // Small, so that a Worker fits in a cache line.
};

/// Task i is offered to worker i, so repeated runs find their data in that core's cache. The caller
/// does task 0 and then takes back any offer that is still open: a worker that is asleep, has lost
/// its core, or does not exist (in a forked child) delays nobody. One run() at a time.
class ThreadPool final : public Executor {
 public:
  WEFT_ON_DEMAND
  explicit ThreadPool(int threads) : workers_{new Worker[static_cast<std::size_t>(threads)]} {
    // If the system refuses a thread, workers_ stops those that have started.
    for (; threads_ < threads; ++threads_) {
      Worker& worker = workers_.of[threads_];
      worker.index = threads_;
      worker.thread.start(Worker::serve, &worker);
    }
  }

  [[nodiscard]] int threads() const override { return threads_; }

  void run(int count, Task task, const void* argument) noexcept override {
    for (int i = 1; i < count; ++i) {
      workers_.of[i].offer(task, argument);
    }
    task(argument, 0);
    for (int i = 1; i < count; ++i) {
      workers_.of[i].work_if_open();
    }
    for (int i = 1; i < count; ++i) {
      workers_.of[i].finished.wait(workers_.of[i].offered.count() - 1);
    }
  }

  void keep_awake(bool awake) noexcept override {
    for (int i = 1; i < threads_; ++i) {
      workers_.of[i].offered.keep_awake(awake);
      workers_.of[i].finished.keep_awake(awake);
    }
  }

 private:
  struct alignas(64) Worker {
    Signal offered;
    Signal finished;
    std::atomic<bool> open{false};
    std::atomic<bool> stopping{false};
    Task task = nullptr;
    const void* argument = nullptr;
    int index = 0;
    Thread thread;  // Last, so that it is joined first.

    void offer(Task next_task, const void* next_argument) {
      task = next_task;
      argument = next_argument;
      open.store(true, std::memory_order_release);
      offered.raise();
    }

    void work_if_open() {
      if (open.exchange(false, std::memory_order_acquire)) {
        task(argument, index);
        finished.raise();
      }
    }

    static void* serve(void* worker) {
      Worker& self = *static_cast<Worker*>(worker);
      for (unsigned seen = self.offered.count(); !self.stopping.load();
           seen = self.offered.count()) {
        self.work_if_open();
        self.offered.wait(seen);
      }
      return nullptr;
    }

    ~Worker() {
      stopping.store(true);
      offered.raise();
    }
  };

  /// Owns the workers. A forked child has their handles but not the threads, and leaves them be.
  struct Workers {
    Worker* of;
    long owner = process_id();

    ~Workers() {
      if (owner == process_id()) {
        delete[] of;
      }
    }
  };

  int threads_ = 1;
  Workers workers_;
};

}  // namespace weft::detail
