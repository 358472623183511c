// Whole models: cold and warm latency, throughput, allocations and memory.
#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include <weft/model.hpp>
#include <weft/testing/compare.hpp>

#include "../tests/support/allocations.hpp"
#include "setup.hpp"

namespace {

using Clock = std::chrono::steady_clock;

const std::filesystem::path folder = WEFT_SOURCE_DIR "/models/mlp";

/// The golden rows, repeated to fill a batch.
weft::Tensor<float> golden(const char* name, weft::Index batch) {
  const weft::Tensor<float> rows{weft::read_npy(folder / "golden" / name)};
  weft::Tensor<float> filled({batch, rows.shape()[1]});
  for (weft::Index i = 0; i < filled.count(); ++i) {
    filled.data()[i] = rows.data()[i % rows.count()];
  }
  return filled;
}

struct Batch {
  weft::Index rows;
  weft::Tensor<float> x = golden("x.npy", rows);
  weft::Tensor<float> logits{weft::Shape{rows, 4}};
  weft::Tensor<float> probabilities{weft::Shape{rows, 4}};

  [[nodiscard]] bool right() const {
    return weft::testing::compare(probabilities, golden("probabilities.npy", rows), {1e-5, 1e-5})
        .ok();
  }
};

/// Times single runs, for their distribution. Each includes one reading of the clock.
template <class Run>
void report_distribution(benchmark::State& state, const Run& run, std::size_t samples) {
  std::vector<double> times(samples);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    run();
    time = std::chrono::duration<double, std::nano>{Clock::now() - start}.count();
  }
  state.counters["first_ns"] = times.front();
  std::ranges::sort(times);
  for (const std::size_t percent : {50U, 90U, 99U}) {
    state.counters[weft::detail::join({"p", percent, "_ns"})] = times[samples * percent / 100];
  }
}

void warm(benchmark::State& state, weft::Index rows, bool fuse) {
  const weft::Context context{bench::context_options()};
  auto session = weft::Model::load(folder).prepare(context, {{"batch", rows}}, {.fuse = fuse});
  Batch batch{rows};
  const auto run = [&] { session.run({batch.x}, {batch.logits, batch.probabilities}); };

  report_distribution(state, run, 2000);
  state.counters["allocations"] = static_cast<double>(count_allocations(run));
  state.counters["arena_bytes"] = static_cast<double>(session.arena_bytes());
  std::string kernels;
  for (const std::string_view kernel : session.kernels()) {
    kernels.append(kernels.empty() ? "" : " ").append(kernel);
  }
  state.SetLabel(kernels);
  bench::measure(state, run,
                 [&] { return batch.right() && kernels.find("reference") == std::string::npos; });
  state.SetItemsProcessed(state.iterations() * rows);
}

/// From the folder's name to the first result.
void cold(benchmark::State& state) {
  Batch batch{1};
  const auto run = [&] {
    const weft::Context context{bench::context_options()};
    auto session = weft::Model::load(folder).prepare(context);
    session.run({batch.x}, {batch.logits, batch.probabilities});
  };
  report_distribution(state, run, 200);
  state.counters["allocations"] = static_cast<double>(count_allocations(run));
  bench::measure(state, run, [&] { return batch.right(); });
}

/// A case of the corpus that has been imported, against its expected.npy.
void imported(benchmark::State& state, const std::filesystem::path& place) {
  const weft::Context context{bench::context_options()};
  const weft::Model model = weft::Model::load(place / "weft");
  std::vector<weft::AnyTensor> inputs;
  for (const weft::Port& port : model.manifest().inputs) {
    inputs.push_back(weft::read_npy(place / (port.name + ".npy")));
  }
  auto session = model.prepare(context, model.sizes_of(inputs));
  std::vector<weft::AnyTensor> outputs = session.run(inputs);
  const weft::AnyTensor want = weft::read_npy(place / "expected.npy");
  bench::measure(
      state, [&] { session.run(inputs, outputs); },
      [&] {
        return weft::testing::compare(outputs.back(), want, {1e-4, 1e-4}).ok();
      });
}

}  // namespace

int main(int argc, char** argv) {
  if (const std::filesystem::path corpus = bench::setting("BENCH_CORPUS", ""); !corpus.empty()) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator{corpus}) {
      if (entry.path().filename() == "manifest.json") {
        const std::filesystem::path place = entry.path().parent_path().parent_path();
        bench::add(place.lexically_relative(corpus).string(),
                   [=](benchmark::State& state) { imported(state, place); });
      }
    }
  }
  bench::add("mlp/cold", cold);
  for (const weft::Index rows : {1, 32, 1024}) {
    const std::string name = "/batch-" + std::to_string(rows);
    bench::add("mlp" + name, [=](benchmark::State& state) { warm(state, rows, true); });
    bench::add("mlp-unfused" + name, [=](benchmark::State& state) { warm(state, rows, false); });
  }
  return bench::run_weft(argc, argv);
}
