// Loads language models from GGUF files, with all of weft's operators. Link weft::runtime, or
// weft::model. <weft/generate.hpp> runs them.
#pragma once

#include <filesystem>

#include <weft/load_gguf.hpp>
#include <weft/model.hpp>

namespace weft {
inline namespace WEFT_FRONT {

inline Model load_gguf(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return weft::load_gguf(all_families(), path, options);
}

inline Model load_gguf(const GgufFile& file, const LoadOptions& options = {}) {
  return weft::load_gguf(all_families(), file, options);
}

}  // namespace WEFT_FRONT
}  // namespace weft
