// The C API, called as C calls it.
#include <cstdint>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include <weft/io/writer.hpp>
#include <weft/model.hpp>
#include <weft/weft.h>

#include "allocations.hpp"
#include "catch.hpp"
#include "folder.hpp"

namespace c_api {
namespace {

constexpr const char* mlp_folder = WEFT_SOURCE_DIR "/models/mlp";

struct Floats {
  std::vector<std::int64_t> shape;
  std::vector<float> values;

  DLTensor tensor() {
    return {values.data(),
            {kDLCPU, 0},
            static_cast<int>(shape.size()),
            {kDLFloat, 32, 1},
            shape.data(),
            nullptr,
            0};
  }
};

/// It frees the tensor.
std::vector<float> take_values(DLManagedTensor* managed) {
  const weft::Tensor<float> copy{weft::view_of(managed->dl_tensor).as<float>()};
  managed->deleter(managed);
  return {copy.begin(), copy.end()};
}

/// A session that has outlived its model.
struct Prepared {
  weft_session* session = nullptr;

  explicit Prepared(const char* path, const weft_load_options* load = nullptr,
                    const weft_session_options* options = nullptr) {
    weft_model* model = nullptr;
    REQUIRE(weft_model_load(path, load, &model) == WEFT_OK);
    const weft_status status = weft_session_prepare(model, options, &session);
    weft_model_free(model);
    REQUIRE(status == WEFT_OK);
  }
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared() { weft_session_free(session); }
};

void check_failure(weft_status got, weft_status wanted, const char* message) {
  CHECK(got == wanted);
  check_contains(weft_last_error(), message);
}

}  // namespace

TEST_CASE("C runs a model as C++ does, and allocates nothing", "[model]") {
  const weft::AnyTensor x = weft::read_npy(WEFT_SOURCE_DIR "/models/mlp/golden/x.npy");
  const weft::Context context{{.precision = weft::Precision::reproducible}};
  const std::vector<weft::AnyTensor> results =
      weft::Model::load(mlp_folder).prepare(context).run({x});
  const weft::Tensor<float> wanted{results[1].view().as<float>()};

  const std::int64_t rows = x.shape()[0];
  const weft_symbol_size batch{"batch", rows};
  const weft_session_options options{sizeof options, 2, "reproducible", &batch, 1, 0};
  const std::string path = std::string{mlp_folder} + GENERATE("", ".onnx");
  const Prepared mlp{path.c_str(), nullptr, &options};
  const float* pixels = x.view().as<float>().data();
  Floats input{{rows, 16}, {pixels, pixels + x.count()}};
  Floats logits{{rows, 4}, std::vector<float>(wanted.count())};
  Floats probabilities = logits;
  const DLTensor inputs[] = {input.tensor()};
  const DLTensor outputs[] = {logits.tensor(), probabilities.tensor()};
  weft_status status = WEFT_ERROR_SYSTEM;
  CHECK(count_allocations([&] { status = weft_session_run(mlp.session, inputs, 1, outputs, 2); }) ==
        0);
  CHECK(status == WEFT_OK);
  CHECK(probabilities.values == std::vector<float>{wanted.begin(), wanted.end()});

  DLManagedTensor* made[2];
  REQUIRE(weft_session_run_allocating(mlp.session, inputs, 1, made, 2) == WEFT_OK);
  CHECK(take_values(made[0]) == logits.values);
  CHECK(take_values(made[1]) == probabilities.values);
}

TEST_CASE("C loads a model from memory, and reads its ports", "[model]") {
  CHECK(weft_api_version() == WEFT_API_VERSION);
  CHECK(std::string{weft_version()} == WEFT_VERSION);
  std::ifstream stream{WEFT_SOURCE_DIR "/models/mlp.onnx", std::ios::binary};
  const std::string file{std::istreambuf_iterator<char>{stream}, {}};
  weft_model* model = nullptr;
  REQUIRE(weft_model_load_onnx(file.data(), file.size(), nullptr, &model) == WEFT_OK);
  CHECK(weft_model_input_count(model) == 1);
  CHECK(weft_model_output_count(model) == 2);
  CHECK(weft_model_input(model, 1) == nullptr);
  CHECK(std::string{weft_model_output(model, 1)->name} == "probabilities");

  const weft_port x = *weft_model_input(model, 0);
  REQUIRE(x.ndim == 2);
  CHECK(std::vector<int>{x.dtype.code, x.dtype.bits, x.dtype.lanes} == std::vector{2, 32, 1});
  CHECK(std::vector(x.shape, x.shape + 2) == std::vector<std::int64_t>{-1, 16});
  CHECK(std::vector<std::string>(x.symbols, x.symbols + 2) ==
        std::vector<std::string>{"batch", ""});
  weft_model_free(model);

  check_failure(weft_model_load_onnx(file.data(), file.size() / 2, nullptr, &model),
                WEFT_ERROR_MODEL, "truncated");
  CHECK(model == nullptr);
}

TEST_CASE("C keeps state in a session", "[model]") {
  const TemporaryFolder folder;
  const weft::Manifest appending{
      .inputs = {{"x", weft::DType::f32, {{"tokens"}}}, {"seen", weft::DType::f32, {{"past"}}}},
      .outputs = {{"y"}, {"all"}},
      .nodes = {{"Concat", {"seen", "x"}, {"all"}, {{{"axis", weft::Index{0}}}}},
                {"Neg", {"all"}, {"y"}}}};
  weft::write_model(folder.path, appending, {});
  const weft_state_binding binding{"seen", "all"};
  const weft_load_options load{sizeof load, &binding, 1, 0};
  const weft_session_options options{sizeof options, 0, nullptr, nullptr, 0, 4};
  const Prepared cache{folder.path.c_str(), &load, &options};

  Floats x{{2}, {1, 2}};
  const DLTensor input = x.tensor();
  DLManagedTensor* result = nullptr;
  const auto run = [&] {
    return weft_session_run_allocating(cache.session, &input, 1, &result, 1);
  };
  REQUIRE(run() == WEFT_OK);
  CHECK(take_values(result) == std::vector<float>{-1, -2});
  CHECK(weft_session_truncate_state(cache.session, 1) == WEFT_OK);
  REQUIRE(run() == WEFT_OK);
  CHECK(take_values(result) == std::vector<float>{-1, -1, -2});
  check_failure(run(), WEFT_ERROR_RUN, "4");
  CHECK(result == nullptr);

  CHECK(weft_session_state_length(cache.session) == 3);
  REQUIRE(weft_session_copy_state(cache.session, "seen", &result) == WEFT_OK);
  CHECK(take_values(result) == std::vector<float>{1, 1, 2});
  check_failure(weft_session_truncate_state(cache.session, 9), WEFT_ERROR_ARGUMENT,
                "its length is 3");
  CHECK(weft_session_reset_state(cache.session) == WEFT_OK);
  CHECK(weft_session_copy_state(cache.session, "all", &result) == WEFT_OK);
  CHECK(result == nullptr);
}

TEST_CASE("C gets a code and a message for each mistake", "[model]") {
  weft_model* model = nullptr;
  check_failure(weft_model_load(nullptr, nullptr, &model), WEFT_ERROR_ARGUMENT, "path is null");
  check_failure(weft_model_load(mlp_folder, nullptr, nullptr), WEFT_ERROR_ARGUMENT,
                "model is null");
  check_failure(weft_model_load("absent.gguf", nullptr, &model), WEFT_ERROR_MODEL, "absent.gguf");
  REQUIRE(weft_model_load(mlp_folder, nullptr, &model) == WEFT_OK);

  weft_session* session = nullptr;
  const auto prepare = [&](const weft_session_options& options) {
    return weft_session_prepare(model, &options, &session);
  };
  constexpr std::size_t size = sizeof(weft_session_options);
  const weft_symbol_size rows{"rows", 2};
  check_failure(prepare({}), WEFT_ERROR_ARGUMENT, "options.size is 0");
  check_failure(prepare({size, -2, nullptr, nullptr, 0, 0}), WEFT_ERROR_ARGUMENT, "threads is -2");
  check_failure(prepare({size, 1, "exact", nullptr, 0, 0}), WEFT_ERROR_ARGUMENT,
                "precision takes strict, standard, fast or reproducible, not \"exact\"");
  check_failure(prepare({size, 1, nullptr, nullptr, 1, 0}), WEFT_ERROR_ARGUMENT, "sizes is null");
  check_failure(prepare({size, 1, nullptr, &rows, 1, 0}), WEFT_ERROR_MODEL, "the symbol \"rows\"");

  struct {
    weft_session_options known;
    std::int64_t added;
  } later{{sizeof later, WEFT_ALL_THREADS, nullptr, nullptr, 0, 0}, 1};
  check_failure(prepare(later.known), WEFT_ERROR_ARGUMENT, "a later C API");
  later.added = 0;
  REQUIRE(prepare(later.known) == WEFT_OK);
  weft_model_free(model);

  Floats x{{1, 15}, std::vector<float>(15)};
  DLTensor input = x.tensor();
  DLManagedTensor* made[2];
  const auto run = [&](std::size_t outputs) {
    return weft_session_run_allocating(session, &input, 1, made, outputs);
  };
  check_failure(run(1), WEFT_ERROR_RUN, "output_count is 1, but the model has 2");
  check_failure(run(2), WEFT_ERROR_RUN, "is f32[1, 15], but the model declares f32[batch, 16]");
  input.device.device_type = kDLCUDA;
  check_failure(run(2), WEFT_ERROR_RUN, "input \"x\": view_of: the tensor is on DLPack's device");
  input.shape = nullptr;
  check_failure(run(2), WEFT_ERROR_RUN, "its shape is null");
  weft_session_free(session);

  std::string elsewhere = "unset";
  std::thread{[&] { elsewhere = weft_last_error(); }}.join();
  CHECK(elsewhere.empty());
}

TEST_CASE("No exception reaches C, wherever memory runs out", "[model]") {
  const Prepared mlp{mlp_folder};
  Floats x{{3, 16}, std::vector<float>(48)};
  const DLTensor input = x.tensor();
  DLManagedTensor* made[2];
  long spared = 0;
  for (;; ++spared) {
    weft_status status = WEFT_OK;
    {
      const FailingAllocations failing{spared, true};
      status = weft_session_run_allocating(mlp.session, &input, 1, made, 2);
    }
    if (status == WEFT_OK) {
      break;
    }
    check_failure(status, WEFT_ERROR_MEMORY, "out of memory");
    CHECK((made[0] == nullptr && made[1] == nullptr));
  }
  CHECK(spared > 0);
  CHECK(take_values(made[0]).size() == 12);
  CHECK(take_values(made[1]).size() == 12);
}

}  // namespace c_api
