// The thread pool, and what a context promises about threads and memory.
#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>
#include <optional>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include <weft/matmul.hpp>

#include "guarded.hpp"

using namespace std::chrono_literals;

namespace {

/// Enough work to be divided, and its one-thread result.
struct Product {
  Random random{1};
  Floats a = random.tensor({48, 300});
  Floats b = random.tensor({300, 100});
  Floats want{weft::Shape{48, 100}};

  Product() { weft::matmul(a, b, want); }

  bool right_with(weft::Context& context) const {
    Floats got{want.desc()};
    weft::matmul(context, a, b, got);
    return same_bits(got, want);
  }
};

/// Returns only if two tasks really run at once.
void meet(
    const weft::Context& context, const std::function<void()>& each = [] {}) {
  std::atomic<int> arrived{0};
  weft::parallel_for(context.executor(), 2, 2, [&](Index /*begin*/, Index /*end*/, int /*part*/) {
    each();
    for (++arrived; arrived < 2;) {
      std::this_thread::yield();
    }
  });
}

/// Every kernel copies rows that are not contiguous, and so needs a workspace.
weft::InputView spread_out(const Floats& a) {
  return a.view().slice(1, a.shape()[1] - 1, -1, -1);
}

}  // namespace

TEST_CASE("A context has one thread unless it asks for more", "[runtime]") {
  CHECK(weft::Context{}.options().threads == 1);
  CHECK(weft::Context{}.executor() == nullptr);
  CHECK(weft::Context{{.threads = weft::all_threads}}.options().threads == weft::available_cores());
  CHECK_REFUSED("threads is -1", weft::Context{{.threads = -1}});
}

TEST_CASE("parallel_for covers each index once", "[runtime]") {
  const weft::Context context{{.threads = 4}};
  for (int round = 0; round < 2000; ++round) {
    std::vector<int> visits(static_cast<std::size_t>(round % 11));
    weft::parallel_for(context.executor(), round % 4 + 1, std::ssize(visits),
                       [&](Index begin, Index end, int /*part*/) {
                         std::for_each(visits.begin() + begin, visits.begin() + end,
                                       [](int& count) { ++count; });
                       });
    REQUIRE(visits == std::vector<int>(visits.size(), 1));
  }
}

TEST_CASE("Idle workers sleep, and wake for more work", "[runtime]") {
  const weft::Context context{{.threads = 2}};
  meet(context);
  std::this_thread::sleep_for(50ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(200ms);
  CHECK(std::clock() - before < CLOCKS_PER_SEC / 20);
  meet(context);
}

#if defined(__linux__)
TEST_CASE("Workers are not pinned", "[runtime]") {
  const weft::Context context{{.threads = 2}};
  cpu_set_t before;
  REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
  std::atomic<int> unpinned{0};
  meet(context, [&] {
    cpu_set_t own;
    unpinned += sched_getaffinity(0, sizeof own, &own) == 0 && CPU_EQUAL(&own, &before) ? 1 : 0;
  });
  CHECK(unpinned == 2);
}
#endif

TEST_CASE("Nested calls run inline", "[runtime]") {
  const Product product;
  weft::Context context{{.threads = 3}};
  std::atomic<int> right{0};
  weft::parallel_for(context.executor(), 3, 3, [&](Index /*begin*/, Index /*end*/, int /*part*/) {
    right += product.right_with(context) ? 1 : 0;
  });
  CHECK(right == 3);
}

TEST_CASE("Threads may share a context", "[runtime]") {
  const Product product;
  weft::Context context{{.threads = 2}};
  std::atomic<int> right{0};
  const auto work = [&] {
    for (int i = 0; i < 20; ++i) {
      right += product.right_with(context) ? 1 : 0;
    }
  };
  std::thread other{work};
  work();
  other.join();
  CHECK(right == 40);
}

TEST_CASE("A forked child computes and exits without its parent's workers", "[runtime]") {
  const Product product;
  std::optional<weft::Context> context{std::in_place, weft::ContextOptions{.threads = 3}};
  REQUIRE(product.right_with(*context));
  std::this_thread::sleep_for(20ms);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool right = product.right_with(*context);
    context.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("A host's allocator supplies the workspace and the packed weights", "[runtime]") {
  const Product product;
  GuardedAllocator allocator;
  {
    weft::Context context{{.allocator = &allocator}};
    const weft::MatmulWeights weights = weft::pack_matmul(context, product.b);
    CHECK(allocator.live_blocks() == 1);
    Floats c({48, 100});
    weft::matmul(context, spread_out(product.a), product.b, c);
    CHECK(allocator.live_blocks() == 2);
    CHECK(product.right_with(context));
  }
  CHECK(allocator.live_blocks() == 0);
}

TEST_CASE("Running out of memory is a refusal, before anything is written", "[runtime]") {
  struct Empty final : weft::Allocator {
    void* allocate(std::size_t /*bytes*/) override { return nullptr; }
    void deallocate(void* /*memory*/, std::size_t /*bytes*/) noexcept override {}
  } allocator;
  const Product product;
  weft::Context context{{.allocator = &allocator}};
  Floats c = filled({48, 100}, 7);
  CHECK_REFUSED("out of memory", weft::matmul(context, spread_out(product.a), product.b, c));
  CHECK(same_bits(c, filled({48, 100}, 7)));
}
