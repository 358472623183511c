// The threads that a kernel is handed, and how it divides work among them.
#pragma once

#include <weft/core/integer.hpp>

namespace weft {

/// A source of threads. Implement it to run weft on a host's own pool.
class Executor {
 public:
  using Task = void (*)(const void* argument, int index) noexcept;

  virtual ~Executor() = default;

  /// How many tasks can run at once, counting the caller. It must not change.
  [[nodiscard]] virtual int threads() const = 0;

  /// Calls `task(argument, i)` once for each i in [0, count), where count <= threads(), and returns
  /// when all have finished. Tasks never wait for each other: any order and any threads will do.
  virtual void run(int count, Task task, const void* argument) noexcept = 0;

  /// A hint, from a call with true until as many with false, that tasks will follow each other
  /// closely, so that idle threads should not sleep yet.
  virtual void keep_awake(bool /*awake*/) noexcept {}
};

/// Divides [0, count) into `parts` even ranges and calls `body(begin, end, part)` for each, in
/// parallel if there is an executor. `parts` is at most the executor's threads().
template <class Body>
WEFT_INLINE void parallel_for(Executor* executor, int parts, Index count, const Body& body) {
  if (parts <= 1 || executor == nullptr) {
    body(Index{0}, count, 0);
    return;
  }
  struct Job {
    const Body* body;
    Index share;
    Index extra;  // The first `extra` parts take one more.
  };
  const Job job{&body, count / parts, count % parts};
  const Executor::Task task = [](const void* argument, int part) noexcept {
    const auto [work, share, extra] = *static_cast<const Job*>(argument);
    const Index begin = part * share + detail::smaller(part, extra);
    (*work)(begin, begin + share + (part < extra ? 1 : 0), part);
  };
  executor->run(parts, task, &job);
}

namespace detail {

/// Handing work to another core and collecting it takes about a microsecond, so a part should last
/// several times that.
inline constexpr double cycles_per_part = 16'000;

/// Into how many parts to divide `items` pieces of work that take about `cycles` in all.
WEFT_INLINE int parts_for(int threads, Index items, double cycles) {
  const Index worthwhile =
      cycles >= threads * cycles_per_part ? threads : static_cast<Index>(cycles / cycles_per_part);
  return static_cast<int>(larger(1, smaller(worthwhile, items)));
}

}  // namespace detail
}  // namespace weft
