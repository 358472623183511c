// Recognises the files that are often given in place of an ONNX model or its data.
#pragma once

#include <algorithm>
#include <string_view>

#include <weft/core/config.hpp>

namespace weft::detail::onnx {

inline constexpr const char* lfs_pointer_advice =
    "it is a Git LFS pointer; `git lfs pull` fetches the file itself";

inline bool is_lfs_pointer(std::string_view bytes) {
  return bytes.starts_with("version https://git-lfs");
}

/// For bytes that did not parse as a model: what they are, or null if that is not known.
WEFT_COLD inline const char* what_else(std::string_view bytes) {
  if (bytes.empty()) {
    return "it is empty";
  }
  if (is_lfs_pointer(bytes)) {
    return lfs_pointer_advice;
  }
  if (bytes.starts_with("PK\3\4")) {
    return "it is a zip archive, such as a PyTorch checkpoint";
  }
  if (bytes.starts_with("\x1F\x8B")) {
    return "it is compressed with gzip";
  }
  if (bytes.starts_with("GGUF")) {
    return "it is a GGUF file, which `weft generate` and load_gguf() take";
  }
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "ORTM") {
    return "it is in ONNX Runtime's own format";
  }
  const std::string_view start = bytes.substr(0, 256);
  const auto is_control = [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' '); };
  if (std::ranges::any_of(start, is_control)) {
    return nullptr;
  }
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  const std::string_view text = first == std::string_view::npos ? start : start.substr(first);
  if (text.starts_with('{')) {
    return "it is JSON; weft reads the binary format, which onnx.save writes";
  }
  if (text.starts_with("<!") || text.starts_with("<html")) {
    return "it is a web page";
  }
  return "it is text; weft reads the binary format, which onnx.save writes";
}

}  // namespace weft::detail::onnx
