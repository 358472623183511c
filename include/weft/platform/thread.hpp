// A thread that is joined when it ends. POSIX's are used where there are any, because <thread>
// alone takes a tenth of the time to compile a call of matmul.
#pragma once

#if defined(__unix__) || defined(__APPLE__)
#include <pthread.h>
#include <unistd.h>
#else
#include <thread>
#endif

#include <weft/core/error.hpp>

namespace weft::detail {

#if defined(__unix__) || defined(__APPLE__)

class Thread {
 public:
  Thread() = default;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() {
    if (started_) {
      pthread_join(handle_, nullptr);
    }
  }

  void start(void* (*work)(void*), void* argument) {
    if (const int error = pthread_create(&handle_, nullptr, work, argument); error != 0) {
      fail({"the system refused to start a thread: error ", error});
    }
    started_ = true;
  }

 private:
  pthread_t handle_{};
  bool started_ = false;
};

inline Index online_cores() {
  return sysconf(_SC_NPROCESSORS_ONLN);
}

#else

class Thread {
 public:
  void start(void* (*work)(void*), void* argument) { thread_ = std::jthread{work, argument}; }

 private:
  std::jthread thread_;
};

inline Index online_cores() {
  return std::thread::hardware_concurrency();
}

#endif

}  // namespace weft::detail
