// The tensors of a safetensors file that is read must account for every byte after its header.
#include <weft/io/safetensors.hpp>

#include "folder.hpp"
#include "framing.hpp"
#include "target.hpp"

void try_input(std::string_view input) {
  static const TemporaryFolder folder;
  const std::string file = framed(input, "", 8);
  std::filesystem::remove(folder.path / "file");  // Some file systems flush one that is replaced.
  folder.write("file", file);
  const weft::Safetensors read = weft::read_safetensors(folder.path / "file");

  weft::Index bytes = 0;
  std::memcpy(&bytes, file.data(), 8);
  for (const auto& [name, tensor] : read.tensors) {
    bytes += tensor.desc().bytes();
  }
  require(8 + bytes == std::ssize(file), "the tensors fill the file");
}
