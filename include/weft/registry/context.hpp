// Threads, memory, precision and kernel choices, owned by the caller. weft has no global state.
#pragma once

#include <atomic>
#include <memory>

#include <weft/platform/cores.hpp>
#include <weft/registry/registry.hpp>
#include <weft/runtime/allocator.hpp>
#include <weft/runtime/team.hpp>
#include <weft/runtime/thread_pool.hpp>

namespace weft {

/// For ContextOptions::threads: as many as available_cores().
inline constexpr int all_threads = 0;
inline constexpr int max_threads = 1024;

struct ContextOptions {
  int threads = 1;
  Precision precision = Precision::standard;
  bool check_nan = false;          ///< Makes a NaN in a kernel's output a fault that names it.
  Executor* executor = nullptr;    ///< The host's own pool, in place of `threads`.
  Allocator* allocator = nullptr;  ///< The host's own memory.
};

namespace detail {
class Scratch;
}

/// It must outlive the plans and sessions made with it. Several threads may use one context at
/// once; while its workers are busy, a call runs on its own thread.
class Context {
 public:
  /// One thread.
  Context() = default;
  WEFT_NOINLINE ~Context() = default;

  WEFT_ON_DEMAND
  explicit Context(const ContextOptions& options)
      : options_{options}, workspace_{options.allocator} {
    if (options.threads < 0 || options.threads > max_threads) {
      fail({"threads is ", options.threads, "; it can be 1 to ", max_threads, ", or 0 for all"});
    }
    Executor* source = options.executor;
    if (source != nullptr) {
      options_.threads = static_cast<int>(detail::larger(source->threads(), 1));
    } else if (options.threads == all_threads) {
      options_.threads = available_cores();
    }
    if (options_.threads > 1) {
      if (source == nullptr) {
        pool_ = std::unique_ptr<Executor>{new detail::ThreadPool{options_.threads}};
        source = pool_.get();
      }
      team_ = std::unique_ptr<Executor>{new detail::Team{source}};
    }
  }

  /// As given, but with the real number of threads.
  [[nodiscard]] const ContextOptions& options() const { return options_; }
  [[nodiscard]] Registry& registry() { return registry_; }
  [[nodiscard]] const Registry& registry() const { return registry_; }

  /// For parallel_for. Null with one thread.
  [[nodiscard]] Executor* executor() const { return team_.get(); }

 private:
  friend detail::Scratch;

  ContextOptions options_;
  Registry registry_;
  std::unique_ptr<Executor> pool_;
  std::unique_ptr<Executor> team_;
  mutable detail::Buffer workspace_;
  mutable std::atomic<bool> workspace_taken_{false};
};

/// A context that something will go on using. A temporary one is refused at compile time.
class ContextRef {
 public:
  ContextRef(const Context& context) : context_{&context} {}
  ContextRef(const Context&&) = delete;

  operator const Context&() const { return *context_; }
  const Context* operator->() const { return context_; }

 private:
  const Context* context_;
};

namespace detail {

inline bool is_reproducible(const Context& context) {
  return context.options().precision == Precision::reproducible;
}

/// The workspace of one unplanned call: the context's, or a new one if another call has that.
class Scratch {
 public:
  explicit Scratch(const Context& context) : context_{context}, own_{context.options_.allocator} {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (borrowed_) {
      context_.workspace_taken_.store(false, std::memory_order_release);
    }
  }

  std::byte* take(ByteCount bytes) {
    borrowed_ = bytes > 0 && !context_.workspace_taken_.exchange(true, std::memory_order_acquire);
    Buffer& buffer = borrowed_ ? context_.workspace_ : own_;
    buffer.reserve(bytes);
    return buffer.data();
  }

 private:
  const Context& context_;
  Buffer own_;
  bool borrowed_ = false;
};

}  // namespace detail
}  // namespace weft
