// Lets other Python threads run while weft works, and lets Ctrl-C end the work.
#pragma once

#include <chrono>
#include <thread>

#include <nanobind/nanobind.h>

#include <weft/exec/stop_condition.hpp>

namespace bindings {

namespace nb = nanobind;

/// The only one on which Python handles signals.
inline unsigned long main_thread = 0;

/// Runs Python's signal handlers, and says whether one has raised an exception. That stays set.
inline bool is_interrupted() {
  // Taking the GIL may mean waiting 5 ms for another thread, so it is done seldom.
  constexpr std::chrono::milliseconds interval{100};
  static std::chrono::steady_clock::time_point next;
  if (PyThread_get_thread_ident() != main_thread || std::chrono::steady_clock::now() < next) {
    return false;
  }
  const nb::gil_scoped_acquire gil;
  next = std::chrono::steady_clock::now() + interval;
  return PyErr_CheckSignals() != 0;
}

inline weft::StopCondition on_interrupt() {
  return {.poll = is_interrupted};
}

/// Releases the GIL while it lasts.
class Released {
 public:
  Released() = default;
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // At exit, Python before 3.14 ends a daemon thread here by unwinding its stack, which would
      // abort the process. Later versions leave it waiting, as this does.
      for (;;) {
        std::this_thread::sleep_for(std::chrono::hours{1});
      }
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// A run that is_interrupted() has cancelled ends with the handler's exception.
template <class Work>
auto without_gil(const Work& work) {
  try {
    const Released released;
    return work();
  } catch (const weft::Error&) {
    if (PyErr_Occurred() != nullptr) {
      throw nb::python_error{};
    }
    throw;
  }
}

}  // namespace bindings
