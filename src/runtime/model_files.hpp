// Opens a model whatever its format, for the command, the C API and Python.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include <weft/exec/model.hpp>

namespace weft::detail {

/// A file of any name is taken for ONNX, unless it is part of a model folder.
WEFT_API bool is_onnx(const std::filesystem::path& model);

/// From a folder or an ONNX file.
WEFT_API StoredModel read_stored(const std::filesystem::path& model, const Limits& limits);

/// From the contents of an ONNX file, which are copied.
WEFT_API StoredModel read_stored_onnx(std::span<const std::byte> bytes, const Limits& limits);

/// With all of weft's operators. `model` is where it was read from, for messages.
WEFT_API Model build_stored(const std::filesystem::path& model, StoredModel stored,
                            const LoadOptions& options);

/// From a folder, an ONNX file or a .gguf file.
WEFT_API Model open_model(const std::filesystem::path& model, const LoadOptions& options);

/// For a Generator. It also takes a folder with a model.onnx, and a GGUF file of any name.
WEFT_API Model open_language_model(std::filesystem::path model, const LoadOptions& options);

/// Where `weft tune` stores a model's choices, unless it is told otherwise.
WEFT_API std::filesystem::path usual_tuning_file(std::filesystem::path model);

/// `x as f32[batch, 16], y as i64[1]`
inline std::string describe_ports(const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    append(text, {text.empty() ? "" : ", ", port.name, " as ", port});
  }
  return text.empty() ? "no input" : text;
}

}  // namespace weft::detail
