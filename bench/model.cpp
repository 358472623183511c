// Whole models: cold and warm latency, throughput, allocations and memory.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <vector>

#include <weft/io/writer.hpp>
#include <weft/model.hpp>
#include <weft/testing/compare.hpp>

#include "../tests/support/allocations.hpp"
#include "cold_start.hpp"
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

/// Loads and prepares a chain of small residual blocks.
void prepare(benchmark::State& state, int nodes) {
  weft::Manifest manifest{.inputs = {{"v0", weft::DType::f32, {{"batch", 8}}}}};
  const auto name = [](int i) { return weft::detail::join({"v", i}); };
  for (int i = 0; i < nodes; i += 5) {
    manifest.nodes.insert(manifest.nodes.end(), {{"MatMul", {name(i), "w"}, {name(i + 1)}},
                                                 {"Add", {name(i + 1), name(i)}, {name(i + 2)}},
                                                 {"Transpose", {name(i + 2)}, {name(i + 3)}},
                                                 {"Transpose", {name(i + 3)}, {name(i + 4)}},
                                                 {"Tanh", {name(i + 4)}, {name(i + 5)}}});
  }
  manifest.outputs = {{name(nodes)}};
  const weft::Tensor<float> w({8, 8});
  const weft::Limits limits{.nodes = nodes};
  const weft::ModelBytes bytes = weft::format_model(manifest, {{"w", w}}, limits);
  const weft::Context context{bench::context_options()};
  std::size_t steps = 0;
  bench::measure(
      state,
      [&] {
        steps = weft::Model::from_memory(bytes.manifest, bytes.payload, {.limits = limits})
                    .prepare(context)
                    .kernels()
                    .size();
      },
      [&] { return steps > 0 && steps < manifest.nodes.size(); });
}

/// A case of the corpus that has been imported, against its expected.npy.
void imported(benchmark::State& state, const std::filesystem::path& place) {
  const bench::ColdStart start;
  const weft::Context context{bench::context_options()};
  const weft::Model model = weft::Model::load(place / "weft");
  std::vector<weft::AnyTensor> inputs;
  for (const weft::Port& port : model.manifest().inputs) {
    inputs.push_back(weft::read_npy(place / (port.name + ".npy")));
  }
  auto session = model.prepare(context, model.sizes_of(inputs));
  std::vector<weft::AnyTensor> outputs = session.run(inputs);
  start.report(state);
  const weft::AnyTensor want = weft::read_npy(place / "expected.npy");
  // An operator's results are not normalised, and in a long sum or a Fourier transform the rounding
  // of each grows with the largest.
  double scale = 1;
  const std::string family = place.parent_path().filename().string();
  if (family.starts_with("op-") || family == "sweep-matmul") {
    for (const double value : weft::detail::values_of(want)) {
      scale = std::isfinite(value) ? std::fmax(scale, std::abs(value) / 100) : scale;
    }
  }
  if (family.starts_with("sweep-") && session.kernels().front().ends_with("reference")) {
    state.SkipWithError("the reference kernel was chosen");
    return;
  }
  bench::measure(
      state, [&] { session.run(inputs, outputs); },
      [&] {
        return weft::testing::compare(outputs.back(), want, {1e-4 * scale, 1e-4}).ok();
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
  for (const int nodes : {500, 5000, 50'000}) {
    bench::add(weft::detail::join({"prepare/nodes-", nodes}),
               [=](benchmark::State& state) { prepare(state, nodes); });
  }
  bench::add("mlp/cold", cold);
  for (const weft::Index rows : {1, 32, 1024}) {
    const std::string name = "/batch-" + std::to_string(rows);
    bench::add("mlp" + name, [=](benchmark::State& state) { warm(state, rows, true); });
    bench::add("mlp-unfused" + name, [=](benchmark::State& state) { warm(state, rows, false); });
  }
  return bench::run_weft(argc, argv);
}
