// Many threads run one shared model, each in a session of its own, and compare every result's bits.
#pragma once

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstring>
#include <thread>
#include <vector>

#include <weft/model.hpp>

#include "allocations.hpp"
#include "random.hpp"

struct Soak {
  Index runs = 0;
  Index changed = 0;  ///< Runs with a bit that differs from a lone session's.
  long allocations = 0;
};

/// The model is the MLP. Every 16 runs the batch changes, so that sessions plan again.
/// `at_rest()` is called before and after the runs, while all the threads are alive and waiting.
template <class AtRest>
Soak soak(const std::filesystem::path& folder, int threads, Index runs_each,
          const AtRest& at_rest) {
  constexpr Index batches[] = {1, 3, 32};
  const weft::Context context;
  std::vector<Floats> inputs;
  std::vector<std::vector<weft::AnyTensor>> wanted;
  for (const Index batch : batches) {
    inputs.push_back(Random{1}.tensor({batch, 16}));
    wanted.push_back(weft::Model::load(folder).prepare(context).run({inputs.back()}));
  }

  const weft::Model model = weft::Model::load(folder);
  std::atomic<Index> runs{0};
  std::atomic<Index> changed{0};
  std::barrier meeting{threads + 1};
  const auto work = [&] {
    weft::Session session = model.prepare(context, {{"batch", 32}});
    std::vector<std::vector<weft::AnyTensor>> got = wanted;
    const auto run = [&](std::size_t which) {
      for (weft::AnyTensor& result : got[which]) {
        std::memset(result.data(), 0xFF, result.desc().bytes());
      }
      session.run({inputs[which]}, got[which]);
      return std::ranges::equal(got[which], wanted[which], [](const auto& a, const auto& b) {
        return std::memcmp(a.data(), b.data(), a.desc().bytes()) == 0;
      });
    };
    for (std::size_t which = 0; which < inputs.size(); ++which) {
      changed += run(which) ? 0 : 1;  // This also touches the stack and the arena.
    }
    meeting.arrive_and_wait();
    meeting.arrive_and_wait();
    Index done = 0;
    for (; done < runs_each; ++done) {
      changed += run(done / 16 % inputs.size()) ? 0 : 1;
    }
    runs += done;
    meeting.arrive_and_wait();
    meeting.arrive_and_wait();
  };
  std::vector<std::jthread> workers(threads);
  std::ranges::generate(workers, [&] { return std::jthread{work}; });

  meeting.arrive_and_wait();
  at_rest();
  const long allocations = count_allocations([&] {
    meeting.arrive_and_wait();
    meeting.arrive_and_wait();
  });
  at_rest();
  meeting.arrive_and_wait();
  return {runs, changed, allocations};
}
