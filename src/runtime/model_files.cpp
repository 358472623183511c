#include "model_files.hpp"

#include <utility>

#include <weft/generate.hpp>
#include <weft/gguf.hpp>

#if defined(WEFT_WITH_ONNX)
#include <weft/formats/onnx/reader.hpp>
#endif

namespace weft::detail {

#if !defined(WEFT_WITH_ONNX)
static StoredModel read_onnx(const auto&... /*arguments*/) {
  fail({"this weft was built without protozero, so it cannot read ONNX files"});
}
#endif

bool is_onnx(const std::filesystem::path& model) {
  std::error_code ignored;
  if (model.extension() == ".onnx") {
    return !is_directory(model, ignored);
  }
  return is_regular_file(model, ignored) && !exists(model.parent_path() / manifest_file, ignored);
}

StoredModel read_stored(const std::filesystem::path& model, const Limits& limits) {
  return within({model.string()}, [&] {
    return is_onnx(model) ? read_onnx(model, limits) : read_model(model, limits);
  });
}

StoredModel read_stored_onnx(std::span<const std::byte> bytes, const Limits& limits) {
#if defined(WEFT_WITH_ONNX)
  return read_onnx(bytes, ExternalData{}, limits);
#else
  return read_onnx(bytes, limits);
#endif
}

Model build_stored(const std::filesystem::path& model, StoredModel stored,
                   const LoadOptions& options) {
  const auto build = [&] { return build_model(all_families(), std::move(stored), options); };
  return model.empty() ? build() : within({model.string()}, build);
}

Model open_model(const std::filesystem::path& model, const LoadOptions& options) {
  return model.extension() == ".gguf"
             ? weft::load_gguf(model, options)
             : build_stored(model, read_stored(model, options.limits), options);
}

Model open_language_model(std::filesystem::path model, const LoadOptions& options) {
  std::error_code ignored;
  if (!exists(model / manifest_file, ignored) && exists(model / "model.onnx", ignored)) {
    model /= "model.onnx";  // As exporters leave it.
  }
  if (model.extension() != ".onnx" && !is_directory(model, ignored)) {
    return weft::load_gguf(model, options);
  }
  return open_model(model, for_generation(options));
}

std::filesystem::path usual_tuning_file(std::filesystem::path model) {
  return is_onnx(model) ? model += ".tuning.json" : model / "tuning.json";
}

}  // namespace weft::detail
