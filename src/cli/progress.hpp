// A line on the terminal that says what the command is busy with: `tuning: 12 of 40, 7 s`.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <iostream>
#include <string>
#include <thread>
#include <utility>

#include <unistd.h>

#include <weft/core/error.hpp>

namespace cli {

/// It shows once the work has taken half a second, and is erased when this ends. If the standard
/// error is not a terminal, nothing is shown.
class Progress {
 public:
  explicit Progress(std::string activity) : activity_{std::move(activity)} {
    if (is_on_terminal()) {
      painter_ = std::thread{[this, ended = ended_.get_future()] { paint_until(ended); }};
    }
  }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (painter_.joinable()) {
      ended_.set_value();
      painter_.join();
    }
  }

  void count(weft::Index done, weft::Index total) {
    done_.store(done, std::memory_order_relaxed);
    total_.store(total, std::memory_order_relaxed);
  }

  /// For the start of any other line that is written meanwhile.
  static std::string erasure() { return is_on_terminal() ? "\r\033[K" : ""; }

 private:
  static bool is_on_terminal() { return isatty(STDERR_FILENO) != 0; }

  void paint_until(const std::future<void>& ended) const {
    using std::chrono::steady_clock;
    const steady_clock::time_point start = steady_clock::now();
    bool is_shown = false;
    while (ended.wait_for(std::chrono::milliseconds{500}) == std::future_status::timeout) {
      const auto seconds = std::chrono::round<std::chrono::seconds>(steady_clock::now() - start);
      const std::string counted =
          total_ == 0 ? "" : weft::detail::join({done_.load(), " of ", total_.load(), ", "});
      std::cerr << weft::detail::join({erasure(), activity_, ": ", counted, seconds.count(), " s"});
      is_shown = true;
    }
    if (is_shown) {
      std::cerr << erasure();
    }
  }

  std::string activity_;
  std::atomic<weft::Index> done_ = 0;
  std::atomic<weft::Index> total_ = 0;
  std::promise<void> ended_;
  std::thread painter_;
};

template <class Work>
auto with_progress(std::string activity, const Work& work) {
  const Progress progress{std::move(activity)};
  return work();
}

}  // namespace cli
