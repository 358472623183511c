// GGUF files. An input that starts with "GGUF" is a whole file. Any other is a list of edits to a
// small language model, each a place of two bytes and a new byte, and what loads is then run.
#include <span>
#include <string>
#include <vector>

#include <weft/generate.hpp>
#include <weft/gguf.hpp>

#include "gguf_writer.hpp"
#include "target.hpp"

void try_input(std::string_view input) {
  static const std::string model = small_llama(1, 32);
  constexpr std::size_t edited_bytes = 1100;  // The header, and the first blocks.
  const bool is_whole = input.starts_with("GGUF");
  const std::string_view start = is_whole ? input : model;
  std::vector<char> exact(start.begin(), start.end());  // With no byte to spare after it.
  for (std::size_t i = 0; !is_whole && i + 3 <= input.size(); i += 3) {
    const auto byte = [&](std::size_t at) -> std::size_t { return input[i + at] & 0xFF; };
    exact[(byte(0) + 256 * byte(1)) % edited_bytes] = input[i + 2];
  }

  const weft::GgufFile file{std::as_bytes(std::span{exact})};
  weft::Index bytes = 0;
  for (const std::string_view name : file.tensor_names()) {
    bytes += file.tensor(name).desc.bytes();
  }
  require(bytes <= std::ssize(exact), "the tensors lie apart in the file");

  const weft::Context context;
  weft::Generator generator{context,
                            weft::load_gguf(file, {.limits = {.planned_bytes = 1 << 22}}),
                            {.context_length = 3}};
  generator.feed(std::vector<weft::Index>{0, 1});
  require(generator.generate(1).at(0) < generator.vocabulary_size(),
          "a token is in the vocabulary");
}
