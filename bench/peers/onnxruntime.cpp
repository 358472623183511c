// ONNX Runtime's C++ API, with inputs and outputs allocated beforehand.
//
// It times each BENCH_CORPUS/FAMILY/NAME/model.onnx on the .npy files beside it, after comparing
// its last output with expected.npy. BENCH_ONNXRUNTIME is the library to load, so that one program
// serves the builds from conda-forge and from PyPI.
#define ORT_API_MANUAL_INIT
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <onnxruntime_cxx_api.h>

#include <weft/io/npy.hpp>
#include <weft/testing/compare.hpp>

#include "../cold_start.hpp"
#include "../measure.hpp"

namespace {

namespace fs = std::filesystem;

std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): only read
  if (value == nullptr) {
    weft::fail({name, " is not set; bench/compare.py runs this program"});
  }
  return value;
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

void run_model(benchmark::State& state, const fs::path& folder) {
  const bench::ColdStart start;
  const Ort::Env environment{ORT_LOGGING_LEVEL_ERROR};
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(std::stoi(setting("BENCH_THREADS")));
  options.SetGraphOptimizationLevel(ORT_ENABLE_ALL);
  Ort::Session session{environment, (folder / "model.onnx").c_str(), options};

  const std::vector<std::string> input_texts = session.GetInputNames();
  const std::vector<std::string> output_texts = session.GetOutputNames();
  const std::vector<const char*> input_names = c_strings(input_texts);
  const std::vector<const char*> output_names = c_strings(output_texts);
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  std::vector<weft::AnyTensor> tensors;
  std::vector<Ort::Value> inputs;
  for (const std::string& name : input_texts) {
    auto& tensor = tensors.emplace_back(weft::read_npy(folder / (name + ".npy")));
    const auto type =
        session.GetInputTypeInfo(inputs.size()).GetTensorTypeAndShapeInfo().GetElementType();
    inputs.push_back(Ort::Value::CreateTensor(memory, tensor.data(), tensor.desc().bytes(),
                                              tensor.shape().begin(), tensor.shape().rank(), type));
  }

  const Ort::RunOptions run_options;
  std::vector<Ort::Value> outputs =
      session.Run(run_options, input_names.data(), inputs.data(), inputs.size(),
                  output_names.data(), output_names.size());
  start.report(state);
  const auto run = [&] {
    session.Run(run_options, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                outputs.data(), outputs.size());
  };
  bench::measure(state, run, [&] {
    const weft::AnyTensor want = weft::read_npy(folder / "expected.npy");
    const weft::DType type = want.desc().dtype();
    const double rtol = type == weft::DType::i32 ? 0 : type == weft::DType::f16 ? 0x1p-10 : 1e-4;
    const weft::InputView got{outputs.back().GetTensorRawData(), want.desc()};
    return weft::testing::compare(got, want, {.atol = 1e-2, .rtol = rtol}).ok();
  });
}

}  // namespace

int main(int argc, char** argv) try {
  void* library = dlopen(setting("BENCH_ONNXRUNTIME").c_str(), RTLD_NOW);
  if (library == nullptr) {
    weft::fail({dlerror()});  // NOLINT(concurrency-mt-unsafe): there is one thread yet
  }
  const OrtApiBase* base =
      reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(library, "OrtGetApiBase"))();
  Ort::InitApi(base->GetApi(ORT_API_VERSION));

  const fs::path corpus = setting("BENCH_CORPUS");
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{corpus}) {
    if (entry.path().filename() == "model.onnx") {
      const fs::path folder = entry.path().parent_path();
      bench::add(folder.lexically_relative(corpus).string(),
                 [=](benchmark::State& state) { run_model(state, folder); });
    }
  }
  return bench::run_all(argc, argv, base->GetVersionString());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
