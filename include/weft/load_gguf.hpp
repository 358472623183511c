// Loads language models from GGUF files, with only the operators of the families that a program
// names: attention, copy, elementwise, gemm, norm, quantize and shape. For all of them, include
// <weft/gguf.hpp>.
#pragma once

#include <filesystem>
#include <string>

#include <weft/formats/gguf/llama.hpp>
#include <weft/io/out_of_memory.hpp>
#include <weft/load_model.hpp>

namespace weft {

/// Its KV cache is state, which is f16 and can be as long as the file's context unless the options
/// say otherwise.
WEFT_COLD inline Model load_gguf(const Families& families, const GgufFile& file,
                                 LoadOptions options = {}) {
  const std::string architecture{file.text("general.architecture")};
  if (architecture != "llama" && architecture != "qwen2" && architecture != "qwen3") {
    fail({"its architecture is \"", detail::abridged(architecture),
          "\"; weft has llama, qwen2 and qwen3"});
  }
  const detail::LlamaSizes sizes{file, architecture};
  StateOptions& state = options.state;
  state.past_and_present = true;
  state.cache_type = state.cache_type == DType::none ? DType::f16 : state.cache_type;
  state.capacity = state.capacity == 0 ? sizes.context : state.capacity;
  return detail::refuse_if_out_of_memory([&] {
    GraphBuilder graph{families, options};
    detail::Llama{graph, sizes}.add_to_graph();
    return graph.build();
  });
}

WEFT_COLD inline Model load_gguf(const Families& families, const std::filesystem::path& path,
                                 const LoadOptions& options = {}) {
  return detail::refuse_if_out_of_memory([&] {
    return detail::within({path.string()}, [&] {
      return load_gguf(families, GgufFile{path, options.limits, options.map_weights}, options);
    });
  });
}

}  // namespace weft
